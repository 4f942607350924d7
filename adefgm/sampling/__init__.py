"""Drawing from an additive model: one Gibbs sampler for the simulator, the joint fits and what-ifs."""
