"""Train the denoiser's network, and write apps/denoiser/weights.npz.

    pip install torch piper-tts huggingface_hub
    MALLOC_MMAP_THRESHOLD_=1000000000 MALLOC_TRIM_THRESHOLD_=4000000000 python -m training.train FOLDER

It needs Debian 12's apt-get and dpkg, ffmpeg, 15 GB in FOLDER for the recordings, and 13 GB of memory. It takes about
45 minutes on one core that has bfloat16 instructions; the two settings save a fifth of that by keeping freed memory.
The seed fixes the examples and the first weights. The synthetic voices vary, and rounding differs between processors,
so the result is as good but not the same to the bit.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from scenes import mixtures

from . import corpus, readers
from .examples import FRAMES, Streams
from .loss import loss
from .model import Model

WEIGHTS = Path(__file__).resolve().parents[1] / "apps" / "denoiser" / "weights.npz"
SEED = 0
TALKERS, READERS, NOISES = 5000, 3000, 8000  # clips of ten seconds
STREAMS = 48
ROUNDS = 5000  # of one clip in each stream
UNROLLED = 64  # frames to a step; the LSTM's state carries on from one step to the next
LEARNING_RATE, WEIGHT_DECAY = 3e-3, 0.05
WARM_UP_ROUNDS, COOLING_SHARE = 4, 0.7


def make_streams(folder, rng):
    share = corpus.unpack(folder)
    talkers = mixtures.talkers(rng, corpus.voices(share), TALKERS)
    talkers += mixtures.talkers(rng, list(readers.voices(share)), READERS)
    recordings = corpus.noises(share)
    return Streams(rng, talkers, [mixtures.noise(rng, recordings, talkers) for _ in range(NOISES)], STREAMS)


def make_optimisers(model):
    """Muon for the large matrices, and Adam for the rest."""
    large = [weights for weights in model.parameters() if weights.ndim == 2 and min(weights.shape) > 32]
    small = [weights for weights in model.parameters() if not any(weights is other for other in large)]
    muon = torch.optim.Muon(large, weight_decay=WEIGHT_DECAY, ns_steps=4, adjust_lr_fn="match_rms_adamw")
    return muon, torch.optim.Adam(small)


def train_round(model, optimisers, streams, state):
    """Learn from one clip of each stream. Returns the mean loss and the LSTM's state."""
    features, moments, carried = streams.next_clips()
    state = state and tuple(part * carried[:, None] for part in state)
    losses = []
    for start in range(0, FRAMES, UNROLLED):
        frames = slice(start, start + UNROLLED)
        with torch.autocast("cpu", torch.bfloat16):
            logits, state = model(features[:, frames].transpose(0, 1).bfloat16().contiguous(), state)
        state = tuple(part.detach() for part in state)
        error = loss(logits.float(), moments[:, frames].transpose(0, 1))
        model.zero_grad()
        error.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.step()
        losses.append(error.item())
    return np.mean(losses), state


def train(streams, rounds, out):
    model = Model()
    optimisers, state, losses = make_optimisers(model), None, []
    for done in range(rounds):
        rate = LEARNING_RATE * min((done + 1) / WARM_UP_ROUNDS, 1, (1 - done / rounds) / COOLING_SHARE)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
        error, state = train_round(model, optimisers, streams, state)
        losses.append(error)
        if len(losses) == 100 or done == rounds - 1:
            print(f"round {done + 1} of {rounds}: loss {np.mean(losses):.4f}", flush=True)
            np.savez_compressed(out, **model.matrices())
            losses = []


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the recordings are unpacked, or already are")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(SEED)
    train(make_streams(arguments.folder, np.random.default_rng(SEED)), arguments.rounds, arguments.out)


if __name__ == "__main__":
    main()
