"""Fitted models as plain arrays, which predict and check themselves."""
