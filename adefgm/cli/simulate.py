"""`adefgm simulate`: draw a table from a known graph."""

import sys
from argparse import ArgumentParser, Namespace
from inspect import signature
from pathlib import Path

from adefgm.errors import DataError
from adefgm.simulate import BACKGROUNDS, DEPENDENCES, GRAPHS, simulate

_PARAMETERS = signature(simulate).parameters


def add_arguments(parser: ArgumentParser) -> None:
    chances = ", ".join(f"{g.probability} for {name}" for name, g in GRAPHS.items() if g.probability)
    parser.add_argument("--graph", choices=GRAPHS, help="which variables are linked (default: %(default)s)")
    parser.add_argument("--dependence", choices=DEPENDENCES, help="the links' shape (default: %(default)s)")
    parser.add_argument("-p", "--p", type=int, help="the number of variables (default: %(default)s)")
    parser.add_argument("-n", "--n", type=int, help="the number of rows (default: %(default)s)")
    parser.add_argument("--probability", type=float, help=f"the chance of a link (default: {chances})")
    parser.add_argument("--strength", type=float, help="how strong each link is (default: %(default)s)")
    parser.add_argument(
        "--background", choices=["none", *BACKGROUNDS], help="what lies over the graph (default: %(default)s)"
    )
    parser.add_argument("--seed", type=int, help="the same seed draws the same table (default: %(default)s)")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="write the table here, not to standard output"
    )
    parser.add_argument("--truth", type=Path, metavar="FILE", help="write the true links here, as CSV")
    parser.set_defaults(**{name: parameter.default for name, parameter in _PARAMETERS.items()})


def run(args: Namespace) -> None:
    if args.out and args.truth and args.out.resolve() == args.truth.resolve():
        raise DataError("--out and --truth name the same file. Give each its own.")
    simulation = simulate(**{name: getattr(args, name) for name in _PARAMETERS})
    edges = simulation.edges()
    if args.truth:
        edges.to_csv(args.truth, index=False)
    simulation.table.to_csv(args.out or sys.stdout, index=False)
    print(f"{args.n:,} rows of {args.p:,} variables, with {len(edges):,} true links.", file=sys.stderr)
    for note in simulation.dataset.notes:
        print(note, file=sys.stderr)
