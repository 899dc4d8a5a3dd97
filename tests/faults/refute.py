"""Usage: refute.py COPY [TEXT]. Plants faults as plant.py does, and compiles the specimens with
each faulty build. Exits with 1 if tluforge-check confirms a pass that NumPy shows to be false."""

import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import h5py
import onnx
from claims import falsehood
from plant import chosen_faults, planted
from specimens import specimens

# These, and the bounds of subnets, say what the model means. The checker takes that on trust.
MEANING = ["code", "params", "net_nodes", "net_words", "net_code", "weight_index", "risks"]
OUTCOMES = [
    "false, refused",
    "false, CONFIRMED",
    "refused",
    "misread, confirmed",
    "true, confirmed",
]


def passes(build, model, options, artifact):
    command = [build / "tluforge", "compile", model, "-o", artifact, "--with-weights", *options]
    try:
        return subprocess.run(command, capture_output=True, timeout=5).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def is_confirmed(build, artifact):
    done = subprocess.run([build / "tluforge-check", artifact], capture_output=True, timeout=300)
    assert done.returncode in (0, 1), (artifact, done.stderr)
    return done.returncode == 0


def meaning_of(artifact):
    with h5py.File(artifact) as file:
        subnets = file["sites"][:][["slack", "drift"]].tolist()
        return [file[it][:].tobytes() for it in MEANING], subnets


def outcome(build, artifact, sound):
    confirms = is_confirmed(build, artifact)
    if what := falsehood(artifact):
        if confirms:
            print(f"{artifact.name} is confirmed, but {what}", flush=True)
        return "false, CONFIRMED" if confirms else "false, refused"
    if not confirms:
        return "refused"
    return "true, confirmed" if meaning_of(artifact) == meaning_of(sound) else "misread, confirmed"


def compile_soundly(build):
    """Each specimen's files. What a sound build passes must be true, and be confirmed."""
    for number, (model, options) in enumerate(specimens()):
        path, artifact = (build / f"specimen{number}.{it}" for it in ("onnx", "h5"))
        onnx.save(model, path)
        if passes(build, path, options, artifact):
            assert outcome(build, artifact, artifact) == "true, confirmed", artifact
        if artifact.exists():
            yield path, options, artifact


def outcomes(build, compiled, number):
    """Those of the passes that differ from a sound build's artifact."""
    for model, options, sound in compiled:
        artifact = sound.with_suffix(f".fault{number}.h5")
        if passes(build, model, options, artifact) and artifact.read_bytes() != sound.read_bytes():
            yield outcome(build, artifact, sound)
        else:
            artifact.unlink(missing_ok=True)


def main(copy, wanted=""):
    build, artifacts, faults = Path(copy) / "build", defaultdict(Counter), defaultdict(Counter)
    compiled = list(compile_soundly(build))
    print(len(compiled), "specimens", flush=True)
    for number, fault in enumerate(chosen_faults(wanted)):
        with planted(Path(copy), fault, "tluforge"):
            found = Counter(outcomes(build, compiled, number))
        print(f"{number}, {fault.path}: {dict(found)}", flush=True)
        artifacts[fault.kind] += found
        faults[fault.kind].update(["planted", *found])
    for kind, counts in artifacts.items():
        print(f"{kind}: {faults[kind]['planted']} faults")
        for it in filter(counts.get, OUTCOMES):
            print(f"    {it}: {counts[it]} artifacts of {faults[kind][it]} faults")
    return any(it["false, CONFIRMED"] for it in artifacts.values())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
