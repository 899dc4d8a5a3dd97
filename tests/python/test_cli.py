"""The command line as a person or a script meets it: help, options, reports and progress."""

import codecs
import fcntl
import hashlib
import json
import os
import pty
import re
import select
import shlex
import struct
import subprocess
import termios
import time
from contextlib import contextmanager

import h5py
import numpy as np
import pytest
from graphs import Graph
from harness import BINARY, ROOT, refusal, report, run

COMMANDS = ["plan", "compile", "verify", "inspect", "check", "sweep", "diff", "report"]
DIGITS = ROOT / "examples" / "digits" / "digits.onnx"
ROUNDED = ["--keep-bits", 6]
XS = np.arange(-32768, 32768)


def ramp(path, source="x", site="y", has_skipped=False):
    """One site on an int16, whose function is `ramp_function`."""
    g = Graph()
    x = g.dequantize(g.input(source, np.int16, ["batch", 4]), 1 / 256)
    outputs = [g.quantize(g.op("Relu", x), 1.0, out=site)]
    if has_skipped:
        outputs.append(g.quantize(g.op("Hardmax", x, out="odds"), 1 / 128))
    return g.save(path, *outputs)


def ramp_function(x):
    return np.clip(np.rint(x / 256), 0, 127).astype(int)


def rounded_ramp():
    """What keeping 6 of 16 bits returns for each of XS, and how far off that is."""
    got = ramp_function((XS + 512) // 1024 * 1024)
    return got, abs(got - ramp_function(XS))


def logarithm(path):
    """Undefined at the 128 negative inputs."""
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [4]), 0.25)
    return g.save(path, g.quantize(g.op("Log", x), 0.125, out="y"))


@pytest.fixture
def model(tmp_path):
    return ramp(tmp_path / "model.onnx")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.h5"


@pytest.fixture
def artifact(model, output):
    report("compile", model, "-o", output, *ROUNDED)
    return output


@pytest.fixture
def commands(model, artifact):
    return {
        "plan": ["plan", model, *ROUNDED],
        "compile": ["compile", model, "-o", artifact, *ROUNDED],
        "verify": ["verify", artifact],
        "inspect": ["inspect", artifact],
    }


def assert_holds(document, **expected):
    """The contract lets a report have more fields than it names."""
    assert {key: document[key] for key in expected} == expected


def closing_line(*args, status=0):
    done = run(*args)
    assert done.returncode == status, done.stderr
    return done.stdout.splitlines()[-1]


def table_rows(text):
    headings, *rows = [line.split() for line in text.split("\n\n")[0].splitlines()]
    return [dict(zip(headings, row, strict=True)) for row in rows]


@pytest.mark.parametrize("word", ["--help", "-h", "help"])
def test_help_lists_commands_examples_and_statuses(word):
    done = run(word)
    assert (done.returncode, done.stderr) == (0, "")
    for text in [*(f"\n  {it} " for it in COMMANDS), "Examples:", "Exit status", "TLUFORGE_ISA"]:
        assert text in done.stdout


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("plan", "keep-bits rounding max-index-bits no-fuse dim input-range ranges json"),
        ("compile", "output method max-error no-overflow-protection fail-on-skipped json"),
        ("verify", "model method max-error allow-undefined json"),
        ("inspect", "site cell json"),
    ],
)
def test_a_command_has_its_own_help(command, options):
    done = run(command, "--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(f"Usage: tluforge {command} ")
    assert set(options.split()) <= set(re.findall(r"--([\w-]+)", done.stdout))
    assert run("help", command).stdout == done.stdout


@pytest.mark.parametrize("command", [*COMMANDS, "cost"])
def test_the_examples_in_the_help_run(command, tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, ["batch", 4]), np.float32([1, 2, 3, 4]), axis=1)
    g.save(tmp_path / "model.onnx", g.quantize(g.op("Relu", x), 4.0, out="relu_q"))
    report("compile", "model.onnx", "-o", "model.h5", cwd=tmp_path)
    report("witness", "model.h5", "--model", "model.onnx", "-o", "found", cwd=tmp_path)
    g = Graph()
    g.save(tmp_path / "float.onnx", g.op("Tanh", g.input("x", np.float32, [4])))
    (tmp_path / "earlier.h5").symlink_to("model.h5")
    (tmp_path / "model.tflite").symlink_to("model.onnx")  # a file is known by what it holds
    (tmp_path / "sweep.yaml").write_text("models: [model.onnx]")
    report("sweep", "sweep.yaml", "-o", "monday", cwd=tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    examples = re.findall(r"tluforge (.*)", run(command, "--help").stdout.split("Examples:")[1])
    assert len(examples) >= 2
    for example in examples:
        done = run(*shlex.split(example), cwd=tmp_path)
        assert done.returncode == 0, (example, done.stderr)


def test_version():
    done = run("--version")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.fullmatch(r"tluforge \d+\.\d+\.\d+\n", done.stdout)


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("", "--help"),
        ("build model.onnx", "'build'"),
        ("help build", "'build'"),
        ("model.onnx", "--help"),
        *((command, f"tluforge {command} ") for command in COMMANDS),
        ("compile model.onnx", "-o"),
        ("compile model.onnx -o", "-o"),
        ("compile model.onnx out.h5", "-o"),
        ("plan model.onnx other.onnx", "other.onnx"),
        ("plan model.onnx --keep-bits", "--keep-bits"),
        ("plan model.onnx --frobnicate", "--frobnicate"),
        ("plan model.onnx -z", "-z"),
        ("plan model.onnx -o out.h5", "-o"),
        ("plan model.onnx --dim width=2", "batch"),
        ("plan model.onnx --input-range nobody=0:1", "nobody"),
        ("verify out.h5 --keep-bits 8", "--keep-bits"),
        ("inspect out.h5 --cell 0", "--site"),
        ("inspect out.h5 --site nobody", "nobody"),
        ("inspect out.h5 --site y --cell 1", "--cell"),
        ("inspect out.h5 --site y --cell -1", "'-1'"),
        ("inspect out.h5 --site y --cell 4294967296", "4294967296"),
    ],
)
def test_bad_usage_gets_a_hint(line, hint, artifact):
    assert hint in refusal(*line.split(), cwd=artifact.parent)


BAD_VALUES = {
    "--keep-bits": ["0", "17", "-1", "8.5", "8x", "", "4294967304", "9" * 30],
    "--max-index-bits": ["0", "64", "many"],
    "--rounding": ["nearest", "ex", ""],
    "--method": ["guess", ""],
    "--max-error": ["-1", "0.5", "9" * 30],
    "--dim": ["batch", "batch=", "=4", "batch=-1", "batch=2.5", "batch=" + "9" * 30],
    "--input-range": ["", "1", "1:", ":1", "2:1", "a:b", "0:1:2", "0,1", "nan:1", "0:nan", "x="],
}


@pytest.mark.parametrize("option", BAD_VALUES)
def test_a_bad_value_is_named_with_its_option(option, model, output):
    for value in BAD_VALUES[option]:
        message = refusal("compile", model, "-o", output, option, value)
        assert option in message and f"'{value}'" in message
    assert not output.exists()


def test_an_unknown_instruction_set_is_refused_with_the_choices(model, output):
    message = refusal("compile", model, "-o", output, env={"TLUFORGE_ISA": "mmx"})
    assert "TLUFORGE_ISA" in message and "'mmx'" in message and "scalar" in message


def test_options_may_come_first_and_use_an_equals_sign(model):
    assert report("plan", "--keep-bits=6", model)["sites"][0]["inputs"][0]["lsbs_removed"] == 10


@pytest.mark.parametrize("command", COMMANDS[:4])
def test_json_describes_the_sites(command, commands):
    document = report(*commands[command])
    assert_holds(document, points=65536, skipped=[])
    (site,) = document["sites"]
    assert_holds(site, name="y", kind="lookup", cells=1, cell_shape=[], points=65536)
    (source,) = site["inputs"]
    assert_holds(source, tensor="x", lo=-32768, hi=32767, basis="proved")
    assert_holds(source, lsbs_removed=10, index_bits=7, index_signed=True)


@pytest.mark.parametrize("command", ["compile", "verify", "inspect"])
def test_json_gives_the_results(command, commands, model, artifact):
    document = report(*commands[command])
    got, errors = rounded_ramp()
    at = errors.argmax()
    assert_holds(document, verdict="pass", tables=1, max_error=errors.max(), wrong_entries=0)
    assert document["model_sha256"] == hashlib.sha256(model.read_bytes()).hexdigest()
    with h5py.File(artifact) as file:
        assert re.fullmatch("[0-9a-f]{64}", document["digest"])
        assert document["digest"] == file.attrs["digest"].decode()
    (site,) = document["sites"]
    assert_holds(site, tables=1, inexact=np.count_nonzero(errors), max_error=errors.max())
    assert_holds(site, overflows=0, undefined=0, histogram=np.bincount(errors).tolist())
    assert_holds(site["worst"], cell=0, input=[XS[at]], expected=ramp_function(XS[at]), got=got[at])


def test_there_is_no_worst_point_where_nothing_differs(model, output):
    (site,) = report("compile", model, "-o", output)["sites"]
    assert_holds(site, inexact=0, max_error=0, worst=None)


def test_plan_builds_nothing_and_gives_no_verdict(model):
    document = report("plan", model, *ROUNDED, cwd=model.parent)
    assert not {"verdict", "digest", "max_error"} & set(document)
    assert document["table_bytes"] == 128
    assert list(model.parent.iterdir()) == [model]


def test_inspect_finds_the_table_of_a_cell(artifact):
    cell = report("inspect", artifact, "--site", "y", "--cell", 0)
    assert_holds(cell["inputs"][0], lo=-32768, hi=32767, scale=1, offset=0)
    with h5py.File(artifact) as file:
        table = file[cell["dataset"]][cell["row"]]
    assert table.tolist() == ramp_function(np.arange(-64, 64) * 1024).tolist()
    text = run("inspect", artifact, "--site", "y", "--cell", 0).stdout
    assert f"row {cell['row']} of {cell['dataset']}" in text


def test_inspect_shows_the_errors_of_a_site(artifact):
    text = run("inspect", artifact, "--site", "y").stdout
    errors = rounded_ramp()[1]
    for error, count in enumerate(np.bincount(errors)):
        assert f"error {error}: {count:,} points" in text
    assert f"input {XS[errors.argmax()]}," in text


@pytest.mark.parametrize("command", ["compile", "verify", "inspect"])
def test_the_table_and_the_closing_line_show_the_error(command, commands):
    text, errors = run(*commands[command]).stdout, rounded_ramp()[1]
    (row,) = table_rows(text)
    assert_holds(row, site="y", width="i16", removed="10", index="i7", tables="1")
    assert_holds(row, error=str(errors.max()), inexact=f"{np.mean(errors > 0):.2%}")
    findings, _, last = text.split("\n\n")[-1].strip().rpartition("\n")
    assert last.startswith(f"PASS: 1 of 1 layer, largest error {errors.max()} steps.")
    assert "not the original model" in last and "python -m tluforge evaluate" in last
    for fact in ["65,536 points", "proved", f"{errors.max()} steps", "0..127", "Not established"]:
        assert fact in findings


def test_the_closing_line_of_a_plan_claims_nothing(model):
    line = closing_line("plan", model)
    assert line.startswith("PLAN") and "65,536 points" in line and "Nothing is built" in line


def test_the_table_lists_sites_in_graph_order_in_even_columns(output):
    text = run("compile", DIGITS, "-o", output, "--keep-bits", 8, "--fail-on-skipped").stdout
    layers = ["relu", "silu", "residual", "pool1", "hardswish", "pool2", "features", "logits"]
    assert [row["site"] for row in table_rows(text)] == [f"{it}_q" for it in layers]
    assert len({len(line) for line in text.split("\n\n")[0].splitlines()}) == 1
    assert text.splitlines()[-1].startswith("PASS")


@pytest.mark.parametrize("command", ["compile", "verify"])
def test_max_error_allows_exactly_that_much(command, commands):
    error = rounded_ramp()[1].max()
    assert closing_line(*commands[command], "--max-error", error).startswith("PASS")
    assert closing_line(*commands[command], "--max-error", error - 1, status=1).startswith("FAIL")


def test_an_overflow_fails(model, output):
    args = ["compile", model, "-o", output, *ROUNDED, "--no-overflow-protection"]
    (site,) = report(*args, status=1)["sites"]
    assert (site["overflows"], site["first_overflow"]["input"]) == (512, [32768 - 512])
    assert "512 overflowing points" in run(*args).stdout
    assert report(*args, "--allow-undefined", status=1)["verdict"] == "fail"


def test_undefined_points_fail_unless_allowed_and_are_never_hidden(tmp_path, output):
    args = ["compile", logarithm(tmp_path / "log.onnx"), "-o", output]
    assert "--allow-undefined" in run(*args).stdout
    assert report(*args, status=1)["sites"][0]["undefined"] == 128
    assert re.match("PASS.*128 undefined points", closing_line(*args, "--allow-undefined"))
    assert "0, undefined" in run("cost", args[1]).stdout


def test_skipped_nodes_fail_unless_allowed_and_are_never_hidden(tmp_path, output):
    model = ramp(tmp_path / "hardmax.onnx", has_skipped=True)
    for args in [["plan", model], ["compile", model, "-o", output]]:
        (skipped,) = report(*args, status=1)["skipped"]
        assert skipped["node"] == "odds" and "Hardmax" in skipped["reason"]
        assert "1 skipped node" in run(*args, "--allow-skipped").stdout
        assert report(*args, "--allow-skipped")["skipped"] == [skipped]
        assert "opposite" in refusal(*args, "--allow-skipped", "--fail-on-skipped")
    assert re.match(r"PASS: (\d) of (?!\1)", closing_line("verify", output))
    assert report("verify", output, "--fail-on-skipped", status=1)["skipped"] == [skipped]
    report("compile", model, "-o", output, status=1)
    report("verify", output, status=1)
    report("verify", output, "--allow-skipped")


def test_a_verdict_on_assumed_ranges_says_so(model, output):
    text = run("compile", model, "-o", output, "--input-range", "-100:200").stdout
    assert "i9 assumed (16 proved)" in text
    assert re.search("301 points.*assumed", text)
    assert text.splitlines()[-1] == "PASS: 1 of 1 layer, exact, under assumptions."


def test_a_log_gets_plain_lines_and_quiet_gets_none(model, output):
    done = run("compile", model, "-o", output, text=False)
    assert re.search(rb"^compiling: 65,536 points", done.stderr, re.M)
    assert not re.search(rb"[\r\x1b]", done.stderr + done.stdout)
    quiet = run("compile", model, "-o", output, "--quiet", text=False)
    assert (quiet.stdout, quiet.stderr) == (done.stdout, b"")


@contextmanager
def endless_run(folder, stderr):
    """2^32 points through MPFR take hours on any machine, so there is progress to show."""
    g = Graph()
    x = g.dequantize(g.input("x", np.int32, [1]), 2.0**-28)
    model = g.save(folder / "endless.onnx", g.quantize(g.op("Tanh", x), 1 / 128))
    options = ["-o", folder / "out.h5", "--keep-bits", "8", "--method", "reference"]
    env = {**os.environ, "TERM": "xterm", "OMP_NUM_THREADS": "1"}
    with subprocess.Popen([BINARY, "compile", model, *options], stderr=stderr, env=env) as process:
        try:
            yield
        finally:
            process.kill()


@contextmanager
def channel(ends):
    try:
        yield ends
    finally:
        for end in ends:
            os.close(end)


def read_until(descriptor, pattern):
    text, deadline = "", time.monotonic() + 30
    while not re.search(pattern, text):
        assert time.monotonic() < deadline, text
        if select.select([descriptor], [], [], 1)[0]:
            text += os.read(descriptor, 4096).decode()
    return text


FIGURES = r"\d+%, [\d.]+\w? points/s, [\d.]+ \w+ left"


@pytest.mark.parametrize("columns", [60, 120])
def test_a_terminal_gets_a_bar_that_fits_with_rate_and_time_left(columns, tmp_path):
    with channel(pty.openpty()) as (screen, terminal):
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        with endless_run(tmp_path, terminal):
            text = read_until(screen, rf"(\rcompiling +\[[# ]+\] {FIGURES}\x1b\[K){{2}}")
    bars = text[re.search(r"\r\w+ +\[", text).start() :]  # a warning of the long run comes first
    assert "\n" not in bars
    assert max(len(bar) for bar in bars.replace("\x1b[K", "").split("\r")) < columns


def test_a_long_run_logs_rate_and_time_left(tmp_path):
    with channel(os.pipe()) as (log, stderr), endless_run(tmp_path, stderr):
        text = read_until(log, rf"\ncompiling: {FIGURES}\n")
    assert not re.search("[\r\x1b]", text)


RANGES = '{\r\n  "entr\u00e9e": [-100, 200.0]\r\n}\r\n'
SAVED_RANGES = {
    "crlf": RANGES.encode(),
    "utf-8 with a mark": RANGES.encode("utf-8-sig"),
    "utf-16le": codecs.BOM_UTF16_LE + RANGES.encode("utf-16-le"),
    "utf-16be": codecs.BOM_UTF16_BE + RANGES.encode("utf-16-be"),
    "integers": json.dumps({"entr\u00e9e": [-100, 200]}).encode(),
    "exponents": '{"entr\u00e9e":[-1e2,2.0E+2]}'.encode(),
}


@pytest.mark.parametrize("form", SAVED_RANGES)
def test_ranges_are_read_as_editors_save_them(form, tmp_path):
    ranges = tmp_path / "my ranges.json"
    ranges.write_bytes(SAVED_RANGES[form])
    model = ramp(tmp_path / "model.onnx", source="entr\u00e9e")
    (site,) = report("plan", model, "--ranges", ranges)["sites"]
    assert_holds(site["inputs"][0], lo=-100, hi=200, basis="assumed")


@pytest.mark.parametrize(
    "content",
    [
        b"",
        codecs.BOM_UTF8,
        codecs.BOM_UTF16_LE + b"{",
        b"[0, 1]",
        b"x: [0, 1]",
        b'{"x": [0, 1]',
        b'{"x": [0, 1],}',
        b'{"x": [0, 1]} {}',
        b'{"x": [0, 1], "x": [0, 2]}',
        b'{"x": [1, 0]}',
        b'{"x": [0]}',
        b'{"x": [0, 1, 2]}',
        b'{"x": ["0", "1"]}',
        b'{"x": [null, 1]}',
        b'{"x": [NaN, 1]}',
        b'{"x": {"lo": 0, "hi": 1}}',
        b'{"": [0, 1]}',
        b'{"\xe9": [0, 1]}',
    ],
)
def test_a_bad_ranges_file_is_named(content, model, tmp_path):
    (tmp_path / "ranges.json").write_bytes(content)
    assert "ranges.json" in refusal("plan", model, "--ranges", tmp_path / "ranges.json")


@pytest.mark.parametrize(("name", "bounds"), [("nobody", [0, 1]), ("x", [40000, 50000])])
def test_a_range_that_cannot_apply_names_its_tensor(name, bounds, model, tmp_path):
    (tmp_path / "ranges.json").write_text(json.dumps({name: bounds}))
    assert f"'{name}'" in refusal("plan", model, "--ranges", tmp_path / "ranges.json")


def test_a_job_of_hours_is_announced_before_it_starts(tmp_path):
    with channel(os.pipe()) as (log, stderr), endless_run(tmp_path, stderr):
        text = read_until(log, r"\n")
    assert re.match(r"tluforge: warning: this will take roughly [\d.]+ (h|days) .*prove", text)


def test_plan_estimates_the_work_of_each_method(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int32, [1]), 2.0**-28)
    model = g.save(tmp_path / "wide.onnx", g.quantize(g.op("Tanh", x), 1 / 128))
    prove, walk, reference = (
        report("plan", model, "--keep-bits", 8, "--method", method)["estimate"]
        for method in ("prove", "enumerate", "reference")
    )
    assert prove["entries"] == walk["entries"] == 512
    assert walk["evaluations"] == pytest.approx(2**32) and prove["evaluations"] < 2**22
    assert 0 < prove["core_seconds"] < walk["core_seconds"] < reference["core_seconds"]


def test_the_report_says_what_was_settled_and_what_evaluated(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int32, [1]), 2.0**-16)
    model = g.save(tmp_path / "m.onnx", g.quantize(g.op("Relu", x), 1.0))
    command = ["compile", model, "-o", tmp_path / "out.h5", "--input-range", "0:9999999"]
    proved, walked = report(*command)["run"], report(*command, "--method", "enumerate")["run"]
    assert (walked["settled"], walked["evaluated"]) == (0, 10**7)
    assert proved["method"] == "prove" and proved["settled"] + proved["evaluated"] == 10**7
    assert 127 < proved["evaluated"] < 10**4
    assert re.search(r"Checked .* settled by intervals, .* evaluated", run(*command).stdout)


def test_options_of_one_letter_can_be_joined(tmp_path):
    assert run("compile", DIGITS, "-qo", tmp_path / "out.h5").returncode == 0
    assert (tmp_path / "out.h5").exists()


def test_the_python_package_s_commands_are_pointed_to():
    assert "python -m tluforge evaluate" in refusal("evaluate", "model.h5")
