"""Running the program tluforge."""

import os
import shutil
import subprocess

from .errors import BadInput


def find_program() -> str | None:
    return shutil.which(os.environ.get("TLUFORGE", "tluforge"))


def run_program(*arguments: object, may_fail: bool = False) -> None:
    """With `may_fail`, a verdict of fail is no error."""
    program = find_program()
    if not program:
        raise BadInput("the program tluforge is not on the PATH; set TLUFORGE to where it is")
    done = subprocess.run(
        [program, *map(str, arguments)], capture_output=True, text=True, errors="replace"
    )
    if done.returncode not in (0, int(may_fail)):
        raise BadInput(done.stderr.strip().removeprefix("tluforge: "))
