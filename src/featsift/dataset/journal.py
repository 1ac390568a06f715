"""Where a long search notes each finished round, so that it can go on after being killed."""

from pydantic import JsonValue


class Journal:
    """Remembers nothing. A run gives each step one that is backed by a file."""

    def recall(self) -> list[JsonValue]:
        """The rounds that an earlier attempt at this very step finished, oldest first."""
        return []

    def record(self, entry: JsonValue) -> None:
        """Note one more finished round."""
