"""Write demo photos, made of the public-domain pictures that scikit-image and Matplotlib ship.

usage: demo_photos.py FOLDER
"""

import sys
from pathlib import Path

from matplotlib import cbook
from PIL import Image
from skimage import data


def write_demo_photos(folder: Path) -> None:
    astronaut = Image.fromarray(data.astronaut())
    hopper = Image.open(cbook.get_sample_data("grace_hopper.jpg"))
    group = Image.new("RGB", (1040, 400))
    group.paste(astronaut.crop((60, 0, 400, 400)), (0, 0))
    group.paste(hopper.resize((341, 400)), (340, 0))
    group.paste(astronaut.rotate(12).convert("L").crop((40, 50, 400, 450)), (680, 0))
    folder.mkdir(parents=True, exist_ok=True)
    photos = {"astronaut": astronaut, "hopper": hopper, "group": group, "rocket": Image.fromarray(data.rocket())}
    for name, photo in photos.items():
        photo.save(folder / f"{name}.jpg", quality=92)


if __name__ == "__main__":
    write_demo_photos(Path(sys.argv[1]))
