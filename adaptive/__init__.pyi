from .errors import AdaptiveError as AdaptiveError
from .errors import DivergenceError as DivergenceError
from .filters.base import Filter as Filter
from .filters.base import Result as Result
from .filters.lms import LMS as LMS
from .filters.lms import NLMS as NLMS
