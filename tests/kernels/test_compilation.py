"""The cache on disk, numba with and without its private parts, and the one source on other processors."""

import os
import platform
import re
import subprocess
import sys

import pytest

from adaptive.compiler.jit import TAKES_SHORTCUTS
from tests.scenes import ROOT

PROGRAM = """
from package.outer import answer
print(answer(), len(answer.stats.cache_misses))
"""
ON_OTHER_REGISTERS = """
import numpy as np
from adaptive import NLMS
from adaptive.compiler import simd
from tests.filters import recursions
from tests.kernels.test_fft import test_agrees_with_numpy
from scenes.levels import db
from scenes.systems import system
for dtype in "f4", "c16":
    x, d, _ = system(0, 75, 1000, dtype)
    assert db(NLMS(75, eps=0.01).process(x, d).error - recursions.nlms(x, d, 75, 0.5, 0.01)[0], d) < -100
    test_agrees_with_numpy(dtype, -125, 256)
print(simd.REGISTER_BYTES)
"""
ON_PUBLIC_NUMBA = """
import sys
import numpy as np
from adaptive import RobustNLMS
from tests.filters import recursions
from tests.scenes import in_steps
from scenes.levels import db
from scenes.systems import system
x, d, _ = system(0, 75, 1000)
ours = RobustNLMS(75, eps=0.01)
found = np.r_[ours.process(x[:900], d[:900]).error, in_steps(ours, x[900:], d[900:])]
errors, _ = recursions.robust(x, d, 75, mu=0.5, eps=0.01)
print(db(found - errors, d) < -220, "adaptive.compiler.shortcuts" in sys.modules)
"""
WITHOUT_A_FILE = "from adaptive.compiler.jit import bind, kernel; print(bind(kernel(lambda n: n + 1), 0)(41))"

both_ways = pytest.mark.parametrize("public", ["0", "1"], ids=["default", "public numba"])


def run(program, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)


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
    answer, compiled = map(int, process.communicate()[0].split())
    return bool(compiled), answer


@both_ways
def test_two_first_runs_share_a_cache_and_a_changed_helper_is_never_stale(package, public, monkeypatch):
    monkeypatch.setenv("ADAPTIVE_PUBLIC_NUMBA", public)
    assert [finish(process)[1] for process in (start(package), start(package))] == [1, 1]
    assert finish(start(package)) == (False, 1)
    (package / "package/inner.py").write_text("VALUE = 2\n")
    assert finish(start(package)) == (True, 2)


@pytest.mark.skipif(not TAKES_SHORTCUTS, reason="numba's own cache does not survive damage")
def test_a_damaged_cache_only_costs_time(package):
    finish(start(package))
    (entry,) = (package / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:-50])
    assert finish(start(package)) == (True, 1)


@both_ways
def test_a_kernel_runs_with_nowhere_to_cache_it_or_no_file_to_name_it_after(package, public, monkeypatch):
    monkeypatch.setenv("ADAPTIVE_PUBLIC_NUMBA", public)
    assert finish(start(package, cache="package/inner.py/cache")) == (True, 1)
    assert run(WITHOUT_A_FILE).stdout == "42\n"


def test_public_numba_gives_the_same_results():
    done = run(ON_PUBLIC_NUMBA, ADAPTIVE_PUBLIC_NUMBA="1")
    assert done.stdout == "True False\n", done.stderr


def test_without_the_compiler_the_cause_is_named():
    done = run("import adaptive; adaptive.NLMS(2).process([1], [1])", NUMBA_DISABLE_JIT="1")
    assert re.search(r"AdaptiveError: .*unset NUMBA_DISABLE_JIT", done.stderr)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it narrows an x86 processor's features")
@pytest.mark.parametrize(("features", "width"), [("+avx", 32), ("+sse2", 16)])
def test_narrower_registers_give_the_same_results(features, width):
    done = run(ON_OTHER_REGISTERS, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES=features)
    assert done.stdout.strip() == str(width), done.stderr
