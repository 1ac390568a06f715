"""Race featsift against its peers, whole process against whole process, and print a Markdown table.

This process imports nothing heavy, because a child's peak memory starts from its parent's.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cases import CASES

HERE = Path(__file__).parent
# A contender that takes longer than this is timed once.
SLOW_SECONDS = 25


@dataclass(frozen=True)
class Timing:
    seconds: float
    mebibytes: float
    printed: str


def time_once(command, environment):
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        out.seek(0)
        err.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{err.read()}")
        return Timing(seconds, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024), out.read())


def measure(command_for, repeats, environment):
    """The median time and the largest peak. Each attempt gets a new folder, so that nothing is reused."""
    timings = []
    while len(timings) < repeats and not (timings and timings[0].seconds > SLOW_SECONDS):
        with tempfile.TemporaryDirectory() as folder:
            timings.append(time_once(command_for(folder), environment))
            manifest = Path(folder, "manifest.json")
            selected = json.loads(manifest.read_text())["selected"] if manifest.exists() else None
    seconds, peak = statistics.median(one.seconds for one in timings), max(one.mebibytes for one in timings)
    return Timing(seconds, peak, timings[-1].printed), selected


def found(selected, table):
    if selected is None:
        return ""
    planted = int(table.stem.split("-")[-1]) + table.name.startswith("messy")
    true = sum(name.startswith("true") for name in set(selected))
    return f"{true} of {planted}, {len(set(selected)) - true} false"


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def generate(table):
    if not table.exists():
        subprocess.run([sys.executable, HERE / "tables.py", table], check=True)
        # Or the first contender would share the machine with the write-back.
        os.sync()
    return table


def peer_command(peer, table, rscript, folder):
    if peer == "glmnet":
        # The tables for glmnet are named after its families.
        return [rscript, HERE / "glmnet.R", table.name.split("-")[0], generate(table.with_suffix(".doubles"))]
    return [sys.executable, HERE / "peers.py", peer, table, folder]


def race(name, options, environment):
    case = CASES[name]
    table, spec = generate(options.tables / case.table), options.tables / f"{name}.yaml"
    spec.write_text(json.dumps({"input": table.name, "target": "y", "steps": case.steps, **case.spec}))
    run = [sys.executable, "-m", "featsift", "run", spec, *["--direct"] * case.direct, "--output"]
    ours, selected = measure(lambda folder: [*run, folder], options.repeats, environment | case.environment)
    row(name, "**featsift**", f"{ours.seconds:.2f}", f"{ours.mebibytes:,.0f}", "", found(selected, table))
    for peer in () if options.alone else case.peers:
        if peer == "glmnet" and not shutil.which(options.rscript):
            row("", "`glmnet`", "", "", "", f"not run: {options.rscript} was not found; see --rscript")
            continue
        theirs, _ = measure(partial(peer_command, peer, table, options.rscript), options.repeats, environment)
        ratio, picked = theirs.seconds / ours.seconds, json.loads(theirs.printed.splitlines()[-1])
        row("", f"`{peer}`", f"{theirs.seconds:.2f}", f"{theirs.mebibytes:,.0f}", f"{ratio:.2f}x", found(picked, table))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of: {' '.join(CASES)} (default: all)")
    parser.add_argument("--tables", type=Path, default=HERE / "generated", help="where the tables are kept (14 GB)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--rscript", default="Rscript", help="the Rscript that has glmnet and doParallel")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    options.tables.mkdir(parents=True, exist_ok=True)
    environment = {
        key: value
        for key, value in os.environ.items()
        if key != "PYTHONDONTWRITEBYTECODE" and not key.startswith("PREFECT_")
    }
    environment |= {
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_HOME": str(options.tables.absolute() / "prefect"),
    }
    row("case", "contender", "seconds", "peak MiB", "its time over ours", "planted columns found")
    row("---", "---", "--:", "--:", "--:", "---")
    for name in options.cases or CASES:
        race(name, options, environment)
    usage, _ = measure(lambda _: [sys.executable, "-m", "featsift", "--help"], options.repeats, environment)
    row("`--help`", "**featsift**", f"{usage.seconds:.2f}", f"{usage.mebibytes:,.0f}", "", "")


if __name__ == "__main__":
    main()
