"""Prediction of a series from its own past, forecasting, and the line enhancer."""

from .predictor import Prediction, Predictor, predict
from .scores import Scores

__all__ = ["Prediction", "Predictor", "Scores", "predict"]
