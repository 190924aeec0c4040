"""Arguments and stores as people type them, at a terminal or in Slack."""

from tiendas.model.errors import BadInput


def parse_arguments(words: list[str] | None) -> dict[str, str]:
    arguments = {}
    for word in words or ():
        name, equals, value = word.partition("=")
        if not (name and equals):
            raise BadInput(f"{word[:100]!r} is not a parameter: write KEY=VALUE, as in below=5")
        if name in arguments:
            raise BadInput(f"the parameter {name} is given twice")
        arguments[name] = value
    return arguments


def parse_stores(typed: str | None) -> list[int] | str:
    if typed in (None, "*", "all"):
        return "home" if typed is None else "*"
    try:
        return [int(each) for each in str(typed).split(",")]
    except ValueError:
        raise BadInput(f"--on takes ids such as 0,2, or all, not {typed!r}") from None
