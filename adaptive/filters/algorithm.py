"""What one algorithm supplies, so that the verbs of `Filter` can run it: its settings, its state and its kernel."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from ..compiler.arrays import Array
from ..errors import require_count
from ..kernels.signals import Signals
from . import registry
from .layout import Layout

MAX_TAPS = 2**20

Kernel = Callable[[Signals, int, int, Any, Any, bool], None]  # signals, start, stop, state, parameters, adapt
Ranges = dict[str, tuple[float, float]]  # least and most, by a name in the memory or "name.field"

State = TypeVar("State", bound=tuple[Any, ...])


@dataclass(eq=False, repr=False)
class Algorithm(ABC, Generic[State]):
    """The settings are the fields of the dataclass."""

    taps: int

    name: ClassVar[str] = "custom"  # on the command line, in saved files and in results
    _kernel: ClassVar[Any]  # a Kernel, as a static method
    _one_sample: ClassVar[Any] = None  # likewise, what `predict` and `adapt` run: see kernels/one_sample.py
    _SIZES: ClassVar[tuple[str, ...]] = ("taps",)  # settings that shape the state
    _RUNAWAY: ClassVar[float] = 100.0  # an error this many times what the inputs account for is divergence

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            registry.register(cls)

    def __post_init__(self) -> None:
        require_count("taps", self.taps, MAX_TAPS)
        self.taps = int(self.taps)
        self._parameters: Any = self._configure()

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, without the weights."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.name != "weights"}

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in self.settings.items() if np.ndim(value) == 0 and name != "taps")
        return f"{type(self).__name__}({', '.join([str(self.taps), *shown])})"

    def _changed(self, name: str, value: object) -> Self:
        """A new one in which a setting that may be assigned has this value."""
        if name in self._SIZES or name not in self.settings:
            raise AttributeError(f"{name} cannot be assigned: make a new {type(self).__name__}.")
        return type(self)(**{**self.settings, name: value})

    @abstractmethod
    def _configure(self) -> object:
        """Check the settings, and return them as the kernel takes them."""

    @abstractmethod
    def _allocate(self, layout: Layout) -> State:
        """A fresh state: named tuples, which may nest, of arrays whose first axis is the channel."""

    @abstractmethod
    def _memory(self, state: State) -> dict[str, Array]:
        """Views of all in the state that outlasts a call. Their names and shapes are the saved format."""

    @abstractmethod
    def _ranges(self) -> Ranges:
        """What a saved memory may hold, beyond being finite. Every field that a kernel indexes by must be here."""

    def _recall(self, state: State, memory: dict[str, Array]) -> None:
        """The inverse of `_memory`."""
        for name, view in self._memory(state).items():
            view[...] = memory[name]

    def _parameters_for(self, layout: Layout) -> Any:
        return self._parameters

    def _kernel_for(self, layout: Layout) -> Kernel:
        kernel: Kernel = type(self)._kernel
        return kernel

    def _read_weights(self, state: State) -> Array:
        """[channels, references, taps]"""
        return self._memory(state)["weights"]

    def _write_weights(self, state: State, weights: Array) -> None:
        self._memory(state)["weights"][...] = weights

    @property
    def _weight_count(self) -> int:
        return self.taps

    def _work(self, layout: Layout) -> int:
        """Roughly what a sample of one channel costs, in multiply-adds."""
        return 2 * self._weight_count * layout.references

    def _least_turn(self, layout: Layout) -> int:
        """The frames below which a call is much less efficient, so that a long one is cut no finer."""
        return 1

    @property
    def _can_diverge(self) -> bool:
        """Whether stability depends on the input's level."""
        return False

    def _advice(self, x: Array) -> str:
        """How to avoid the divergence that x, [channels, references, frames], just caused."""
        return "lower mu"
