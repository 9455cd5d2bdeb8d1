from .dsp.alignment import find_delay as find_delay
from .errors import AdaptiveError as AdaptiveError
from .errors import DivergenceError as DivergenceError
from .filters.base import Filter as Filter
from .filters.base import Result as Result
from .filters.catalogue import ALGORITHMS as ALGORITHMS
from .filters.catalogue import load as load
from .filters.filtered_x import FilteredXLMS as FilteredXLMS
from .filters.frequency_domain import KalmanFilter as KalmanFilter
from .filters.frequency_domain import PartitionedFilter as PartitionedFilter
from .filters.gradient import BlockLMS as BlockLMS
from .filters.gradient import MomentumLMS as MomentumLMS
from .filters.least_squares import RLS as RLS
from .filters.least_squares import LatticeRLS as LatticeRLS
from .filters.lms import LMF as LMF
from .filters.lms import LMS as LMS
from .filters.lms import NLMS as NLMS
from .filters.lms import CustomLMS as CustomLMS
from .filters.lms import RobustNLMS as RobustNLMS
from .filters.lms import SignDataLMS as SignDataLMS
from .filters.lms import SignErrorLMS as SignErrorLMS
from .filters.lms import SignSignLMS as SignSignLMS
from .filters.lms import VariableStepNLMS as VariableStepNLMS
from .filters.projection import AffineProjection as AffineProjection
from .filters.projection import ProportionateNLMS as ProportionateNLMS
from .filters.volterra import Volterra as Volterra

__version__: str
