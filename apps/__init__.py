"""The applications. Each is a streaming class and a function that drives it over a whole signal.

cancel        Canceller       whatever a reference explains, in any signal
cancel_echo   EchoCanceller   a loudspeaker's echo in a microphone
denoise       Denoiser        noise in speech, with or without a reference
remove_hum    HumCanceller    50 or 60 Hz mains in EEG and ECG
identify      Identifier      the impulse response between two signals
predict       Predictor       a series from its own past

`VoiceProcessor` removes echo, hum and noise together from the microphone of a call.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
