"""Additive exponential family graphical models, beside the Gaussian classics."""
