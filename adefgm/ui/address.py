"""The address in the browser's bar, derived in this one place from the settings in force.

To add a control, draw it through `setting` and give it a key. Nothing else is needed:

    cut = setting(st.slider, "Least stability", 0.5, 1.0, 0.8, key="cut")

The rule: the address lists every setting that differs from its default, under its key and worded as on
the screen, and a control shows what the address says. So a reload, a copy, Back and Forward all give the
screen that the address was taken from.

- A control that its page no longer draws leaves the address. Its choice returns when it does.
- The settings of the other pages stay in the address, as they were when each page was left.
- A choice that its control does not offer gives way to the default, which may depend on the data.
- Code changes a setting with `choose`. A control's `on_change` is given the visitor's new value.

People act faster than pages are drawn, so a message from the browser may be about controls that the last
run never reached, or may still hold a value that code has replaced. `begin_page` sorts that out.

Keys and option labels are public, since people share addresses. To rename one or change its meaning, raise
`VERSION`, which every address carries, and translate the earlier addresses in `_upgraded`.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from time import monotonic
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

Option = TypeVar("Option")
Query = dict[str, list[str]]

VERSION = "2"
IN_FLIGHT_SECONDS = 3.0
"""For this long, a value that was sent to a widget may still be on its way."""

_FORMER_TABS: dict[str, Query] = {
    "Links": {"tab": ["Which links?"]},
    "Inspect": {"tab": ["Which links?"]},
    "Matrix": {"tab": ["Which links?"], "links_as": ["Matrix"]},
    "Hubs": {"tab": ["Which hubs and clusters?"]},
    "Communities": {"tab": ["Which hubs and clusters?"]},
    "Stability": {"tab": ["How sure are the links?"], "keep": ["By stability"]},
    "Paths": {"tab": ["Why this network?"]},
    "Choice of λ": {"tab": ["Why this network?"]},
    "Does nonlinearity help?": {"tab": ["Why this network?"], "nonlinearity": ["true"]},
}


@dataclass
class _Visit:
    """One visitor's settings."""

    page: str = ""
    chosen: Query = field(default_factory=dict)
    arrived_with: Query = field(default_factory=dict)
    """The first address, as it was."""
    published: Query | None = None
    """The address as it was last written. A slow browser reports an earlier one, and is about to get this."""
    widgets: dict[str, "_Widget"] = field(default_factory=dict)
    set_by_code: set[str] = field(default_factory=set)
    """The keys that a button's callback has just given to `choose`."""
    drawn: dict[str, set[str]] = field(default_factory=dict)
    """For each page, the keys of all the controls that it has drawn."""
    drawn_now: set[str] = field(default_factory=set)
    hidden: set[str] = field(default_factory=set)
    """The keys that keep their choice but stay out of the address, since their page no longer draws them."""


@dataclass
class _Widget:
    """What a control in the browser is taken to hold."""

    control: "_Control"
    value: Any
    """Any other value in it is the visitor's doing, unless it is `replaced`."""
    on_change: Callable[[Any], None] | None = None
    replaced: list[Any] = field(default_factory=list)
    """What a browser reports until it has been told of `value`. Empty if the visitor chose that."""
    sent_at: float = -math.inf
    crossed: bool = False
    """The visitor changed it while a value was on its way, which will overwrite theirs on the screen."""


def setting(
    widget: Callable[..., Any],
    *args: Any,
    key: str,
    pinned: bool = False,
    by_value: bool = False,
    on_change: Callable[[Any], None] | None = None,
    **options: Any,
) -> Any:
    """Call a Streamlit input widget, or `st.tabs`, with its value kept in the address.

    `pinned` writes the default into the address too. Use it where the default depends on the day.
    `by_value` writes an option itself in place of its label. Use it where the label depends on the data.
    """
    visit, state = _visit(), st.session_state
    if widget.__name__ == "tabs":
        options["on_change"] = "rerun"
    call = inspect.signature(widget).bind(*args, **options)
    call.apply_defaults()
    control = _Control(widget.__name__, call.arguments, by_value)
    if key in state and key not in visit.widgets:
        visit.chosen[key] = control.write(state[key])
    value = control.read(visit.chosen.get(key))
    if value == control.default and not pinned:
        visit.chosen.pop(key, None)
    else:
        visit.chosen[key] = control.write(value)

    known = visit.widgets.setdefault(key, _Widget(control, control.default))
    # A slider whose options have changed would otherwise leave its handle where it was.
    if value != known.value or list(control.options or ()) != list(known.control.options or ()):
        known.replaced, known.crossed = [known.value, control.default], True
    # A slow browser may have skipped the run that first sent a value.
    if known.crossed or (known.replaced and value != control.default):
        state[key], known.sent_at = value, monotonic()
    elif key not in state or state[key] != value:
        state[key] = value
    known.control, known.value, known.on_change, known.crossed = control, value, on_change, False

    visit.drawn_now.add(key)
    visit.drawn.setdefault(visit.page, set()).add(key)
    visit.hidden.discard(key)
    visit.set_by_code.discard(key)
    _publish(visit)
    return widget(*args, key=key, **options)


def pick(
    label: str, titles: Mapping[Option, str], key: str, widget: Any = st.selectbox, **options: Any
) -> Option:
    """One of the keys of `titles`, by default the first. The screen and the address show its title."""
    return setting(widget, label, list(titles), format_func=titles.__getitem__, key=key, **options)


def pick_view(label: str, views: Mapping[str, Option], key: str, **options: Any) -> Option:
    """A row of buttons, one for each title in `views`. Returns the pressed one's value."""
    options.setdefault("label_visibility", "collapsed")
    options.update(default=next(iter(views)), required=True)
    return views[setting(st.segmented_control, label, list(views), key=key, **options)]


def choose(**labels: str | list[str] | None) -> None:
    """Set controls of any page, by key, to the options with these labels. None means the default."""
    visit = _visit()
    for key, label in labels.items():
        texts = [label] if isinstance(label, str) else label
        if visit.chosen.pop(key, None) != texts:
            visit.set_by_code.add(key)
        if texts is not None:
            visit.chosen[key] = texts


def start_over(**labels: str) -> None:
    """Put every control back to its default, except these."""
    choose(**{**dict.fromkeys(_visit().chosen), **labels})


def chosen(key: str) -> str | None:
    """The label last chosen under this key, for deciding whether to draw its control at all."""
    texts = _visit().chosen.get(key)
    return texts[-1] if texts else None


def arrived_with(key: str, label: str) -> bool:
    """Whether the visit began, by a link or a reload, with this setting."""
    return _visit().arrived_with.get(key) == [label]


def begin_page(page: str) -> None:
    """Take the settings from the address if the browser has gone to one, and otherwise keep it written."""
    visit = _visit()
    context = get_script_run_ctx()
    went_back = getattr(context, "is_history_navigation", False)  # Streamlit does not promise this.
    if went_back:
        visit.chosen, visit.hidden, visit.published = _upgraded(_read_address()), set(), None
    elif page == visit.page:
        _take_changes(visit)
    if went_back or page != visit.page:
        for key in visit.widgets:
            st.session_state.pop(key, None)
    visit.page, visit.drawn_now, visit.set_by_code = page, set(), set()
    _publish(visit)


def _take_changes(visit: _Visit) -> None:
    """Record what the visitor did. A message is one action, so beside another, a replaced value is none."""
    reported = {key: st.session_state[key] for key in list(visit.widgets) if key in st.session_state}
    changed = {key: value for key, value in reported.items() if value != visit.widgets[key].value}
    if len(changed) > 1 or visit.set_by_code:
        changed = {
            key: value
            for key, value in changed.items()
            if value not in visit.widgets[key].replaced and key not in visit.set_by_code
        }
    for key, value in changed.items():
        known = visit.widgets[key]
        visit.chosen[key] = known.control.write(value)
        known.value, known.replaced = value, []
        known.crossed = monotonic() - known.sent_at < IN_FLIGHT_SECONDS
    for key, value in changed.items():
        if on_change := visit.widgets[key].on_change:
            on_change(value)


def end_page() -> None:
    """Take the controls that this run did not draw out of the address."""
    visit = _visit()
    visit.hidden |= visit.drawn.get(visit.page, set()) - visit.drawn_now
    _publish(visit)


def _visit() -> _Visit:
    if "visit" not in st.session_state:
        st.session_state["visit"] = _Visit(chosen=_upgraded(_read_address()), arrived_with=_read_address())
    return st.session_state["visit"]


def _read_address() -> Query:
    return {key: st.query_params.get_all(key) for key in st.query_params}


def _upgraded(query: Query) -> Query:
    """The settings that an address of any version stands for, in today's keys and labels."""
    query = dict(query)
    if query.pop("v", None):
        return query
    if former := _FORMER_TABS.get(query.get("tab", [""])[-1]):
        query |= former
        if "lam" in query or "select" in query:  # those tabs are older than the background
            query.setdefault("background", ["false"])
    for key in query.keys() & {"parts", "lab_parts"}:
        query[key] = [{"Time": "memory"}.get(part, part.lower()) for part in query[key]]
    return query


def _publish(visit: _Visit) -> None:
    """Write the address, unless it already means these settings. `page.js` makes one entry an action."""
    in_force = {key: texts for key, texts in visit.chosen.items() if key not in visit.hidden}
    in_force |= {"v": [VERSION]} if in_force else {}
    if in_force != _read_address() or visit.published not in (None, in_force):
        st.query_params.from_dict(in_force)
    visit.published = in_force


class _Control:
    """How a widget's value reads in the address, worked out from the arguments that it is called with."""

    def __init__(self, kind: str, arguments: Mapping[str, Any], by_value: bool) -> None:
        self.many = kind == "multiselect" or arguments.get("selection_mode") == "multi"
        self.most = arguments.get("max_selections")
        self.low, self.high = arguments.get("min_value"), arguments.get("max_value")
        self.options: dict[str, Any] | None = None
        self.default = arguments.get("value", arguments.get("default"))
        if (offered := arguments.get("options", arguments.get("tabs"))) is not None:
            offered, label = list(offered), (not by_value and arguments.get("format_func")) or str
            self.options = {str(label(option)): option for option in offered}
            index = arguments.get("index", 0 if kind in ("tabs", "select_slider") else None)
            if self.many:
                self.default = list(self.default or ())
            elif self.default is None and index is not None and offered:
                self.default = offered[index]
        elif (kind, self.default) in (("number_input", "min"), ("slider", None)):
            self.default = self.low
        example = (self.default, self.low, arguments.get("step"), 0.0)
        self.type: Any = date if kind == "date_input" else type(next(x for x in example if x is not None))

    def write(self, value: Any) -> list[str]:
        if self.options is not None:
            values = value if self.many else [value]
            labels = [label for each in values for label, option in self.options.items() if option == each]
            return labels or [""]
        if isinstance(value, bool):
            return [str(value).lower()]
        return [str(value).removesuffix(".0") if isinstance(value, float) else str(value)]

    def read(self, texts: list[str] | None) -> Any:
        """The value that `texts` stand for, or the default if the control does not offer it."""
        if not texts:
            return self.default
        if self.options is None:
            return self._parse(texts[-1])
        known = {str(option): option for option in self.options.values()} | self.options  # shorter to type
        if not self.many:
            return known.get(texts[-1], self.default)
        values = list(dict.fromkeys(known[text] for text in texts if text in known))
        return values[: self.most] if values or texts == [""] else self.default

    def _parse(self, text: str) -> Any:
        if self.type is str:
            return text
        if self.type is bool:
            return {"true": True, "false": False}.get(text.lower(), self.default)
        try:
            value = date.fromisoformat(text) if self.type is date else self.type(text)
        except ValueError:
            return self.default
        if isinstance(value, float) and not math.isfinite(value):
            return self.default
        within = (self.low is None or value >= self.low) and (self.high is None or value <= self.high)
        return value if within else self.default
