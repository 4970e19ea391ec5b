"""From the files and folders that a user names to the photos and videos among them."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mien.errors import UsageError
from mien.files import identity_of
from mien.media.camera import is_camera
from mien.media.kinds import Kind, is_own_output, kind_of
from mien.media.series import runs_in
from mien.wording import counted

_UNNAMED = Path("light-field")  # for a folder of views that is given as `.` or `..`


class Source(NamedTuple):
    path: str  # as given or found
    name: Path  # within the folder that it was found in
    kind: Kind


@dataclass
class Listing:
    sources: list[Source] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # why, by path

    def refusal(self, inputs: Iterable[str]) -> UsageError:
        """For inputs in which nothing was found."""
        files = counted(len(self.skipped), "file")
        return UsageError(f"no photos or videos in {', '.join(inputs)}; {files} skipped")


def list_sources(
    inputs: Iterable[str],
    kind_of: Callable[[Path], Kind | None] = kind_of,
    is_one_input: Callable[[Path], bool] = lambda folder: False,
    *,
    joins_frames: bool = False,
) -> Listing:
    """A named file is always listed, and so is a folder that cannot be opened: reading them gives the reason.

    Folders are searched in sorted order. A path, or a linked folder, that comes up twice is listed once.
    A folder that `is_one_input` counts as a photo. With `joins_frames`, a folder is the video of its numbered pictures.
    """
    listing, visited = Listing(), set[object]()

    def search(folder: str, name: Path, within: Path) -> None:
        try:
            with os.scandir(folder) as found:
                entries = sorted(found, key=lambda entry: entry.name)
        except OSError, ValueError:
            listing.sources.append(Source(folder, name, kind_of(Path(folder)) or "photo"))
            return
        if (identity := identity_of(folder)) in visited:
            return
        visited.add(identity)
        if is_one_input(Path(folder)):
            listing.sources.append(Source(folder, name if name.name not in ("", "..") else _UNNAMED, "photo"))
            return
        frames = {file for run in runs_in(Path(folder), kind_of) for file in run} if joins_frames else set()
        if frames:
            own = name if name.name not in ("", "..") else Path(Path(folder).resolve().name)
            listing.sources.append(Source(folder, own, "video"))
        for entry in entries:
            if Path(entry.path) in frames:
                continue
            name = within / entry.name
            if entry.name.startswith("."):
                listing.skipped[entry.path] = "hidden"
            elif Path(entry.path).is_dir():
                search(entry.path, name, name)
            elif (kind := kind_of(Path(entry.path))) and not is_own_output(Path(entry.path)):
                listing.sources.append(Source(entry.path, name, kind))
            else:
                listing.skipped[entry.path] = "made by mien" if kind else "not a photo or a video"

    inputs = list(inputs)
    keeps_names = sum(map(os.path.isdir, inputs)) > 1  # such as a folder for each participant
    for given in inputs:
        if is_camera(given):
            listing.sources.append(Source(given, Path(given.replace(":", "-")), "camera"))
        else:
            within = Path(Path(os.path.abspath(given)).name if keeps_names else "")  # noqa: PTH100 (it keeps links)
            search(given, Path(Path(given).name), within)
    first_of: dict[Path, Source] = {}
    for source in listing.sources:
        first_of.setdefault(Path(source.path).absolute(), source)
    listing.sources = list(first_of.values())
    return listing
