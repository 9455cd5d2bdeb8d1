"""How bad a set of gains sounds. With one gain to a band, every term follows from the band's moments."""

import numpy as np
import torch

from adaptive.apps.denoiser.bands import CENTRES_HZ, NARROW_HZ

from .examples import COMPRESSION

SPECTRAL_WEIGHT, WAVEFORM_WEIGHT, LOUDNESS_WEIGHT = 4, 0.35, 10
NEGLIGIBLE = 2e-4  # an error that is not worth lowering. Speech has a power of about 0.25
INAUDIBLE = 7e-6  # power in half a critical band
LOUDNESS_EXPONENT = 0.23  # Zwicker's law
MASKED = 0.12  # share of a band's loudness within which a difference is not heard
ADDED_WEIGHT = 0.3  # of sound that was not in the speech, which annoys more than sound that is missing
SYLLABLE_FRAMES = 16  # within which the worst frames decide


def _bark(hertz):
    return 13 * np.arctan(0.00076 * hertz) + 3.5 * np.arctan((hertz / 7500) ** 2)


def _half_critical_bands():
    centres, step = np.linspace(_bark(80), _bark(7500), 42, retstep=True)
    return torch.tensor(np.maximum(0, 1 - abs(_bark(CENTRES_HZ)[:, None] - centres) / step), dtype=torch.float32)


_WIDTHS = torch.tensor(np.gradient(CENTRES_HZ) / NARROW_HZ, dtype=torch.float32)
_IMPORTANCE = _WIDTHS.sqrt() / _WIDTHS.sqrt().sum()
_TO_CRITICAL = _half_critical_bands() * _WIDTHS[:, None]


def loss(logits, moments):
    """From logits by [frame, stream, band] and moments by [frame, stream, moment, band]."""
    log_gains = torch.nn.functional.logsigmoid(logits)
    gains, plain, compressed = log_gains.exp(), moments[:, :, :3], moments[:, :, 3:]
    waveform = _squared_error(gains, plain, _WIDTHS).log10()
    spectral = _squared_error((float(COMPRESSION) * log_gains).exp(), compressed, _IMPORTANCE).sqrt()
    loudness = _disturbance((gains * gains * plain[:, :, 0]) @ _TO_CRITICAL, plain[:, :, 2] @ _TO_CRITICAL)
    return (SPECTRAL_WEIGHT * spectral + WAVEFORM_WEIGHT * waveform + LOUDNESS_WEIGHT * loudness).mean()


def _squared_error(gains, moments, weights):
    """|g X - S|^2 of each stream."""
    mixture, cross, speech = moments.unbind(2)
    return (((gains * mixture - 2 * cross) * gains + speech) @ weights).mean(0).clamp(min=0) + NEGLIGIBLE


def _disturbance(output, speech):
    """The audible difference in loudness, in the manner of PESQ's model of hearing."""
    heard, wanted = ((LOUDNESS_EXPONENT * (power + INAUDIBLE).log()).exp() for power in (output, speech))
    difference = ((heard - wanted).abs() - MASKED * torch.minimum(heard, wanted)).relu()
    added = ((output + 11 * INAUDIBLE) / (speech + 11 * INAUDIBLE) - 1.5).clamp(0, 12)
    frames = (difference.square().mean(-1) + 1e-8).sqrt() + ADDED_WEIGHT * (difference * added).mean(-1)
    syllables = ((frames**3).unflatten(0, (-1, SYLLABLE_FRAMES)).mean(1) + 1e-12) ** (1 / 3)
    return syllables.square().mean(0).sqrt()
