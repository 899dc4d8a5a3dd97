"""Tables for the terminal."""

from collections.abc import Iterator, Sequence


def grid(rows: Sequence[Sequence[str]], names: int = 1) -> Iterator[str]:
    """The first `names` columns are set to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        left, right = (
            map(str.ljust, row[:names], widths),
            map(str.rjust, row[names:], widths[names:]),
        )
        yield "  ".join([*left, *right]).rstrip()
