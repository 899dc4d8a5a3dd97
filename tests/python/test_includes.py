"""scripts/check-includes, on a small tree in which one include is planted at a time."""

import subprocess

import pytest
from harness import ROOT

TREE = {
    "checker/main.c": ['"check.h"', "<hdf5.h>"],
    "checker/check.h": [],
    "cli/main.c": ['"driver/run.h"', '"mpi/ranks.h"'],
    "lib/api.c": ['"driver/run.h"', "<tluforge.h>"],
    "lib/tluforge.h": [],
    "cli/text.h": [],
    "driver/run.h": ['"backends/print.h"'],
    "mpi/ranks.h": ["<mpi.h>", '"src/base/error.h"'],
    "backends/print.h": ["<onnx.pb-c.h>", '"io/file.h"'],
    "io/file.h": ["<hdf5.h>", "<onnx.pb-c.h>", '"src/net/net.h"'],
    "src/net/net.h": ['"src/net/op.h"'],
    "src/net/op.h": ['"src/net/shape.h"'],
    "src/net/shape.h": ['"src/base/error.h"'],
    "src/net/shape.c": ['"src/net/shape.h"'],
    "src/base/error.h": ["<glib.h>"],
}


def check(folder, planted):
    for name in TREE | planted:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        headers = TREE.get(name, []) + planted.get(name, [])
        (folder / name).write_text("".join(f"#include {it}\n" for it in headers))
    done = subprocess.run([ROOT / "scripts/check-includes", folder], capture_output=True, text=True)
    return done.returncode, done.stderr


def test_includes_that_point_down_pass(tmp_path):
    assert check(tmp_path, {}) == (0, "")


@pytest.mark.parametrize(
    ("file", "header", "message"),
    [
        ("io/new.c", '"backends/print.h"', "io/ must not include backends/print.h"),
        ("io/new.c", '"../driver/run.h"', "io/ must not include driver/run.h"),
        ("src/base/new.c", '"src/net/op.h"', "src/base/ must not include src/net/op.h"),
        ("src/lower/deep/new.c", "<io/file.h>", "src/lower/ must not include io/file.h"),
        ("cli/new.c", "<tluforge.h>", "cli/ must not include lib/tluforge.h"),
        ("lib/new.c", '"cli/text.h"', "lib/ must not include cli/text.h"),
        ("lib/new.c", '"mpi/ranks.h"', "lib/ must not include mpi/ranks.h"),
        ("driver/new.c", '"mpi/ranks.h"', "driver/ must not include mpi/ranks.h"),
        ("checker/new.c", '"src/base/error.h"', "checker/ must not include src/base/error.h"),
        ("cli/new.c", '"checker/check.h"', "cli/ must not include checker/check.h"),
        ("cli/new.c", "<mpi.h>", "only mpi/ may include mpi.h"),
        ("backends/new.c", "<hdf5.h>", "only io/, checker/ may include hdf5.h"),
        ("src/net/new.c", "<onnx.pb-c.h>", "only io/, backends/ may include onnx.pb-c.h"),
    ],
)
def test_a_forbidden_include_is_named(file, header, message, tmp_path):
    assert check(tmp_path, {file: [header]}) == (1, f"{file}:1: {message}\n")


@pytest.mark.parametrize("file", ["src/net/shape.h", "src/net/shape.c"])
def test_a_cycle_is_listed(file, tmp_path):
    status, errors = check(tmp_path, {file: ['"src/net/net.h"']})
    heading, *files = errors.splitlines()
    assert status == 1 and "cycle" in heading
    assert sorted(map(str.strip, files)) == ["src/net/net", "src/net/op", "src/net/shape"]


def test_a_new_folder_must_be_given_a_place_among_the_layers(tmp_path):
    status, errors = check(tmp_path, {"src/other/new.c": []})
    assert status == 1 and errors.startswith("src/other/new.c: ")
