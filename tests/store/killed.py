"""killed.py FOLDER ARGUMENTS...: run a command on FOLDER-1, FOLDER-2, ..., each a copy of FOLDER.

The nth is killed just before its nth change to the disk, until one lives to the end. OUT stands for the copy.
"""

import itertools
import os
import shutil
import signal
import sys

import filelock  # noqa: F401
import pyarrow.parquet  # noqa: F401
import sklearn.model_selection  # noqa: F401

import featsift.pipeline.direct
import featsift.store.prune  # noqa: F401
from featsift.cli import main
from featsift.pipeline.resuming.steps import code_version
from featsift.spec.read import check_spec


def die_at(point):
    changes = itertools.count(1)

    def hook(event, arguments):
        removes = event == "os.remove" and not str(arguments[0]).endswith(".draft")
        if (removes or event in ("os.rename", "os.rmdir", "fcntl.flock")) and next(changes) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


# Done once, before the forks.
code_version()
check_spec({"input": "data", "steps": [{"method": "variance"}]})
folder, *command = sys.argv[1:]
for point in itertools.count(1):
    copy = shutil.copytree(folder, f"{folder}-{point}")
    if not (child := os.fork()):
        die_at(point)
        os._exit(main([argument.replace("OUT", copy) for argument in command]))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status != -signal.SIGKILL:
        sys.exit(status)
