"""`adefgm fit`: files in, the edge table out. Everything but the table goes to standard error."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import fields, replace
from glob import glob
from pathlib import Path
from typing import Any

from adefgm import export
from adefgm.api import fit
from adefgm.bases import BASES
from adefgm.datasets import Dataset, Question, Reading, ReadOptions, read_files
from adefgm.datasets.options import CHOICES as READING_CHOICES
from adefgm.datasets.options import KINDS
from adefgm.errors import DataError
from adefgm.estimators import ESTIMATORS, estimator_for
from adefgm.network import Network
from adefgm.settings import BACKGROUND_PARTS, CHOICES, Settings
from adefgm.table.kinds import KINDS as COLUMN_KINDS


def _name_or_switch(word: str) -> str | bool:
    return {"true": True, "yes": True, "false": False, "no": False, "none": False}.get(word.lower(), word)


# Any other ending gets CSV, which a program that opens these would refuse.
_NOT_WRITTEN = ("xlsx", "xls", "ods", "sav", "dta", "parquet", "json", "tsv", "gz", "jpg", "jpeg", "eps")
_NAMES: dict[str, Any] = {"action": "append", "metavar": "NAME"}
# Each flag sets the field of Settings or ReadOptions that has its name.
_FLAGS: dict[str, dict[str, dict[str, Any]]] = {
    "everyday choices": {
        "groups": {"metavar": "FILE", "help": "a table of each column's sector or other group"},
        "out": {
            "type": Path,
            "metavar": "FILE",
            "help": "write here instead: .svg, .pdf or .png for the picture, .graphml for GraphML, "
            ".html for a report, .py for a script, otherwise CSV",
        },
        "show": {
            "choices": ("links", "arrows", "between"),
            "help": "what the CSV lists: links within a row (the default), arrows from earlier rows, or "
            "links between subjects",
        },
        "adjust_for": _NAMES | {"help": "hold a column fixed without drawing it; may be repeated"},
        "target": {"metavar": "NAME", "help": "find only the links of this column"},
        "subject": {
            "type": _name_or_switch,
            "metavar": "NAME",
            "help": "the column that says whose each row is, or false (default: found where it is plain)",
        },
        "time": {
            "type": _name_or_switch,
            "metavar": "NAME",
            "help": "the column that orders the rows in time; true if they are in time order, false if they "
            "are not (default: the dates, or a subject's wave)",
        },
        "drop": _NAMES | {"help": "leave a column out; may be repeated"},
        "kind": {
            "action": "append",
            "metavar": "[NAME=]KIND",
            "help": f"a column's kind ({', '.join(COLUMN_KINDS)}), as in country=nominal; or, with no name, "
            f"what all the numbers are ({', '.join(KINDS)}); may be repeated",
        },
        "prices": {
            "dest": "kind",
            "action": "append_const",
            "const": "prices",
            "help": "the numbers are prices: fit their log returns",
        },
        "background": {
            "metavar": "PARTS",
            "help": f"what to account for: auto, none, or some of {', '.join(BACKGROUND_PARTS)}, joined "
            "by commas (default: auto, or none with --lam)",
        },
        "estimator": {"choices": ESTIMATORS, "metavar": "E", "help": ", ".join(ESTIMATORS)},
        "lam": {"type": float, "metavar": "X", "help": "the penalty; chosen from the data if left out"},
        "links": {"metavar": "FILE", "help": "fit exactly the pairs in a CSV's columns source and target"},
        "seed": {"type": int, "metavar": "N", "help": "the same seed repeats a fit"},
    },
    "reading the files (worked out from them if left out)": {
        "missing": {"action": "append", "metavar": "CODE", "help": "read this as a gap; may be repeated"},
        "date_column": {"metavar": "NAME", "help": "the column of dates, or none"},
        "date_order": {"help": "how to read 01/02/24"},
        "decimal": {"help": "the decimal mark, where 1,234 reads both ways"},
        "value_column": {"metavar": "NAME", "help": "the column to use where each ticker has several"},
        "variables_in": {"help": "whether each variable is a column or a row"},
        "levels": {
            "action": "append",
            "nargs": "+",
            "metavar": ("NAME", "ANSWER"),
            "help": "a column and its answers from lowest to highest; may be repeated",
        },
        "encoding": {"metavar": "E", "help": "the code page of text that is not UTF-8, such as cp932 or gbk"},
        "sheet": {"metavar": "NAME", "help": "the sheet of a workbook"},
        "header_row": {"type": int, "metavar": "N", "help": "the row of column names; 0 for none"},
        "most_variable": {"type": int, "metavar": "K", "help": "keep the K columns of largest variance"},
        "groups_column": {"metavar": "NAME", "help": "the column of the groups file to use"},
        "groups_sheet": {"metavar": "NAME", "help": "the sheet of the groups file to use"},
    },
    "the paper's numerical settings (seldom needed)": {
        "basis": {"choices": BASES, "metavar": "B", "help": ", ".join(BASES)},
        "size": {"type": int, "metavar": "N", "help": "the basis's degree, Fourier size or kernel rank"},
        "select": {"help": "how the penalty is chosen"},
        "n_lambdas": {"type": int, "metavar": "N", "help": "the penalties on the path"},
        "min_ratio": {"type": float, "metavar": "X", "help": "the last penalty as a share of the first"},
        "rule": {"help": "whether a link needs both node-wise fits or either"},
        "solver": {"help": "the graphical lasso's solver"},
        "normaliser": {"help": "how a conditional density is normalised"},
        "n_samples": {"type": int, "metavar": "N", "help": "Monte-Carlo draws"},
        "proposal": {"help": "where importance samples come from"},
        "penalize_nodes": {"action": "store_true", "help": "penalise node terms too, as the paper does"},
    },
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [FILE ...] [options]"
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="CSV, TSV, Excel, OpenDocument, Parquet, SPSS or Stata; several are joined on their dates",
    )
    for title, flags in _FLAGS.items():
        group = parser.add_argument_group(title)
        for name, details in flags.items():
            keywords = dict(details)
            if (default := getattr(Settings, name, None)) or name == "seed":
                keywords["help"] += f" (default: {default})"
            if name != "kind" and (choices := CHOICES.get(name) or READING_CHOICES.get(name)):
                keywords["choices"] = choices
            group.add_argument(export.flag(name), default=None, **keywords)


def run(args: Namespace) -> None:
    # Windows leaves *.csv to the program.
    args.files = [path for name in args.files for path in _matching(name)]
    inputs = [*args.files, *filter(None, [args.groups, args.links])]
    if args.links:
        args.links = export.read_links(args.links, args.encoding)
    args.levels = {name: answers for name, *answers in args.levels or ()}
    # --kind NAME=KIND is for one column, and --kind KIND for all the numbers. The reader applies both.
    kinds = {name: kind for name, _, kind in (word.rpartition("=") for word in args.kind or ())}
    args.kind = kinds.pop("", None)
    settings = Settings(**_given(args, Settings))
    estimator_for(settings)  # Refuse settings that do not go together before any file is read.
    if args.out:
        _check_destination(args.out, inputs)
        if args.show not in (None, "links") and args.out.suffix.lower() != ".csv":
            raise DataError(
                f"--show {args.show} gives a table. Use --out with .csv, or leave one of them out."
            )
    options = ReadOptions(**_given(args, ReadOptions), kinds=kinds)
    try:
        reading, settings = _read(args, options, settings)
    except Question as question:
        answers = " or ".join(map(export.quoted, question.choices[:9]))
        mark = "=" if answers.lstrip('"').startswith("-") else " "
        raise DataError(f"{question} Add {export.flag(question.option)}{mark}{answers}.") from question
    dataset = reading.dataset
    print(reading.summary, *dataset.notes, sep="\n", file=sys.stderr)

    network = fit(dataset, settings, progress=sys.stderr.isatty())
    chosen = [network.selection.summary] if network.selection else []
    background = [network.background.sentence] if network.background else []
    account = [network.summary, *background, *chosen, *network.notes]
    if export.has_arrows(network):
        account.append(network.lead + " --show arrows lists the arrows." * (not args.show))
    if export.has_subjects(network) and not args.show:
        account.append("--show between lists the links between subjects.")
    if settings.target is not None:
        outcome = network.outcome()
        account += [outcome.sentence, *outcome.links["words"]]
    print(*filter(None, account), sep="\n", file=sys.stderr)
    table = _table(args.show, network, dataset).encode()
    if not args.out:  # As bytes, since a redirected stream on Windows cannot encode every name.
        sys.stdout.buffer.write(table)
        return
    try:
        args.out.write_bytes(_document(args.out.suffix.lower()[1:], network, dataset) or table)
    except (DataError, OSError):  # The fit may have taken long, so it is not lost with the file.
        sys.stdout.buffer.write(table)
        raise


def _table(show: str | None, network: Network, dataset: Dataset) -> str:
    if (shown := network.between if show == "between" else network) is None:
        raise DataError(
            "Links between subjects need a table of 8 subjects or more. Name them with --subject."
        )
    if show == "arrows" and not export.has_arrows(network):
        raise DataError(f"{network.lead} If they are in time order, add --time true.")
    if show == "arrows":
        return export.arrows_csv(network)
    return export.edges_csv(shown, dataset)


def _read(args: Namespace, options: ReadOptions, settings: Settings) -> tuple[Reading, Settings]:
    """The reader keeps the columns that the settings name, and a time that holds dates dates the rows."""
    named = [name for name in (settings.subject, settings.time) if isinstance(name, str)]
    if settings.time in named and options.date_column in (None, settings.time):
        dated = replace(options, date_column=named[-1], adjust_for=[*options.adjust_for, *named[:-1]])
        try:
            return read_files(args.files, dated, args.groups), replace(settings, time=None)
        except DataError as error:
            if isinstance(error, Question) or options.date_column:
                raise
    return read_files(
        args.files, replace(options, adjust_for=[*options.adjust_for, *named]), args.groups
    ), settings


def _matching(name: str) -> list[str]:
    return [name] if Path(name).exists() else sorted(glob(name)) or [name]  # noqa: PTH207 (it may be absolute)


def _document(ending: str, network: Network, dataset: Dataset) -> bytes | None:
    if ending in export.IMAGE_FORMATS:
        return export.image(_figure(network), ending)
    if ending == "html":
        return export.html_report(network, dataset, _figure(network)).encode()
    writers: dict[str, Any] = {"graphml": export.graphml, "py": export.python_snippet}
    return writers[ending](network, dataset).encode() if ending in writers else None


def _figure(network: Network) -> Any:
    """One outcome's links would make a plain star, so its curves are drawn instead."""
    return (
        network.outcome().plot()
        if network.settings.target is not None and network.n_edges
        else network.plot()
    )


def _given(args: Namespace, record: Any) -> dict[str, Any]:
    """The flags that were given and are fields of the dataclass `record`."""
    names = {field.name for field in fields(record)}
    return {name: value for name, value in vars(args).items() if name in names and value is not None}


def _check_destination(out: Path, inputs: list[str]) -> None:
    """Before the fit, so that a long one is not lost to a typing slip."""
    if out.is_dir() or not out.parent.is_dir():
        raise DataError(f"Cannot write '{out}'. Give --out a file in a folder that exists.")
    if out.suffix.lower()[1:] in _NOT_WRITTEN:
        raise DataError(
            f"Cannot write {out.suffix} files. Use .csv, .graphml, .html, .py, .svg, .pdf or .png."
        )
    if out.suffix.lower()[1:] in export.IMAGE_FORMATS:
        export.require_kaleido()
    if out.exists() and any(Path(name).exists() and out.samefile(name) for name in inputs):
        raise DataError(f"--out would overwrite the input '{out}'. Choose another name.")
