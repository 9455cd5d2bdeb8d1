import shutil
import subprocess

import numpy as np
import pytest

from adaptive import NLMS, AdaptiveError, Equaliser, FixedLMS, IIRFilter, write_c_header
from scenes.levels import db
from scenes.systems import system
from tests.filters import recursions
from tests.scenes import in_calls


def in_q15(seed, taps, level, frames=600):
    """-32768 is left out: where two products of it meet, CMSIS-DSP's stand-in for the SMLALD instruction overflows."""
    return (np.clip(level * signal, -32767, 32767).astype(np.int16) for signal in system(seed, taps, frames)[:2])


@pytest.mark.parametrize("taps", [1, 5, 16, 37])
@pytest.mark.parametrize(("normalised", "level"), [(False, 3000), (False, 40000), (True, 30), (True, 3000)])
@pytest.mark.parametrize("post_shift", [0, 2])
def test_follows_the_integer_recursion(taps, normalised, level, post_shift):
    (x, d), settings = in_q15(taps, taps, level), {"mu": 0.3, "normalised": normalised, "post_shift": post_shift}
    errors, weights = recursions.fixed(x, d, taps, **settings)
    ours = FixedLMS(taps, **settings)
    found = in_calls(ours, x[:500], d[:500], [1, 2, 70])
    for x_n, d_n in zip(x[500:], d[500:], strict=True):
        ours.predict(x_n)
        found = np.append(found, ours.adapt(d_n))
    assert found.dtype == ours.weights.dtype == np.int16
    np.testing.assert_array_equal(found, errors)
    np.testing.assert_array_equal(ours.weights, weights)


@pytest.mark.parametrize("kind", ["lms", "lms_norm"])
def test_equals_cmsis_bit_for_bit_through_every_overflow(kind):
    cmsis, rng = pytest.importorskip("cmsisdsp"), np.random.default_rng(0)
    for seed in range(200):
        taps, mu, shift = int(rng.integers(1, 70)), int(rng.integers(1, 32768)), int(rng.choice([0, 0, 1, 3, 14]))
        x, d = in_q15(seed, taps, 10 ** rng.uniform(0, 5), 5000)
        peer, weights, line = (
            getattr(cmsis, f"arm_{kind}_instance_q15")(),
            np.zeros(taps, "i2"),
            np.zeros(taps + 4999, "i2"),
        )
        getattr(cmsis, f"arm_{kind}_init_q15")(peer, taps, weights, line, mu, shift)
        ours = FixedLMS(taps, mu=mu / 32768, normalised=kind == "lms_norm", post_shift=shift)
        np.testing.assert_array_equal(ours.process(x, d).estimate, getattr(cmsis, f"arm_{kind}_q15")(peer, x, d, d))


def test_overflows_are_counted_and_fractions_refused():
    quiet, loud = FixedLMS(16, normalised=True), FixedLMS(16, normalised=True)
    x, d = in_q15(0, 4, 3000, 5000)
    assert db(1.0 * quiet.process(x, d // 4).error[-500:], d[-500:] / 4) < -30
    loud.process(*in_q15(0, 4, 20000))
    assert quiet.overflows == 0 < loud.overflows
    with pytest.raises(AdaptiveError, match="multiply by 32768"):
        quiet.process(x / 32768, d)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_c_program_reads_the_weights_from_headers(tmp_path):
    x, d, _ = system(0, 40, 500)
    pair, fixed, equaliser = (
        NLMS(40),
        FixedLMS(3, weights=[-32768, 2, 32767], post_shift=1),
        Equaliser(3, constellation=[1, -1]),
    )
    pair.process(x, np.column_stack([d, 1e-9 * d]))
    equaliser.process(1j * np.sign(x), np.sign(x))
    write_c_header(tmp_path / "a.h", pair, name="pair", precision="float64")
    write_c_header(tmp_path / "b.h", fixed, name="fixed")
    write_c_header(tmp_path / "c.h", IIRFilter(1, weights=[3, -1.5, 0.75]), name="iir", precision="q15")
    write_c_header(tmp_path / "d.h", equaliser)
    expected = {
        "pair_weights[1][7]": pair.weights[7, 1],
        "pair_reversed[0][0]": pair.weights[-1, 0],
        "fixed_reversed[2]": -32768,
        "fixed_weights[2] << FIXED_POST_SHIFT": 65534,
        "iir_denominator[1] * (1 << IIR_POST_SHIFT)": -1.5 * 32768,
        "iir_numerator[0] << IIR_POST_SHIFT": 3 * 32768,
        f"filter_weights[{equaliser.latency}][1]": np.float32(equaliser.weights[equaliser.latency].imag),
    }
    includes = "".join(f'#include "{letter}.h"\n' for letter in "aabcd")
    prints = "".join(f'printf("%.17g ", (double)({expression}));' for expression in expected)
    (tmp_path / "main.c").write_text(f"#include <stdio.h>\n{includes}int main(void) {{ {prints} }}\n")
    subprocess.run(
        ["cc", "-std=c99", "-pedantic", "-Wall", "-Werror", "main.c", "-o", "main"], cwd=tmp_path, check=True
    )
    assert list(map(float, subprocess.check_output([tmp_path / "main"]).split())) == list(expected.values())


def test_a_name_that_is_no_identifier_is_refused(tmp_path):
    with pytest.raises(AdaptiveError, match="identifier"):
        write_c_header(tmp_path / "a.h", NLMS(4), name="left ear")
    assert not list(tmp_path.iterdir())
