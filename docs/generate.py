"""Write all that derives from the models: the JSON Schemas, and the reference's tables."""

import argparse
import inspect
import json
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

import yaml

from featsift.cli.arguments import build_parser
from featsift.dataset.levels import MOST_LEVELS
from featsift.flags import FLAGS, typed
from featsift.methods.base import Method
from featsift.methods.ranking import TestedRanker
from featsift.methods.registry import METHODS
from featsift.reading.request import MAX_COLUMNS
from featsift.replay.rules import LONGEST_LEVEL, ColumnRules
from featsift.schemas.manifest import Manifest
from featsift.schemas.rules import Validation
from featsift.schemas.spec import MOST_STEPS, Columns, CrossValidation, Evaluate, Gates, Spec, TimeToEvent
from featsift.spec.finding_codes import FINDINGS, HELD_BY_DEFAULT
from featsift.spec.yaml_loader import MOST_BYTES, MOST_DEPTH, MOST_VALUES
from featsift.statistics.centred import LARGEST
from featsift.validation.roles import MOST_CLASSES

ROOT = Path(__file__).parents[1]
SECTIONS = (Spec, Columns, TimeToEvent, CrossValidation, Evaluate, Gates, Validation, ColumnRules)
KINDS = {"question": "Questions", "handled": "Handled", "information": "Information"}
LIMITS = {
    "columns": MAX_COLUMNS,
    "classes": MOST_CLASSES,
    "levels of a text column": MOST_LEVELS,
    "characters in a level": LONGEST_LEVEL,
    "a value's size": LARGEST,
    "steps": MOST_STEPS,
    "bytes in a spec file": MOST_BYTES,
    "depth of its nesting": MOST_DEPTH,
    "values in it, with its aliases spelled out": MOST_VALUES,
}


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


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def findings():
    def rows(codes):
        return [
            [f"`{code}`", says + " (holds the run by default)" * (code in HELD_BY_DEFAULT)]
            for code, says in codes.items()
        ]

    return "\n\n".join(
        f"## {KINDS[kind]}\n\n{table(['code', 'says that'], rows(codes))}" for kind, codes in FINDINGS.items()
    )


def usage(flag):
    return f"{', '.join(flag.option_strings)} {flag.metavar or '|'.join(flag.choices or ())}".strip()


def commands():
    """argparse has no public way to list a parser's arguments."""
    shared = [[f"`{typed(name)} {flag.value}`", f"`{flag.key}`", flag.help] for name, flag in FLAGS.items()]
    sections = [
        "## Shared flags",
        "`select`, `run`, `init`, `serve` and `compare` take these. `*` is the last step that has the parameter. Those "
        "for lists take one name or pattern, can be repeated, and add to the spec's list.",
        table(["flag", "short for", "meaning"], shared),
    ]
    (group,) = [one for one in build_parser()._actions if isinstance(one, argparse._SubParsersAction)]
    for name, parser in group.choices.items():
        own = [
            one
            for one in parser._actions
            if one.dest not in ("help", *FLAGS) or (name == "prune" and one.dest == "keep")
        ]
        needed = [
            one.metavar + "..." * (one.nargs == "+") if one.nargs != "?" else f"[{one.metavar}]"
            for one in own
            if not one.option_strings
        ]
        flags = [
            [f"`{usage(one)}`", (one.help or "") + " (required)" * one.required] for one in own if one.option_strings
        ]
        sections += [
            f"## `featsift {' '.join([name, *needed])}`",
            f"{parser.description[0].upper()}{parser.description[1:]}.",
        ]
        sections += [table(["flag", "meaning"], flags)] if flags else []
    return "\n\n".join(sections)


def blocks():
    return {model.__name__: key_table(model) for model in SECTIONS} | {
        "Shared": key_table(TestedRanker, [key for key in TestedRanker.model_fields if key != "method"]),
        "Methods": "\n\n".join(method_section(name, method) for name, method in METHODS.items()),
        "Commands": commands(),
        "Findings": findings(),
        "Limits": table(["what", "limit"], [[what, f"{limit:,}"] for what, limit in LIMITS.items()]),
    }


def generated():
    """Each file's path, with the text that it should hold."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    files = {
        ROOT / f"schemas/{name}.schema.json": json.dumps(dialect | model.model_json_schema(), indent=1) + "\n"
        for name, model in (("spec", Spec), ("manifest", Manifest))
    }
    tables = blocks()
    for page in ROOT.glob("docs/**/*.md"):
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
