"""New tables."""

import csv
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from ...compiler.arrays import Array
from ..recording import Recording


def write_table(draft: Path, path: Path, names: Sequence[str], blocks: Iterable[Array], like: Recording | None) -> None:
    """A new table with a header row, and first the labels of `like`: tab-separated if named .tsv, else by commas."""
    labels = {c: like.channels[c].name for c in like.labels if like.channels[c].name not in names} if like else {}
    rows = like.label_rows(list(labels)) if like and labels else iter(())
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    with draft.open("w", encoding="latin-1", newline="") as file:  # labels keep their bytes, and names are in UTF-8
        header = [name.encode().decode("latin-1") for name in (*labels.values(), *names)]
        csv.writer(file, delimiter=separator, lineterminator="\n").writerow(map(as_text, header))
        for block in filter(len, blocks):
            frame = pl.from_numpy(block, orient="row").fill_nan(None)
            for index, cells in enumerate(zip(*itertools.islice(rows, len(block)), strict=True)):
                frame.insert_column(index, pl.Series(f"label {index}", [cell or None for cell in cells], pl.String))
            file.write(frame.write_csv(include_header=False, separator=separator))


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
