"""The installed library, from programs outside the checkout."""

import json
import os
import shlex
import shutil
import subprocess

import pytest
from consumers import every_input, zoo
from harness import BINARY, ROOT, report

CFLAGS = os.environ.get("CFLAGS", "").split()

# It rounds upward and, by -ffast-math, flushes subnormals; neither may reach the tables.
HOST = r"""
#include <cfenv>
#include <cstdio>
#include <cstdlib>
#include <tluforge.h>
static void show(int status) { std::printf("%d %s\n", status, status ? tluforge_message() : ""); }
int main(int, char **argv) {
    const char *strict[] = {"--keep-bits", "4", "--max-error", "0", NULL};
    const char *loose[] = {"--max-error", "255", "--model", argv[1], NULL};
    const char *unknown[] = {"--state", "folder", NULL};
    char *report;
    TluforgeArtifact *artifact;
    size_t site;
    int64_t x[] = {128}, y;
    std::fesetround(FE_UPWARD);
    show(tluforge_compile(argv[1], "-a.h5", strict, &report));
    std::fputs(report, stderr);
    std::free(report);
    show(tluforge_verify("-a.h5", loose, NULL));
    show(tluforge_compile("absent.onnx", "b.h5", NULL, &report));
    show(tluforge_compile(argv[1], "b.h5", unknown, NULL));
    show(tluforge_open(argv[1], &artifact));
    tluforge_close(artifact);
    show(tluforge_open("-a.h5", &artifact));
    show(tluforge_site_find(artifact, "none", &site));
    show(tluforge_site_find(artifact, "tanh", &site));
    show(tluforge_look_up(artifact, site, 0, x, &y));
    show(tluforge_look_up(artifact, site, 1, x, &y));
    show(tluforge_look_up(artifact, 99, 0, x, &y));
    tluforge_close(artifact);
    return report != NULL || std::fegetround() != FE_UPWARD;
}
"""


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", BINARY.parent, "--prefix", folder)
    return folder


@pytest.mark.parametrize("options", [["--keep-bits", 5, "--clamp"], ["--rebase", "double"]])
def test_the_example_builds_with_cmake_and_compiles_a_model(prefix, tmp_path, options):
    shutil.copytree(ROOT / "examples/library", tmp_path / "source")
    call("cmake", "-S", tmp_path / "source", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", tmp_path)
    model, ours, theirs = zoo(tmp_path / "zoo.onnx"), tmp_path / "a.h5", tmp_path / "b.h5"
    # A launcher's variables are the host's business.
    done = call(tmp_path / "ends", model, ours, *options, env={**os.environ, "PMIX_RANK": "3"})
    call(prefix / "bin/tluforge", "compile", model, "-o", theirs, *options)
    assert ours.read_bytes() == theirs.read_bytes()
    ends = {name: rows[rows[:, 0] == 0, 3] for name, rows in every_input(ours).items()}
    assert done.stdout == "".join(f"{name} {it[0]} {it[-1]}\n" for name, it in ends.items())
    assert not done.stderr


def test_a_cxx_host_builds_with_pkg_config_and_gets_each_status(prefix, tmp_path):
    (folder,) = (it.parent for it in prefix.rglob("tluforge.pc"))
    flags = call(
        "pkg-config",
        "--cflags",
        "--libs",
        "tluforge",
        env={**os.environ, "PKG_CONFIG_PATH": str(folder)},
    )
    (tmp_path / "host.cpp").write_text(HOST)
    linking = [*shlex.split(flags.stdout), f"-Wl,-rpath,{folder.parent}"]
    call("c++", *CFLAGS, "-ffast-math", "-Wall", "-Werror", "host.cpp", *linking, cwd=tmp_path)
    model = zoo(tmp_path / "zoo.onnx")
    done = call("./a.out", model, cwd=tmp_path)
    expected = report(
        "compile", model, "-o", tmp_path / "c.h5", "--keep-bits", 4, "--max-error", 0, status=1
    )
    assert json.loads(done.stderr) | {"run": None} == expected | {"run": None, "warnings": []}
    failure = f"1 {expected['failures'][0]}"
    starts = [
        failure,
        "0",
        "2 cannot",
        "2 compile does not take --state",
        "2 ",
        failure,
        "2 there is no site 'none'",
        "0",
    ]
    starts += [
        "2 site 'tanh', cell 0: 128 is outside the domain -128..127",
        "2 the site",
        "2 there",
    ]
    lines = done.stdout.splitlines()
    assert all(line.startswith(it) for line, it in zip(lines, starts, strict=True)), lines


def test_only_the_public_names_are_exported(prefix):
    symbols = call("nm", "-D", "--defined-only", "-j", next(prefix.rglob("libtluforge.so"))).stdout
    assert [it for it in symbols.split() if not it.startswith(("tluforge_", "__", ".gomp"))] == []
