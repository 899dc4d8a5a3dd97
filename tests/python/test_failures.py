"""Whatever goes wrong: one message, the right status, and the folder as it was."""

import os
import resource
import shutil
import subprocess
import zipfile
from contextlib import contextmanager

import h5py
import numpy as np
import pytest
from graphs import Graph
from harness import BINARY, LEAKS, MPI_ENV, refusal, report, run


def waves(path, channels=4):
    """Its tables are noise, which does not compress: 64 kB a channel in the spool and artifact."""
    g = Graph()
    scales = np.linspace(1000, 2000, channels, dtype=np.float32)
    x = g.dequantize(g.input("x", np.int16, [1, channels]), 2.0**-10)
    y = g.op("Sin", g.op("Mul", g.op("Mul", x, x), scales))
    return g.save(path, g.quantize(y, 1 / 127, out="y"))


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    report("compile", waves(folder / "model.onnx"), "-o", folder / "out.h5")
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    """Each test works in a folder that holds model.onnx and an earlier out.h5."""
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def snapshot():
    return {it.name: it.is_file() and (it.inode(), it.stat().st_mtime_ns) for it in os.scandir()}


@contextmanager
def nothing_changes():
    before = snapshot()
    yield
    assert snapshot() == before


def clean_refusal(*args, **options):
    with nothing_changes():
        return refusal(*args, **options)


def compile_refusal(model="model.onnx", output="out.h5", **options):
    return clean_refusal("compile", model, "-o", output, **options)


def launch_refusal(*programs, status):
    """mpirun with a command line of its own for each rank."""
    words = [str(word) for program in programs for word in [":", "-x", LEAKS, "-n", 1, *program]][
        1:
    ]
    with nothing_changes():
        done = subprocess.run(
            ["mpirun", "-q", "--oversubscribe", "--bind-to", "none", *words],
            env={**os.environ, **MPI_ENV},
            capture_output=True,
            text=True,
            timeout=120,
        )
    messages = [line for line in done.stderr.splitlines() if line.startswith("tluforge: ")]
    assert (done.returncode, done.stdout, len(messages)) == (status, "", 1), done.stderr
    return messages[0]


def write_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data.pkl", "weights")


BAD_FILES = {
    "missing": (lambda path: None, "No such file"),
    "dangling link": (lambda path: path.symlink_to("nowhere"), "No such file"),
    "empty": (lambda path: path.touch(), "empty"),
    "folder": (lambda path: path.mkdir(), "folder"),
    "pipe": (os.mkfifo, "pipe"),
    "text": (lambda path: path.write_text("<html>404</html>\n"), "not an"),
    "zeros": (lambda path: path.write_bytes(bytes(4096)), "not an"),
    "zip": (write_zip, "not an"),
}
READERS = [
    ["plan", "given"],
    ["compile", "given", "-o", "out.h5"],
    ["verify", "given"],
    ["verify", "out.h5", "--model", "given"],
    ["inspect", "given"],
]


@pytest.mark.parametrize("kind", BAD_FILES)
def test_each_command_says_what_is_wrong_with_a_file(kind, folder):
    make, reason = BAD_FILES[kind]
    make(folder / "given")
    for args in READERS:
        message = clean_refusal(*args)
        assert "given" in message and reason in message, args


def test_a_model_and_an_artifact_are_told_apart():
    assert "verify" in compile_refusal("out.h5", "new.h5")
    assert "compile" in clean_refusal("verify", "model.onnx")


def test_another_program_s_hdf5_file_is_no_artifact():
    with h5py.File("weights.h5", "w") as file:
        file["weights"] = np.ones(3)
    assert "not an artifact" in clean_refusal("verify", "weights.h5")


def test_a_git_lfs_pointer_is_recognised(folder):
    (folder / "model.onnx").write_text("version https://git-lfs.github.com/spec/v1\nsize 9\n")
    assert "git lfs pull" in compile_refusal()


@pytest.mark.parametrize("option", ["--ranges", "--sites", "--ezkl-settings"])
def test_a_text_file_above_the_limit_is_refused_unread(option):
    with open("huge.json", "wb") as file:
        file.truncate(2**28 + 1)
    assert "huge.json is above the limit of 256 MiB" in refusal(
        "plan", "model.onnx", option, "huge.json"
    )
    os.remove("huge.json")


def test_a_mistyped_tensor_gets_the_nearest_name():
    g = Graph()
    x = g.op("Tanh", g.dequantize(g.input("x", np.int8, [4]), 0.1), out="layer1/tanh")
    model = g.save("named.onnx", g.quantize(x, 0.1))
    with open("ranges.json", "w") as file:
        file.write('{"Layer1/tan": [0, 1]}')
    assert "the nearest is 'layer1/tanh'" in refusal("plan", model, "--ranges", "ranges.json")


def test_a_float_model_is_told_to_be_quantized():
    g = Graph()
    g.save("float.onnx", g.op("Relu", g.input("x", np.float32, [4])))
    assert "quantize it" in compile_refusal("float.onnx")


def cuts(path, count):
    """Closer together near both ends, where the headers and indices are."""
    data = path.read_bytes()
    ends = np.geomspace(1, len(data) // 2, count // 2).astype(int)
    return [data[:length] for length in sorted({*ends, *(len(data) - ends)})]


def test_a_cut_model_is_refused(folder):
    for data in cuts(folder / "model.onnx", 40):
        (folder / "cut.onnx").write_bytes(data)
        assert "cut.onnx" in compile_refusal("cut.onnx"), len(data)


@pytest.mark.parametrize("command", ["verify", "inspect"])
def test_a_cut_artifact_is_refused(command, folder):
    for data in cuts(folder / "out.h5", 20):
        (folder / "cut.h5").write_bytes(data)
        assert "cut.h5" in clean_refusal(command, "cut.h5"), len(data)


def spoil_last_table(path):
    with h5py.File(path) as file:
        (pool,) = file["tables"].values()
        chunk = pool.id.get_chunk_info(len(pool) - 1)
    with open(path, "r+b") as file:
        file.seek(chunk.byte_offset + chunk.size // 2)
        file.write(bytes(64))


@pytest.mark.parametrize("ranks", [None, 3])
def test_a_table_that_does_not_decompress_stops_verification(ranks):
    spoil_last_table("out.h5")
    assert "out.h5 is damaged" in clean_refusal("verify", "out.h5", ranks=ranks)


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("nowhere/out.h5", "No such file"),
        ("model.onnx/out.h5", "Not a directory"),
        ("n" * 300, "too long"),
        (".", "folder"),
        ("results/", "not the name of a file"),
        ("", "not the name of a file"),
    ],
)
def test_an_output_that_cannot_be_is_refused(output, reason):
    message = compile_refusal(output=output)
    assert output in message and reason in message


def test_a_pipe_is_not_replaced():
    os.mkfifo("pipe")
    assert "pipe;" in compile_refusal(output="pipe")


@pytest.mark.parametrize("output", ["model.onnx", "./model.onnx", "soft.h5", "hard.h5"])
def test_the_model_is_never_overwritten(output):
    os.symlink("model.onnx", "soft.h5")
    os.link("model.onnx", "hard.h5")
    assert "also an input" in compile_refusal(output=output)


def test_success_replaces_the_artifact_and_leaves_nothing_else(folder):
    os.symlink("out.h5", "latest.h5")
    digest = report("compile", "model.onnx", "-o", "latest.h5", "--keep-bits", 4)["digest"]
    assert report("inspect", "out.h5")["digest"] == digest
    assert (folder / "latest.h5").is_symlink()
    assert set(snapshot()) == {"model.onnx", "out.h5", "latest.h5"}


def disk_of(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def table_bytes(path):
    with h5py.File(path) as file:
        return sum(pool.id.get_storage_size() for pool in file["tables"].values())


def assert_disk_is_full(message):
    assert "out.h5" in message and "free some space" in message


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_disk_too_small_for_the_spool(share):
    size = int(share * table_bytes("out.h5"))
    assert_disk_is_full(compile_refusal(status=3, **disk_of(size)))


def test_a_disk_that_holds_the_spool_but_not_the_artifact():
    """With tiny tables the limit falls in turn on each part of the HDF5 file."""
    args = ["compile", "model.onnx", "-o", "out.h5", "--keep-bits", 4]
    report(*args)
    needed = os.path.getsize("out.h5")
    for size in np.linspace(table_bytes("out.h5") + 200, needed - 1, 12).astype(int):
        assert_disk_is_full(clean_refusal(*args, status=3, **disk_of(size)))
    # HDF5 reserves a block more than it keeps.
    assert report(*args, **disk_of(needed + 4096))["verdict"] == "pass"


def test_a_disk_that_fills_within_the_artifact_s_tables():
    size = os.path.getsize("out.h5") - 4000
    assert size > table_bytes("out.h5") + 200
    assert_disk_is_full(compile_refusal(status=3, **disk_of(size)))


def test_a_report_that_cannot_be_written_is_a_failure():
    with open("report.json", "w") as file:
        streams = {"capture_output": False, "stdout": file, "stderr": subprocess.PIPE}
        done = run("verify", "out.h5", "--json", **streams, **disk_of(100))
    assert done.returncode == 3
    assert "standard output" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        (["compile", "absent.onnx", "-o", "out.h5"], "absent.onnx"),
        (["compile", "model.onnx", "-o", "out.h5", "--keep-bits", 99], "--keep-bits"),
    ],
)
def test_ranks_leave_together_with_one_message(args, reason):
    assert reason in clean_refusal(*args, ranks=3)


COMPILE = [BINARY, "compile", "model.onnx", "-o", "out.h5"]


def test_an_error_on_other_ranks_ends_all_with_one_message():
    unfit = ["env", "TLUFORGE_ISA=mmx", *COMPILE]
    message = launch_refusal(COMPILE, unfit, unfit, status=2)
    assert "rank 1" in message and "'mmx'" in message


@pytest.mark.parametrize("stage", ["spool", "artifact"])
def test_a_full_disk_under_mpirun(stage):
    """The spool fills while the other ranks still have work in hand."""
    report("compile", waves("model.onnx", channels=40), "-o", "out.h5")
    size = 500_000 if stage == "spool" else os.path.getsize("out.h5") - 1
    # Open MPI's shared memory is a file too, and larger than the limit.
    environment = ["env", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=127.0.0.0/8"]
    limited = [*environment, "prlimit", f"--fsize={size}", *COMPILE]
    assert_disk_is_full(launch_refusal(limited, [*environment, *COMPILE], status=3))
