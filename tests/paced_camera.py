"""A video file that stands in for camera:0, at its own pace. As a script: paced_camera.py CLIP MIEN-ARGUMENTS..."""

import sys
import time

import av
import cv2


def paced_capture(clip, fps=30, frames=None):
    with av.open(str(clip)) as file:
        images = [frame.to_ndarray(format="bgr24") for frame in file.decode(video=0)]

    class Capture:
        released = False

        def __init__(self, number):
            self.number, self.count, self.started = number, 0, time.perf_counter()

        def isOpened(self):
            return self.number == 0

        def read(self):
            time.sleep(max(0, self.started + self.count / fps - time.perf_counter()))
            self.count += 1
            return self.count != frames, images[self.count % len(images)]

        def release(self):
            Capture.released = True

    return Capture


if __name__ == "__main__":
    from mien.__main__ import main

    cv2.VideoCapture = paced_capture(sys.argv.pop(1))
    main()
