"""A hundred kills, of a rank or of the coordinator."""

from harness import report
from stopping import kill_at_random, slow_model


def test_every_job_ends_with_the_same_bytes(tmp_path):
    model, output = slow_model(tmp_path / "model.onnx"), tmp_path / "out/model.h5"
    output.parent.mkdir()
    options = ["--rebase", "double", "--state", tmp_path / "state", "--method", "enumerate"]
    report("compile", model, "-o", tmp_path / "straight.h5", *options[:2])
    expected, line = (
        (tmp_path / "straight.h5").read_bytes(),
        ["compile", model, "-o", output, *options],
    )
    for seed in 1, 2:  # each round sees a job to its end, however slow the machine is
        kill_at_random(line, output, tmp_path / "state/spool", expected, kills=50, seed=seed)
