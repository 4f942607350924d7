"""The parts of the app's pages. Nothing else in the package imports Streamlit."""
