"""Questions to ask of a fitted network."""
