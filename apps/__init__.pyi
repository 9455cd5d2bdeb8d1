from .denoiser import Denoiser as Denoiser
from .denoiser import denoise as denoise
from .echo import EchoCanceller as EchoCanceller
from .echo import cancel_echo as cancel_echo
from .hum import HumCanceller as HumCanceller
from .hum import remove_hum as remove_hum
