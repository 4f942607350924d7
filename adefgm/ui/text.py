"""Users' text and the library's messages, made safe for the places where Streamlit reads Markdown."""

import re

from adefgm.estimators import ESTIMATORS

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit finds bare links, :emoji: and arrows after it has removed the backslashes.
_FOUND_IN_PLAIN_TEXT = re.compile(r"(?<=[:@])(?=\S)|(?<=www)(?=\.)|(?<=[-<>~])(?=[-=>])", re.IGNORECASE)
_WORD_JOINER = "\u2060"
_CONTROLS = {
    "n_samples": "Monte-Carlo draws (under More options)",
    "the number of chains": "Monte-Carlo draws (under More options)",
    "Add columns.": "Use more columns, or adjust for fewer.",
    "adjust for the column": "put the column under Adjust for",
    "Set proposal to fitted": "Set Proposal to Fitted",
    "use the joint estimator": f"set Estimator to {ESTIMATORS['joint'].title}",
    "use the pseudolikelihood": f"set Estimator to {ESTIMATORS['pseudolikelihood'].title}",
}


def advice(message: str, sparser: bool = False) -> str:
    """A note or error from the library, as Markdown that names the page's controls instead of arguments.

    `sparser` says that the λ slider has a network to the left of the one on show.
    """
    message = message.replace("Raise λ or ", "Move λ to the left, raise " if sparser else "Raise ")
    for argument, control in _CONTROLS.items():
        message = message.replace(argument, control)
    return escape_markdown(message)


def escape_markdown(text: str) -> str:
    """Text that shows as typed, on one line: no link, image, formula, emoji or emphasis."""
    joined = _FOUND_IN_PLAIN_TEXT.sub(_WORD_JOINER, " ".join(text.split()))
    return _PUNCTUATION.sub(lambda mark: "\\" + mark[0], joined)
