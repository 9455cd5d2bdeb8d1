"""The quick form of `python -m benchmarks.harm`: each kind of wanted signal meets each kind of reference once."""

import pytest

from benchmarks.harm import METHODS, breach
from scenes.harm import REFERENCES, WANTED, scene


@pytest.mark.parametrize("seed", range(len(WANTED) * len(REFERENCES)))
def test_no_default_does_harm(seed):
    made = scene(seed)
    found = {name: breach(name, made) for name in METHODS}
    assert {name: fault for name, fault in found.items() if fault} == {}, made
