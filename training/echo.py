"""Trains the echo suppressor's network, and writes apps/echo/weights.npz. Needs PyTorch and Debian's apt-get.

    python -m training.echo FOLDER

FOLDER receives the openly licensed speech and noise of training/corpus.py. None of the recordings on which the
canceller is measured is among them. The network learns from the product's own linear stage and features, so train
it again after changing either.
The package's weights were trained in stages, on similar calls and fewer noises, so this will not reproduce them.
"""

import argparse
from pathlib import Path

import numpy as np
import soxr
import torch
from scipy.fft import rfft
from torch import nn

from adaptive.apps.echo import network
from adaptive.apps.echo.bands import BANDS, pooling
from adaptive.apps.echo.canceller import PATH, framing
from adaptive.apps.echo.features import FEATURES
from adaptive.apps.echo.suppressor import Suppressor
from adaptive.cancellers.aligned.canceller import AlignedCanceller
from adaptive.dsp import stft
from adaptive.dsp.layers import as_weights
from scenes.calls import random_call
from scenes.sources import RATE
from training import corpus

BLOCKS = 1400  # in a call
CHUNK = 200  # blocks between two steps; the state carries over
SEGMENT = 50  # blocks over which the loss in decibels is taken
BATCH = 32
RATES, RATE_SHARES = (16000, 8000, 24000), (0.8, 0.06, 0.14)  # 24 kHz has the frames of 48 kHz
QUANTUM = 1 / 42  # features are kept as bytes
NOISE_KEPT = 0.03  # of the background's amplitude where there is echo, which would otherwise pump with the far end
COMPRESSION = 0.2  # the power of a band's power that stands for its loudness
HARM = 2.0  # turning the talker down costs this many times as much as leaving echo
DECIBEL_WEIGHT = 0.002
DEEPEST, CLEANEST = 1e-5, 3e-4  # errors below these shares of the call's and of the talker's power do not count


class Network(nn.Module):
    """apps/echo/network.py, for batches of sequences."""

    def __init__(self):
        super().__init__()
        self.summary = nn.Linear(FEATURES * BANDS, network.SUMMARY)
        self.memory = nn.GRU(network.SUMMARY, network.MEMORY)
        self.context = nn.Linear(network.MEMORY, network.CONTEXT * BANDS)
        self.hidden = nn.Linear(FEATURES - 1 + network.CONTEXT, network.HIDDEN)
        self.gain = nn.Linear(network.HIDDEN, 1, bias=False)

    def forward(self, features, state=None):
        """Gains[blocks, batch, BANDS], not yet limited to one, from features[blocks, batch, FEATURES * BANDS]."""
        memory, state = self.memory(self.summary(features).relu(), state)
        context = self.context(memory)
        rows = torch.cat([features[..., BANDS:], context], -1).view(-1, FEATURES - 1 + network.CONTEXT, BANDS)
        columns = rows.transpose(0, 1).flatten(1)
        hidden = torch.addmm(self.hidden.bias[:, None], self.hidden.weight, columns).relu_()
        logits = (self.gain.weight @ hidden).view(*features.shape[:2], BANDS) + context[..., :BANDS]
        return network.OVERSHOOT * logits.sigmoid(), state

    def matrices(self):
        """As the product stores them."""
        gru = self.memory
        layers = {
            "summary": (self.summary.weight, self.summary.bias),
            "driven": (gru.weight_ih_l0, gru.bias_ih_l0),
            "recalled": (gru.weight_hh_l0, gru.bias_hh_l0),
            "context": (self.context.weight, self.context.bias),
        }
        stacked = {name: torch.cat([weight.T, bias[None]]) for name, (weight, bias) in layers.items()}
        stacked["hidden"] = torch.cat([self.hidden.weight, self.hidden.bias[:, None], self.gain.weight.T], 1)
        return {name: matrix.detach().numpy().astype(np.float16) for name, matrix in stacked.items()}


def example(rng, voices, noises, weights):
    """A call's features, and the band powers of the linear stage's output, of the target, and of their product."""
    rate = rng.choice(RATES, p=RATE_SHARES)
    block, overlap = framing(rate)
    call = random_call(rng, voices, noises, BLOCKS * block / rate + 0.01)
    wanted = call.near + call.noise * (NOISE_KEPT if call.echo.any() else 1)
    mic, far, wanted = (soxr.resample(x, RATE, rate)[: BLOCKS * block].copy() for x in (call.mic, call.far, wanted))
    error, features = np.empty_like(mic), np.zeros((BLOCKS, FEATURES * BANDS), np.float32)
    report = AlignedCanceller(rate, block, 1, PATH).process(mic, far[None], error)
    suppressor = Suppressor(rate, block, overlap, 1, PATH.longest_delay, weights)
    suppressor.process(mic, error.copy(), report, features)

    window = stft.windows(2 * block, block, overlap)[0].astype(np.float32) / (mic.std() * block)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad([error, wanted], ((0, 0), (block, 0))), 2 * block, 1)
    left, target = rfft(frames[:, ::block] * window)
    products = np.stack([left * left.conj(), target * target.conj(), left * target.conj()], 1).real
    powers = products @ pooling(rate, 2 * block).T.astype(np.float32)
    return np.clip(np.round(features / QUANTUM), -127, 127).astype(np.int8), powers


def examples(count, voices, noises, seed=0):
    """Features[calls, BLOCKS, ...] and powers[calls, BLOCKS, 3, BANDS]."""
    untrained = as_weights(network.Weights, Network().matrices())
    features = np.empty((count, BLOCKS, FEATURES * BANDS), np.int8)
    powers = np.empty((count, BLOCKS, 3, BANDS), np.float32)
    for index in range(count):
        features[index], powers[index] = example(np.random.default_rng([seed, index]), voices, noises, untrained)
    return features, powers


def loss_of(gains, powers):
    """The error in each band's loudness, and the whole error of each segment in decibels."""
    left, target, cross = powers.unbind(2)
    gains = gains - (gains - 1).relu().detach()  # limited, but a gain past the limit can still be brought back
    least = DEEPEST / BANDS
    excess = (gains**2 * left + least) ** COMPRESSION - (torch.minimum(target, left) + least) ** COMPRESSION
    loudness = (excess**2 * torch.where(excess < 0, HARM, 1.0)).mean()
    errors = (gains**2 * left - 2 * gains * cross + target).relu() + CLEANEST * target
    segments = errors.sum(2).view(-1, SEGMENT, errors.shape[1]).mean(1) + DEEPEST
    decibels = 5 * (segments.log10().mean() + segments.mean(0).log10().mean())  # the second minds a short burst
    return 10 * loudness + DECIBEL_WEIGHT * decibels


def train(model, features, powers, batches, rate=6e-3):
    """Yields the loss of each batch of calls."""
    large = [p for p in model.parameters() if p.ndim == 2 and min(p.shape) >= BANDS]
    small = [p for p in model.parameters() if all(p is not q for q in large)]
    optimisers = [
        torch.optim.Muon(large, rate, weight_decay=0.03, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(small, rate, weight_decay=0),
    ]
    rng = np.random.default_rng(0)
    for batch in range(batches):
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min((batch + 1) / 5, 1, 1.5 * (1 - batch / batches))
        calls, state, losses = rng.choice(len(features), BATCH, replace=False), None, []
        for start in range(0, BLOCKS, CHUNK):
            given, truth = (
                torch.from_numpy(x[calls, start : start + CHUNK].swapaxes(0, 1).copy()) for x in (features, powers)
            )
            gains, state = model(given.float().mul_(QUANTUM), state)
            loss, state = loss_of(gains, truth), state.detach()
            model.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.3)
            for optimiser in optimisers:
                optimiser.step()
            losses.append(loss.item())
        yield np.mean(losses)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--calls", type=int, default=4000)
    parser.add_argument("--batches", type=int, default=900)
    arguments = parser.parse_args()
    share = corpus.unpack(arguments.folder)
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    model, data = Network(), examples(arguments.calls, corpus.voices(share), corpus.noises(share))
    for batch, loss in enumerate(train(model, *data, arguments.batches)):
        print(f"batch {batch}: loss {loss:.4f}")
    np.savez(Path(network.__file__).with_name("weights.npz"), **model.matrices())


if __name__ == "__main__":
    main()
