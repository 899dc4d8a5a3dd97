"""Seals a changed artifact again, as anyone can, so that `verify` goes on to its deeper checks."""

import hashlib
import json

import h5py
import numpy as np
from harness import ROOT, run
from onnx.helper import np_dtype_to_tensor_dtype

SEALED = (ROOT / "docs" / "specification.md").read_text().rpartition("\n\n")[2].split()


def hash_weights(file):
    index, start = file["weight_index"][:], 0
    for row in index:
        data = file["weights"][start : start + int(row["size"])]
        row["sha256"] = np.frombuffer(hashlib.sha256(data).digest(), np.uint8)
        start += len(data)
    file["weight_index"][:] = index


def hash_tables(file):
    index = file["table_index"][:]
    pools = {it: file[it][:] for it in set(index["dataset"])}
    for row in index:
        pool, at = pools[row["dataset"]], int(row["row"])
        data = pool[at : at + int(row["words"])] if row["form"] else pool[at]
        kind = 13 if row["form"] else np_dtype_to_tensor_dtype(data.dtype)
        digest = hashlib.sha256(data.tobytes() + bytes([kind])).digest()
        row["sha256"] = np.frombuffer(digest, np.uint8)
    file["table_index"][:] = index


def seal_of(file):
    """As docs/specification.md specifies it."""
    seal = hashlib.sha256()
    for dataset in (file[it] for it in SEALED if it in file):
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
