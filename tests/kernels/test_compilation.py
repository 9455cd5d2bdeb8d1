"""The cache on disk, and the one source on other processors."""

import os
import platform
import subprocess
import sys

import pytest

from tests.scenes import ROOT

PROGRAM = """
import logging, sys
logging.basicConfig(level=logging.INFO, stream=sys.stdout)
from package.outer import answer
print(answer())
"""
ON_OTHER_REGISTERS = """
import numpy as np
from adaptive import NLMS
from adaptive.compiler import simd
from tests.filters import recursions
from tests.kernels.test_fft import test_agrees_with_numpy
from tests.scenes import db, system
for dtype in "f4", "c16":
    x, d, _ = system(0, 75, 1000, dtype)
    assert db(NLMS(75, eps=0.01).process(x, d).error - recursions.nlms(x, d, 75, 0.5, 0.01)[0], d) < -100
    test_agrees_with_numpy(dtype, -125, 256)
print(simd.REGISTER_BYTES)
"""


@pytest.fixture
def package(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package/__init__.py").touch()
    (tmp_path / "package/inner.py").write_text("VALUE = 1\n")
    (tmp_path / "package/outer.py").write_text(
        "from adaptive.compiler.jit import kernel\nfrom .inner import VALUE\n@kernel\ndef answer():\n    return VALUE\n"
    )
    return tmp_path


def start(folder, cache="cache"):
    environment = os.environ | {"ADAPTIVE_CACHE_DIR": str(folder / cache)}
    return subprocess.Popen(
        [sys.executable, "-B", "-c", PROGRAM], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    )


def finish(process):
    said = process.communicate()[0]
    return "Compiling" in said, int(said.split()[-1])


def test_two_first_runs_share_a_cache_and_a_changed_helper_is_never_stale(package):
    assert [finish(process)[1] for process in (start(package), start(package))] == [1, 1]
    assert finish(start(package)) == (False, 1)
    (package / "package/inner.py").write_text("VALUE = 2\n")
    assert finish(start(package)) == (True, 2)


def test_a_damaged_or_unwritable_cache_only_costs_time(package):
    finish(start(package))
    (entry,) = (package / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:-50])
    assert finish(start(package)) == (True, 1)
    assert finish(start(package, cache="package/inner.py/cache")) == (True, 1)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it narrows an x86 processor's features")
@pytest.mark.parametrize(("features", "width"), [("+avx", 32), ("+sse2", 16)])
def test_narrower_registers_give_the_same_results(features, width):
    environment = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    done = subprocess.run(
        [sys.executable, "-c", ON_OTHER_REGISTERS], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert done.stdout.strip() == str(width), done.stderr
