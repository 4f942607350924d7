"""The questions of the What if page. Each draws its own controls and its answer."""
