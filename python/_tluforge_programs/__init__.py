"""Where pip puts the programs, the C library and its header.

It is a package of its own so that a command need not wait for NumPy to be imported.
"""

import os
import signal
import sys

PREFIX = os.path.dirname(os.path.abspath(__file__))


def _become(name: str) -> None:
    """The program takes this process's place, and so is the task that a launcher started."""
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # which Python ignores, and a child would too
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(PREFIX, "bin", name), [sys.argv[0], *sys.argv[1:]])


def main() -> None:
    _become("tluforge")


def check() -> None:
    _become("tluforge-check")
