import io
import shutil
import sys
from argparse import ArgumentParser
from dataclasses import fields
from unittest.mock import Mock
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from streamlit.web import cli as streamlit_cli

import adefgm
from adefgm.cli import COMMANDS, fit, main
from adefgm.datasets import ReadOptions, load_stocks
from adefgm.root import ROOT

PRICES = np.exp(load_stocks(["JPM", "BAC", "XOM", "CVX"], end="2008-12-31").table.cumsum())
QUICK = ["prices.csv", "--estimator", "glasso", "--lam", "0.1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PRICES.to_csv("prices.csv")
    PRICES.head(7).to_csv("unclear.csv", date_format="%d/%m/%Y")
    return tmp_path


def test_fit_prints_the_edges_and_nothing_else_on_standard_output(capsys, folder):
    (folder / "groups.csv").write_text("JPM,bank\nBAC,bank\nXOM,oil\nCVX,oil\n")
    assert main(["fit", *QUICK, "--prices", "--groups", "groups.csv"]) == 0
    out, err = capsys.readouterr()
    edges = pd.read_csv(io.StringIO(out))
    expected = adefgm.fit(np.log(PRICES).diff(), estimator="glasso", lam=0.1).edges()
    pd.testing.assert_frame_equal(edges[expected.columns], expected)
    assert set(edges.source_group) == {"bank", "oil"}
    assert "Prices become log returns" in err


def test_kind_names_a_column_or_all_the_numbers(capsys):
    assert main(["fit", *QUICK, "--kind", "levels", "--kind", "JPM=ignore"]) == 0
    out, err = capsys.readouterr()
    assert "Levels become changes" in err
    assert "JPM" not in out and "XOM" in out


def edges_of(capsys, name, *flags):
    assert main(["fit", str(ROOT / "tests/datasets/awkward" / name), *flags]) == 0
    out, err = capsys.readouterr()
    edges = pd.read_csv(io.StringIO(out))
    return set(map(frozenset, zip(edges.source, edges.target, strict=True))), err


def test_a_total_is_left_out_by_name(capsys):
    edges, err = edges_of(capsys, "total_score.csv")
    assert edges == edges_of(capsys, "total_score.clean.csv")[0] != set()
    assert "'Total'" in err


def test_a_column_to_adjust_for_is_no_node(capsys):
    edges, _ = edges_of(capsys, "diary_long.csv", "--adjust-for", "person", "--background", "none")
    assert edges and "person" not in frozenset().union(*edges)


def test_the_ending_of_out_chooses_the_format(capsys, folder):
    for name in ("edges.csv", "network.graphml", "report.html", "network.py"):
        assert main(["fit", *QUICK, "--out", name]) == 0
    assert capsys.readouterr().out == ""
    names = {}
    exec((folder / "network.py").read_text(), names)
    assert (
        len(pd.read_csv("edges.csv"))
        == nx.read_graphml("network.graphml").size()
        == names["network"].n_edges
        > 0
    )
    assert "networkView(document" in (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("chromium"), reason="Kaleido needs a browser")
def test_out_draws_the_picture_for_a_paper():
    assert main(["fit", *QUICK, "--out", "network.svg"]) == 0
    texts = {element.text for element in ElementTree.parse("network.svg").iterfind(".//{*}text")}
    assert texts >= set(PRICES.columns)


def test_a_picture_without_kaleido_is_refused_before_the_fit(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "kaleido", None)
    assert main(["fit", "absent.csv", "--out", "network.pdf"]) == 2
    assert "pip install kaleido" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fit", "absent.csv"], "Cannot open 'absent.csv'"),
        (["fit", "unclear.csv"], "Add --date-order day-first or month-first."),
        (["fit", "prices.csv", "--lam", "-1"], "positive"),
        (["fit", "prices.csv", "--drop", "GS"], "no column 'GS'"),
        (["fit", *QUICK, "--basis", "fourier"], "does not apply"),
        (["fit", *QUICK, "--out", "./prices.csv"], "overwrite the input"),
        (["fit", *QUICK, "--out", "absent/edges.csv"], "folder that exists"),
        (["fit", *QUICK, "--out", "edges.ods"], "Cannot write .ods"),
        (["fit", *QUICK, "--links", "prices.csv"], "columns source and target"),
        (["app", "--port", "70000"], "--port"),
        (["app", "--host", ""], "--host"),
    ],
)
def test_unusable_input_exits_2_with_one_line(capsys, words, message):
    assert main(words) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_a_pattern_that_the_shell_left_is_expanded(capsys, folder):
    for ticker in PRICES:
        PRICES[ticker].rename("Close").to_csv(f"stock_{ticker}.csv")
    assert main(["fit", "stock_*.csv", *QUICK[1:]]) == 0
    assert "in 4 columns" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_links_may_be_saved_by_a_spreadsheet(capsys, folder, encoding):
    PRICES.rename(columns={"BAC": "Société"}).to_csv("prices.csv")
    (folder / "links.csv").write_bytes("Source;Target\r\nJPM;Société\r\n;\r\n".encode(encoding))
    assert main(["fit", "prices.csv", "--links", "links.csv"]) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith("JPM,Société,")


@pytest.mark.parametrize("time", ["when", "count"])
def test_the_subject_and_time_can_be_named(capsys, time):
    diary = pd.read_csv(ROOT / "tests/datasets/awkward/diary_numbered_people.csv", parse_dates=["date"])
    diary = diary.rename(columns={"person": "who", "date": "when"})
    if time == "count":
        diary = diary.drop(columns="when").assign(count=diary.index)
    diary.sample(frac=1, random_state=0).to_csv("diary.csv", index=False, date_format="%d.%m.%Y")
    assert main(["fit", "diary.csv", "--subject", "who", "--time", time]) == 0
    out, err = capsys.readouterr()
    assert "'who'" in err
    assert sorted(pd.read_csv(io.StringIO(out)).source[:3]) == ["mood", "sleep", "stress"]


def test_an_image_without_chrome_is_refused_in_words(capsys, monkeypatch):
    from choreographer.errors import ChromeNotFoundError

    monkeypatch.setattr("kaleido.calc_fig_sync", Mock(side_effect=ChromeNotFoundError))
    assert main(["fit", *QUICK, "--out", "network.png"]) == 2
    out, err = capsys.readouterr()
    assert "Chrome" in err
    assert out.startswith("source,target")  # The fit is not lost.


def test_every_setting_and_reading_option_has_a_flag():
    parser = ArgumentParser()
    fit.add_arguments(parser)
    for field in (*fields(adefgm.Settings), *fields(ReadOptions)):
        assert f"--{field.name.replace('_', '-').replace('kinds', 'kind')}" in parser.format_help()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: adefgm {command}" in capsys.readouterr().out


def test_the_app_is_private_unless_a_host_is_given(monkeypatch, capsys):
    launches = []
    monkeypatch.setattr(streamlit_cli, "main", lambda words, **_: launches.append(words))
    main(["app"])
    assert {"--server.address=127.0.0.1", "--browser.gatherUsageStats=false"} <= set(launches[0])
    main(["app", "--host", "0.0.0.0", "--port", "9000"])
    assert {"--server.address=0.0.0.0", "--server.port=9000", "--server.allowedHosts=*"} <= set(launches[1])
    assert "no password" in capsys.readouterr().err
