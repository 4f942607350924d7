"""Tables drawn from known graphs, for seeing what each estimator can and cannot find."""

from adefgm.simulate.backgrounds import BACKGROUNDS
from adefgm.simulate.graphs import GRAPHS
from adefgm.simulate.laws import DEPENDENCES
from adefgm.simulate.simulation import Simulation, simulate

__all__ = ["BACKGROUNDS", "DEPENDENCES", "GRAPHS", "Simulation", "simulate"]
