"""The package that CPack makes, unpacked outside the checkout."""

import re
import subprocess

import pytest
from harness import BINARY, ROOT, report, run


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    output_of("cpack", "--config", BINARY.parent / "CPackConfig.cmake", "-B", folder)
    (package,) = folder.glob("*.tar.gz")
    output_of("tar", "-xf", package, "--strip-components=1", cwd=folder)
    return folder


def test_its_program_writes_the_same_artifact(prefix, tmp_path):
    model, ours, theirs = ROOT / "examples/digits/digits.onnx", tmp_path / "a.h5", tmp_path / "b.h5"
    report("compile", model, "-o", ours, "--keep-bits", 8)
    output_of(prefix / "bin/tluforge", "compile", model, "-o", theirs, "--keep-bits", "8")
    assert ours.read_bytes() == theirs.read_bytes()


def test_the_man_page_has_each_commands_options(prefix):
    command = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"]
    page = output_of(*command, prefix / "share/man/man1/tluforge.1", stdin=subprocess.DEVNULL)
    sections = dict(re.findall(r"^   (\w+)\n((?:(?: {7}.*)?\n)+)", page, re.M))
    assert {"plan", "export", "selftest"} <= sections.keys()
    for name, text in sections.items():
        assert text.split() == run(name, "--help").stdout.split()[1:]


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["co"], ["compile", "cost"]),
        (["compile", "m.onnx", "--max"], ["--max-index-bits", "--max-error"]),
        (["report", "--ou"], ["--output"]),
        (["inspect", "--max"], []),
        (["compile", "mod"], []),
    ],
)
def test_bash_completes_commands_and_their_options(prefix, words, offered):
    script = (
        '. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _tluforge "$1"; echo "${COMPREPLY[*]}"'
    )
    completion = prefix / "share/bash-completion/completions/tluforge"
    assert output_of("bash", "-c", script, completion, BINARY, *words).split() == offered
