"""What the bases made of an ordered series of functions have in common."""

from dataclasses import dataclass

from adefgm.arrays import Floats
from adefgm.bases.basis import Basis, all_products, check_sizes


@dataclass(frozen=True)
class Series(Basis):
    """The first `degree` functions make r = degree² pair terms; the first `node_degree` are node terms."""

    degree: int = 2
    node_degree: int | None = None
    """Defaults to `degree`, and at least 2 so that a variable's spread can adapt."""

    size_field = "degree"
    sizes = (1, 2, 3, 4, 5)

    def __post_init__(self) -> None:
        check_sizes(degree=self.degree, node_degree=self.node_degree)

    @property
    def n_node_terms(self) -> int:
        return self.node_degree or max(self.degree, 2)

    @property
    def n_features(self) -> int:
        return max(self.degree, self.n_node_terms)

    @property
    def pair_terms(self) -> Floats:
        return all_products(self.degree)
