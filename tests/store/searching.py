"""searching.py SPEC ROUND: a run that is killed once its search has noted that many rounds."""

import os
import signal
import sys

import featsift
from featsift.pipeline.resuming.journal import FileJournal

record = FileJournal.record


def record_then_die(journal, entry):
    record(journal, entry)
    if len(journal.recall()) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)


FileJournal.record = record_then_die
featsift.run(sys.argv[1])
