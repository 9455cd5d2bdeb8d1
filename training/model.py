"""The network of apps/denoiser/network.py, in PyTorch."""

import numpy as np
import torch
from torch import nn

from adaptive.apps.denoiser.bands import BANDS
from adaptive.apps.denoiser.features import CUES, INPUTS
from adaptive.apps.denoiser.network import CONTEXT, DETECTORS, LOGIT_SCALE, REACH, SPAN, UNITS


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.entry = nn.Linear(INPUTS, UNITS)
        self.memory = nn.LSTM(UNITS, UNITS)
        self.middle = nn.Linear(UNITS, UNITS)
        self.rule = nn.Linear(UNITS, (1 + CUES) * BANDS)
        self.detectors = nn.Linear((1 + len(CONTEXT)) * SPAN, DETECTORS)
        self.correction = nn.Linear(DETECTORS, 1, bias=False)
        with torch.no_grad():  # begin by remembering, and near a plain rule: the gain rises with the SNR
            self.memory.bias_hh_l0[UNITS : 2 * UNITS] += 1
            self.rule.weight *= 0.3
            self.rule.bias[BANDS : 2 * BANDS] = 1

    def forward(self, features, state=None):
        """The logits of the gains from features by [frame, stream], and the LSTM's state."""
        entered = self.entry(features[..., :INPUTS]).relu()
        recalled, state = self.memory(entered, state)
        thresholds, slopes = self.rule(self.middle(entered + recalled).relu()).split([BANDS, CUES * BANDS], -1)
        logits = thresholds + (slopes * features[..., BANDS:]).unflatten(-1, (CUES, BANDS)).sum(-2)
        return logits + self._correction(features, logits), state

    def _correction(self, features, logits):
        """As products of matrices, which on a CPU are much faster than so narrow a convolution."""
        own = _neighbourhoods([float(LOGIT_SCALE) * logits])
        context = _neighbourhoods([features[..., start : start + BANDS] for start in CONTEXT])
        detected = torch.addmm(self.detectors.bias[:, None], self.detectors.weight[:, SPAN:], context)
        detected = torch.addmm(detected, self.detectors.weight[:, :SPAN], own).relu_()
        return (self.correction.weight @ detected).view(logits.shape)

    def matrices(self):
        """As the product reads them, in half precision."""
        lstm = self.memory
        layers = {name: (getattr(self, name).weight, getattr(self, name).bias) for name in ("entry", "middle", "rule")}
        layers["memory"] = torch.cat([lstm.weight_ih_l0, lstm.weight_hh_l0], 1), lstm.bias_ih_l0 + lstm.bias_hh_l0
        joined = {name: torch.cat([weight.T, bias[None]]) for name, (weight, bias) in layers.items()}
        joined["correction"] = torch.column_stack(
            [self.detectors.weight, self.detectors.bias, self.correction.weight.T]
        )
        return {name: matrix.detach().numpy().astype(np.float16) for name, matrix in joined.items()}


def _neighbourhoods(rows):
    padded = [nn.functional.pad(row, (REACH, REACH)) for row in rows]
    return torch.stack([row[..., offset : offset + BANDS] for row in padded for offset in range(SPAN)]).flatten(1)
