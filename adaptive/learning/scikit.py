"""What scikit-learn wants in its own types. It is no requirement, so this is imported only once it has been."""

from sklearn import exceptions
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags

from ..errors import AdaptiveError


class NotFittedError(AdaptiveError, exceptions.NotFittedError):  # type: ignore[misc]
    """A model was asked to predict before it had learned."""


def regressor_tags() -> Tags:
    return Tags("regressor", TargetTags(required=True, multi_output=True), regressor_tags=RegressorTags())


def classifier_tags() -> Tags:
    return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())
