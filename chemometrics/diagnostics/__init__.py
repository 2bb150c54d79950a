"""How far a spectrum or a result lies from what a model knows."""
