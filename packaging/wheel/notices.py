"""The licences of the conda packages from which a wheel takes code."""

import json
import re
import shutil
import sys
from pathlib import Path
from typing import Any

# These allow a binary to be passed on beside an MIT program, with its notice. The LGPL also needs
# a user to be able to replace the library, which is a file of its own, and to get its source.
ALLOWED = {
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "bzip2-1.0.6",
    "GPL-2.0-or-later OR LGPL-3.0-or-later",
    "GPL-3.0-only WITH GCC-exception-3.1",
    "LGPL-2.1-only",
    "LGPL-2.1-or-later",
    "LGPL-3.0-only",
    "MIT",
    "Zlib",
}
# auditwheel does not see these. The first is loaded on demand, and the others are compiled in.
OTHERS = {"onednn", "flatbuffers", "onnx"}

INTRODUCTION = """\
This wheel carries code of the packages below, as conda-forge built it. Each folder here has a
package's licence, and the recipe with any patches that it was built by. The libraries are separate
files in tluforge.libs, and you may replace them. Only their names, the names of their symbols'
versions and the paths that they search were changed.
"""


def licence_files(package: dict[str, Any]) -> list[Path]:
    """Some packages have their licence among their own files, and not beside their recipe."""
    root = Path(package["extracted_package_dir"])
    own = [root / it for it in package["files"] if re.match(r"share/.*licen[cs]e", it, re.I)]
    found = [it for it in (*(root / "info" / "licenses").rglob("*"), *own) if it.is_file()]
    return found or sys.exit(f"{package['name']} has no licence to pass on")


def describe(package: dict[str, Any], folder: Path) -> str:
    if package["license"] not in ALLOWED:
        sys.exit(f"{package['name']} is under {package['license']}; check that it may be bundled")
    recipe = Path(package["extracted_package_dir"], "info", "recipe")
    shutil.copytree(recipe, folder / package["name"] / "recipe")
    for path in licence_files(package):
        shutil.copy(path, folder / package["name"])
    text = "".join(it.read_text() for it in sorted(recipe.glob("*.yaml")))
    archives = re.findall(r"\b(?:https?|ftp)://[^\s{}]+\.(?:tar\.\w+|tgz|zip)\b", text)
    sources = dict.fromkeys(it for it in archives if package["subdir"] not in it)
    head = f"{package['name']} {package['version']}: {package['license']}\n"
    return head + "".join(f"    {it}\n" for it in sources)


def write(prefix: Path, files: list[str], folder: Path) -> None:
    """Fails unless each of those files belongs to a package whose licence is allowed."""
    packages = [json.loads(it.read_text()) for it in sorted(prefix.glob("conda-meta/*.json"))]
    used = [it for it in packages if it["name"] in OTHERS or set(files) & set(it["files"])]
    if unknown := set(files).difference(*(it["files"] for it in used)):
        sys.exit(f"no package has {', '.join(unknown)}")
    entries = [describe(it, folder / "bundled") for it in used]
    (folder / "NOTICE").write_text("\n".join([INTRODUCTION, *entries]))
    # The LGPL 3 and GCC's exception only add to the GPL, whose text the linker's package has.
    (linker,) = (it for it in packages if it["name"].startswith("binutils_impl"))
    shutil.copy(
        next(it for it in licence_files(linker) if it.name == "COPYING3"), folder / "GPL-3.0"
    )
