"""`{date}` in a path."""

from datetime import date
from os.path import lexists

DATE = "{date}"


def dated(path: str, day: date | str) -> str:
    """The path with the day in place of `{date}`, except in the name of a local file or folder that exists."""
    names = path.split("/")
    for index, name in enumerate(names):
        if DATE in name and not lexists("/".join(names[: index + 1])):
            names[index] = name.replace(DATE, str(day))
    return "/".join(names)
