"""The installed library, from programs outside the checkout."""

import json
import os
import shlex
import shutil
import subprocess

import numpy as np
import pytest
import wide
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

# Describes each site, and replaces the last number of each row in the site's file with the result.
LOOKER = r"""
#include <inttypes.h>
#include <stdio.h>
#include <tluforge.h>
int main(int argc, char **argv) {
    TluforgeArtifact *artifact;
    TluforgeSite site;
    int status = argc != 2 || tluforge_open(argv[1], &artifact);
    for (size_t i = 0; !status && i < tluforge_site_count(artifact); i++) {
        static int64_t rows[1 << 20][4];
        int64_t lo[2], hi[2], y;
        if (tluforge_site_describe(artifact, i, &site) || tluforge_domain(artifact, i, 0, lo, hi))
            return 1;
        FILE *file = fopen(site.name, "r+b");
        size_t count = fread(rows, sizeof *rows, sizeof rows / sizeof *rows, file);
        for (size_t k = 0; k < count; k++)
            status |= tluforge_look_up(artifact, i, rows[k][0], rows[k] + 1, rows[k] + 3);
        rewind(file);
        fwrite(rows, sizeof *rows, count, file);
        fclose(file);
        hi[site.inputs - 1]++;
        printf("%s %zu %s %" PRIu64 " %d\n", site.name, site.cells, site.tensors[site.inputs - 1],
               site.max_error, tluforge_look_up(artifact, i, 0, hi, &y));
    }
    tluforge_close(artifact);
    return status;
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


@pytest.fixture(scope="module")
def linking(prefix):
    (folder,) = (it.parent for it in prefix.rglob("tluforge.pc"))
    flags = call(
        "pkg-config",
        "--cflags",
        "--libs",
        "tluforge",
        env={**os.environ, "PKG_CONFIG_PATH": str(folder)},
    )
    return [*shlex.split(flags.stdout), f"-Wl,-rpath,{folder.parent}"]


def test_look_ups_in_every_form_give_what_the_model_does(linking, tmp_path):
    (tmp_path / "looker.c").write_text(LOOKER)
    call("cc", *CFLAGS, "looker.c", *linking, cwd=tmp_path)
    artifact, expected, lines = wide.compiled(0)[1], {}, []
    for site in report("inspect", artifact)["sites"]:
        name, cells = site["name"], site["cells"]
        expected[name] = wide.rows_of(0, name, cells)
        (expected[name] * [1, 1, 1, 0]).tofile(tmp_path / name)
        lines.append(f"{name} {cells} {wide.SOURCES[name][-1]} {site['max_error']} 2")
    assert call("./a.out", artifact, cwd=tmp_path).stdout.splitlines() == lines
    for name in wide.SOURCES:
        wide.assert_right(name, np.fromfile(tmp_path / name, np.int64)[3::4], expected[name][:, 3])
    report("compile", wide.siteless(tmp_path / "none.onnx"), "-o", tmp_path / "none.h5")
    assert call("./a.out", "none.h5", cwd=tmp_path).stdout == ""


def test_a_cxx_host_builds_with_pkg_config_and_gets_each_status(linking, tmp_path):
    (tmp_path / "host.cpp").write_text(HOST)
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
