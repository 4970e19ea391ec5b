"""Write one input of each kind that the docs speak of, made from public-domain portraits.

usage: sample_inputs.py DIR
"""

import sys
from pathlib import Path

import av
import cv2
import numpy as np
from matplotlib import cbook
from PIL import Image
from skimage import data

from mien.modalities.lightfield.render import portrait_field


def write_samples(folder: Path) -> None:
    def save(name: str, pixels: np.ndarray) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name)

    collins, hopper = data.astronaut(), np.asarray(Image.open(cbook.get_sample_data("grace_hopper.jpg")))[:512]
    party = np.hstack([hopper, collins])
    save("party.jpg", party)
    save("some/folder/collins.jpg", collins)
    for person in range(5):  # five sizes stand in for five people
        for name, portrait in (("happy", collins), ("neutral", hopper)):
            save(f"my-faces/{name}/{person}/1.jpg", cv2.resize(portrait, (256 + 32 * person,) * 2))

    with av.open(str(folder / "interview.mp4"), "w") as file:
        stream = file.add_stream("libx264", 30, width=496, height=256)
        for left in range(30):
            frame = np.ascontiguousarray(party[::2, left : left + 992 : 2])
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        file.mux(stream.encode())

    views = portrait_field(np.ascontiguousarray(collins[20:240, 120:330]), np.array([58, 42, 150, 158]), 1).views
    for number, view in enumerate(views.reshape(-1, *views.shape[2:])):
        save(f"field/input_Cam{number:03}.png", view)
    (folder / "field" / "parameters.cfg").write_text("[extrinsics]\nnum_cams_x = 5\nnum_cams_y = 5\n")
    save("mosaic.png", np.vstack([np.hstack(list(row)) for row in views]))

    # Not a thermal image: a portrait's brightness as degrees, in a room at 21.
    grey = cv2.resize(
        cv2.cvtColor(collins[10:330, 104:344], cv2.COLOR_RGB2GRAY), (120, 160), interpolation=cv2.INTER_AREA
    )
    grey[:100] *= cv2.ellipse(np.zeros_like(grey), (60, 55), (26, 40), 0, 0, 360, 1, -1)[:100]
    np.save(folder / "frame.npy", celsius := 21 + cv2.GaussianBlur(grey, (0, 0), 0.8) / 15.5)
    np.save(folder / "recording.npy", np.repeat([celsius, celsius - 0.5], 9, axis=0))
    (folder / "stress.tsv").write_text("onset\tduration\ttrial_type\n1\t1\tstress\n")


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]))
