"""The page on the paper's experiments."""
