"""The default estimator: all node-conditional losses at once, with theta_st and theta_ts tied."""

from adefgm.estimators.additive import ConditionalEstimator


class Pseudolikelihood(ConditionalEstimator):
    title = "Additive (pseudolikelihood)"
    summary = "Predicts every variable from all the others at once, curves included. Fast, and the default."
