"""The evaluate task: an honest score for the whole selection."""

from featsift.engine.run import Run
from featsift.schemas.manifest import Manifest


def evaluate(run: Run) -> Manifest:
    return run.ledger.manifest()
