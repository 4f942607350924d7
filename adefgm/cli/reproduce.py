"""`adefgm reproduce`: rerun the paper's experiments."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from joblib import parallel_config

from adefgm.errors import DataError
from adefgm.parallel import all_cores
from adefgm.reproduce import EXPERIMENTS, reproduce


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "experiments", nargs="*", metavar="EXPERIMENT", help=f"any of {', '.join(EXPERIMENTS)} (default: all)"
    )
    parser.add_argument("--quick", action="store_true", help="fewer and smaller tables")
    parser.add_argument("--seed", type=int, default=0, help="the same seed repeats a run (default: 0)")
    parser.add_argument("--jobs", type=int, default=-1, help="processes to use (default: -1, one a core)")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FOLDER",
        help="where results go and a run resumes (default: reproduction/full-seed0 and the like)",
    )


def run(args: Namespace) -> None:
    if args.jobs == 0:
        raise DataError("--jobs is 0. Use 1 or more, or -1 for one process a core.")
    folder = args.out or Path("reproduction", f"{'quick' if args.quick else 'full'}-seed{args.seed}")
    print(f"Results go to {folder}. If interrupted, the same command resumes.", file=sys.stderr)
    with all_cores(False), parallel_config(n_jobs=args.jobs):
        names = args.experiments or EXPERIMENTS
        results = reproduce(folder, names, quick=args.quick, seed=args.seed, progress=_show_progress)
    for name, result in results.items():
        experiment = EXPERIMENTS[name]
        table = experiment.summarise(result.table).to_string(
            index=False, float_format="{:.3g}".format, na_rep=""
        )
        print(experiment.title, table, "\n".join(experiment.findings(result.table)), "", sep="\n\n")


def _show_progress(share: float) -> None:
    overwrite = sys.stderr.isatty() and share < 1
    print(f"{share:4.0%} of the cells done", end="\r" if overwrite else "\n", file=sys.stderr, flush=True)
