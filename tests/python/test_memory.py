"""Under any cap on memory, the program and the library do the job or give status 3."""

import bisect
import json
import os
import resource
import subprocess

import pytest
from consumers import zoo
from harness import BINARY, ROOT, report, run
from test_bad_input import IS_SANITIZED, grid

needs_caps = pytest.mark.skipif(IS_SANITIZED, reason="ASan reserves terabytes of addresses")
THREADS = {"OMP_NUM_THREADS": "3"}
# In kilobytes beyond what the process starts with. A smaller step makes a finer search.
CAPS = [*range(0, 96_000, int(os.environ.get("TLUFORGE_CAP_STEP", 8_300))), 400_000]
LIBRARY = BINARY.parent / "libtluforge.so"

# It leaves itself so many kilobytes, makes each kind of call, lifts the cap and looks up again.
HOST = r"""
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <tluforge.h>
static void show(int status) { printf("%d %s\n", status, status ? tluforge_message() : ""); }
static void goodbye(void) { fputs("goodbye\n", stderr); }
static void crashed(int number) { _Exit(!fopen("crashed", "w") + number); }
static void cap(int resource, const char *format, long kilobytes) {
    long used = 0;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        sscanf(line, format, &used);
    fclose(status);
    setrlimit(resource, &(struct rlimit){(used + kilobytes) << 10, RLIM_INFINITY});
}
static int look_up(TluforgeArtifact *artifact, int64_t *sum) {
    int status = 0;
    int64_t lo[2], hi[2], y = 0;
    for (size_t i = 0; !status && i < tluforge_site_count(artifact); i++, *sum += y)
        if (!(status = tluforge_domain(artifact, i, 0, lo, hi)))
            status = tluforge_look_up(artifact, i, 0, hi, &y);
    return status;
}
int main(int argc, char **argv) {
    int resource = argv[1][0] == 'a' ? RLIMIT_AS : RLIMIT_DATA;
    TluforgeArtifact *early, *late;
    int64_t sum = 0;
    char *report;
    atexit(goodbye);
    signal(SIGABRT, crashed), signal(SIGSEGV, crashed), signal(SIGTRAP, crashed);
    if (argc < 5 || tluforge_open(argv[4], &early))
        return 1;
    cap(resource, resource == RLIMIT_AS ? "VmSize: %ld" : "VmData: %ld", atol(argv[2]));
    show(tluforge_compile(argv[3], "out.h5", (const char *const *)argv + 5, &report));
    show(tluforge_verify(argv[4], NULL, NULL));
    show(tluforge_open(argv[4], &late));
    show(look_up(early, &(int64_t){0}));
    setrlimit(resource, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
    show(look_up(early, &sum));
    printf("%" PRId64 "\n%s", sum, report ? report : "null");
    return 0;
}
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    (folder / "host.c").write_text(HOST)
    linking = [f"-I{ROOT}/lib", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}"]
    subprocess.run(["cc", "host.c", *linking], cwd=folder, check=True)
    return folder / "a.out"


@pytest.fixture(scope="module", params=["forms", "tables", "cells"])
def job(request, tmp_path_factory):
    """A model, its options, and the artifact and report that they give with no cap."""
    folder = tmp_path_factory.mktemp(request.param)
    model, options = ROOT / "examples/digits/digits.onnx", []
    if request.param == "tables":
        model, options = zoo(folder / "zoo.onnx"), ["--keep-bits", "5", "--clamp"]
    if request.param == "cells":
        model, options = folder / "grid.onnx", ["--keep-bits", "2", "--input-range", "0:7"]
        model.write_bytes(grid(100, 100).SerializeToString())
    artifact = folder / "free.h5"
    return model, options, artifact, report("compile", model, "-o", artifact, *options)


def assert_done_or_short(status, message):
    assert "damaged" not in message
    assert status == 0 or (status == 3 and ("memory" in message or "thread" in message)), message


def assert_same(text, output, job):
    assert json.loads(text) | {"run": 0, "warnings": 0} == job[3] | {"run": 0, "warnings": 0}
    assert output.read_bytes() == job[2].read_bytes()


def test_the_library_links_no_mpi():
    assert "libmpi" in subprocess.check_output(["ldd", BINARY], text=True)
    assert "libmpi" not in subprocess.check_output(["ldd", LIBRARY], text=True)


@needs_caps
def test_the_host_of_the_library_lives_on_under_any_cap(host, job, tmp_path):
    model, options, artifact, _ = job
    statuses, sums = [], set()
    for step, kilobytes in enumerate(CAPS):
        command = [host, ["as", "data"][step % 2], str(kilobytes), model, artifact, *options]
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | THREADS,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert (done.returncode, done.stderr) == (0, "goodbye\n"), kilobytes
        *lines, total, text = done.stdout.split("\n", 6)
        statuses.append([int(it[0]) for it in lines])
        for line in lines:
            assert_done_or_short(int(line[0]), line)
        if not statuses[-1][0]:
            assert_same(text, tmp_path / "out.h5", job)
        sums.add(total)
    assert statuses[0] == [3, 3, 3, 3, 0] and statuses[-1] == [0] * 5
    assert len(sums) == 1 and not (tmp_path / "crashed").exists()


def capped(kilobytes):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (kilobytes << 10,) * 2)

    return {"env": THREADS, "preexec_fn": cap, "timeout": 60}


@pytest.fixture(scope="module")
def kilobytes_to_start():
    """Below this the system cannot load the program and its libraries."""

    def starts(megabytes):
        try:
            return run("--version", **capped(megabytes << 10) | {"timeout": 10}).returncode in (
                0,
                3,
            )
        except subprocess.TimeoutExpired:  # GLib's constructor hangs if it gets no memory at all
            return False

    return bisect.bisect(range(1024), False, key=starts, lo=8) << 10


@needs_caps
def test_the_program_ends_with_one_message_under_any_cap(kilobytes_to_start, job, tmp_path):
    model, options, _, _ = job
    statuses = []
    for kilobytes in CAPS:
        cap = capped(kilobytes_to_start + kilobytes)
        done = run("compile", model, "-o", tmp_path / "out.h5", "-q", "--json", *options, **cap)
        statuses.append(done.returncode)
        assert_done_or_short(done.returncode, done.stderr)
        if done.returncode:
            assert done.stderr.count("tluforge: ") == 1
        else:
            assert_same(done.stdout, tmp_path / "out.h5", job)
    assert (statuses[0], statuses[-1]) == (3, 0)
