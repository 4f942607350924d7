"""Users' text, made safe for the places where Streamlit reads Markdown."""

import re

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit finds bare links, :emoji: and arrows after it has removed the backslashes.
_FOUND_IN_PLAIN_TEXT = re.compile(r"(?<=[:@])(?=\S)|(?<=www)(?=\.)|(?<=[-<>~])(?=[-=>])", re.IGNORECASE)
_WORD_JOINER = "\u2060"


def escape_markdown(text: str) -> str:
    """Text that shows as typed, on one line: no link, image, formula, emoji or emphasis."""
    joined = _FOUND_IN_PLAIN_TEXT.sub(_WORD_JOINER, " ".join(text.split()))
    return _PUNCTUATION.sub(lambda mark: "\\" + mark[0], joined)
