"""Seals a changed artifact again, as anyone can, so that `verify` goes on to its deeper checks."""

import hashlib
import json

import h5py
import numpy as np
from harness import run


def seal_of(file):
    """The datasets are sealed in the order in which they were made, and so lie in the file."""
    datasets = [it for it in file.values() if isinstance(it, h5py.Dataset) and it.name != "/forms"]
    seal = hashlib.sha256()
    for dataset in sorted(datasets, key=lambda it: h5py.h5o.get_info(it.id).addr):
        seal.update(np.uint64(len(dataset)).tobytes() + dataset[:].tobytes())
    seal.update(bytes.fromhex(file.attrs["model_sha256"].decode()))
    return np.bytes_(seal.hexdigest())


def stops_at_seal(done):
    return "does not have the seal" in done.stderr


def verify_resealed(path, *args, **options):
    """`verify --json`. The recorded verdict must suit the changed rows too, so both are tried."""
    for verdict in ("pass", "fail"):
        with h5py.File(path, "r+") as file:
            file.attrs["seal"], file.attrs["verdict"] = seal_of(file), np.bytes_(verdict)
        done = run("verify", path, *args, "--json", **options)
        if not stops_at_seal(done):
            return done
    raise AssertionError("seal_of does not give the seal that tluforge does")


def failed_resealed(path, *args, **options):
    done = verify_resealed(path, *args, **options)
    assert done.returncode == 1, done.stderr
    return json.loads(done.stdout)
