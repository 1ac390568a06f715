"""The URL in `input.database`."""

import os
import re
from urllib.parse import quote, unquote_to_bytes

from featsift.errors import InputError
from featsift.passwords import CONNECTION_STRING, VARIABLE, split_passwords

SQLITE = "sqlite:///"
# SQLAlchemy's URLs also name a driver, as in postgresql+psycopg://.
POSTGRESQL = re.compile(r"postgres(ql)?(\+\w+)?://")
FORMS = "postgresql://USER:${PASSWORD}@HOST/NAME or sqlite:///FILE"


def is_database(location: str) -> bool:
    """A `${NAME}` alone stands for a whole URL. A connection string is refused later, but must not pass for a path."""
    is_url = POSTGRESQL.match(location) or location.startswith("sqlite:") or VARIABLE.fullmatch(location)
    return bool(is_url or (re.match(r"\s*\w+\s*=", location) and CONNECTION_STRING.search(location)))


def expanded(url: str) -> str:
    """With each `${NAME}` from the environment, and the passwords as percent-encoded parameters."""
    url, typed = split_passwords(url)
    url, from_variables = split_passwords(VARIABLE.sub(lambda found: _variable(found[1]), url))
    passwords = {name: unquote_to_bytes(text) for name, text in from_variables.items()}
    for name, text in typed.items():
        # A variable holds the password itself, so a % in it is no escape.
        pieces = enumerate(VARIABLE.split(text))
        passwords[name] = b"".join(os.fsencode(_variable(one)) if n % 2 else unquote_to_bytes(one) for n, one in pieces)
    for name, password in passwords.items():
        if b"\0" in password:
            # The driver would refuse it too, but in a message that quotes it.
            raise InputError("input.database: the password holds %00, a null character. Write a % there as %25.")
        url = with_parameter(url, name, quote(password, safe=""))
    return url


def with_parameter(url: str, name: str, value: str) -> str:
    return f"{url}{'&' if '?' in url else '?'}{name}={value}"


def _variable(name: str) -> str:
    if name not in os.environ:
        raise InputError(f"input.database uses ${{{name}}}, but the environment has no such variable. Set it.")
    return os.environ[name]
