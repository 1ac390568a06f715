"""The command line. Each command imports what it needs when it runs, so that `--help` answers at once."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence

from featsift.cli import replay, report, run, serve, store
from featsift.errors import GateError, InputError, printable


def program() -> None:
    """`main` for a process of its own. Imports make many objects and no garbage, so collecting is mostly waste."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="featsift",
        description="Select a table's columns, with a reason for each, and replay the selection on new data.",
        epilog="Exit status: 0 done; 2 bad spec, data or manifest; 3 held back by a gate; 1 anything else.",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in (run, replay, report, serve, store):
        group.add_commands(commands)
    options = parser.parse_args(arguments)
    try:
        options.handle(options)
        sys.stdout.flush()
    except InputError as error:
        return _fail("error", error, 2)
    except GateError as error:
        return _fail("held back", error, 3)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _fail("error", error, 1)
    except KeyboardInterrupt:
        return _fail("stopped", "interrupted", 1)
    return 0


def _fail(word: str, error: object, status: int) -> int:
    print("\n".join(map(printable, f"{word}: {error}".split("\n"))), file=sys.stderr)
    return status
