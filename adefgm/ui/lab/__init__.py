"""The Simulation lab page."""
