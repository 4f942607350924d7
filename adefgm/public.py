"""The names that `import adefgm` offers."""

from adefgm import bases
from adefgm.api import fit, fit_path
from adefgm.errors import DataError
from adefgm.network import Network, Path
from adefgm.selection.comparing import compare
from adefgm.selection.nonlinearity import compare_nonlinearity
from adefgm.selection.stability import edge_stability, stable_edges
from adefgm.settings import Settings
from adefgm.version import __version__

__all__ = [
    "DataError",
    "Network",
    "Path",
    "Settings",
    "__version__",
    "bases",
    "compare",
    "compare_nonlinearity",
    "edge_stability",
    "fit",
    "fit_path",
    "stable_edges",
]
