"""The additive model, its conditional loss and solver, and the two estimators that minimise that loss."""
