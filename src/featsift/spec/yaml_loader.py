"""YAML as people mean it: `no` and `007` are text, `1e-3` is a number, and a key may not come twice."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from featsift.errors import InputError, printable, quoted

MOST_BYTES = 4_000_000
MOST_DEPTH = 20
MOST_VALUES = 500_000


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"the key {quoted(key.value)} comes twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "null": r"~|null|Null|NULL|",
    "int": r"[-+]?(0|[1-9][0-9_]{0,40})",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)


def parse_yaml(content: bytes | str, source: str) -> Any:
    try:
        _check_size(content, source)
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # The parser reads ahead, and may reach its own limit first.
            raise _too_deep(source) from None
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{source}{line}: {printable(str(error.problem))}. "
            "Indent with spaces, and put quotes around text that holds any of : , # * { } [ ]"
        ) from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{source} is not YAML in UTF-8: {printable(' '.join(str(error).split()))}") from None


def _too_deep(source: str) -> InputError:
    return InputError(f"{source} nests more than {MOST_DEPTH} deep, which is the limit.")


def _check_size(content: bytes | str, source: str) -> None:
    """Refuse YAML that is too deep or too large once its aliases are expanded, without expanding them."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    count = 0
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = MOST_VALUES  # An alias inside its own anchor would expand without end.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MOST_DEPTH:
            raise _too_deep(source)
        if count > MOST_VALUES:
            raise InputError(f"{source} holds more than {MOST_VALUES:,} values, aliases included, which is the limit.")


def read_yaml(path: Path) -> Any:
    source = f"spec {quoted(path)}"
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{source} cannot be read: {getattr(error, 'strerror', error)}. Check the path.") from None
    if len(content) > MOST_BYTES:
        raise InputError(
            f"{source} is over {MOST_BYTES:,} bytes, which is the limit. For a table, add --target COLUMN."
        )
    return parse_yaml(content, source)
