"""The corrections that the upload dialog offers."""

import numpy as np
import pandas as pd
from streamlit.testing.v1 import AppTest

from adefgm.datasets import File
from adefgm.ui.data import upload


def script():
    from adefgm.ui.data.upload import _dialog

    _dialog()


def test_an_order_that_is_picked_holds_for_every_column_with_those_answers():
    answers = ["nie", "selten", "oft"]
    table = pd.DataFrame(np.random.default_rng(0).choice(answers, (40, 2)), columns=["q1", "q2"])
    app = AppTest.from_function(script, default_timeout=60)
    app.session_state["upload"] = upload._Upload((File("table.csv", table.to_csv().encode()),))
    next(box for box in app.run().selectbox if box.label == "Put in order").select("q1").run()
    app.multiselect[0].set_value(answers[:2]).run()
    assert not app.session_state["upload"].last_reading.values["q1"].cat.ordered
    app.multiselect[0].set_value(answers).run()
    for _, column in app.session_state["upload"].last_reading.values.items():
        assert (column.cat.ordered, list(column.cat.categories)) == (True, answers)
