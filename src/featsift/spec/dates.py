"""`{date}` in a path."""

from datetime import date
from os.path import lexists

from pydantic import SecretStr

from featsift.reading.database_url import SQLITE
from featsift.reading.options import InputOptions
from featsift.reading.sources.query import DATE


def dated(path: str, day: date | str) -> str:
    """The path with the day in place of `{date}`, except in the name of a local file or folder that exists."""
    names = path.split("/")
    for index, name in enumerate(names):
        if DATE in name and not lexists("/".join(names[: index + 1])):
            names[index] = name.replace(DATE, str(day))
    return "/".join(names)


def dated_input(options: InputOptions, day: str) -> InputOptions:
    """With the day in its path, or in that of its SQLite file. A query's `{date}` is bound when the query runs."""
    if options.location.startswith(SQLITE):
        url = SQLITE + dated(options.location.removeprefix(SQLITE), day)
        return options.model_copy(update={"database": SecretStr(url)})
    return options.model_copy(update={"path": dated(options.path, day)})
