"""Running the program tluforge."""

import json
import os
import shutil
import subprocess
from typing import Any

from .errors import BadInput


def find_program() -> str | None:
    return shutil.which(os.environ.get("TLUFORGE", "tluforge"))


def run_program(*arguments: object, may_fail: bool = False) -> str:
    """Returns what it printed. With `may_fail`, a verdict of fail is no error."""
    program = find_program()
    if not program:
        raise BadInput("the program tluforge is not on the PATH; set TLUFORGE to where it is")
    done = subprocess.run(
        [program, *map(str, arguments)], capture_output=True, text=True, errors="replace"
    )
    if done.returncode not in (0, int(may_fail)):
        raise BadInput(done.stderr.strip().removeprefix("tluforge: "))
    return done.stdout


def ask_program(*arguments: object) -> Any:
    """The command's JSON, whatever its verdict."""
    return json.loads(run_program(*arguments, "--json", may_fail=True))
