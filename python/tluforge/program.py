"""Running the program tluforge."""

import json
import os
import pty
import shutil
import subprocess
import sys
import tempfile
import tty
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, BinaryIO

from .errors import BadInput, SystemFailure

BAD_INPUT = 2  # the program's exit status; 0 and 1 are verdicts
PREFIX, WARNING = "tluforge: ", "tluforge: warning: "
ERASE = b"\033[K"  # ends each drawing of the program's bar
TASK_COUNTS = "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"


def find_program() -> str | None:
    """The one that TLUFORGE names, or else the one that pip installed, or else one on the PATH."""
    if "TLUFORGE" in os.environ:
        return shutil.which(os.environ["TLUFORGE"])
    spec = find_spec("_tluforge_programs")
    folders = [f"{it}/bin" for it in spec and spec.submodule_search_locations or []]
    return shutil.which("tluforge", path=os.pathsep.join([*folders, *os.get_exec_path()]))


def need_program() -> str:
    if program := find_program():
        return program
    raise BadInput("the program tluforge is not on the PATH; set TLUFORGE to where it is")


@dataclass(frozen=True)
class Outcome:
    """What a command printed on stdout, and the lines that it printed on stderr."""

    status: int
    output: str
    lines: list[str]

    @property
    def warnings(self) -> list[str]:
        return [it.removeprefix(WARNING) for it in self.lines if it.startswith(WARNING)]


def _chunks(stream: BinaryIO) -> Iterator[bytes]:
    try:
        yield from iter(lambda: stream.read(1 << 16), b"")
    except OSError:  # which is how a terminal ends
        return


def _read_lines(stream: BinaryIO) -> list[str]:
    """Reads the program's stderr to its end. Each drawing of its bar is passed on."""
    lines: list[str] = []
    rest, width = b"", 0
    try:
        for chunk in _chunks(stream):
            *pieces, rest = (rest + chunk).replace(ERASE, b"\n").split(b"\n")
            for text in (it.decode(errors="replace") for it in pieces):
                if text.startswith("\r"):  # a notebook knows no escape that erases a line
                    print(text.ljust(width), end="", file=sys.stderr, flush=True)
                    width = len(text)
                else:
                    lines.append(text)
    finally:
        if width:
            print("\r".ljust(width), end="\r", file=sys.stderr, flush=True)
    return lines


def _environment(has_bar: bool, is_private: bool) -> dict[str, str]:
    """No other task of a launcher can be writing a private output, so it need not be claimed."""
    kept = {it: os.environ[it] for it in os.environ if not (is_private and it in TASK_COUNTS)}
    return kept | {"TERM": "xterm"} if has_bar else kept


def call_program(*arguments: object, has_bar: bool = False, is_private: bool = True) -> Outcome:
    """Runs a command to its verdict, or raises its message. An interrupt ends the program too."""
    program = need_program()
    with ExitStack() as stack:
        ours, theirs = pty.openpty() if has_bar else os.pipe()  # it draws only on a terminal
        errors = stack.enter_context(open(ours, "rb", buffering=0))
        output = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
        with open(theirs, "wb"):
            if has_bar:
                tty.setraw(theirs)
            command = [program, *map(str, arguments)]
            environment = _environment(has_bar, is_private)
            process = subprocess.Popen(command, stdout=output, stderr=theirs, env=environment)
        stack.enter_context(process)
        stack.callback(process.terminate)
        lines, status = _read_lines(errors), process.wait()
        output.seek(0)
        outcome = Outcome(status, output.read(), lines)
    if status in (0, 1):
        return outcome
    raise (BadInput if status == BAD_INPUT else SystemFailure)(_message(outcome))


def _message(outcome: Outcome) -> str:
    lines = outcome.lines
    said = [k for k, it in enumerate(lines) if it.startswith(PREFIX) and not it.startswith(WARNING)]
    if said:
        return "\n".join(lines[said[0] :]).removeprefix(PREFIX)
    ending = f"signal {-outcome.status}" if outcome.status < 0 else f"status {outcome.status}"
    return "\n".join([f"the program ended with {ending}", *lines[-3:]])


def run_program(*arguments: object, may_fail: bool = False) -> str:
    """Returns what it printed. With `may_fail`, a verdict of fail is no error."""
    outcome = call_program(*arguments)
    if outcome.status and not may_fail:
        raise BadInput("\n".join(outcome.lines).removeprefix(PREFIX))
    return outcome.output


def ask_program(*arguments: object) -> Any:
    """The command's JSON, whatever its verdict."""
    return json.loads(run_program(*arguments, "--json", may_fail=True))
