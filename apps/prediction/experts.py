"""Prediction by a mixture of every order of a few least-squares lattices (after Singer and Feder).

One lattice gives the predictions of all its orders at once. Each order of each memory is an expert, and so are
the mean and "repeat the last value". An expert's say is the likelihood of its recent errors, all made before
the samples were seen, so orders that merely fit noise lose theirs.

A lattice learns to predict the newest sample from those a horizon earlier. The newest samples then pass through
the same coefficients to predict a horizon ahead, so no prediction owes anything to a later sample.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.denormals import flush_denormals, restore_denormals
from adaptive.compiler.elementary import TINY, exp2, log2
from adaptive.compiler.jit import inline, kernel
from adaptive.compiler.runs import row_of
from adaptive.compiler.simd import Pointer, Vector, lane, lanes, load, one_lane, pointer, running_total, store, zeros
from adaptive.kernels.lattice import LADDER, climb, errors_through, fit_ladder, new_tables

_MEMORIES = (1e5, 600.0, 50.0)  # samples: for a steady process, for speech, and for a series that keeps changing
_SAMPLES_PER_ORDER = 8  # a short memory supports only so many orders
_YOUTH = 0.25  # of the stream, the most that scores and the shorter memories span: its abrupt start must fade
_SCORE_MEMORY = 1000.0  # samples over which experts are compared
_WORST_LOSS = 4.0  # times the mixture's: a high order's first wild guesses are not held against it for ever
_REVIEW = 32  # samples between renewals of the experts' say
_EAGER = 2048  # samples at the start during which it is renewed at every one
_LEAST_ENERGY = 1e-12  # of the series' power: where a perfectly predictable one stops being refined
_REAL_SAY = 0.02  # of the greatest
_PLAIN = 2  # experts before the lattices': the last value and the mean

_TALLY = np.dtype([("seen", "i8"), ("mean", "f8"), ("power", "f8"), ("loss", "f8")])


class Bank(NamedTuple):
    """One channel's state."""

    stages: tuple[Array, ...]  # a lattice for each memory
    energies: tuple[Array, ...]
    ahead: Array  # the backward errors of the newest samples, by expert
    losses: Array
    say: Array
    guesses: Array  # a ring [horizon, experts + 2]: each one's prediction, the mixture's, and the newest sample then
    tally: Array


def new_bank(order: int, horizon: int) -> Bank:
    """A bank that has seen nothing."""
    orders = [min(order, int(memory) // _SAMPLES_PER_ORDER) for memory in _MEMORIES]
    stages, energies = zip(*((table[0] for table in new_tables(1, count, np.float64)) for count in orders), strict=True)
    experts = _PLAIN + sum(orders)
    say = np.eye(1, experts)[0]
    return Bank(
        stages,
        energies,
        np.zeros(experts),
        np.zeros(experts),
        say,
        np.zeros((horizon, experts + 2)),
        np.zeros(1, _TALLY),
    )


def leading_order(bank: Bank) -> int:
    """The lowest order that has a real say, with 0 for the mean and 1 for the last value."""
    orders = np.concatenate([[1, 0], *(1 + np.arange(stages.shape[1]) for stages in bank.stages)])
    return int(orders[bank.say >= _REAL_SAY * bank.say.max()].min())


@kernel
def predict_series(bank: Bank, series: Array, predictions: Array) -> None:
    """Give the prediction of each sample that was made a horizon earlier, and learn from it."""
    mode, tally = flush_denormals(), bank.tally[0]
    horizon, experts = len(bank.guesses), len(bank.say)
    for n in range(len(series)):
        sample, slot = series[n], row_of(bank.guesses, tally.seen % horizon)
        predictions[n] = slot[experts]
        tally.seen += 1
        weight = 1 / min(tally.seen, _MEMORIES[0])
        tally.mean += weight * (sample - tally.mean)
        tally.power += weight * ((sample - tally.mean) ** 2 - tally.power)
        if tally.seen > horizon:
            _score(bank, tally, slot, sample)
            _learn(bank, tally, slot[experts + 1] - tally.mean, sample - tally.mean)
        _guess(bank, sample, slot)
    restore_denormals(mode)


@inline
def _score(bank: Bank, tally: Any, slot: Pointer, sample: float) -> None:
    losses, say, experts = pointer(bank.losses, 0), pointer(bank.say, 0), len(bank.say)
    count = min(1 + _YOUTH * (tally.seen - len(bank.guesses) - 1), _SCORE_MEMORY)
    loss = (sample - slot[experts]) ** 2
    tally.loss += (loss - tally.loss) / count
    worst = _WORST_LOSS * max(loss, tally.loss)
    for k in range(experts):
        losses[k] += (min((sample - slot[k]) ** 2, worst) - losses[k]) / count
    if tally.seen < _EAGER or tally.seen % _REVIEW == 0:
        best, total = math.inf, 0.0
        for k in range(experts):
            best = min(best, losses[k])
        for k in range(experts):
            ratio = np.float32(best / losses[k] if losses[k] > best else 1.0)
            say[k] = exp2(np.float32(count / 2) * log2(ratio + TINY))
            total += say[k]
        for k in range(experts):
            say[k] /= total


@inline
def _learn(bank: Bank, tally: Any, earlier: float, newest: float) -> None:
    # One sample's worth of unexplained power is presumed in every direction, which steadies a young fit.
    least_energy = max(min(tally.loss, tally.power), _LEAST_ENERGY * tally.power)
    if least_energy > 0:
        for index, memory in enumerate(_MEMORIES):
            span = min(memory, _SAMPLES_PER_ORDER + _YOUTH * tally.seen) if index > 0 else memory
            climb(bank.stages[index], bank.energies[index], earlier, 1 - 1 / span, least_energy)
            fit_ladder(bank.stages[index], newest)


@inline
def _guess(bank: Bank, sample: float, slot: Pointer) -> None:
    mean, first, experts = bank.tally[0].mean, _PLAIN, len(bank.say)
    slot[0], slot[1] = sample, mean
    for stages in bank.stages:
        register, single = zeros(stages, 1), one_lane(stages)
        errors, guesses = pointer(bank.ahead, first), pointer(slot, first)
        whole, rising = stages.shape[1] - stages.shape[1] % lanes(register), (sample - mean, sample - mean, mean)
        for m in range(0, whole, lanes(register)):
            rising = _guess_orders(stages, m, load(errors, m, register), rising, errors, guesses)
        for m in range(whole, stages.shape[1]):
            rising = _guess_orders(stages, m, load(errors, m, single), rising, errors, guesses)
        first += stages.shape[1]
    mixture, say = 0.0, pointer(bank.say, 0)
    for k in range(experts):
        mixture += say[k] * slot[k]
    slot[experts], slot[experts + 1] = mixture, sample


@inline
def _guess_orders(
    stages: Array, m: int, old_b: Vector, rising: tuple[float, float, float], errors: Pointer, guesses: Pointer
) -> tuple[float, float, float]:
    """A vector of orders, given the errors and the guess that the order below hands up."""
    first_f, first_b, lower_guess = rising
    _, b, next_f, next_b = errors_through(stages, m, old_b, first_f, first_b)
    guess = lower_guess + running_total(load(row_of(stages, LADDER), m, b) * b)
    store(errors, m, b)
    store(guesses, m, guess)
    return lane(next_f, -1), lane(next_b, -1), lane(guess, -1)
