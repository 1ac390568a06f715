"""Keep the passwords in a database's URL out of all that is shown or stored.

A URL parser will not do. It cuts a password short at an `@`, `/`, `?` or `#` that was not percent-encoded, and the rest
would then be shown as the host or the path.
"""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

VARIABLE = re.compile(r"\$\{(\w+)\}")
# What follows the user's name and password: hosts with their ports, and perhaps the name of a database.
_SERVER = re.compile(r"(?:(?:\[[^]]*\]|[^:/,\[]*)(?::(?:\d*|\$\{\w+\}))?(?:,|(?=/|$)))+(?:/.*)?", re.DOTALL)
_PARAMETER = r"(?=[\w%]+=)"
# libpq's other form, such as `host=db user=me password='a b'`. ODBC has semicolons between its settings.
_VALUE = r"\s*=\s*(?:'(?:[^'\\]|\\.)*'|[^\s;]*)[\s;]+"
_SERVER_KEY = r"\b(?:host|hostaddr|port|dbname|user|user id|uid|service|server|database|sslmode)"
_PASSWORD_KEY = r"\b(?:password|sslpassword|pwd)"
# A match ends where the password's setting starts. That follows a server's setting, or else comes first.
CONNECTION_STRING = re.compile(
    rf"{_SERVER_KEY}{_VALUE}(?:\w+{_VALUE})*?(?={_PASSWORD_KEY}\s*=)"
    rf"|(?={_PASSWORD_KEY}{_VALUE}{_SERVER_KEY}\s*=)|(?:^|(?<=\w=))(?={_PASSWORD_KEY}\s*=)",
    re.IGNORECASE,
)


def split_passwords(url: str, keep_variables: bool = False) -> tuple[str, dict[str, str]]:
    """The URL without its passwords, and those as they were typed, by their parameter's name."""
    scheme, slashes, rest = url.partition("://")
    if not slashes or scheme.lower().endswith(("s3", "sqlite")):
        return url, {}
    marks = (mark.start() for mark in re.finditer(rf"\?{_PARAMETER}", rest))
    end = next((mark for mark in marks if _SERVER.fullmatch(rest[:mark].rpartition("@")[2])), len(rest))
    login, at, server = rest[:end].rpartition("@")
    server, _, unparsed = server.partition("?")
    user, colon, password = login.partition(":")
    passwords, kept = {}, []
    if colon and not (keep_variables and VARIABLE.fullmatch(password)):
        login, passwords["password"] = user, password
    for parameter in filter(None, re.split(f"&{_PARAMETER}", unparsed + rest[end + 1 :])):
        name, _, value = parameter.partition("=")
        if "password" in unquote(name).lower() and not (keep_variables and VARIABLE.fullmatch(value)):
            passwords[unquote(name).lower()] = value
        else:
            kept.append(parameter)
    if not passwords:
        return url, {}
    return f"{scheme}://{login}{at}{server}{'?' * bool(kept)}{'&'.join(kept)}", passwords


def without_passwords(value: Any) -> Any:
    """Text, or a mapping or list with text at any depth. A `${NAME}` stays, as it only says where the password is."""
    if isinstance(value, Mapping):
        return {key: without_passwords(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [without_passwords(inner) for inner in value]
    return _text_without_passwords(value) if isinstance(value, str) else value


def _text_without_passwords(text: str) -> str:
    """The text may be a URL, or a flag, message or query with URLs inside it."""
    # From the last URL to the first, so that taking a password out moves none that is still to come.
    for scheme in reversed(list(re.finditer(r"(?<![\w+])[\w+]+://", text))):
        start, end = scheme.start(), len(text)
        # In a query, as in `like 'http://%'`, a URL ends with its quotes. A typed password may hold a quote itself.
        if text.count("'", 0, start) % 2 and not scheme[0].startswith("postgres") and "'" in text[start:]:
            end = text.index("'", start)
        text = text[:start] + split_passwords(text[start:end], keep_variables=True)[0] + text[end:]
    # All that follows is left out too, since a password that lacks its quotes may hold a space.
    found = CONNECTION_STRING.search(text)
    return text[: found.end()].rstrip(" ;") if found else text
