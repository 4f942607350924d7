"""The order of answers given in words, such as never, sometimes, always."""

import re
from collections.abc import Collection
from itertools import chain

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
_SCALE_WORDS = {*" ".join([*chain(*_LADDERS), *_DEGREES]).split(), "agree", "disagree", "likely", "unlikely"}
_SCALE_WORDS |= {"primary", "secondary", "school", "college", "grad", "degree", "bachelor", "master"}
_SCALE_WORDS -= {
    "a",
    "the",
    "of",
    "or",
    "to",
    "at",
    "so",
    "time",
    "middle",
    "one",
    "two",
    "no",
    "not",
    "none",
}
# A band, such as "18-24", "65+" or "under 18 years", or a bare number.
_BAND = re.compile(
    r"(?P<below>(<|under|less than) ?)?(?P<above>(>|over|more than) ?)?"
    r"[$€£]?(?P<number>-?\d+(,\d{3})*(\.\d+)?)(k?\+|k? ?(-|–|to) ?[$€£]?[\d,.]+k?|k)?( [a-z ]+)?"
)
# A label with its code: "1 - never", "1. white", "(7) completely" or "agree (6)".
_CODED = (
    re.compile(r"[(\[]?(?P<number>[-+]?\d+)(?:[)\]]|[.:]? ?[-–=]|[.:]|(?= )) ?[-–=]? ?(?P<label>[^\d]*)"),
    re.compile(r"(?P<label>.*?) ?[(\[](?P<number>[-+]?\d+)[)\]]"),
)


def scale_places(answers: Collection[str], is_scale: bool = False) -> dict[str, float] | None:
    """Each answer's place, if three or more answers make one scale. Non-answers get none.

    Codes order their labels only if those sound like a scale, or `is_scale` says that they are one.
    """
    words = {answer: " ".join(answer.lower().split()) for answer in answers}
    words = {answer: word for answer, word in words.items() if not NON_ANSWER.fullmatch(_split(word)[1])}
    said = set(words.values())
    if len(said) < 3 - is_scale:
        return None
    ladder = next((ladder for ladder in _LADDERS if said.issubset(ladder)), None)
    places = {word: float(ladder.index(word)) for word in said} if ladder else _graded(said)
    places = places or _numbered(said, is_scale)
    if not places or len(set(places.values())) < len(said):
        return None
    return {answer: places[word] for answer, word in words.items()}


def sound_ordered(labels: Collection[str]) -> bool:
    """Whether labels that came with codes are a scale, like poor to splendid, rather than north to west."""
    answers = [label for label in labels if not NON_ANSWER.fullmatch(label)]
    words = [set(re.findall(r"\w+", label.lower())) for label in answers]
    n_graded = sum(bool(each & _SCALE_WORDS) for each in words)
    return len(answers) > 2 and (3 * n_graded >= max(len(answers), 4) or bool(scale_places(answers)))


def _split(answer: str) -> tuple[float | None, str]:
    """An answer's code, if it has one, and its label."""
    match = next(filter(None, (pattern.fullmatch(answer) for pattern in _CODED)), None)
    return (float(match["number"]), match["label"].strip("() ")) if match else (None, answer)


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


def _numbered(said: set[str], is_scale: bool) -> dict[str, float] | None:
    places, labels = {"none": -1.0} if "none" in said else {}, set()
    for word in said - {"none"}:
        code, label = _split(word)
        if code is not None:
            places[word] = code
            labels.add(label)
        elif match := _BAND.fullmatch(word):
            nudge = -1e-6 if match["below"] else 1e-6 if match["above"] or "+" in word else 0
            places[word] = float(match["number"].replace(",", "")) + nudge
        else:
            return None
    # Where some points have no label of their own, as in "1 day, 2 days, 3 days", the numbers are the answer.
    return places if is_scale or len(labels - {""}) < len(said) or sound_ordered(labels) else None
