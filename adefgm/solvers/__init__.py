"""Optimisers. They know objectives and arrays, nothing of tables or pages."""
