"""Changes artifacts as a forger would, for the tests of tluforge-check."""

from contextlib import contextmanager

import h5py
from harness import report
from sealing import hash_tables, hash_weights, seal_of


def with_weights(model, *options, status=0):
    artifact = model.with_suffix(".weights.h5")
    summary = report("compile", model, "-o", artifact, "--with-weights", *options, status=status)
    return artifact, summary


@contextmanager
def forged(path):
    """Opens an artifact to be changed, and then makes its hashes and its seal good."""
    with h5py.File(path, "r+") as file:
        yield file
        hash_tables(file)
        hash_weights(file)
        file.attrs["seal"] = seal_of(file)


@contextmanager
def rows_of(file, name):
    rows = file[name][:]
    yield rows
    file[name][:] = rows


def count_points(file):
    """Makes each site's recorded points fit its domains."""
    cells = file["cells"][:]
    points = (cells["hi"] - cells["lo"] + 1).prod(1)
    with rows_of(file, "results") as results:
        results["points"] = [
            points[it["first_cell"] :][: it["cells"]].sum() for it in file["sites"][:]
        ]
