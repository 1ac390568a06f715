"""paused.py ARGUMENTS...: the command line, where a run says "ready" and waits for a line before it publishes."""

import sys

from featsift.cli import main
from featsift.pipeline import direct

publish = direct.publish


def wait_then_publish(run, *made):
    print("ready", run.run_id, flush=True)
    input()
    return publish(run, *made)


direct.publish = wait_then_publish
sys.exit(main(sys.argv[1:]))
