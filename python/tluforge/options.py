"""Keyword arguments as the program's options."""

import difflib
import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from .errors import BadInput
from .program import run_program

OWN = {"--help", "--json", "--quiet", "--output", "--model", "--inputs", "--to"}


@cache
def _takes_value(command: str) -> dict[str, bool]:
    """The command's options, as its help lists them."""
    rows = re.findall(r"^  (?:-\w, )?(--[\w-]+)( [A-Z\[])?", run_program(command, "--help"), re.M)
    return {name: bool(value) for name, value in rows if name not in OWN}


def _keyword(option: str) -> str:
    return option[2:].replace("-", "_")


def _text(value: Any) -> str:
    """A pair of numbers is a range."""
    if isinstance(value, tuple | list | np.ndarray):
        return ":".join(map(_text, value))
    return str(value.item() if isinstance(value, np.generic) else value)


def _values(name: str, value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={_text(it)}" for key, it in value.items()]
    is_list = isinstance(value, tuple | list)
    is_range = is_list and name == "--input-range" and all(isinstance(it, Real) for it in value)
    return list(map(_text, value)) if is_list and not is_range else [_text(value)]


def _file_of_ranges(ranges: Mapping[str, Any], folder: Path) -> Path:
    path = folder / "ranges.json"
    path.write_text(json.dumps({name: np.asarray(it).tolist() for name, it in ranges.items()}))
    return path


def _flag(name: str, value: Any, known: Mapping[str, bool]) -> list[str]:
    if not isinstance(value, bool | np.bool_):
        raise BadInput(f"{name} takes True or False, and not {value!r}")
    opposite = f"--no-{name[2:]}"
    return [name] if value else [opposite] * (opposite in known)


def spell(command: str, options: Mapping[str, Any], folder: Path) -> Iterator[str]:
    """The words for those options. Any file that one needs is written in `folder`."""
    known = _takes_value(command)
    for key, value in options.items():
        name = "--" + key.replace("_", "-")
        if name not in known:
            near = [_keyword(it) for it in difflib.get_close_matches(name, known, 1)]
            hint = f"did you mean {near[0]}?" if near else f"see `tluforge {command} --help`"
            raise BadInput(f"{command} has no option {key}; {hint}")
        if name == "--ranges" and isinstance(value, Mapping):
            value = _file_of_ranges(value, folder)
        if value is not None and known[name]:
            yield from (f"{name}={it}" for it in _values(name, value))
        elif value is not None:
            yield from _flag(name, value, known)


def keyword_hints(command: str, message: str) -> list[str]:
    """How to write each of the command's options that a message of the program names."""
    known = _takes_value(command)
    return [
        f"In Python, {it} is {_keyword(it)}={'...' if known[it] else True}"
        for it in dict.fromkeys(re.findall(r"--[a-z][a-z-]*", message))
        if it in known
    ]


def as_operand(path: str | os.PathLike[str]) -> str:
    """A path that cannot be taken for an option, and that outlasts a change of directory."""
    return os.path.join(os.getcwd(), os.fspath(path))
