import json
from pathlib import Path

import plotly.graph_objects as go

NOTEBOOK = Path(__file__).parents[1] / "docs" / "example.ipynb"


def test_the_example_draws_a_network_a_shock_and_a_comparison():
    cells = json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]
    sources = [cell["source"] for cell in cells if cell["cell_type"] == "code"]
    assert sum(map(len, sources)) < 20
    names, shown = {}, []
    for *statements, last in sources:  # Jupyter shows the value of a cell's last line.
        exec("".join(statements), names)
        shown.append(eval(last, names))
    network, *figures = shown
    assert "common factor" in network._repr_html_()
    assert [isinstance(figure, go.Figure) and len(figure.data) > 1 for figure in figures] == [True] * 3
    assert names["fall"].draws["BAC"].mean() < -0.03
