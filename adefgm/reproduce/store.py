"""Results on disk: for each experiment a CSV table, and beside it the record of what made it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from adefgm.root import ROOT

BUNDLED = ROOT / "data" / "results"


@dataclass(frozen=True)
class Record:
    command: str
    seed: int
    quick: bool
    version: str


@dataclass(frozen=True, eq=False)
class Results:
    table: pd.DataFrame
    record: Record


def save_results(name: str, results: Results, folder: Path) -> None:
    results.table.to_csv(folder / f"{name}.csv", index=False, float_format="%.6g", lineterminator="\n")
    (folder / f"{name}.json").write_text(json.dumps(asdict(results.record), indent=2) + "\n")


def load_results(name: str, folder: Path | str = BUNDLED) -> Results:
    """One experiment's results: by default those that ship with the package."""
    record = Record(**json.loads(Path(folder, f"{name}.json").read_text()))
    return Results(pd.read_csv(Path(folder, f"{name}.csv")), record)
