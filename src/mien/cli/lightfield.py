"""mien lightfield depth|refocus|all-in-focus"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mien.cli.messages import say
from mien.cli.options import PATH, depth_option, grid_option, overwrite_option, refuse_to_replace, swap_option
from mien.errors import UsageError
from mien.files import writing
from mien.wording import counted

if TYPE_CHECKING:
    import numpy as np

    from mien.modalities.lightfield.field import LightField

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")


@click.group()
def lightfield() -> None:
    """Depth and focus from a light field's views.

    INPUT is a folder of views, a .npy or .mat array, or a mosaic or lenslet image with its --grid.
    """


def _optics(out_help: str) -> Callable[[Callable[..., None]], click.Command]:
    def command(function: Callable[..., None]) -> click.Command:
        out = click.option("--out", type=PATH, required=True, metavar="FILE", help=out_help)
        return lightfield.command()(
            click.argument("source", type=PATH, metavar="INPUT")(
                out(grid_option(swap_option(overwrite_option(function))))
            )
        )

    return command


@_optics(".pfm or .npy for numbers, .png for colours.")
@click.option("--confidence", type=PATH, metavar="FILE", help="Also write how far to trust each pixel, from 0 to 1.")
def depth(
    source: Path, out: Path, grid: str | None, swap_near_far: bool, overwrite: bool, confidence: Path | None
) -> None:
    """Write each pixel's disparity: how far it moves from one view to the next. Higher is nearer.

    Example: mien lightfield depth cotton/ --out disparity.pfm --confidence confidence.png
    """
    from mien.modalities.lightfield.formats.maps import check_map_name, write_map

    if confidence and confidence.resolve() == out.resolve():
        raise UsageError("--out and --confidence name one file")
    for path in filter(None, (out, confidence)):
        check_map_name(path)
        _check_target(path, overwrite, source)
    field = _read(source, grid, swap_near_far)
    low, high = write_map(out, field.disparity)
    if confidence:
        write_map(confidence, field.confidence, (0, 1))
    say(f"Wrote {out}: disparities from {low:.2f} (far) to {high:.2f} (near).")


@_optics("A picture.")
@click.option("--disparity", type=float, metavar="D", help="The disparity of the plane to focus on.")
@click.option("--at", type=(int, int), metavar="X Y", help="Or a pixel to focus on; by default the middle one.")
@click.option("--aperture", type=click.FloatRange(0, 1), default=1.0, help="1 takes all views, and 0 only the centre.")
@depth_option
def refocus(
    source: Path,
    out: Path,
    grid: str | None,
    swap_near_far: bool,
    overwrite: bool,
    disparity: float | None,
    at: tuple[int, int] | None,
    aperture: float,
    depth: Path | None,
) -> None:
    """Write the picture that a lens would take, focused on one plane.

    Example: mien lightfield refocus cotton/ --at 120 80 --out near.png
    """
    if disparity is not None and at:
        raise UsageError("give --disparity or --at, not both")
    _check_picture(out, overwrite, source, depth)
    field = _read(source, grid, swap_near_far, depth)
    if disparity is None:
        height, width = field.centre.shape[:2]
        disparity = field.disparity_at(*at or (width // 2, height // 2))
    _save(out, field.refocus(disparity, aperture))
    say(f"Wrote {out}, focused at disparity {disparity:.2f}.")


@_optics("A picture.")
@depth_option
def all_in_focus(
    source: Path, out: Path, grid: str | None, swap_near_far: bool, overwrite: bool, depth: Path | None
) -> None:
    """Write a picture that is sharp at every depth, with less noise than one view.

    Example: mien lightfield all-in-focus mosaic.png --grid 9x9 --out sharp.png
    """
    _check_picture(out, overwrite, source, depth)
    _save(out, _read(source, grid, swap_near_far, depth).all_in_focus)
    say(f"Wrote {out}.")


def _read(source: Path, grid: str | None, swap_near_far: bool, depth: Path | None = None) -> LightField:
    from mien.modalities.lightfield.formats.read import read_light_field

    field = read_light_field(source, grid, depth=depth, swap_near_far=swap_near_far)
    (rows, columns, height, width), dark = field.views.shape[:4], (~field.usable).sum()
    left_out = f"; {counted(dark, 'is', 'are')} dark, and left out" if dark else ""
    say(f"Read {rows}x{columns} views of {width}x{height} pixels{left_out}.")
    return field


def _check_picture(out: Path, overwrite: bool, source: Path, depth: Path | None) -> None:
    if out.suffix.lower() not in _PICTURE_SUFFIXES:
        raise UsageError(f"cannot tell the format of {out}; end its name with {', '.join(_PICTURE_SUFFIXES)}")
    _check_target(out, overwrite, source, depth)


def _check_target(out: Path, overwrite: bool, source: Path, *others: Path | None) -> None:
    from mien.modalities.lightfield.formats.folder import numbered_pictures

    refuse_to_replace(out, overwrite, source, *others, *(numbered_pictures(source) if source.is_dir() else ()))


def _save(out: Path, image: np.ndarray) -> None:
    from PIL import Image

    with writing(out) as file:
        Image.fromarray(image).save(file, quality=95)
