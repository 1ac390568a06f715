"""Write all that derives from the models: the JSON Schemas, and the tables of keys and parameters in the docs."""

import inspect
import json
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

import yaml

from featsift.methods.base import Method
from featsift.methods.ranking import TestedRanker
from featsift.methods.registry import METHODS
from featsift.replay.rules import ColumnRules
from featsift.schemas.manifest import Manifest
from featsift.schemas.rules import Validation
from featsift.schemas.spec import Columns, CrossValidation, Evaluate, Spec

ROOT = Path(__file__).parents[1]
SECTIONS = (Spec, Columns, CrossValidation, Evaluate, Validation, ColumnRules)


def key_table(model, names=None):
    lines = ["| key | default | meaning |", "|---|---|---|"]
    for name in model.model_fields if names is None else names:
        field = model.model_fields[name]
        default = "" if field.default_factory or field.default in (None, (), {}) else f"`{flow(field.default)}`"
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        meaning = " ".join(
            filter(None, [field.description, choices and f"One of {', '.join(f'`{one}`' for one in choices)}."])
        )
        lines.append(f"| `{field.alias or name}` | {'required' if field.is_required() else default} | {meaning} |")
    return "\n".join(lines)


def flow(value):
    return (
        ""
        if not isinstance(value, bool | int | float | str | dict | list)
        else yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=999).strip()[1:-1]
    )


def method_section(name, method):
    shared = TestedRanker.model_fields
    cut_offs = [
        key
        for key in method.model_fields
        if key in shared
        and key not in Method.model_fields
        and method.model_fields[key].description == shared[key].description
    ]
    own = [key for key in method.model_fields if key not in Method.model_fields and key not in cut_offs]
    tasks = ", ".join(task or "no target" for task in method.serves)
    facts = f"Serves: {tasks}." + (f" Cut-offs: {', '.join(f'`{key}`' for key in cut_offs)}." if cut_offs else "")
    return "\n\n".join([f"### `{name}`", inspect.getdoc(method), facts, *([key_table(method, own)] if own else [])])


def blocks():
    return {model.__name__: key_table(model) for model in SECTIONS} | {
        "Shared": key_table(TestedRanker, [key for key in TestedRanker.model_fields if key != "method"]),
        "Methods": "\n\n".join(method_section(name, method) for name, method in METHODS.items()),
    }


def generated():
    """Each file's path, with the text that it should hold."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    files = {
        ROOT / f"schemas/{name}.schema.json": json.dumps(dialect | model.model_json_schema(), indent=1) + "\n"
        for name, model in (("spec", Spec), ("manifest", Manifest))
    }
    tables = blocks()
    for page in ROOT.glob("docs/*.md"):
        files[page] = re.sub(
            r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)",
            lambda found: f"{found[1]}{tables[found[2]]}\n{found[3]}",
            page.read_text(),
            flags=re.DOTALL,
        )
    return files


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
