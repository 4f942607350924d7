"""The parts of the app's pages. Nothing else in the package imports Streamlit."""

import gc

# At Python's default threshold, collections take a quarter of the time that the first page spends importing.
gc.set_threshold(20_000)
