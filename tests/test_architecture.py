import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "adefgm"
LIBRARIES = {
    "streamlit": {"ui"},
    "plotly": {"plots", "export", "network", "ui", "explore", "selection"},
    "yfinance": {"datasets"},
}
MATHEMATICS = {"bases", "additive", "sampling", "gaussian"}


def module_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def imported(path):
    """Every dotted name that a file imports, inside functions and for type checkers too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imports():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        yield from ((part, name.split(".")) for name in imported(path))


def test_no_files_import_each_other_in_a_circle():
    files = {module_of(path): path for path in PACKAGE.rglob("*.py")}
    uses = {
        module: {name if name in files else name.rpartition(".")[0] for name in imported(path)} & set(files)
        for module, path in files.items()
    }
    TopologicalSorter(uses).prepare()  # raises CycleError
    assert "adefgm.plots.effects" in uses["adefgm.explore.shock"]


def test_no_two_packages_import_each_other():
    packages = {path.name for path in PACKAGE.iterdir() if (path / "__init__.py").exists()}
    uses = {package: set() for package in packages}
    for part, name in imports():
        if part in packages and name[0] == "adefgm" and name[1] in packages - {part}:
            uses[part].add(name[1])
    for package in ("explore", "selection"):  # their results draw themselves, from plain data
        uses[package].discard("plots")
    TopologicalSorter(uses).prepare()
    assert "additive" in uses["joint"]


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_outside_library_has_its_place(library):
    assert {part for part, name in imports() if name[0] == library} <= LIBRARIES[library]


def test_the_mathematics_needs_numpy_and_scipy_only():
    used = {name[0] for part, name in imports() if part in MATHEMATICS} - set(sys.stdlib_module_names)
    assert used == {"adefgm", "numpy", "scipy"}


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, adefgm; print(*{'streamlit', 'plotly', 'yfinance', 'networkx'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "\n"
    )


def test_a_module_that_asks_the_package_for_a_submodule_can_be_imported_first():
    code = "import adefgm.selection.prior, sys; print('adefgm.public' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
