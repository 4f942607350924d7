"""Correlation matrices and the four classic estimators that start from one."""
