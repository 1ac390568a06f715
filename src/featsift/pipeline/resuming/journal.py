"""A step's journal on a disk, from which a killed search goes on."""

import json
from pathlib import Path

from pydantic import JsonValue

from featsift.dataset.journal import Journal
from featsift.pipeline.input.fingerprint import Watch
from featsift.store.files import needing_room
from featsift.store.step_cache import sealed, unsealed


class FileJournal(Journal):
    """A line for each round, with its number and a checksum.

    Runs that share a key find the same rounds, so they may share the file: the first line of each number counts.
    """

    def __init__(self, file: Path, watch: Watch) -> None:
        self._file, self._watch = file, watch
        self._rounds: list[JsonValue] = []
        try:
            lines = file.read_bytes().split(b"\n")
        except FileNotFoundError:
            return
        for content in filter(None, map(unsealed, lines)):
            number, entry = json.loads(content)
            if number == len(self._rounds):
                self._rounds.append(entry)

    def recall(self) -> list[JsonValue]:
        return list(self._rounds)

    def record(self, entry: JsonValue) -> None:
        self._watch.check()
        line = sealed(json.dumps([len(self._rounds), entry]).encode())
        with needing_room(self._file):
            self._file.parent.mkdir(exist_ok=True)
            with self._file.open("ab") as stream:
                # The line break comes first, in case a killed run left half a line.
                stream.write(b"\n" + line)
        self._rounds.append(entry)

    def remove(self) -> None:
        self._file.unlink(missing_ok=True)
