"""Downloaded prices on disk, a file per ticker in the user's cache folder.

Yahoo rescales a whole history at each dividend and split, so a file is only ever replaced, never extended.
"""

import json
import time
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import platformdirs

_MOST_FILES = 2_000
_FRESH_SECONDS = 3_600


@dataclass(frozen=True)
class History:
    """One reply of Yahoo's for the days `start` to `end`, which are ISO dates like the keys of `closes`."""

    start: str
    end: str
    fetched: float
    closes: dict[str, float]
    time_zone: str
    sector: str | None = None
    """None until Yahoo has answered; empty if it knows of none."""
    company: str = ""

    @property
    def last_whole_day(self) -> date:
        """The last day that was over at the exchange. A later "close" is only the price of the moment."""
        return datetime.fromtimestamp(self.fetched, ZoneInfo(self.time_zone)).date() - timedelta(days=1)

    def covers(self, start: date, end: date) -> bool:
        settled = end <= self.last_whole_day
        fresh = time.time() - self.fetched < _FRESH_SECONDS
        return self.start <= str(start) and str(end) <= self.end and (settled or fresh)


def load(ticker: str) -> History | None:
    try:
        return History(**json.loads(_file(ticker).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def store(ticker: str, history: History) -> None:
    with suppress(OSError):  # A full or read-only disk costs only the next download's speed.
        _folder().mkdir(parents=True, exist_ok=True)
        unfinished = _folder() / f"{uuid.uuid4()}.part"
        unfinished.write_text(json.dumps(asdict(history)))
        unfinished.replace(_file(ticker))


def prune() -> None:
    """Keep the most recent downloads only."""
    with suppress(OSError):
        for file in sorted(_folder().iterdir(), key=lambda file: file.stat().st_mtime)[:-_MOST_FILES]:
            file.unlink()


def _folder() -> Path:
    return platformdirs.user_cache_path("adefgm") / "prices"


def _file(ticker: str) -> Path:
    return _folder() / f"close-{ticker}.json"  # The prefix keeps CON and PRN legal on Windows.
