"""Write pictures of animals and things without people, from which the detector's stages learn what is no face.

usage: stamp_scenes.py STAMPS BACKGROUNDS OUT

STAMPS is the folder of Tux Paint's stamps, most of which are cut-out photos. BACKGROUNDS holds photos without people.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mien.datasets.coco import write_faceless

# The other folders have dolls, statues or portraits.
THINGS = ("clothes", "food", "hobbies", "household", "plants", "sports", "vehicles")
SCENES, SIZE, ANIMAL_SHARE, STAMPS_IN_A_SCENE = 1500, (400, 320), 0.6, 3
STAMP_SIDES = (110, 520)


def photos_in(folders: list[Path]) -> list[Path]:
    return sorted(path for folder in folders for path in folder.rglob("*.png") if "cartoon" not in path.parts)


def write_scenes(stamps: Path, backgrounds: Path, out: Path) -> None:
    random, places = np.random.default_rng(0), sorted(backgrounds.iterdir())
    animals, things = photos_in([stamps / "animals"]), photos_in([stamps / name for name in THINGS])
    if not (animals and things):
        sys.exit(f"{stamps} lacks Tux Paint's folders of stamps, such as animals and food")
    (out / "train").mkdir(parents=True, exist_ok=True)
    names = [f"stamps-{number}.jpg" for number in range(SCENES)]
    for name in names:
        place = Image.open(random.choice(places)).convert("RGB")
        scene = ImageOps.fit(place, SIZE, bleed=random.uniform(0, 0.35), centering=tuple(random.random(2)))
        # The largest first, so that it hides no other.
        for side in sorted(np.exp(random.uniform(*np.log(STAMP_SIDES), STAMPS_IN_A_SCENE)).astype(int), reverse=True):
            stamp = Image.open(random.choice(animals if random.random() < ANIMAL_SHARE else things)).convert("RGBA")
            stamp = ImageOps.contain(stamp, (side, side))
            stamp = stamp.rotate(random.normal(0, 15), Image.Resampling.BICUBIC, expand=True)
            corner = random.random(2) * np.subtract(SIZE, stamp.size)
            scene.paste(stamp, tuple(corner.astype(int).tolist()), stamp)
        scene.save(out / "train" / name, quality=88)
    write_faceless(out / "train.json", names)


if __name__ == "__main__":
    write_scenes(*map(Path, sys.argv[1:]))
