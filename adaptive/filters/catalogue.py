"""Every filter, by the name that the command line and saved files use."""

from typing import Any

from .base import Filter
from .filtered_x import FilteredXLMS
from .frequency_domain import KalmanFilter, PartitionedFilter
from .gradient import BlockLMS, MomentumLMS
from .least_squares import RLS, LatticeRLS
from .lms import LMF, LMS, NLMS, RobustNLMS, SignDataLMS, SignErrorLMS, SignSignLMS, VariableStepNLMS
from .projection import AffineProjection, ProportionateNLMS
from .volterra import Volterra

ALGORITHMS: dict[str, type[Filter[Any]]] = {
    kind.name: kind
    for kind in (
        *(NLMS, LMS, RobustNLMS, VariableStepNLMS, SignErrorLMS, SignDataLMS, SignSignLMS, LMF),
        *(MomentumLMS, BlockLMS, ProportionateNLMS, AffineProjection, RLS, LatticeRLS),
        *(PartitionedFilter, KalmanFilter, FilteredXLMS, Volterra),
    )
}
