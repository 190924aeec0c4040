"""The layout of --help. Typer's own shows Python's types, and bounds that nobody meets."""

import re
from typing import Any

from typer.core import TyperCommand, TyperGroup

Sections = dict[str, list[tuple[str, str]]]


def _placeholder(parameter: Any, context: Any) -> str:
    """Its metavar, else its choices. An option with neither takes a number."""
    if parameter.metavar:
        return str(parameter.metavar)
    choices = re.search(r"\w+(\|\w+)+", parameter.get_help_record(context)[0])
    return choices[0] if choices else "N"


def _explanation(parameter: Any) -> str:
    default = parameter.default if parameter.show_default else None
    notes = [
        "Required." if parameter.required and parameter.param_type_name == "option" else "",
        "" if default is None or isinstance(default, bool) else f"Default: {default}.",
        f"Also set by {parameter.envvar}." if parameter.envvar else "",
    ]
    return " ".join(filter(None, [parameter.help, *notes]))


def _parameters(command: Any, context: Any) -> Sections:
    sections: Sections = {"Arguments": [], "Options": []}
    for each in command.get_params(context):
        if each.hidden:
            continue
        if each.param_type_name == "option":
            name = ", ".join(sorted(each.opts, key=len))
            name += "" if each.is_flag else f" {_placeholder(each, context)}"
            sections["Options"].append((name, _explanation(each)))
        elif each.help:
            sections["Arguments"].append((each.metavar, _explanation(each)))
    return sections


def _write(sections: Sections, formatter: Any) -> None:
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows, col_max=22)


class PlainCommand(TyperCommand):
    """An argument's metavar is shown as it is written, with its own brackets and dots."""

    def collect_usage_pieces(self, context: Any) -> list[str]:
        arguments = [each for each in self.params if each.param_type_name == "argument"]
        return ["[OPTIONS]", *(_placeholder(each, context) for each in arguments)]

    def format_options(self, context: Any, formatter: Any) -> None:
        _write(_parameters(self, context), formatter)


class PlainGroup(TyperGroup):
    def format_options(self, context: Any, formatter: Any) -> None:
        sections = _parameters(self, context)
        for name, command in self.commands.items():
            title = getattr(command, "rich_help_panel", None) or "Commands"
            summary = (command.help or "").split("\n\n")[0]
            sections.setdefault(title, []).append((name, summary))
        _write(sections, formatter)
