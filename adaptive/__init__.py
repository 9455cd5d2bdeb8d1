"""Real-time adaptive filtering.

from adaptive import NLMS
result = NLMS(512).process(reference, primary)    # result.estimate + result.error == primary

adaptive            the filters, which share the verbs of `Filter`; `load` reads a saved one
adaptive.apps       echo, noise and hum cancelling, system identification, prediction
adaptive.theory     the Wiener solution, step-size bounds, learning curves, and their plots
adaptive.learning   ADALINE, the perceptron and backpropagation
adaptive.signals    audio, tables and EDF files in blocks; the sound card
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
