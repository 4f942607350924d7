"""The frame of every page: its title, the navigation bar, the shared look, and how it ends."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import plotly.graph_objects as go
import streamlit as st

import adefgm.ui.server  # noqa: F401  (blocks Streamlit's look-up of the public address)
from adefgm.errors import DataError
from adefgm.root import ROOT
from adefgm.ui import address, slow
from adefgm.ui.text import advice

PAGES = {
    "Network": "app.py",
    "What if": "pages/what_if.py",
    "Simulation lab": "pages/simulation.py",
    "Lessons": "pages/lessons.py",
    "The paper": "pages/paper.py",
}
HOME = "Network"

_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">'
    '<path d="M7 24 15 7 26 21Z" fill="none" stroke="#8a8f98" stroke-width="2.5"/>'
    '<circle cx="7" cy="24" r="5" fill="#0072B2"/><circle cx="15" cy="7" r="5" fill="#E69F00"/>'
    '<circle cx="26" cy="21" r="5" fill="#009E73"/></svg>'
)
# Streamlit's margins would push the first picture below the fold of a 720-pixel projector.
# A table's own CSV button would hand names to a spreadsheet as formulas; `adefgm.export` does not.
_STYLE = """<style>
[data-testid="stMainBlockContainer"] {padding: 3.75rem 2rem 3rem}
[data-testid="stSidebarHeader"] {height: 2.5rem; margin-bottom: 0}
[data-testid="stSidebarHeader"]::before {content: "adefgm"; font-size: 1.3rem; font-weight: 700}
[data-testid="stSidebarUserContent"] {padding-bottom: 2rem}
[data-testid="stSidebarUserContent"] [data-testid="stVerticalBlock"] {gap: 0.7rem}
[data-testid="stSidebarContent"] {padding: 0 0.6rem}
:has(> .st-key-scripts) {display: none}
:has(> .st-key-behind) {position: fixed; left: 0; bottom: 0; width: 20rem; z-index: 999995;
  pointer-events: none}
.st-key-behind [data-testid="stProgress"] {padding: 0.3rem 1.2rem 0.5rem}
.st-key-headline p {font-size: 1.2rem}
.st-key-headline {gap: 0.15rem}
.st-key-headline :is(.st-key-failure, .st-key-background_sentence) p {font-size: 1rem}
[data-testid="stSidebar"] [data-testid="stButtonGroup"] button {padding: 0 0.4rem}
[data-testid="stSidebar"] [data-testid="stButtonGroup"] button p {font-size: 0.78rem}
.st-key-controls [data-testid="stSlider"] {padding-right: 1rem}
.st-key-controls > :has([data-testid="stSlider"]) {min-width: 13rem}
[data-testid="stCaptionContainer"] {opacity: 0.8}
.st-key-examples button {min-height: 1.7rem; padding: 0 0.6rem; border-radius: 1rem}
:has(> .st-key-examples) {margin-bottom: -0.6rem}
.st-key-sure {scroll-margin-top: 4.5rem}
.more-below {all: unset; cursor: pointer; font-size: 0.9rem; color: #1f84c4}
.more-below:is(:hover, :focus-visible) {text-decoration: underline}
[data-testid="stColumn"]:has(.st-key-side) > * {gap: 0.2rem}
.st-key-risk [data-testid="stMetricValue"] {font-size: 1.5rem}
.st-key-tab {min-height: 36rem}
[data-testid="stDataFrame"] button[aria-label="Download as CSV"] {display: none}
.st-key-side {flex: none; height: calc(var(--picture-height, 28rem) - 1.7rem); overflow: hidden auto;
  gap: 0.5rem; scroll-margin-top: 4rem}
.st-key-side:has(.st-key-opened) > * {flex-shrink: 0}
.st-key-side .st-key-curves {flex: 1 1 0; min-height: 0}
.st-key-opened, .st-key-opened_title {flex-wrap: nowrap}
[data-testid="stColumn"]:has(.st-key-side) {min-width: 17rem}
[data-testid="stColumn"]:has(.st-key-network) {flex-basis: calc(66% - 4rem)}
.st-key-opened > :has([data-testid="stSelectbox"]) {flex: 1 1 0; min-width: 0}
@media (hover: none), (max-width: 640px) {.modebar-container {display: none}}
@media (max-width: 640px) {
  [data-testid="stMainBlockContainer"] {padding: 3.75rem 0.75rem 3rem}
  .st-key-headline p {font-size: 1.05rem}
  .st-key-side:not(:has(.st-key-curves)) {height: auto}
  .st-key-controls > :has([data-testid="stSlider"]) {min-width: 65%}
  .st-key-controls > :has([data-testid="stSelectbox"]) {flex: 1 1 6rem; min-width: 0}
  .st-key-controls {gap: 0.5rem}
}
.st-key-verdicts [data-testid="stColumn"]:first-child {min-width: 6.5rem; flex: 0 0 6.5rem}
h1 {padding: 0.25rem 0 0.75rem !important}
</style>"""
_SCRIPT = f"<script>{Path(__file__).with_name('page.js').read_text(encoding='utf-8')}</script>"


class NoTable(DataError):
    """The visitor has yet to choose usable data, which is no cause for a warning."""


@contextmanager
def open_page(title: str) -> Iterator[None]:
    """Draw each page inside this, with its name in `PAGES`. A `DataError` ends it with one sentence."""
    st.set_page_config(f"{title} · adefgm", _ICON, layout="wide", initial_sidebar_state=300)
    _navigation()  # a deep link to a fresh server runs the page without app.py
    address.begin_page(title)
    slow.begin_page()
    st.html(_STYLE)
    with st.container(key="scripts"):
        st.html(_SCRIPT, unsafe_allow_javascript=True)
        # These blanks make the browser load Plotly and Streamlit's component host during the first fit.
        # The networks need both, and would otherwise be drawn after everything else on the page.
        st.plotly_chart(go.Figure(layout={"template": {}}), config={"staticPlot": True}, key="blank")
        st.components.v2.component("blank", js="export default () => {}")(key="blank_host")
    behind = st.container(key="behind")
    try:
        yield
    except DataError as error:
        (st.info if isinstance(error, NoTable) else st.warning)(advice(str(error)))
    else:
        address.end_page()
    with behind:
        slow.watch_behind()


def route(home: Callable[[], None]) -> None:
    """Run the page that the visitor asked for. Streamlit enters through app.py, whichever it is."""
    _freeze_imports()
    page = _navigation()
    if page.title == HOME:
        with open_page(HOME):
            home()
    else:
        page.run()


@cache
def _freeze_imports() -> None:
    """Streamlit collects garbage after every run and every poll. This spares it the libraries' objects."""
    gc.freeze()


def _navigation() -> st.Page:
    pages = [st.Page(ROOT / file, title=title, default=title == HOME) for title, file in PAGES.items()]
    return st.navigation(pages, position="top")
