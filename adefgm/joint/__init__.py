"""The joint likelihood: its two estimators, with their losses and solvers, and draws from a fitted model."""
