"""The command line: parse the arguments, run one command, and turn its errors into exit statuses."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from featsift.cli.arguments import build_parser
from featsift.errors import GateError, InputError, printable


def program() -> None:
    """The `featsift` executable. It collects garbage rarely, since imports create many objects and free none."""
    gc.set_threshold(1_000_000)
    # SIGTERM acts like Ctrl-C, so that a run tidies up, is recorded as interrupted, and stops its server.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = build_parser()
    if "_ARGCOMPLETE" in os.environ:  # The shell asks for completions.
        import_module("argcomplete").autocomplete(parser)
    options = parser.parse_args(arguments)
    os.environ.setdefault("DO_NOT_TRACK", "1")  # Turns off Prefect's telemetry, here and in child processes.
    try:
        import_module(f"featsift.cli.commands.{options.command}").handle(options)
        sys.stdout.flush()
    except InputError as error:
        return _fail("error", error, 2)
    except GateError as error:
        return _fail("held back", error, 3)
    except BrokenPipeError:
        # The reader, such as `head`, has left. Without this, Python would complain as it flushes stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _fail("error", error, 1)
    except ModuleNotFoundError as error:
        package = (error.name or "featsift").partition(".")[0]
        if package == "featsift":
            raise
        needs = f"`featsift {options.command}` needs the package {package}, which is not installed."
        return _fail("error", f"{needs} Install featsift with its dependencies.", 1)
    except KeyboardInterrupt:
        return _fail("stopped", "interrupted", 1)
    return 0


def _fail(word: str, error: object, status: int) -> int:
    print("\n".join(map(printable, f"{word}: {error}".split("\n"))), file=sys.stderr)
    return status
