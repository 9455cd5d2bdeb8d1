"""Noise cancelling for speech, with one microphone or with a reference."""

from .denoiser import Denoiser, denoise
from .findings import DenoiseFindings

__all__ = ["DenoiseFindings", "Denoiser", "denoise"]
