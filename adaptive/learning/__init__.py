"""The learning rules that grew from LMS, with fit / partial_fit / predict as in scikit-learn.

AdalineRegressor, AdalineClassifier       one linear layer, by descent, Newton or conjugate gradients
Perceptron                                one hard-limited layer
BackpropRegressor, BackpropClassifier     layers of tanh units
"""

from .models import AdalineClassifier, AdalineRegressor, BackpropClassifier, BackpropRegressor, Perceptron

__all__ = ["AdalineClassifier", "AdalineRegressor", "BackpropClassifier", "BackpropRegressor", "Perceptron"]
