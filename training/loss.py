"""How bad a set of gains sounds. With one gain to a band, every term follows from the band's moments."""

import numpy as np
import torch

from adaptive.apps.denoiser.bands import CENTRES_HZ, NARROW_HZ

from .examples import COMPRESSION

SPECTRAL_WEIGHT, WAVEFORM_WEIGHT, LOUDNESS_WEIGHT, ENVELOPE_WEIGHT = 4, 0.5, 10, 10
NEGLIGIBLE = 2e-4  # an error that is not worth lowering. Speech has a power of about 0.25
INAUDIBLE = 7e-6  # power in half a critical band
LOUDNESS_EXPONENT = 0.23  # Zwicker's law
MASKED = 0.12  # share of a band's loudness within which a difference is not heard
ADDED_WEIGHT = 0.3  # of sound that was not in the speech, which annoys more than sound that is missing
SYLLABLE_FRAMES = 16  # within which the worst frames decide
WORD_FRAMES = 32  # over which envelopes are compared
FLAT = 0.02  # an envelope that moves less than this carries no speech


def _bark(hertz):
    return 13 * np.arctan(0.00076 * hertz) + 3.5 * np.arctan((hertz / 7500) ** 2)


def _half_critical_bands():
    centres, step = np.linspace(_bark(80), _bark(7500), 42, retstep=True)
    return torch.tensor(np.maximum(0, 1 - abs(_bark(CENTRES_HZ)[:, None] - centres) / step), dtype=torch.float32)


def _third_octaves():
    place = np.round(3 * np.log2(np.maximum(CENTRES_HZ, 1) / 150))
    return torch.tensor(place[:, None] == np.arange(15), dtype=torch.float32)


_WIDTHS = torch.tensor(np.gradient(CENTRES_HZ) / NARROW_HZ, dtype=torch.float32)
_IMPORTANCE = _WIDTHS.sqrt() / _WIDTHS.sqrt().sum()
_TO_CRITICAL = _half_critical_bands() * _WIDTHS[:, None]
_TO_THIRDS = _third_octaves() * _WIDTHS[:, None]


def loss(logits, moments):
    """From logits by [frame, stream, band] and moments by [frame, stream, moment, band]."""
    log_gains = torch.nn.functional.logsigmoid(logits)
    gains, plain, compressed = log_gains.exp(), moments[:, :, :3], moments[:, :, 3:]
    waveform = _squared_error(gains, plain, _WIDTHS).log10()
    spectral = _squared_error((float(COMPRESSION) * log_gains).exp(), compressed, _IMPORTANCE).sqrt()
    output, speech = gains * gains * plain[:, :, 0], plain[:, :, 2]
    loudness = _disturbance(output @ _TO_CRITICAL, speech @ _TO_CRITICAL)
    envelope = _unlikeness(output @ _TO_THIRDS, speech @ _TO_THIRDS)
    return (
        SPECTRAL_WEIGHT * spectral
        + WAVEFORM_WEIGHT * waveform
        + LOUDNESS_WEIGHT * loudness
        + ENVELOPE_WEIGHT * envelope
    ).mean()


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


def _unlikeness(output, speech):
    """One less the correlation of the bands' envelopes within each word, on which intelligibility rests (STOI)."""
    heard, wanted = ((power + INAUDIBLE).sqrt().unflatten(0, (-1, WORD_FRAMES)) for power in (output, speech))
    heard, wanted = heard - heard.mean(1, keepdim=True), wanted - wanted.mean(1, keepdim=True)
    movement = wanted.square().sum(1)
    correlation = (heard * wanted).sum(1) * (heard.square().sum(1) * movement + 1e-12).rsqrt()
    return ((1 - correlation) * movement / (movement + FLAT**2)).mean((0, 2))
