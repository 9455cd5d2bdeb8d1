"""The line tracker: follow a fundamental and its harmonics in every channel, and subtract them.

    out[n, c] = x[n, c] - sum over harmonics h of Re(w[c, h] * exp(j h phase(n)))

This is the two-weight canceller of Widrow et al. (1975), with a phase-locked oscillator for its reference and Kalman
filters in place of LMS. Read it in this order:

causal            the mains in a stream: when to search, and what to track
  search          is there a comb of lines near 50 or 60 Hz?
comb              one fundamental with its harmonics, seen from Python
  harmonics       which of them can be cancelled at this rate
  tracking        the causal kernel. For each block of three periods:
    oscillator      synthesise the hum, and correlate what is left with each harmonic
    residual        subtract, sample by sample
    interferer      keep one strong foreign line out of the correlations
    measurement     each line's amplitude, and its variance
    masking         in audio, add the variance of a note that covers the line
    phase_detector  the phase error that all the lines agree on
    phase           follow the phase
    amplitude       follow each w[c, h]
    gate            subtract only the lines that are there
    meter           how large they were, before and after
  synchrony       now and then: which lines keep step with the sample clock, and not with the mains
  smoothing       with hindsight: run the same filters backwards too
    whitening       find the hum under notes
    jumps           place lost samples
spatial           with hindsight: the flicker that many channels share
findings          what was found, for the user
groups            share many channels among combs
"""

from .causal import CausalCanceller
from .comb import Comb
from .harmonics import Source

__all__ = ["CausalCanceller", "Comb", "Source"]
