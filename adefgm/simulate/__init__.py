"""Tables drawn from known graphs, for seeing what each estimator can and cannot find."""

from adefgm.simulate.graphs import GRAPHS
from adefgm.simulate.laws import DEPENDENCES
from adefgm.simulate.simulation import Simulation, simulate

__all__ = ["DEPENDENCES", "GRAPHS", "Simulation", "simulate"]
