"""The families of functions that an edge can be made of."""

from typing import Any

import numpy as np

from adefgm.bases.basis import Basis
from adefgm.bases.copula import Auto, Copula
from adefgm.bases.fourier import Fourier
from adefgm.bases.kernel import Kernel
from adefgm.bases.product import Product
from adefgm.bases.series import Cosine, Polynomial, Spline
from adefgm.errors import DataError

__all__ = [
    "BASES",
    "Auto",
    "Basis",
    "Copula",
    "Cosine",
    "Fourier",
    "Kernel",
    "Polynomial",
    "Product",
    "Spline",
    "make_basis",
]

BASES: dict[str, type[Basis]] = {
    "auto": Auto,
    "cosine": Cosine,
    "fourier": Fourier,
    "product": Product,
    "polynomial": Polynomial,
    "spline": Spline,
    "kernel": Kernel,
}


def make_basis(basis: str | Basis, size: int | None = None) -> Basis:
    """The named basis at its default or the given size. A `Basis` object is checked and returned."""
    if isinstance(basis, Basis):
        if size is not None:
            raise DataError("A Basis object already has its size. Leave the size out, or name the basis.")
        _check_terms(basis)
        return basis
    if not isinstance(basis, str) or basis not in BASES:
        raise DataError(f"There is no basis {basis!r}. Choose from {', '.join(BASES)}, or pass a Basis.")
    kind: Any = BASES[basis]
    if size is not None and kind.size_field is None:
        raise DataError(f"The {basis} basis has no size to set. Leave the size out.")
    made: Basis = kind() if size is None else kind(**{kind.size_field: size})
    return made


def _check_terms(basis: Basis) -> None:
    terms = basis.pair_terms
    if max(terms.shape[-1], basis.n_node_terms) > basis.n_features:
        raise DataError("The basis's terms use more features than `features` returns.")
    forward = terms.reshape(len(terms), -1)
    backward = terms.transpose(0, 2, 1).reshape(len(terms), -1)
    if not np.allclose(forward.T @ forward, backward.T @ backward):
        raise DataError(
            "The basis treats (x, y) and (y, x) differently, so the result would depend on column order. "
            "Add the transpose of each pair term."
        )
