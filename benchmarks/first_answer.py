"""Race `featsift select` against the packaged selectors, whole process against whole process.

The tables are padded and scored as in ordinary.py. Each contender runs once on each table.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import polars as pl
from ordinary import Problem
from speed import HERE, time_once

BARE = ["--set", "evaluate=false", "--set", "report=false"]


def command(contender, table, problem, peer_python):
    if not contender.startswith("select"):
        return [peer_python, HERE / "packaged.py", contender, table]
    flags = ["--task", "classification" if problem.classes else "regression", "--json"]
    run = [sys.executable, "-m", "featsift", "select", table, "-t", "target", "-o", table.parent / contender, *flags]
    return run + BARE * (contender == "select_bare")


def race(path, options):
    table = pl.read_parquet(path)
    problem = Problem.of(table, options.seed)
    with tempfile.TemporaryDirectory() as folder:
        train = Path(folder, "train.parquet")
        problem.frame.with_columns(table["target"])[problem.train].write_parquet(train)
        for contender in options.contenders:
            timing = time_once(command(contender, train, problem, options.peer_python), os.environ)
            is_ours = contender.startswith("select")
            names = json.loads(timing.printed)["selected"] if is_ours else json.loads(timing.printed.splitlines()[-1])
            kept = [index for index, name in enumerate(problem.frame.columns) if name in names]
            score = problem.judge(kept, problem.train, problem.test)[0]
            print(f"{path.stem:14}{contender:13}{score:6.3f}{len(kept):5}{timing.seconds:7.1f} s", flush=True)
            yield {"contender": contender, "score": score, "kept": len(kept), "seconds": timing.seconds}


def main():
    contenders = ["select", "select_bare", "catboost", "powershap"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "folder", type=Path, help="holds Parquet files with a column `target`, which is text for classes"
    )
    parser.add_argument("--peer-python", default=sys.executable, help="a Python with catboost, powershap and polars")
    parser.add_argument("--contenders", nargs="+", choices=contenders, default=contenders)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    results = pl.DataFrame([row for path in sorted(options.folder.glob("*.parquet")) for row in race(path, options)])
    print(results.group_by("contender", maintain_order=True).mean())


if __name__ == "__main__":
    main()
