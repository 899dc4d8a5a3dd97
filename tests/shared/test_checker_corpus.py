"""tluforge-check on each corpus model, under each of the options that recorded.txt has for it."""

import pytest
from harness import SHARED, checked, report, usable
from test_recorded import LINES

JOBS = [(f"{it[3]}.onnx", it[4:], it[0]) for it in LINES if it[3].startswith("corpus/")]
JOBS += [(f"corpus/tflite/{it.name}", [], None) for it in sorted(SHARED.glob("corpus/tflite/*"))]

# These fail for more than a skipped node: one errs past its bound, one is beyond Concrete, one's
# sums wrap, and one's Softmax can abort.
FAILING = [
    "corpus/qdq/retinaface_vitis.onnx --keep-bits 7 --clamp --rounding exact --tolerance span",
    "corpus/qonnx/metafi_resnet.onnx --target concrete",
    "corpus/tflite/keyword_svdf.tflite",
    "corpus/tflite/mobilenet_v1_uint8.tflite",
]


@pytest.mark.parametrize("job", JOBS, ids=lambda it: " ".join([it[0], *it[1]]))
def test_each_pass_is_confirmed(job, tmp_path):
    (name, options, verdict), artifact = job, tmp_path / "a.h5"
    status = int(" ".join([name, *options]) in FAILING)
    options = [*options, "--with-weights", *["--allow-skipped"] * (verdict == "fail")]
    summary = report(
        "compile", usable(SHARED / name, tmp_path), "-o", artifact, *options, status=status
    )
    error = max((it["max_error"] for it in summary["sites"]), default=0)
    last = f"of {len(summary['sites'])} sites. No error is above {error}."
    assert ("not a pass" if status else last) in checked(artifact, status=status)
