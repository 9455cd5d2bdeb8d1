"""The line tracker: follow a fundamental and its harmonics, and subtract them.

causal               when to look for the mains in a stream, and what to track
search               is there a comb of lines near 50 or 60 Hz?
comb                 one fundamental with its harmonics: the state of the kernels below
tracking, smoothing  the causal canceller, and its forward and backward form
  residual           at every sample: subtract
  measurement        at every block: each line's amplitude, and how noisy that is
  discriminator      all the lines vote on the phase
  phase, amplitude   banks of Kalman filters follow them
  gate, meter        which lines are really there, and how large
  oscillator         the harmonics over one block
"""

from .causal import CausalCanceller
from .comb import Comb
from .harmonics import Source

__all__ = ["CausalCanceller", "Comb", "Source"]
