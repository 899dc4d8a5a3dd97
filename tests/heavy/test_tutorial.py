"""The tutorial's commands, run as they stand in a copy of the checkout, print what it shows."""

import re
import shutil
import subprocess

import onnx
from harness import BINARY, ROOT


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def test_the_tutorial(tmp_path):
    for folder in ("python", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "build").mkdir()
    (tmp_path / "build/tluforge").symlink_to(BINARY)
    (tmp_path / "reader.py").write_text(blocks("python.md", "python")[0])
    script = "".join(blocks("tutorial.md", "sh")) + "python ../../reader.py"
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    # Another processor's float sums may change an image or two, and so a figure by a point.
    number = r"\d+\.\d+"
    printed = [
        (re.sub(number, "#", it).split(), re.findall(number, it)) for it in done.stdout.splitlines()
    ]
    for line in "".join(blocks("tutorial.md", "text")).splitlines():
        words, figures = re.sub(number, "#", line).split(), re.findall(number, line)
        assert any(
            found[: len(words)] == words
            and all(abs(float(a) - float(b)) < 1 for a, b in zip(figures, own, strict=False))
            for found, own in printed
        ), f"{line}\n{done.stdout}"

    folder = tmp_path / "build/tutorial"
    onnx.checker.check_model(folder / "tabled.onnx")
    plot = (folder / "accuracy.svg").read_text()
    assert all(it in plot for it in ("proved", "clamped", "calibrated"))
