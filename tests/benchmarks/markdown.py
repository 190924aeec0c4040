"""Prints the table that each benchmark ends in."""


def head(*headings):
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def verdict(is_met):
    return "met" if is_met else "missed"
