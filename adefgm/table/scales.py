"""The order of answers given in words, such as never, sometimes, always."""

import re
from collections.abc import Collection

NON_ANSWER = re.compile(
    r"(i )?(do ?n[o'’]?t know|(prefer|rather) not to (say|answer)|would rather not say)|dk|refused|declined"
    r"|no (answer|response)|not (applicable|answered|asked)|n/?[ad]|missing|skipped|unknown",
    re.IGNORECASE,
)
"""What a respondent says in place of an answer. It has no place on a scale."""

_LADDERS = [
    ladder.split(", ")
    for ladder in (
        "no, rarely, maybe, unsure, not sure, sometimes, somewhat, partly, probably, often, yes",
        "definitely not, probably not, possibly, might or might not, maybe, not sure, probably, "
        "probably yes, very probably, definitely, definitely yes",
        "never, almost never, very rarely, hardly ever, rarely, seldom, occasionally, sometimes, "
        "about half the time, fairly often, often, frequently, usually, very often, very frequently, "
        "most of the time, almost always, always",
        "none of the time, a little of the time, some of the time, most of the time, all of the time",
        "not at all, several days, more than half the days, nearly every day",
        "never, yearly, once a year, less than monthly, monthly, once a month, a few times a month, weekly, "
        "once a week, a few times a week, several times a week, daily, every day, several times a day",
        "none, none at all, not at all, very little, a little, a little bit, slightly, some, somewhat, "
        "moderately, a moderate amount, quite a bit, much, very, a lot, very much, a great deal, extremely",
        "none, absent, minimal, very mild, mild, moderate, moderately severe, severe, very severe, extreme",
        "none, zero, very low, low, medium, mid, middle, moderate, average, normal, high, very high",
        "terrible, very poor, very bad, poor, bad, below average, fair, neutral, ok, okay, average, "
        "acceptable, above average, good, very good, excellent",
        "much worse, worse, somewhat worse, slightly worse, same, the same, about the same, no change, "
        "slightly better, somewhat better, better, much better",
        "very small, small, medium, large, very large",
        "none, one, two, three, four, five, six, seven",
    )
]
# How far each word moves a quality from the middle of its scale.
_DEGREES = {"not at all": -9, "not": -4, "not very": -2, "not so": -2, "not too": -2, "slightly": 0.9}
_DEGREES |= {"a little": 1, "mildly": 1, "somewhat": 2, "tend to": 2, "moderately": 3, "fairly": 3.2}
_DEGREES |= {"quite": 3.4, "mostly": 3.6, "": 4, "very": 5, "strongly": 6, "extremely": 7}
_DEGREES |= {"very strongly": 7, "definitely": 7, "totally": 8, "completely": 8}
_DEGREE = re.compile(rf"\b({'|'.join(sorted(filter(None, _DEGREES), key=len, reverse=True))})\b")
_MIDDLE = re.compile(r"neutral|undecided|unsure|not sure|no opinion|neither( .*)?")
_OPPOSITES = {"oppose": "support", "difficult": "easy", "false": "true", "negative": "positive"}
# A numbered answer ("1 - Never") or a band ("18-24", "65+", "under 18").
_NUMBERED = re.compile(
    r"(?P<below>(<|under|less than) ?)?(?P<above>(>|over|more than) ?)?[$€£]?(?P<number>\d+(,\d{3})*(\.\d+)?)"
    r"(k?\+|k? ?(-|–|to) ?[$€£]?[\d,.]+k?|k|[.):]? ?[-–=]? [^\d]+| ?[-–=] ?[^\d]+)?( [a-z ]+)?"
)


def scale_places(answers: Collection[str]) -> dict[str, float] | None:
    """Each answer's place, if three or more answers make one scale. Non-answers get none."""
    words = {answer: " ".join(answer.lower().split()) for answer in answers}
    words = {answer: word for answer, word in words.items() if not NON_ANSWER.fullmatch(word)}
    said = set(words.values())
    if len(said) < 3:
        return None
    ladder = next((ladder for ladder in _LADDERS if said.issubset(ladder)), None)
    places = (
        {word: float(ladder.index(word)) for word in said} if ladder else _graded(said) or _numbered(said)
    )
    if not places or len(set(places.values())) < len(said):
        return None
    return {answer: places[word] for answer, word in words.items()}


def _graded(said: set[str]) -> dict[str, float] | None:
    """Degrees of one quality and its opposite: very unlikely, neutral, somewhat likely."""
    places, qualities = {}, set()
    for word in said:
        if _MIDDLE.fullmatch(word):
            places[word] = 0.0
            continue
        degree = _DEGREE.search(word)
        quality = " ".join(_DEGREE.sub("", word, count=1).split())
        positive = _OPPOSITES.get(quality) or re.sub(r"^(dis|un|in(?!t|f))", "", quality)
        places[word] = _DEGREES[degree[0] if degree else ""] * (1 if positive == quality else -1)
        qualities.add(positive)
    return places if len(qualities - {""}) == 1 else None


def _numbered(said: set[str]) -> dict[str, float] | None:
    places = {"none": -1.0} if "none" in said else {}
    for word in said - {"none"}:
        if not (match := _NUMBERED.fullmatch(word)):
            return None
        nudge = -1e-6 if match["below"] else 1e-6 if match["above"] or "+" in word else 0
        places[word] = float(match["number"].replace(",", "")) + nudge
    return places
