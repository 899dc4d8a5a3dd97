"""Usage: bundle.py PLAIN.whl FOLDER

Writes to FOLDER a copy of the wheel that carries every library it needs, with their licences. It
runs in the conda environment that the wheel was built in.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import notices

PREFIX = Path(sys.prefix)
PLATFORM = f"manylinux_2_28_{platform.machine()}"

# auditwheel takes these to be on every system. But a small one lacks GLib, and an old one's are too
# old. Under other names, it bundles them.
RENAMED = {"libglib-2.0.so.0": "libglib-own-2.0.so.0", "libstdc++.so.6": "libstdc++-own.so.6"}
# It also holds each symbol's version against the system's, even where a bundled library has it.
VERSIONS = {b"GLIBCXX_3.": b"OWN_CXX_3.", b"CXXABI_1.": b"OWNABI_1."}


def run(*command: object, **environment: str) -> str:
    words, settings = list(map(str, command)), os.environ | environment
    return subprocess.run(words, env=settings, check=True, stdout=subprocess.PIPE, text=True).stdout


def unpack(wheel: Path, folder: Path) -> Path:
    run(sys.executable, "-m", "wheel", "unpack", wheel, "--dest", folder)
    return next(folder.iterdir())


def pack(tree: Path, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    run(sys.executable, "-m", "wheel", "pack", tree, "--dest-dir", folder)
    return max(folder.glob("*.whl"), key=os.path.getmtime)


def binaries(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
            yield path


def replace_bytes(path: Path, changes: dict[bytes, bytes]) -> None:
    contents = path.read_bytes()
    for old, new in changes.items():
        contents = contents.replace(old, new)
    path.write_bytes(contents)


def rename_libraries(tree: Path, staging: Path) -> None:
    staging.mkdir()
    for name, own in RENAMED.items():
        run("strip", "--strip-unneeded", PREFIX / "lib" / name, "-o", staging / own)
        run("patchelf", "--set-soname", own, staging / own)
    renames = [word for pair in RENAMED.items() for word in ("--replace-needed", *pair)]
    for path in (*binaries(tree), *binaries(staging)):
        run("patchelf", *renames, path)
        replace_bytes(path, VERSIONS)


def add_onednn(tree: Path) -> None:
    """The program loads it only when it is needed, so auditwheel cannot see that it is."""
    library = PREFIX / "lib" / "libdnnl.so"
    name = run("patchelf", "--print-soname", library).strip()
    shutil.copy(library, tree / "_tluforge_programs" / "lib" / name)


def forget_prefix(tree: Path) -> None:
    """OpenSSL and HDF5 look for settings and plug-ins in the folder that they were installed to. On
    a user's machine that folder is anyone's, so it is replaced by one that cannot exist."""
    prefix = os.fsencode(PREFIX)
    for path in binaries(tree):
        replace_bytes(path, {prefix: b"/dev/null".ljust(len(prefix), b"/")})


def original_name(bundled: Path) -> str:
    """auditwheel puts a hash after the first part of a library's name."""
    stem, _, rest = bundled.name.partition(".")
    name = f"{stem.rpartition('-')[0]}.{rest}"
    return next((it for it, own in RENAMED.items() if own == name), name)


def main(plain: str, output: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        tree = unpack(Path(plain), work / "plain")
        add_onednn(tree)
        rename_libraries(tree, work / "renamed")
        whole, places = pack(tree, work / "whole"), f"{work / 'renamed'}:{PREFIX / 'lib'}"
        options = "--plat", PLATFORM, "--only-plat", "--wheel-dir", work / "repaired"
        run("auditwheel", "repair", *options, whole, LD_LIBRARY_PATH=places)

        tree = unpack(next((work / "repaired").iterdir()), work / "final")
        forget_prefix(tree)
        files = [f"lib/{original_name(it)}" for it in (tree / "tluforge.libs").iterdir()]
        notices.write(PREFIX, files, next(tree.glob("*.dist-info")) / "licenses")
        print(pack(tree, Path(output)))


if __name__ == "__main__":
    main(*sys.argv[1:])
