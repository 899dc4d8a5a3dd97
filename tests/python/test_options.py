"""An option means the same on a command line, in sweep and sites files, and in the artifact."""

import json

import pytest
from harness import refusal, report, run
from test_cli import ramp

# Each option as it is typed, and what the JSON `settings` must then say.
SETTINGS = [
    ({"keep-bits": 5}, {"keep_bits": 5, "exact": False, "form": "table"}),
    ({"keep-bits": "auto", "max-error": 3}, {"keep_bits": "auto", "max_error": 3}),
    (
        {"rounding": "truncate", "entries": "minimax"},
        {"rounding": "truncate", "entries": "minimax"},
    ),
    ({"max-index-bits": 20, "clamp": True}, {"max_index_bits": 20, "clamp": True}),
    ({"no-overflow-protection": True}, {"overflow_protection": False, "exact": False}),
    ({"no-clamp": True, "no-fuse": True}, {"clamp": False, "fuse": False, "exact": True}),
    ({"form": "thresholds", "tolerance": "span"}, {"form": "thresholds", "tolerance": "span"}),
    ({"rebase": "floor", "limit-bits": 40}, {"rebase": "floor", "limit_bits": 40, "scale": None}),
    ({"allow-skipped": True}, {"allow_skipped": True, "fail_on_skipped": False}),
    ({"target": "concrete", "no-clamp": True}, {"keep_bits": "auto", "clamp": False}),
]


@pytest.fixture
def model(tmp_path):
    return ramp(tmp_path / "model.onnx")


def words(options):
    return [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]


def test_the_command_line_a_sweep_and_the_artifact_agree(model, tmp_path):
    models = [
        {"path": str(model), "name": f"m{i}", "options": it[0]} for i, it in enumerate(SETTINGS)
    ]
    (tmp_path / "sweep.yaml").write_text(json.dumps({"models": models}))
    run("sweep", tmp_path / "sweep.yaml", "-o", tmp_path / "swept")
    for i, (options, expected) in enumerate(SETTINGS):
        typed = report("plan", model, *words(options))["settings"]
        (artifact,) = (tmp_path / "swept").rglob(f"m{i}.*.h5")
        assert typed == typed | expected == report("inspect", artifact)["settings"]


def test_a_sites_file_gives_a_site_what_the_command_line_would(model, tmp_path):
    for options, _ in SETTINGS[:4]:
        (tmp_path / "sites.yaml").write_text(json.dumps({"y": options}))
        tuned = report("plan", model, "--sites", tmp_path / "sites.yaml")
        assert tuned["sites"] == report("plan", model, *words(options))["sites"]


def test_every_file_of_a_repeated_option_is_spared(model, tmp_path):
    first, second = tmp_path / "first.yaml", tmp_path / "second.yaml"
    first.write_text("y: {keep-bits: 4}")
    second.write_text("'*': {clamp: true}")
    assert "input" in refusal("compile", model, "--sites", first, "--sites", second, "-o", first)
    assert first.read_text() == "y: {keep-bits: 4}"


def test_the_help_of_each_option_is_sentences_that_fit_the_screen():
    for command in ["compile", "export", "edit", "sweep", "inspect"]:
        text = run(command, "--help").stdout.split("Options:")[1].split("\n\n")[0]
        assert max(map(len, text.splitlines())) <= 100
        for entry in text.split("\n  -")[1:]:
            assert entry[28].isupper() and entry.endswith("."), entry
