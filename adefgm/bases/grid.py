"""Every variable's quadrature rule, with its features at the nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from adefgm.arrays import Floats, Ints
from adefgm.bases.ragged import Segments


@dataclass(frozen=True, eq=False)
class Rules:
    """The rules of b variables that have m nodes each, and equally many features. Arrays are b x m."""

    variables: Ints
    positions: Floats
    widths: Floats
    """The cell that each node stands for; zero where the node is one exact value."""
    log_weights: Floats
    features: Floats
    """b x m x D."""

    @classmethod
    def joined(cls, parts: Sequence["Rules"]) -> "Rules":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __getitem__(self, members: Ints | slice) -> "Rules":
        return Rules(*(getattr(self, field.name)[members] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.variables)

    @property
    def n_nodes(self) -> int:
        return self.positions.shape[1]

    def leading(self, segments: Segments) -> Floats:
        """b x m x k: the first features, as many as these variables have in `segments`."""
        return self.features[:, :, : segments.sizes[self.variables[0]]]


@dataclass(frozen=True, eq=False)
class Grid:
    batches: tuple[Rules, ...]

    def __len__(self) -> int:
        return sum(map(len, self.batches))

    def of(self, variable: int) -> Rules:
        """One variable's rule, as a batch of one."""
        return next(
            rules[rules.variables == variable] for rules in self.batches if variable in rules.variables
        )

    def features_at(self, nodes: Ints, segments: Segments) -> Floats:
        """The leading features at p x n nodes, as a matrix whose rows are laid out as `segments`."""
        matrix = np.empty((segments.total, nodes.shape[1]), self.batches[0].features.dtype)
        for rules in self.batches:
            matrix[segments.stacked(rules.variables)] = look_up(
                rules.leading(segments), nodes[rules.variables]
            )
        return matrix


def look_up(table: Floats, nodes: Ints) -> Floats:
    """b x k x n values at b x n nodes, from a b x m x k table."""
    b, m, k = table.shape
    return table.reshape(b * m, k).take(nodes + m * np.arange(b)[:, None], axis=0).transpose(0, 2, 1)
