"""Write COCO files for a folder of photos without people: the last 30 by name for testing, the rest for training.

usage: split_no_people.py PHOTOS OUT
"""

import shutil
import sys
from pathlib import Path

from mien.datasets.coco import write_faceless

HELD_OUT = 30


def split_no_people(folder: Path, out: Path) -> None:
    photos = sorted(folder.iterdir())
    for split, part in (("train", photos[:-HELD_OUT]), ("test", photos[-HELD_OUT:])):
        (out / split).mkdir(parents=True, exist_ok=True)
        for photo in part:
            shutil.copyfile(photo, out / split / photo.name)
        write_faceless(out / f"{split}.json", (photo.name for photo in part))


if __name__ == "__main__":
    split_no_people(Path(sys.argv[1]), Path(sys.argv[2]))
