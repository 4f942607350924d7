"""A network as text that other programs read. Column names stay text in every format."""

import html
import re
from importlib.util import find_spec
from typing import TYPE_CHECKING

import pandas as pd

from adefgm.bases import Basis
from adefgm.datasets import Dataset, ReadOptions
from adefgm.datasets.cells import as_text, open_files
from adefgm.datasets.gaps import READ_AS
from adefgm.errors import DataError
from adefgm.estimators import ESTIMATORS
from adefgm.explore.arrows import arrow_table, strongest_lead
from adefgm.explore.outcome import outcome_of
from adefgm.results import Result
from adefgm.selection.between import between_subjects
from adefgm.table.capacity import PRIVATE
from adefgm.table.checking import list_names
from adefgm.table.kinds import kind_of
from adefgm.table.rows import assigned
from adefgm.version import __version__

if TYPE_CHECKING:
    import plotly.graph_objects as go

TABLE_FILE, LINKS_FILE = "table.csv", "edges.csv"
"""What `command_line` calls the results of `table_csv` and `edges_csv`."""
IMAGE_FORMATS = ("svg", "pdf", "png")
_REPORTED_EDGES = 1_000
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_READ_BY_SH = re.compile(r'["`]|\$(?=[^\s).,/])|\\(?=[\\"$`!]|$)')  # even between double quotes
_FORMULA = re.compile(r"\s*[=+@-]")
# The policy lets the page run what it carries and load nothing else.
_REPORT = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data: blob:;
  script-src 'unsafe-inline' 'unsafe-eval' blob:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem}}
table {{border-collapse: collapse}}
th, td {{text-align: left; padding: 0.15rem 1.5rem 0.15rem 0; border-bottom: 1px solid #ddd}}
pre {{background: #f5f5f5; padding: 1rem; white-space: pre-wrap}}
</style></head><body>
<h1>{title}</h1>
<p>{summary}</p>
{figure}
{outcome}
<ul>{notes}</ul>
<h2>Methods</h2>
<p>{methods}</p>
<h2>The same in Python</h2>
<pre>{snippet}</pre>
{tables}
<p>Made with adefgm {version}.</p>
</body></html>
"""
_OTHERS_HELD = "Each average is for rows that are alike in the other linked variables."
_PICTURE = """<div id="picture" style="height: min(75vw, 44rem)"></div>
<script>{plotly}</script>
<script>{script}
networkView(document.getElementById("picture")).show({figure});</script>"""
_ADDITIVE = "an additive exponential family graphical model (Yuan et al., 2016)"
_ESTIMATES = {
    "pseudolikelihood": f"{_ADDITIVE} by pseudolikelihood",
    "nodewise": f"{_ADDITIVE} by node-wise conditional likelihoods",
    "joint": f"{_ADDITIVE} by its joint likelihood, with Gibbs sampling",
    "joint-importance": f"{_ADDITIVE} by its joint likelihood, with importance sampling",
    "glasso": "a Gaussian graphical model by the graphical lasso (Friedman et al., 2008)",
    "skeptic": "a nonparanormal graphical model by the graphical lasso on transformed Kendall correlations "
    "(Liu et al., 2012)",
    "neighborhood": "a Gaussian graphical model by neighbourhood selection (Meinshausen and Bühlmann, 2006)",
    "correlation": "a network of Spearman correlations, each without regard to the other variables",
}
_RULES = {
    "holdout": "the loss on a held-out third of the rows",
    "ebic": "the extended BIC",
    "cv": "cross-validation",
    "stars": "StARS (Liu et al., 2010)",
}


def methods_paragraph(network: Result, dataset: Dataset) -> str:
    """A paragraph for a paper on the fit as it was made."""
    settings, rows, p = network.settings, network.rows, len(network.names)
    cells = rows.values if rows.recorded is None else rows.recorded
    columns, index = "series of returns" if dataset.is_returns else "variables", rows.index
    dates = f", {index.min():%Y-%m-%d} to {index.max():%Y-%m-%d}" if index.dtype.kind == "M" else ""
    sentences = [f"We analysed {len(rows):,} observations of {p:,} {columns} ({dataset.title}{dates})."]
    sentences += [note.replace(READ_AS, "was read as") for note in dataset.notes if READ_AS in note]
    if missing := int(pd.isna(cells).sum()):
        sentences.append(f"Incomplete rows were kept, with {_count(missing, 'missing cell')} in all.")
    if rows.nominal.any():
        nominal = list_names(pd.Index(network.names)[rows.nominal], 12)
        sentences.append(f"We treated {nominal} as categorical, without an order.")
    sentences.append(f"With adefgm {__version__}, we estimated {_ESTIMATES[settings.estimator]}.")
    if settings.basis == "auto" and network.additive:
        sentences.append("Links were made of normal scores and of curves of the ranks, chosen from the data.")
    elif network.model is not None:
        terms = _count(len(network.model.encoding.basis.pair_terms), "term")
        basis = f"the {type(network.model.encoding.basis).__name__.lower()} basis"
        sentences.append(f"Each link had {terms} from {basis}.")
    if "rule" in ESTIMATORS[settings.estimator].options:
        sentences.append(f"The node-wise fits were joined by the {settings.rule.upper()} rule.")
    sentences += [_choice(network), *_background(network)]
    if network.cut:
        limits = " and ".join(f"a {name} of at least {least:g}" for name, least in network.cut.items())
        sentences.append(f"We then kept only the links with {limits}, which changed none of their estimates.")
    pairs = f"{p * (p - 1) // 2:,} pairs"
    if settings.target is not None:
        pairs = f"the {_count(p - 1, 'pair')} with '{settings.target}'"
    sentences.append(f"The network has {_count(network.n_edges, 'link')} among {pairs}.")
    if network.n_edges and ESTIMATORS[settings.estimator].conditional:
        sentences.append(
            "A link's effect is its partial correlation, or for a curve or a category its adjusted partial "
            "correlation ratio or maximal correlation, with a 95% interval from Fisher's transform."
        )
    if has_arrows(network):
        leads = _count(len(arrow_table(network).query("source != target")), "arrow")
        sentences.append(
            "Each variable was also regressed on the earlier rows of all variables, and the lags that were "
            f"more likely to matter than not were kept, which gave {leads} between different variables."
        )
    if has_subjects(network):
        sentences.append("Links between subjects were sought in the same way among their usual levels.")
    if not network.converged:
        sentences.append("The fit did not converge.")
    return " ".join([*sentences, f"The random seed was {settings.seed}."])


def _choice(network: Result) -> str:
    """How the links were chosen."""
    settings, given = network.settings, network.settings.links is not None and not network.cut
    if network.lam is None:
        tested = (
            "Each pair was tested given the other variables, the tests were turned into probabilities by "
            "empirical Bayes, and the pairs that were more likely linked than not were kept."
        )
        return f"{'The links were given.' if given else tested} They were fitted without a lasso penalty."
    name = "penalty λ" if ESTIMATORS[settings.estimator].conditional else "threshold"
    if settings.lam is not None:
        how = "was set by hand"
    elif settings.select == "auto":
        how = "follows from a Bonferroni correction at the 5% level"
    else:
        how = f"was chosen by {_RULES[settings.select]}"
    return f"The {name} = {network.lam:.3g} {how}{', and only given pairs could be linked' * given}."


def edges_csv(network: Result, dataset: Dataset | None = None) -> str:
    """`network.edges()`, with both ends' groups if `dataset` has any."""
    return _as_csv(_edges(network, dataset))


def arrows_csv(network: Result) -> str:
    """`network.arrows()`."""
    return _as_csv(arrow_table(network))


def between_csv(network: Result, dataset: Dataset | None = None) -> str:
    """The links of `network.between`, or none if the subjects are too few."""
    between = between_subjects(network)
    return _as_csv(_edges(network, dataset).head(0) if between is None else _edges(between, dataset))


def has_arrows(network: Result) -> bool:
    """Whether arrows were looked for."""
    return network.background is not None and network.background.arrows is not None


def has_subjects(network: Result) -> bool:
    return network.background is not None and bool(network.background.subject)


def matrix_csv(network: Result) -> str:
    """The symmetric matrix of strengths, zero off the graph."""
    names = [_as_spreadsheet_text(name) for name in network.names]
    return pd.DataFrame(network.strength, index=names, columns=names).to_csv(lineterminator="\n")


def table_csv(dataset: Dataset) -> str:
    """The table itself, with every digit. Ranked answers are numbered, since text would lose their order."""
    table = dataset.table.rename(columns=_as_spreadsheet_text)
    for name, column in table.select_dtypes("category").items():
        numbered = (column.cat.codes + 1).where(column.notna())
        table[name] = numbered if column.cat.ordered else column.map(_as_spreadsheet_text)
    return table.to_csv(index=table.index.dtype.kind == "M" or any(table.index.names), lineterminator="\n")


def read_links(file: str, encoding: str | None = None) -> list[tuple[str, str]]:
    """The pairs in the columns source and target of a table such as `edges_csv` gives."""
    cells, _ = as_text(open_files([file])[0], None, PRIVATE.rows, encoding)
    header = [name.lower() for name in cells.iloc[0]]
    if not {"source", "target"} <= set(header):
        raise DataError(f"'{file}' should be a table with the columns source and target.")
    ends = cells.iloc[1:, [header.index("source"), header.index("target")]]
    ends = ends[(ends != "").any(axis=1)]
    return list(ends.replace(f"^'(?={_FORMULA.pattern})", "", regex=True).itertuples(index=False, name=None))


def graphml(network: Result, dataset: Dataset | None = None) -> str:
    """For NetworkX, Gephi and Cytoscape. Nodes carry a `label`, and `group` and `name` where known."""
    import networkx as nx  # slow to import, and the command line seldom needs it

    graph = network.to_networkx()
    graph.graph["description"] = " ".join([network.summary, *_background(network)])
    nx.set_node_attributes(graph, {name: name for name in network.names}, "label")
    if dataset is not None:
        nx.set_node_attributes(graph, dict(dataset.groups), "group")
        nx.set_node_attributes(graph, dict(dataset.labels), "name")
    document = _NOT_IN_XML.sub("", "\n".join(nx.generate_graphml(graph, named_key_ids=True)))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{document}\n'


def python_snippet(network: Result, dataset: Dataset) -> str:
    """A script that rebuilds the table, fits this network again and prints all its links."""
    options = network.settings.changed()
    if "kinds" in options:
        options["kinds"] = dict(options["kinds"])
    arguments = "".join(f", {name}={_as_source(value)}" for name, value in options.items())
    load = dataset.code or 'import pandas as pd\n\ntable = pd.read_csv("your_table.csv")'
    fit = f"network = adefgm.fit({'dataset' if dataset.files else 'table'}{arguments})"
    lines = ["import adefgm", load, fit, "print(network.background)", "print(network.edges().to_string())"]
    lines += ["print(network.arrows().to_string())"] * (not arrow_table(network).empty)
    if has_subjects(network):
        lines += ["if network.between is not None:", "    print(network.between.edges().to_string())"]
    return "\n".join([*lines, ""])


def command_line(network: Result, dataset: Dataset) -> str:
    """The `adefgm fit` command that gives exactly this network.

    A table that came from no file is named `TABLE_FILE`, and a list of given links `LINKS_FILE`.
    """
    if isinstance(network.settings.basis, Basis):
        raise DataError("The command line takes a basis by name only. Use the Python script for this fit.")
    reading = dataset.options
    if not dataset.files:
        kinds = {name: kind_of(column) for name, column in dataset.table.select_dtypes("category").items()}
        reading = ReadOptions(kind="returns" if dataset.is_returns else "observations", kinds=kinds)
    options = {**vars(reading), "groups": dataset.groups_file, "adjust_for": (), **network.settings.changed()}
    levels = options.pop("levels")
    named = {**reading.kinds, **dict(options.pop("kinds"))}
    options["kind"] = [*filter(None, [reading.kind]), *map("=".join, named.items())]
    if isinstance(options.get("background"), tuple):
        options["background"] = ",".join(options["background"])
    if "links" in options:
        options["links"] = LINKS_FILE
    files = [f"./{name}" if name.startswith("-") else name for name in dataset.files or [TABLE_FILE]]
    words = ["adefgm", "fit", *files]
    for name, values in options.items():
        for value in values if isinstance(values, list | tuple) else [values] * (values is not None):
            text = str(value)  # every digit, since a rounded penalty is another network
            joined = [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]
            words += [flag(name)] if name == "penalize_nodes" else joined
    for name, answers in levels.items():
        words += [flag("levels"), name, *answers]
    return " ".join(map(quoted, words))


def quoted(word: str) -> str:
    """One word for a shell, in the double quotes that sh, PowerShell and cmd.exe all know."""
    if re.fullmatch(r"[\w+=:./-]+", word):
        return word
    escaped = _READ_BY_SH.sub(r"\\\g<0>", word)
    return '"' + re.sub(r"!(?=\S)", "\"'!'\"", escaped) + '"'  # Only single quotes hide ! from bash.


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def require_kaleido() -> None:
    if find_spec("kaleido") is None:
        raise DataError("Images need Kaleido. Install adefgm's extra 'images', or run: pip install kaleido")


def image(figure: "go.Figure", format: str) -> bytes:
    """A figure as one of `IMAGE_FORMATS`, drawn by Kaleido in the Chrome or Chromium that is installed."""
    require_kaleido()
    import kaleido
    from kaleido.errors import ChromeNotFoundError

    from adefgm.plots.network import USUAL_WIDTH

    size = {"width": figure.layout.width or USUAL_WIDTH, "height": figure.layout.height}
    options = {"format": format, "scale": 3 if format == "png" else 1, **size}
    try:  # MathJax would be fetched from the internet.
        return bytes(kaleido.calc_fig_sync(figure, opts=options, kopts={"mathjax": False}))
    except ChromeNotFoundError as error:
        raise DataError("Images need Chrome or Chromium. Install one, or save a report as .html.") from error


def html_report(network: Result, dataset: Dataset, figure: "go.Figure | None" = None) -> str:
    """One page that works offline: the figure, the notes, the methods, the script and the links."""
    notes = [*([network.selection.summary] if network.selection else []), *network.notes, *dataset.notes]
    tables = {"Links": _edges(network, dataset)}
    if has_arrows(network):
        notes.insert(0, strongest_lead(network))
        tables["Arrows from earlier rows"] = arrow_table(network)
    if (between := between_subjects(network)) is not None:
        tables["Links between subjects"] = _edges(between, dataset)
    return _REPORT.format(
        title=html.escape(dataset.title),
        summary=html.escape(
            " ".join([network.summary, *_background(network), ""])
            + (
                "A link is a plain correlation, which other variables may explain."
                if network.weight_name == "correlation"
                else "A link joins two variables that depend on each other once all others are accounted for."
            )
        ),
        figure="" if figure is None else _picture(figure),
        outcome=""
        if network.settings.target is None
        else _outcome(network, network.settings.target, dataset),
        methods=html.escape(methods_paragraph(network, dataset)),
        notes="".join(f"<li>{html.escape(note)}</li>" for note in notes),
        snippet=html.escape(python_snippet(network, dataset)),
        tables="\n".join(_html_table(title, table) for title, table in tables.items()),
        version=__version__,
    )


def _html_table(title: str, table: pd.DataFrame) -> str:
    which = f"the strongest {_REPORTED_EDGES:,}" if len(table) > _REPORTED_EDGES else "strongest first"
    rows = table.head(_REPORTED_EDGES).to_html(index=False, border=0, float_format="{:.3f}".format)
    return f"<h2>{title}, {which}</h2>\n{rows if len(table) else '<p>There are none.</p>'}"


def _outcome(network: Result, target: str, dataset: Dataset) -> str:
    outcome = outcome_of(network, target, dataset.is_returns)
    links = "".join(
        f"<li><b>{html.escape(link.variable)}</b>, effect {link.effect:.2f}. {html.escape(link.words)}</li>"
        for link in outcome.links.itertuples()
    )
    others = {"Clearly not linked": outcome.unlinked, "Undecided": outcome.undecided}
    rest = (
        f"<p><b>{title}:</b> {html.escape(', '.join(names))}.</p>" for title, names in others.items() if names
    )
    return (
        f"<h2>What bears on {html.escape(target)}</h2><p>{html.escape(outcome.sentence)} {_OTHERS_HELD}</p>"
        f"<ol>{links}</ol>{''.join(rest)}"
    )


def _picture(figure: "go.Figure") -> str:
    from plotly.offline import get_plotlyjs

    from adefgm.plots.network import SCRIPT

    if not (figure.layout.meta or {}).get("network"):
        # Plotly's default toolbar offers to send the chart to its cloud.
        return str(figure.to_html(full_html=False, config={"showSendToCloud": False, "displaylogo": False}))
    # Plotly's JSON has no "<", so no name can end the script.
    return _PICTURE.format(plotly=get_plotlyjs(), script=SCRIPT, figure=figure.to_json())


def _background(network: Result) -> list[str]:
    return [network.background.sentence] if network.background else []


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _edges(network: Result, dataset: Dataset | None) -> pd.DataFrame:
    edges = network.edges()
    if dataset is not None and dataset.groups:
        for end in ("source", "target"):
            edges[f"{end}_group"] = [dataset.groups.get(name, "") for name in edges[end]]
    return edges


def _as_csv(table: pd.DataFrame) -> str:
    text = table.select_dtypes(exclude="number").map(_as_spreadsheet_text)
    return assigned(table, text).to_csv(index=False, lineterminator="\n")


def _as_spreadsheet_text(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula; an apostrophe makes it text."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _as_source(value: object) -> str:
    if isinstance(value, Basis):
        return f"adefgm.bases.{value!r}"
    return repr(value) if isinstance(value, str) else str(value)  # str, since NumPy's repr names np
