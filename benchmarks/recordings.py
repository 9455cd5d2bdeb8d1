"""The real recordings that benchmarks and tests read from the folder `ADAPTIVE_DATA`.

`python -m benchmarks.recordings` compares that folder with the manifest, `recordings.csv`.
"""

import csv
import hashlib
import os
import sys
from pathlib import Path

MANIFEST = Path(__file__).resolve().with_suffix(".csv")
DATA = Path(os.environ.get("ADAPTIVE_DATA", MANIFEST.parents[2] / "shared" / "data"))


def manifest():
    """Each recording's row, by its name in the folder."""
    with MANIFEST.open(encoding="utf-8", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def faults(folder, rows):
    """A line for each recording that is absent, or is not the one on which the figures were measured."""
    for name, row in rows.items():
        source = f"{row['repository']} at {row['commit']}, {row['path']} (preparation: {row['preparation']})"
        if not (folder / name).is_file():
            yield f"Missing {name}: from {source}"
        elif hashlib.sha256((folder / name).read_bytes()).hexdigest() != row["sha256"]:
            yield f"Different {name}: from {source}"


if __name__ == "__main__":
    found = list(faults(DATA, rows := manifest()))
    print(*found, f"{len(rows) - len(found)} of {len(rows)} recordings in {DATA} are as listed.", sep="\n")
    sys.exit(bool(found))
