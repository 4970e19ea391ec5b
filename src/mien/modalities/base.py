"""What every modality provides. The defaults suit a photo."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from mien.faces import Faces
from mien.imaging.filters import Filters, filtered
from mien.media.frame import Frame, Playback, Recording, Sampling
from mien.media.kinds import Kind, kind_of
from mien.media.photo import Photo
from mien.media.series import read_folder
from mien.modalities import DEFAULT, ModalityName


@runtime_checkable
class Capture(Protocol):
    """More than a picture: a light field's views, or a picture with its temperatures."""

    @property
    def picture(self) -> np.ndarray:
        """RGB, in which faces are found."""

    @property
    def preview(self) -> np.ndarray:
        """The same view, at the least cost."""


type Scene = np.ndarray | Capture  # a decoded input
type Input = Photo | Capture
type Place = tuple[np.ndarray | None, float]  # a face's box, or None for the whole picture, and its roll


def picture_of(scene: Scene) -> np.ndarray:
    return scene if isinstance(scene, np.ndarray) else scene.picture


def preview_of(scene: Scene) -> np.ndarray:
    return scene if isinstance(scene, np.ndarray) else scene.preview


class Framing(Protocol):
    """What a reader's card says of its input."""

    @property
    def side(self) -> int: ...
    @property
    def margin(self) -> float: ...
    @property
    def parts(self) -> tuple[Any, ...]: ...
    @property
    def filters(self) -> Filters | None: ...


@dataclass(frozen=True)
class DecodeOptions:
    """What a user says of an input where it cannot say so itself."""

    units: str | None = None
    grid: str | int | tuple[int, int] | None = None
    depth: Photo | None = None
    all_in_focus: Photo | None = None
    swap_near_far: bool = False


NO_OPTIONS, FROM_START = DecodeOptions(), Playback()
FILE_OPTIONS = ("depth", "all_in_focus")


class Modality(ABC):
    noun = "a photo"
    finder = "default"  # the shipped model whose detector finds its faces
    suffixes: tuple[str, ...] = ()  # of its files that are neither photos nor videos
    measures: tuple[str, ...] = ()  # the fields of Faces that `measure` fills, and so its columns
    cannot_show: tuple[str, ...] = ()  # fields of Faces that stay empty, whatever a reader makes of them
    most_at_once = 1 << 16  # inputs in memory
    least_drawn_side = 256  # smaller pictures are enlarged for annotation, to leave space for text
    is_flat = True  # an input is one picture, so it may be a video's frame or a face's crop
    renders_faces = False  # `scene_of_crop` makes up what a crop lacks, so scores on crops are synthetic
    always_mirrors = False  # its readers' confidence says too little to spare the look at the mirrored crop
    negative_below = 0.0  # unless a face scores this much, the picture's negative is searched too

    def __init__(self, name: ModalityName) -> None:
        self.name = name
        self.is_default = name == DEFAULT  # plain face crops are its own data; other modalities only borrow them

    def recognises(self, given: Input) -> bool:
        """Whether an input says that it is of this modality."""
        return False

    def is_likely(self, path: Path, options: DecodeOptions) -> bool:
        """A weaker sign, which is enough for a path that is known to be one input."""
        return self.recognises(path)

    def is_one_input(self, folder: Path, options: DecodeOptions) -> bool:
        """Whether a folder is one input, once the user has chosen this modality."""
        return False

    def checked(self, options: DecodeOptions, *, is_chosen: bool) -> DecodeOptions:
        """With its own options parsed. Raises UsageError if they are wrong, or given for another modality."""
        return options

    def settings(self, options: DecodeOptions) -> dict[str, str | None]:
        """Those of its options that a run records only if it has such an input."""
        return {}

    def guess(self, path: Path, options: DecodeOptions) -> str | None:
        """What it takes an input to be where neither the input nor the options say, to follow "read as"."""
        return None

    @abstractmethod
    def decode(self, given: Input, options: DecodeOptions = NO_OPTIONS) -> Scene:
        """Raises InputError."""

    def kind_of(self, path: Path) -> Kind | None:
        """Whether it reads a file as one picture or as several, if at all."""
        return "photo" if path.suffix.lower() in self.suffixes else kind_of(path)

    def is_recording(self, array: np.ndarray) -> bool:
        """Whether an array holds several frames."""
        return False

    def frames(
        self, given: Recording, sampling: Sampling, options: DecodeOptions = NO_OPTIONS, playback: Playback = FROM_START
    ) -> Generator[Frame]:
        """Of a video or a folder of frames, as its models take them. Raises InputError on reaching damage."""
        assert isinstance(given, str)
        if Path(given).is_dir():
            return read_folder(given, sampling, playback)
        from mien.media.video import read_video  # FFmpeg takes a while to load

        return read_video(given, sampling, playback.after, threads=playback.threads, on_packet=playback.pulse)

    def clock_of(self, frame: Path) -> float | None:
        """When it was taken, in seconds, if its file says so exactly."""
        return None

    def from_camera(self, image: np.ndarray) -> np.ndarray:
        """A camera's RGB frame as its models take it."""
        return image

    def scene_of(self, frame: Frame) -> Scene:
        return frame.image

    def for_display(self, picture: np.ndarray) -> np.ndarray:
        return picture

    def is_negative(self, crop: np.ndarray) -> bool:
        """Whether the RGB crop of one face must be inverted."""
        return False

    def face_picture(self, scene: Scene, box: np.ndarray) -> np.ndarray:
        """Of a scene that is not flat: the RGB picture that best shows the expression of the face at `box`."""
        return picture_of(scene)

    def reader_input(self, scene: Scene, crop: np.ndarray, place: Place, framing: Framing) -> np.ndarray:
        """For the face at `place`, of which `crop` is the plain grey crop."""
        return filtered(crop, framing.filters)

    def measure(self, scene: Scene, faces: Faces) -> dict[str, np.ndarray]:
        """By field of Faces, those of `measures` that the scene holds."""
        return {}

    def scene_of_crop(self, crop: np.ndarray) -> Scene:
        """The RGB crop of a face in visible light, for a model of this modality to read."""
        return crop

    def augment_crop(self, crop: np.ndarray, random: np.random.Generator, *, is_borrowed: bool) -> np.ndarray:
        """A grey training crop, as it might have been on another day. A borrowed one is in visible light."""
        return crop

    def augment_scene(self, pixels: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, bool]:
        """A detector's RGB training picture, and whether its faces still count as faces."""
        return pixels, True
