"""Runs the examples of the documents, and compares what they print with what is shown."""

import os
import re
import subprocess
import sys
from pathlib import Path

from harness import BINARY, ROOT

FIGURE = r"\d+\.\d+"
ENDED, FAILED = "␞", "␕"  # what the shell prints after each block, and after a status of 1


def section(page, heading=None):
    """A whole page, or one of its sections with those under it."""
    text = (ROOT / page).read_text()
    if not heading:
        return text
    level = re.search(rf"^(#+) {re.escape(heading)}.*\n", text, re.M)
    rest = text[level.end() :]
    prose = re.sub(r"```.*?```", lambda it: " " * len(it[0]), rest, flags=re.S)
    end = re.search(rf"^#{{1,{len(level[1])}}} ", prose, re.M)
    return rest[: end.start()] if end else rest


def blocks(text, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", text, re.S | re.M)
    return [(language, code) for language, code in found if language in languages]


def are_equal(shown, printed, slack):
    if not slack:
        return shown == printed
    words = [re.sub(FIGURE, "#", it).split() for it in (shown, printed)]
    figures = zip(re.findall(FIGURE, shown), re.findall(FIGURE, printed), strict=False)
    return words[0] == words[1] and all(abs(float(a) - float(b)) <= slack for a, b in figures)


def matches(shown, printed, slack=0):
    """Line for line, where `...` stands for any lines. With slack, decimals may be that far off."""
    if not shown:
        return not printed
    if shown[0].strip() == "...":
        return any(matches(shown[1:], printed[k:], slack) for k in range(len(printed) + 1))
    is_equal = bool(printed) and are_equal(shown[0], printed[0], slack)
    return is_equal and matches(shown[1:], printed[1:], slack)


def assert_shown(page, heading, printed):
    """The lines of the section's first text block are among those printed, and in that order."""
    shown = blocks(section(page, heading), "text")[0][1].splitlines()
    rest = (it.rstrip() for it in printed.splitlines())
    assert all(it in rest for it in shown if it != "..."), printed


def follow(text, folder, slack=0):
    """Runs the sh and python blocks in one shell. A text block is what the one before it prints."""
    script, shown = f"trap '(($? == 1)) && echo -n {FAILED} || exit' ERR\n", []
    for language, code in blocks(text, "sh", "python", "text"):
        if language == "text":
            shown[-1] = code
        else:
            script += code if language == "sh" else f"python - <<'END'\n{code}END\n"
            script += f"echo -n {ENDED}\n"
            shown.append(None)
    path = os.pathsep.join(
        [str(BINARY.parent), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT / "python")}
    done = subprocess.run(
        ["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    *outputs, _ = done.stdout.split(ENDED)
    assert shown and len(outputs) == len(shown), done.stderr
    for expected, output in zip(shown, outputs, strict=True):
        assert FAILED not in output or "FAIL" in output, (
            done.stderr
        )  # status 1 is only for a verdict
        printed = [it.rstrip() for it in output.replace(FAILED, "").splitlines()]
        assert not expected or matches(expected.splitlines(), printed, slack), output
    return outputs
