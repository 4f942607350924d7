"""Which pairs are links: the evidence, the rules that choose a penalty, and resampling.

Nothing here sees a true graph.
"""
