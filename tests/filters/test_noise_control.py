import numpy as np
import pytest
from scipy.signal import lfilter

from adaptive import AdaptiveError, DivergenceError, FilteredXLMS, MultichannelFilteredXLMS
from scenes.levels import db
from scenes.sources import noise
from tests.filters import recursions
from tests.scenes import in_calls


def room(microphones, loudspeakers, references, frames):
    """Secondary paths, references, and noise that the loudspeakers can cancel with eight taps."""
    rng = np.random.default_rng(0)
    paths = 0.1 * rng.standard_normal((12, microphones, loudspeakers)) * (np.arange(12) > 3)[:, None, None]
    paths[4] += np.eye(microphones, loudspeakers)
    x = noise(rng, (frames, references))
    ideal = recursions.delay_lines(x, 8) @ rng.standard_normal((8 * references, loudspeakers))
    d = [
        sum(lfilter(path, 1, drive) for path, drive in zip(row, ideal.T, strict=True))
        for row in paths.transpose(1, 2, 0)
    ]
    return paths, x, np.transpose(d)


@pytest.mark.parametrize(
    ("microphones", "loudspeakers", "references", "taps"), [(3, 2, 2, 5), (1, 2, 1, 37), (2, 1, 3, 1)]
)
def test_follows_its_recursion(microphones, loudspeakers, references, taps):
    paths, x, d = room(microphones, loudspeakers, references, 500)
    settings = {"mu": 0.05, "eps": 0.1, "secondary_path": paths, "model": 0.8 * paths[:9]}
    errors, weights = recursions.multichannel_filtered_x(x, d, taps, **settings)
    ours = MultichannelFilteredXLMS(taps, **settings)
    assert db(in_calls(ours, x, d, [0, 1, 70]) - errors, d) < -200
    assert db(ours.weights.transpose(1, 2, 0).reshape(weights.shape) - weights, weights) < -200


@pytest.mark.parametrize("level", [1e-5, 1, 1e4])
def test_defaults_quieten_every_microphone(level):
    paths, x, d = room(4, 3, 2, 40000)
    left = MultichannelFilteredXLMS(16, secondary_path=paths).process(x, level * d).error
    assert (left[-2000:].std(axis=0) < 0.03 * level * d.std(axis=0)).all()


@pytest.mark.parametrize("shape", [(3, 2), (1, 1)])
def test_controls_an_outside_plant_from_a_rough_model(shape):
    paths, x, d = room(*shape, 1, 4000)
    model = 1.5 * paths * (abs(paths) > 0.08)
    control = FilteredXLMS(8, model=model.ravel()) if shape == (1, 1) else MultichannelFilteredXLMS(8, model=model)
    played, heard = np.zeros(paths.shape[::2]), np.zeros_like(d)
    for n, x_n in enumerate(x[:, 0]):
        played = np.vstack([-control.predict(x_n), played[:-1]])
        heard[n] = d[n] + np.einsum("lmk,lk->m", paths, played)
        control.adapt(error=heard[n].squeeze())
    assert db(heard[-500:], d[-500:]) < -30


def test_steps_mix_with_process_and_a_sample_without_adapt_is_frozen():
    paths, x, d = room(2, 2, 2, 600)
    ours, twin = (MultichannelFilteredXLMS(8, secondary_path=paths) for _ in range(2))
    for x_n, e_n in zip(x[:300], twin.process(x[:300], d[:300]).error, strict=True):
        ours.predict(x_n)
        ours = ours.copy() if x_n[0] > 2 else ours
        ours.adapt(error=e_n)
    for x_n in x[300:310]:
        ours.predict(x_n)
    twin.process(x[300:310], d[300:310], adapt=False)
    assert db(ours.process(x[310:], d[310:]).error - twin.process(x[310:], d[310:]).error, d) < -180


def test_a_wrong_model_and_wrong_shapes_are_named():
    paths, x, d = room(2, 2, 1, 20000)
    ours = MultichannelFilteredXLMS(8, secondary_path=paths, model=-paths, eps=0.1)
    with pytest.raises(DivergenceError, match="90 degrees"):
        ours.process(x, d)
    assert not ours.weights.any()
    with pytest.raises(AdaptiveError, match="2 microphone"):
        ours.process(x, d[:, 0])
    with pytest.raises(AdaptiveError, match="call predict"):
        ours.adapt(error=[0, 0])
