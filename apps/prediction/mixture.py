"""Prediction by a mixture of every order of a few least-squares lattices (after Singer and Feder).

One lattice gives the predictions of all its orders at once. Each order of each memory is an expert, and so are
the mean and "repeat the last value". An expert's weight is the likelihood of its recent errors, all made before
the samples were seen, so orders that merely fit noise lose theirs.

A lattice learns to predict the newest sample from those a horizon earlier. The newest samples then pass through
the same coefficients to predict a horizon ahead, so no prediction owes anything to a later sample.

A high order that fits smooth sound amplifies anything new a thousandfold. So an error far above the usual renews the
weights at once, and until it has left the lattices, a prediction beyond all that was seen gives way to the last value.

A season longer than the lattices shows in the mixture's errors. Their usual value at each place in its period is
added, with the weight that least squares gives it. A missing sample is replaced by its prediction.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.denormals import flush_denormals, restore_denormals
from adaptive.compiler.elementary import TINY, exp2, log2
from adaptive.compiler.jit import inline, kernel
from adaptive.compiler.runs import row_of
from adaptive.compiler.scalars import power_of
from adaptive.compiler.simd import Pointer, Vector, lane, lanes, load, one_lane, pointer, running_total, store, zeros
from adaptive.kernels.lattice import LADDER, climb, errors_through, fit_ladder, new_tables
from adaptive.parallel import in_parallel

from .seasons import strongest_period

_MEMORIES = (1e5, 600.0, 50.0)  # samples: for a steady process, for speech, and for a series that keeps changing
_SAMPLES_PER_ORDER = 8  # a short memory supports only so many orders
_EARLY_SHARE = 0.25  # of the stream, the most that scores and the shorter memories span: its abrupt start must fade
_SCORE_MEMORY = 1000.0  # samples over which experts are compared
_WORST_LOSS = 4.0  # times the mixture's: a high order's first wild guesses are not held against it for ever
_RENEWAL = 32  # samples between renewals of the experts' weights
_SURPRISE = 50.0  # times the mixture's loss: seven standard deviations
_START = 2048  # samples at the start during which they are renewed at every one
_LEAST_ENERGY = 1e-12  # of the series' power: where a perfectly predictable one stops being refined
_REAL_WEIGHT = 0.02  # of the greatest
_PLAIN = 2  # experts before the lattices': the last value and the mean
_MIXED, _NEWEST, _SEASONAL, _FINAL = range(4)  # after the experts' own, in each row of `Bank.guesses`
_BRIDGE = 4.0  # times the greatest power seen: the most that may stand in for a missing sample
_FIRST_SEARCH, _ERRORS_KEPT = 256, 2**14  # samples: a season is sought each time the stream doubles
_SEASON_CLEAR = 6.0  # standard deviations of chance
_SEASON_GAIN = 0.15  # of exponential smoothing, from one period to the next
_SEASONS_SCORED = 4  # periods over which the season's weight is fitted
_MOST_ERRORS_KEPT = 2**22  # over all channels
_WORK_PER_ORDER = 1000  # multiply-adds that a stage of all the lattices takes as long as


class Bank(NamedTuple):
    """One channel's state."""

    stages: tuple[Array, ...]  # a lattice for each memory
    energies: tuple[Array, ...]
    ahead: Array  # the backward errors of the newest samples, by expert
    losses: Array
    weights: Array
    guesses: Array  # a ring [horizon, experts + 4] of what was known when each prediction was made
    errors: Array  # a ring of the mixture's
    season: Array  # their usual value at each place in a period
    tally: Array


class Mixture:
    """The default predictor: a bank for each channel."""

    def __init__(self, channels: int, order: int, horizon: int, dtype: np.dtype[Any]) -> None:
        kept = min(_ERRORS_KEPT, _MOST_ERRORS_KEPT // channels)
        self._banks = [_new_bank(order, horizon, kept, dtype) for _ in range(channels)]
        self._order, self._frames, self._next_search = order, 0, _FIRST_SEARCH

    @property
    def orders(self) -> tuple[int, ...]:
        return tuple(map(_leading_order, self._banks))

    def upcoming(self) -> Array:
        """[channels, 1]: the prediction of the next sample, if the horizon is 1."""
        return np.array([bank.guesses[0, -1:] for bank in self._banks])

    def process(self, series: Array, missing: Array) -> Array:
        """The predictions of series[channels, frames], whose missing samples are filled in."""
        predictions, start = np.empty_like(series), 0
        while start < series.shape[1]:
            frames = slice(start, min(series.shape[1], start + self._next_search - self._frames))
            self._run(series[:, frames], missing[:, frames], predictions[:, frames])
            start, self._frames = frames.stop, self._frames + frames.stop - start
            if self._frames == self._next_search:
                self._banks = [_with_season(bank, self._order + 1) for bank in self._banks]
                self._next_search *= 2
        return predictions

    def _run(self, series: Array, missing: Array, predictions: Array) -> None:
        def run(part: slice) -> None:
            for channel in zip(self._banks[part], series[part], missing[part], predictions[part], strict=True):
                _predict(*channel)

        in_parallel(run, len(series), series.size * self._order * _WORK_PER_ORDER)


def _new_bank(order: int, horizon: int, errors_kept: int, dtype: np.dtype[Any]) -> Bank:
    orders = [min(order, int(memory) // _SAMPLES_PER_ORDER) for memory in _MEMORIES]
    stages, energies = zip(*((table[0] for table in new_tables(1, count, dtype)) for count in orders), strict=True)
    experts = _PLAIN + sum(orders)
    tally = [("seen", "i8"), ("gap", "i8"), ("wary_until", "i8"), ("mean", dtype), ("last", dtype)]
    tally += [(name, "f8") for name in ("power", "peak", "loudest", "loss", "season_product", "season_power")]
    return Bank(
        stages=stages,
        energies=energies,
        ahead=np.zeros(experts, dtype),
        losses=np.zeros(experts),
        weights=np.eye(1, experts)[0],
        guesses=np.zeros((horizon, experts + _FINAL + 1), dtype),
        errors=np.zeros(errors_kept, dtype),
        season=np.zeros(0, dtype),
        tally=np.zeros(1, tally),
    )


def _leading_order(bank: Bank) -> int:
    """The lowest order that has a real weight, with 0 for the mean and 1 for the last value."""
    orders = np.concatenate([[1, 0], *(1 + np.arange(stages.shape[1]) for stages in bank.stages)])
    return int(orders[bank.weights >= _REAL_WEIGHT * bank.weights.max()].min())


def _with_season(bank: Bank, shortest: int) -> Bank:
    """The bank with the period that its recent errors show, if they show one that it does not have."""
    seen = int(bank.tally["seen"][0])
    times = np.arange(max(seen - len(bank.errors), seen // 8), seen)  # its first errors are wild
    errors = bank.errors[times % len(bank.errors)].real
    period = strongest_period(errors, shortest, _SEASON_CLEAR)
    if period in (None, len(bank.season)):
        return bank
    season = np.bincount(times % period, errors) / np.bincount(times % period)
    return bank._replace(season=season.astype(bank.season.dtype))


@kernel
def _predict(bank: Bank, series: Array, missing: Array, predictions: Array) -> None:
    """Give the prediction of each sample that was made a horizon earlier, and learn from it."""
    mode, tally = flush_denormals(), bank.tally[0]
    horizon, experts = len(bank.guesses), len(bank.weights)
    for n in range(len(series)):
        slot = row_of(bank.guesses, tally.seen % horizon)
        predictions[n] = slot[experts + _FINAL]
        if missing[n]:
            if tally.seen == 0:
                continue
            is_plausible = tally.seen >= horizon and power_of(predictions[n] - tally.mean) <= _BRIDGE * tally.peak
            series[n] = predictions[n] if is_plausible else tally.last
            bank.errors[tally.seen % len(bank.errors)] = 0
            tally.gap += 1
            tally.seen += 1
        else:
            _observe(bank, tally, slot, series[n])
        if tally.seen > horizon and tally.gap <= bank.stages[0].shape[1]:  # or it would only learn from itself
            _learn(bank, tally, slot[experts + _NEWEST] - tally.mean, series[n] - tally.mean)
        _guess(bank, series[n], slot)
    restore_denormals(mode)


@inline
def _observe(bank: Bank, tally: Any, slot: Pointer, sample: complex) -> None:
    place = tally.seen
    tally.seen, tally.gap, tally.last = place + 1, 0, sample
    weight = 1 / min(tally.seen, _MEMORIES[0])
    tally.mean += weight * (sample - tally.mean)
    tally.power += weight * (power_of(sample - tally.mean) - tally.power)
    tally.peak = max(tally.peak, power_of(sample - tally.mean))
    tally.loudest = max(tally.loudest, power_of(sample))
    if tally.seen > len(bank.guesses):
        _score(bank, tally, slot, sample)
        error, usual = sample - slot[len(bank.weights) + _MIXED], slot[len(bank.weights) + _SEASONAL]
        bank.errors[place % len(bank.errors)] = error
        if len(bank.season):
            phase, span = place % len(bank.season), _SEASONS_SCORED * len(bank.season)
            bank.season[phase] += _SEASON_GAIN * (error - bank.season[phase])
            tally.season_product += ((error * usual.conjugate()).real - tally.season_product) / span
            tally.season_power += (power_of(usual) - tally.season_power) / span


@inline
def _score(bank: Bank, tally: Any, slot: Pointer, sample: complex) -> None:
    losses, weights, experts = pointer(bank.losses, 0), pointer(bank.weights, 0), len(bank.weights)
    count = min(1 + _EARLY_SHARE * (tally.seen - len(bank.guesses) - 1), _SCORE_MEMORY)
    loss = power_of(sample - slot[experts + _MIXED])
    is_surprise = loss > _SURPRISE * tally.loss
    if is_surprise:
        tally.wary_until = tally.seen + min(
            bank.stages[0].shape[1], _SAMPLES_PER_ORDER + int(_EARLY_SHARE * tally.seen)
        )
    tally.loss += (loss - tally.loss) / count
    worst = _WORST_LOSS * max(loss, tally.loss)
    for k in range(experts):
        losses[k] += (min(power_of(sample - slot[k]), worst) - losses[k]) / count
    if is_surprise or tally.seen < _START or tally.seen % _RENEWAL == 0:
        best, total = math.inf, 0.0
        for k in range(experts):
            best = min(best, losses[k])
        for k in range(experts):
            ratio = np.float32(best / losses[k] if losses[k] > best else 1.0)
            weights[k] = exp2(np.float32(count / 2) * log2(ratio + TINY))
            total += weights[k]
        for k in range(experts):
            weights[k] /= total


@inline
def _learn(bank: Bank, tally: Any, earlier: complex, newest: complex) -> None:
    # One sample's worth of unexplained power is presumed in every direction, which steadies an early fit.
    least_energy = max(min(tally.loss, tally.power), _LEAST_ENERGY * tally.power)
    if least_energy > 0:
        for index, memory in enumerate(_MEMORIES):
            span = min(memory, _SAMPLES_PER_ORDER + _EARLY_SHARE * tally.seen) if index > 0 else memory
            climb(bank.stages[index], bank.energies[index], earlier, 1 - 1 / span, least_energy)
            fit_ladder(bank.stages[index], newest)


@inline
def _guess(bank: Bank, sample: complex, slot: Pointer) -> None:
    tally = bank.tally[0]
    mean, first, experts = tally.mean, _PLAIN, len(bank.weights)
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
    mixture, weights = 0 * sample, pointer(bank.weights, 0)
    for k in range(experts):
        mixture += weights[k] * slot[k]
    if tally.seen < tally.wary_until and (power_of(mixture - mean) > tally.peak or power_of(mixture) > tally.loudest):
        mixture = sample
    slot[experts + _MIXED], slot[experts + _NEWEST], slot[experts + _FINAL] = mixture, sample, mixture
    if len(bank.season):
        slot[experts + _SEASONAL] = usual = bank.season[(tally.seen - 1 + len(bank.guesses)) % len(bank.season)]
        if tally.season_product > 0:
            slot[experts + _FINAL] += tally.season_product / max(tally.season_power, tally.season_product) * usual


@inline
def _guess_orders(
    stages: Array, m: int, old_b: Vector, rising: tuple[complex, complex, complex], errors: Pointer, guesses: Pointer
) -> tuple[complex, complex, complex]:
    """A vector of orders, given the errors and the guess that the order below hands up."""
    first_f, first_b, lower_guess = rising
    _, b, next_f, next_b = errors_through(stages, m, old_b, first_f, first_b)
    guess = lower_guess + running_total(load(row_of(stages, LADDER), m, b) * b)
    store(errors, m, b)
    store(guesses, m, guess)
    return lane(next_f, -1), lane(next_b, -1), lane(guess, -1)
