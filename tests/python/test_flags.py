"""Compiler flags that would change the arithmetic stop the build."""

import subprocess

import pytest
from harness import ROOT


def compile_with(*flags):
    glib = subprocess.check_output(["pkg-config", "--cflags", "glib-2.0"], text=True).split()
    command = ["gcc", "-fsyntax-only", "-I.", *glib, *flags, "src/program/primitive.c"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize(
    "flag",
    [
        "-Ofast",
        "-ffast-math",
        "-funsafe-math-optimizations",
        "-ffinite-math-only",
        "-freciprocal-math",
        "-fno-signed-zeros",
        "-fsingle-precision-constant",
    ],
)
def test_a_flag_that_changes_the_arithmetic_is_refused(flag):
    done = compile_with(flag)
    assert done.returncode and "would change the tables" in done.stderr


def test_those_that_do_not_are_taken():
    done = compile_with("-O3", "-fno-math-errno", "-fno-trapping-math")
    assert done.returncode == 0, done.stderr
