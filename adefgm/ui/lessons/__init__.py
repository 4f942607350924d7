"""The lessons in order. Each makes one claim, and shows it with one or two controls."""

from adefgm.ui.lessons import fitting, meaning

LESSONS = (
    meaning.CORRELATION,
    meaning.COMMON_CAUSE,
    fitting.PENALTY,
    meaning.CURVES,
    fitting.GROUPS,
    fitting.NORMALISER,
    meaning.SIMPSON,
)
