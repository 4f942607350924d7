"""Smooth objectives: their values, gradients and curvature."""
