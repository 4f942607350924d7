"""An order of the columns that depends on their content alone."""

import hashlib

import numpy as np

from adefgm.arrays import Floats, Ints


def canonical_order(values: Floats) -> Ints:
    """`values[:, canonical_order(values)]` is the same table however its columns were arranged.

    Work that spends random numbers column by column does so in this order, so that reordering the
    columns only reorders the result.
    """
    columns = np.where(np.isnan(values), np.inf, values).T  # NaN has many bit patterns
    digests = [hashlib.blake2b(column.tobytes(), digest_size=16).hexdigest() for column in columns]
    return np.argsort(digests, kind="stable")
