"""Noise cancelling for speech, with one microphone or with a reference."""

from .analyser import NoiseAnalyser, NoiseFrame
from .denoiser import Denoiser, denoise
from .findings import DenoiseFindings

__all__ = ["DenoiseFindings", "Denoiser", "NoiseAnalyser", "NoiseFrame", "denoise"]
