"""Write the manifest that the shipped thermal model trains on: one day is held out, and some recordings validate.

usage: split_thermal.py LABELS.csv OUT.csv
"""

import sys
from pathlib import Path

from mien.datasets.manifest import read_manifest
from mien.datasets.splits import split_by_protocol, write_split

if __name__ == "__main__":
    write_split(Path(sys.argv[2]), split_by_protocol(read_manifest(Path(sys.argv[1])), "day=2024-03-03"))
