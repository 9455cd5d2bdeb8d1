"""The trainer that every model shares: scaling, step, epochs and stopping."""

import dataclasses
import itertools
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.arrays import Array
from ..errors import AdaptiveError, DivergenceError, require_count, require_number
from ..kernels.descent import STAGED, Rule, evaluate, shuffle, train
from ..parallel import one_at_a_time
from ..samples import require_equal_lengths
from .inputs import as_rows, as_targets
from .network import first_inputs, new_network, own_copy

_ROUND_ROWS = 1000  # progress is judged over whole epochs of at least this many rows
_MOST_ROUNDS = 1000
_PATIENCE = 5  # rounds in a row without progress that end a fit
_SCALE_ROWS = 128  # from which `partial_fit` takes the scales
_STEP_ROWS = 2000  # enough to judge the inputs' largest eigenvalue and norm
_WEIGHTS_PER_TURN = 2**27  # times rows, between two returns to Python, so that Ctrl-C is heard
_RUNAWAY = 1e6  # times the loss of doing nothing


@dataclass(eq=False, kw_only=True)
class Trainer(ABC):
    """Gradient descent on the squared error.

    Args:
        mu: The step, as in w += mu * e * x. By default a stable one, which is halved whenever progress stops.
        batch: Rows whose gradients are averaged into one step: 1 is stochastic descent, None the whole set.
        momentum: The share of each change that carries into the next.
        annealing: The step of epoch t is mu / (1 + annealing * t).
        shuffle: Take the rows in a new order at each epoch.
        scale: Learn on standardised features. `partial_fit` takes the scales from its first rows.
        bias: Give each unit a bias.
        epochs: The most passes that `fit` makes. By default, enough.
        tolerance: `fit` stops once the loss no longer falls by this share. 0 stops only at no loss, None never.
        seed: Of the shuffling and any random start.

    After fitting, `loss_curve_` holds the mean squared error of each epoch, and `n_iter_` their number.
    """

    mu: float | None = None
    batch: int | None = 1
    momentum: float = 0.0
    annealing: float = 0.0
    shuffle: bool = True
    scale: bool = True
    bias: bool = True
    epochs: int | None = None
    tolerance: float | None = 1e-4
    seed: int = 0

    _HARD_LIMIT: ClassVar[bool] = False
    # Set by `_encode`: whether there is no axis of outputs, and the targets' centres and spreads.
    _flat = False
    _target_standards = (np.zeros(1), np.ones(1))

    @abstractmethod
    def _encode(self, y: ArrayLike, *, first: bool) -> Array:
        """The targets of the output units, [rows, outputs]."""

    @abstractmethod
    def _decode(self, outputs: Array) -> Array:
        """What `predict` makes of the output units."""

    @abstractmethod
    def _initialise(self) -> None:
        """Set the new network's starting weights."""

    def _hidden(self) -> tuple[int, ...]:
        return ()

    @one_at_a_time
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn afresh from rows X[samples, features] and their targets."""
        self._early: list[tuple[Array, Array]] | None = None
        self._descend(*self._prepared(X, y, first=True))
        return self

    @one_at_a_time
    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Make one pass over these rows, from the weights so far."""
        first = not hasattr(self, "_network")
        rows, targets = self._prepared(X, y, first=first)
        if first:
            self._early = [] if self.scale else None
        if self._early is not None:  # a few rows give poor scales, so each time they double, learning starts over
            known = sum(len(piece) for piece, _ in self._early)
            self._early.append((rows.copy(), np.array(y)))
            if known and (known + len(rows)).bit_length() > known.bit_length():
                rows, targets = self._prepared(*map(np.concatenate, zip(*self._early, strict=True)), first=True)
            if known + len(self._early[-1][0]) >= _SCALE_ROWS:
                self._early = None
        self._epoch(rows, targets, self._step(rows))
        return self

    @one_at_a_time
    def predict(self, X: ArrayLike) -> Array:
        return self._decode(self._outputs(X))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **settings: Any) -> Self:
        if unknown := settings.keys() - self.get_params().keys():
            raise AdaptiveError(f"{type(self).__name__} has no setting {unknown.pop()!r}.")
        vars(self).update(settings)
        return self

    @property
    def n_iter_(self) -> int:
        return len(self.loss_curve_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_network")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_network" in state:
            self._network = own_copy(state["_network"])

    def _outputs(self, X: ArrayLike) -> Array:
        if not hasattr(self, "_network"):
            message = f"This {type(self).__name__} has learned nothing yet: call fit first."
            if "sklearn" not in sys.modules:
                raise AdaptiveError(message)
            from .scikit import NotFittedError

            raise NotFittedError(message)
        rows = self._rows(X, first=False)
        outputs = np.empty((len(rows), self._network.layers["outputs"][-1]))
        for start, stop in self._turns(len(rows)):
            evaluate(self._network, rows[start:stop], outputs[start:stop])
        return outputs

    def _turns(self, rows: int) -> Iterator[tuple[int, int]]:
        turn = STAGED * (1 + _WEIGHTS_PER_TURN // (STAGED * len(self._network.weights)))
        return itertools.pairwise([*range(0, rows, turn), rows])

    def _rows(self, X: ArrayLike, *, first: bool) -> Array:
        rows = as_rows(X)
        if not first and rows.shape[1] != self.n_features_in_:
            raise AdaptiveError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return rows

    def _prepared(self, X: ArrayLike, y: ArrayLike, *, first: bool) -> tuple[Array, Array]:
        rows, y = self._rows(X, first=first), as_targets(y)
        require_equal_lengths(X=rows, y=y)
        self._check_settings()
        targets = np.array(self._encode(y, first=first), np.float64, order="C")
        if first:
            vars(self).pop("_network", None)  # should the rest fail, the old one may not fit the new targets
            centre, spread = self._standards(rows)
            self._network = new_network(
                [rows.shape[1], *self._hidden(), targets.shape[1]], centre, 1 / spread, bias=self.bias
            )
            self.n_features_in_: int = rows.shape[1]
            self.loss_curve_: list[float] = []
            self._random, self._stiffness, self._idle_loss = np.random.default_rng(self.seed), 0.0, 0.0
            self._initialise()
        self._idle_loss = max(self._idle_loss, float(np.vdot(targets, targets)) / len(targets))
        return rows, targets

    def _check_settings(self) -> None:
        require_number("momentum", self.momentum, below=1)
        for name in "mu", "annealing", "tolerance":
            require_number(name, getattr(self, name) or 0)
        for name in "batch", "epochs":
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), 2**62)

    def _standards(self, columns: Array) -> tuple[Array, Array]:
        """What to subtract from each column, and divide it by. Without a bias, no mean can be put back."""
        if not self.scale:
            return np.zeros(columns.shape[1]), np.ones(columns.shape[1])
        centre = np.ones(len(columns)) @ columns / len(columns) * self.bias
        squares = sum(
            np.einsum("ij,ij->j", *[part - centre] * 2) for part in np.array_split(columns, 1 + columns.size // 2**15)
        )
        spread = np.sqrt(squares / len(columns))
        return centre, np.where(spread > 1e-12 * np.abs(centre), spread, np.abs(centre) + (centre == 0))

    def _step(self, rows: Array) -> float:
        """Half the step that would cancel the error along the stiffest direction of a batch."""
        if self.mu is not None:
            return self.mu
        batch = min(self.batch or len(rows), len(rows))
        self._stiffness = max(self._stiffness, self._longest_row(rows) / batch + self._largest_eigenvalue(rows, batch))
        return 0.5 * (1 - self.momentum) / (self._stiffness + sum(self._hidden()) / 4 or 1.0)

    def _longest_row(self, rows: Array) -> float:
        parts = (first_inputs(self._network, part) for part in np.array_split(rows, 1 + rows.size // 2**15))
        return max(float(np.einsum("ij,ij->i", part, part).max(initial=0)) for part in parts)

    def _largest_eigenvalue(self, rows: Array, batch: int) -> float:
        if batch == 1:
            return 0.0
        sample = first_inputs(self._network, rows[:: 1 + len(rows) // _STEP_ROWS])
        return float(np.linalg.norm(sample, 2) ** 2 / len(sample))

    def _descend(self, rows: Array, targets: Array) -> None:
        mu, best, stalls, per_round = self._step(rows), math.inf, 0, -(-_ROUND_ROWS // len(rows))
        for epoch in range(1, 1 + (self.epochs or _MOST_ROUNDS * per_round)):
            self._epoch(rows, targets, mu)
            if self.tolerance is not None and self.loss_curve_[-1] <= 1e-20 * self._idle_loss:
                return
            if epoch % per_round == 0:
                loss = sum(self.loss_curve_[-per_round:]) / per_round
                stalls = stalls + 1 if loss > best * (1 - (self.tolerance or 0)) else 0
                mu, best = mu / 2 if stalls and self.mu is None else mu, min(best, loss)
                if stalls >= _PATIENCE and self.tolerance:
                    return

    def _epoch(self, rows: Array, targets: Array, mu: float) -> None:
        network = self._network
        order = np.arange(len(rows))
        if self.shuffle:
            shuffle(order, self._random.random(len(rows)))
        rule = Rule(
            mu / (1 + self.annealing * self.n_iter_),
            float(self.momentum),
            int(self.batch or len(rows)),
            self._HARD_LIMIT,
        )
        before = network.weights.copy(), network.velocity.copy()
        limit = _RUNAWAY * max([self._idle_loss, *self.loss_curve_[:1]]) if self._idle_loss else math.inf
        try:
            loss = sum(train(network, rule, rows, targets, order, *turn) for turn in self._turns(len(rows))) / len(rows)
            if not (loss <= limit and np.isfinite(network.weights).all()):
                bound = 2 / np.mean(np.sum(first_inputs(network, rows) ** 2, axis=1))
                raise DivergenceError(
                    f"Training diverged at mu = {mu:g}: keep it well below 2 / trace R = {bound:.3g}, or leave it out."
                )
        except BaseException:  # Ctrl-C too
            network.weights[:], network.velocity[:] = before
            raise
        self.loss_curve_.append(loss)
