"""The faults that scripts/plant-faults plants still fit the code, and the manual counts them."""

import runpy
from collections import Counter

from harness import ROOT

FAULTS = list(runpy.run_path(ROOT / "tests" / "faults" / "plant.py")["read_faults"]())


def test_each_fault_has_one_place():
    assert [it for it in FAULTS if (ROOT / it.path).read_text().count(it.right) != 1] == []


def test_the_manual_counts_them():
    page = (ROOT / "docs" / "soundness.md").read_text()
    assert [
        it
        for it in Counter(it.kind for it in FAULTS).items()
        if "| {} | {} |".format(*it) not in page
    ] == []
