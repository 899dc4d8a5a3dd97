"""`selftest`, on a sound machine and on one that a library has spoilt."""

import json
import os
import subprocess

from harness import BINARY, refusal, report

SPOILER = """
#include <fenv.h>
__attribute__((constructor)) static void spoil(void) {
    fenv_t env;
    fegetenv(&env);
#ifdef __x86_64__
    env.__mxcsr |= 1 << 15;
#else
    env.__fpcr |= 1 << 24;
#endif
    fesetenv(&env);
}
"""


def test_a_sound_machine_passes_with_each_of_its_kernels():
    found = report("selftest")
    assert found["verdict"] == "pass"
    faults = {it["name"]: it["fault"] for it in found["checks"]}
    assert faults.items() >= dict.fromkeys(["floating point", "scalar kernel", "intervals"]).items()
    assert "one file too many" in refusal("selftest", "model.onnx")


def test_a_library_that_flushes_subnormals_fails_it(tmp_path):
    library = tmp_path / "spoiler.so"
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library, "-lm"]
    subprocess.run(build, input=SPOILER, text=True, check=True)
    options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    env = {**os.environ, "LD_PRELOAD": str(library), "ASAN_OPTIONS": options}
    done = subprocess.run([BINARY, "selftest", "--json"], env=env, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "subnormal" in json.loads(done.stdout)["checks"][0]["fault"]
