"""`--keep-bits auto` against compiling each shared case at every width."""

import json

import pytest
from harness import SHARED, run

CASES = json.loads((SHARED / "cases/expected.json").read_text()) if SHARED else []


def without(args, *options):
    return tuple(
        it for i, it in enumerate(args) if not {it, args[i - 1] if i else ""} & set(options)
    )


# Each model once, with the options that decide its sites.
RUNS = {
    it["model"]: without(it["args"], "--keep-bits", "--max-error")
    for it in reversed(CASES)
    if any(site.get("kind") == "lookup" for site in it.get("sites", []))
}


def lookups(folder, model, *options):
    done = run(
        "compile",
        SHARED / "cases" / model,
        "-o",
        folder / "out.h5",
        *RUNS[model],
        *options,
        "--json",
    )
    assert done.returncode in (0, 1, 2), done.stderr
    sites = json.loads(done.stdout)["sites"] if done.returncode < 2 else []
    return {it["name"]: it for it in sites if it["kind"] == "lookup"}


def index_bits(site):
    return sum(it["index_bits"] for it in site["inputs"])


@pytest.mark.parametrize("options", [[], ["--clamp", "--entries", "minimax"]])
@pytest.mark.parametrize("model", sorted(RUNS))
def test_auto_has_the_fewest_index_bits_of_any_width_that_meets_the_bound(model, options, tmp_path):
    widths = [lookups(tmp_path, model, "--keep-bits", it, *options) for it in range(1, 17)]
    for bound in (0, 1, 10):
        chosen = lookups(tmp_path, model, "--keep-bits", "auto", "--max-error", bound, *options)
        assert chosen
        for name, site in chosen.items():
            passing = [it[name] for it in widths if name in it and it[name]["max_error"] <= bound]
            assert (site["max_error"] <= bound) == bool(passing)
            assert index_bits(site) == min(map(index_bits, passing or [widths[-1][name]]))
