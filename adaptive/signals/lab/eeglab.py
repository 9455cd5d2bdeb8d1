"""EEGLAB: a MATLAB file, with the samples inside or in a .fdt beside it.

A copy keeps every field, where MNE would write only those that it knows: ICA weights, history and the events' own.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import mne
import numpy as np
import scipy.io

from ...compiler.arrays import Array
from ..binary import write_frames
from ..recording import Replacement
from . import writing
from .raw import STORED, RawFile, epochs_refused

_MICROVOLT = 1e-6


class EeglabFile(RawFile):
    def __init__(self, path: Path) -> None:
        try:
            raw = mne.io.read_raw_eeglab(path, verbose="error")
        except TypeError as error:
            raise epochs_refused(path) if "trials" in str(error) else error from None
        super().__init__(path, raw, _MICROVOLT)

    def parts_of_copy(self, path: Path) -> list[Path]:
        return [path.with_suffix(".fdt")] if path.suffix == ".set" and self.parts else super().parts_of_copy(path)

    def rewrite(self, draft: Path, path: Path, replacements: Sequence[Replacement]) -> int:
        if path.suffix != ".set":
            return super().rewrite(draft, path, replacements)
        # EEGLAB computes the activations of the components anew when they are empty.
        fields: dict[str, str | Array] = {"filename": path.name, "icaact": np.zeros((0, 0))}
        if self.parts:
            write_frames(samples := draft.with_suffix(".fdt"), self.cleaned(replacements), STORED["single"])
            fields |= {"data": samples.name, "datfile": samples.name}
        inside = [] if self.parts else replacements
        with writing(path):
            if h5py.is_hdf5(self.path):
                _copy_hdf5(self.path, draft, fields, inside)
            else:
                _copy_mat(self.path, draft, fields, inside, set(self.raw.annotations.description))
        return 0


def _copy_mat(
    source: Path, draft: Path, fields: dict[str, str | Array], inside: Sequence[Replacement], event_names: set[str]
) -> None:
    loaded = scipy.io.loadmat(source, mat_dtype=True, appendmat=False)
    variables = {name: _writable(value) for name, value in loaded.items() if not name.startswith("__")}
    dataset: Any = variables["EEG"][0, 0] if "EEG" in variables else variables
    for name in fields.keys() & (dataset.dtype.names if "EEG" in variables else dataset):
        dataset[name] = fields[name]
    for replacement in inside:
        _store(dataset["data"].T, replacement)
    # MATLAB stores a whole double as an integer, which SciPy cannot. As a double, MNE would rename event 1 to "1.0".
    for event in dataset["event"].flat if event_names else ():
        if (code := event["type"]).dtype.kind == "f" and code.size == 1 and f"{code.item():.15g}" in event_names:
            event["type"] = code.astype(np.int32) if code.item().is_integer() else code
    scipy.io.savemat(draft, variables, appendmat=False, long_field_names=True)


def _store(samples: Any, replacement: Replacement) -> None:
    """Put new channels into an array or an HDF5 dataset of [frames, channels]."""
    start = 0
    for block in replacement.blocks:
        frames = samples[start : start + len(block)]
        frames[:, replacement.columns] = block
        samples[start : start + len(block)], start = frames, start + len(block)


def _writable(value: Any) -> Any:
    """SciPy reads a struct with no fields as None, and writes one from an empty dict."""
    if not (isinstance(value, np.ndarray) and value.dtype.hasobject):
        return value
    if not value.dtype.names and value.size == 1 and value.item() is None:
        return {}
    for cells in [value[name] for name in value.dtype.names] if value.dtype.names else [value]:
        for place in np.ndindex(cells.shape):
            cells[place] = _writable(cells[place])
    return value


def _copy_hdf5(source: Path, draft: Path, fields: dict[str, str | Array], inside: Sequence[Replacement]) -> None:
    """MATLAB's version 7.3, which stores arrays transposed, text as UTF-16, and an empty array as its shape."""
    shutil.copyfile(source, draft)
    with h5py.File(draft, "r+") as file:
        dataset = file.get("EEG", file)
        for replacement in inside:
            _store(dataset["data"], replacement)
        for name in fields.keys() & dataset.keys():
            del dataset[name]
            if isinstance(value := fields[name], str):
                dataset[name] = np.frombuffer(value.encode("utf-16-le"), "<u2")[:, None]
                dataset[name].attrs.update(MATLAB_class=np.bytes_("char"), MATLAB_int_decode=np.int32(2))
            else:
                dataset[name] = np.array(value.shape, np.uint64)
                dataset[name].attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_empty=np.uint8(1))
