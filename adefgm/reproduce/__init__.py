"""The paper's experiments, rerun."""

from adefgm.reproduce.runner import EXPERIMENTS, reproduce
from adefgm.reproduce.store import Results, load_results

__all__ = ["EXPERIMENTS", "Results", "load_results", "reproduce"]
