"""The faults of test_planted.py and test_forms.py, against tluforge-check. It has no model, so it
may confirm a changed artifact, but only if NumPy finds every claim of it still true."""

import shutil

import h5py
import pytest
from claims import falsehood
from forging import forged, with_weights
from harness import ROOT, checked
from test_forms import flips_of_forms, small  # noqa: F401
from test_planted import NUMBERS, compiled, places, plant  # noqa: F401


def is_refused(artifact):
    if "REFUSED" in checked(artifact, status=None):
        return True
    assert falsehood(artifact) is None
    return False


def assert_documented(kind, refusals):
    row = f"| {kind} | {len(refusals)} | {sum(refusals)} | {refusals.count(False)} |"
    assert row in (ROOT / "docs" / "soundness.md").read_text().splitlines(), row


@pytest.mark.parametrize("kind", ["tables", *NUMBERS])
def test_each_fault_is_refused_or_leaves_every_claim_true(kind, compiled, tmp_path):  # noqa: F811
    model, copy, refusals = compiled[0], tmp_path / "copy.h5", []
    original, _ = with_weights(model, "--rebase", "up", "--sites", model.with_name("sites.yaml"))
    assert not is_refused(original)
    with h5py.File(original) as file:
        chosen = list(places(file, kind))
    for place in chosen:
        with forged(shutil.copy(original, copy)):
            plant(copy, *place)
        refusals.append(is_refused(copy))
    assert_documented(kind, refusals)


def test_so_is_each_fault_in_a_form(small, tmp_path):  # noqa: F811
    (original, _), copy, refusals = with_weights(small[0], *small[1]), tmp_path / "copy.h5", []
    assert not is_refused(original)
    for at, flip in flips_of_forms(original):
        with forged(shutil.copy(original, copy)) as file:
            file["forms"][at] ^= flip
        refusals.append(is_refused(copy))
    assert_documented("forms", refusals)
