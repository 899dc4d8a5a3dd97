"""Usage: plant.py COPY [TEXT]. Plants each fault of faults.txt, or each whose line has TEXT, in a
copy of the project that is built in COPY/build. Exits with 1 if the tests pass with any."""

import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Fault:
    kind: str
    path: str
    likely: str
    right: str
    wrong: str


def read_faults():
    kind = path = likely = right = ""
    for line in Path(__file__).with_name("faults.txt").read_text().splitlines():
        if line.startswith("["):
            kind = line.strip("[]")
        elif line.startswith("- "):
            right = line[2:]
        elif line.startswith("+ "):
            yield Fault(kind, path, likely, right, line[2:])
        elif line and not line.startswith("#"):
            path, likely = line.split()


def first_failure(build, pattern):
    """The name of a test that fails, or None."""
    command = ["ctest", "--test-dir", build, "--stop-on-failure", "--timeout", "300"]
    command += ["--label-regex", "unit|python", "--tests-regex", pattern]
    command += [
        "--exclude-regex",
        "test_fault_list",
    ]  # it would only miss the text that is replaced
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stdout.split("FAILED:")[1].split()[2] if done.returncode else None


def chosen_faults(wanted):
    return [it for it in read_faults() if wanted in f"{it.kind} {it.path} {it.right}"]


@contextmanager
def planted(copy, fault, target="all"):
    """Builds the target with the fault, which is taken out of the source again afterwards."""
    source = copy / fault.path
    text = source.read_text()
    source.write_text(text.replace(fault.right, fault.wrong))
    try:
        command = ["cmake", "--build", copy / "build", "--target", target]
        subprocess.run(command, check=True, capture_output=True)
        yield
    finally:
        source.write_text(text)


def catch(copy, fault):
    with planted(copy, fault):
        return first_failure(copy / "build", fault.likely) or first_failure(copy / "build", ".")


def main(copy, wanted=""):
    faults = chosen_faults(wanted)
    counts, caught = Counter(it.kind for it in faults), Counter()
    for fault in faults:
        test = catch(Path(copy), fault)
        caught[fault.kind] += test is not None
        print(f"{fault.path}: {fault.right}\n    {test or 'MISSED'}", flush=True)
    for kind, count in counts.items():
        print(f"{kind}: {caught[kind]} of {count} caught")
    return caught != counts


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
