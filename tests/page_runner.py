"""Running a page without a browser."""

import json

from streamlit.testing.v1 import AppTest

from adefgm.root import ROOT


def charts(app):
    """The page's figures in order, networks included, as dictionaries."""
    specs = []
    for element in app.main:
        if element.type == "plotly_chart":
            specs.append(element.proto.spec)
        elif element.type == "bidi_component" and element.proto.component_name == "network_view":
            specs.append(json.loads(element.proto.json)["figure"])
    return [figure for figure in map(json.loads, specs) if figure["data"]]


def run_page(name, **state):
    app = AppTest.from_file(ROOT / "app.py", default_timeout=120)
    app.switch_page(f"pages/{name}.py")
    for key, value in state.items():
        app.session_state[key] = value
    app.run()
    assert not app.exception
    return app
