"""The commands that the docs have shown since the first release. People's scripts hold them."""

import io
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from adefgm.cli import main, reproduce
from adefgm.datasets import load_stocks

PRICES = np.exp(load_stocks(["JPM", "BAC", "XOM", "CVX"], end="2008-12-31").table.cumsum())


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def output_of(command):
        assert main(shlex.split(command)[1:]) == 0
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return output_of


def pairs(links):
    return {frozenset(pair) for pair in pd.read_csv(links)[["source", "target"]].to_numpy()}


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--prices --groups groups.csv --estimator nodewise --basis fourier --lam 0.05",
        "--kind prices --date-column date --date-order day-first --decimal point --sheet Sheet1 "
        "--header-row 1 --drop BAC --most-variable 3",
    ],
)
def test_a_workbook_of_prices_is_fitted(run, flags):
    PRICES.to_excel("prices.xlsx")
    Path("groups.csv").write_text("ticker,sector\nJPM,Banks\nBAC,Banks\nXOM,Oil\nCVX,Oil\n")
    assert {"XOM", "CVX"} in pairs(io.StringIO(run(f"adefgm fit prices.xlsx {flags}")))


def test_a_simulated_table_gives_back_its_links(run):
    design = "--graph grid --dependence u-shaped -p 16 -n 400 --seed 1"
    run(f"adefgm simulate {design} --out table.csv --truth links.csv")
    found, true = pairs(io.StringIO(run("adefgm fit table.csv"))), pairs("links.csv")
    assert len(found & true) > len(found ^ true)


@pytest.mark.parametrize(
    ("flags", "folder", "quick", "seed"),
    [
        ("", "reproduction/full-seed0", False, 0),
        ("--quick", "reproduction/quick-seed0", True, 0),
        ("figure1 --jobs 4 --seed 1 --out my-run", "my-run", False, 1),
    ],
)
def test_reproduce_starts_the_run_that_is_asked_for(run, monkeypatch, flags, folder, quick, seed):
    runs = []
    monkeypatch.setattr(reproduce, "reproduce", lambda *given, **named: runs.append((*given, named)) or {})
    run(f"adefgm reproduce {flags}")
    ((asked_folder, names, options),) = runs
    assert (asked_folder, options["quick"], options["seed"]) == (Path(folder), quick, seed)
    assert list(names) == (["figure1"] if "figure1" in flags else list(reproduce.EXPERIMENTS))
