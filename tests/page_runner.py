"""Running a page without a browser."""

from streamlit.testing.v1 import AppTest

from adefgm.root import ROOT


def run_page(name, **state):
    app = AppTest.from_file(ROOT / "app.py", default_timeout=120)
    app.switch_page(f"pages/{name}.py")
    for key, value in state.items():
        app.session_state[key] = value
    app.run()
    assert not app.exception
    return app
