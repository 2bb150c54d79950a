"""Choosing and fitting a model, with every choice made inside the folds."""
