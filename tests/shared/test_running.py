"""`run` against the `onnx` export, on each corpus model that passes."""

import pytest
from harness import SHARED, report, usable
from running import check_run
from test_recorded import LINES, seeded_feeds, write_ezkl_settings

PASSING = [it[3:] for it in LINES if it[0] == "pass" and it[3].startswith("corpus/")]


@pytest.mark.parametrize("line", PASSING, ids=" ".join)
def test_run_equals_the_export(line, tmp_path):
    name, *options = line
    model, artifact = usable(SHARED / f"{name}.onnx", tmp_path), tmp_path / "a.h5"
    write_ezkl_settings(tmp_path)
    report("compile", model, "-o", artifact, *options, cwd=tmp_path)
    check_run(artifact, model, lambda exported: seeded_feeds(exported, options), tolerance=1e-6)
