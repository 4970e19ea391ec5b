import io
import struct

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, TiffImagePlugin
from support import call_mien, number_in, numbered, read_rows

import mien
from benchmarks.clips import write_video
from mien.media.frame import Position, Sampling
from mien.media.kinds import is_multi_view, kind_of
from mien.media.photo import read_photo
from mien.media.video import read_stills, read_video

pillow_heif.register_heif_opener()


def stack(path, images=None, **options):
    first, *rest = map(Image.fromarray, numbered(4) if images is None else images)
    first.save(path, save_all=True, append_images=rest, **options)
    return path


def read(path, after=None, **sampling):
    frames = read_video(str(path), Sampling(**sampling), after)
    return [(frame.index, frame.time_s, number_in(frame.image)) for frame in frames]


@pytest.mark.parametrize("name", ["a.webp", "a.png", "a.avif"])
def test_an_animation_is_a_video_with_its_own_times(tmp_path, name):
    file = stack(tmp_path / name, duration=[100, 300, 50, 200])
    expected = [(0, 0, 0), (1, 0.1, 1), (2, 0.4, 2), (3, 0.45, 3)]
    assert (kind_of(file), read(file)) == ("video", expected)
    assert read(file, start=0.1, end=0.45) == expected[1:3]
    assert read(file, Position(1, 0.1)) == expected[2:]
    assert read(file, fps=5) == expected[::2]
    assert [(at, number_in(image)) for at, image in read_stills(str(file), [0.45, 0.1])] == [(0.1, 1), (0.45, 3)]


@pytest.mark.parametrize("name", ["a.tif", "a.heic"])
def test_pages_ask_for_their_rate(tmp_path, name):
    file = stack(tmp_path / name)
    assert (kind_of(file), read(file, rate=4)) == ("video", [(page, page / 4, page) for page in range(4)])
    with pytest.raises(mien.InputError, match=r"several pictures.*--rate"):
        read(file)


@pytest.mark.parametrize("name", ["a.tif", "a.heic", "a.webp", "a.png", "a.avif", "a.gif"])
def test_none_passes_for_one_photo(tmp_path, analyzer, name):
    file = stack(tmp_path / name)
    with pytest.raises(mien.InputError, match="several frames or pages"):
        analyzer(file.read_bytes())
    with pytest.raises(mien.InputError, match=r"Analyzer\.stream"):
        analyzer(file)


def test_a_heif_sequence_is_a_video(tmp_path):
    file = write_video(tmp_path / "a.mp4", numbered(4), muxing={"brand": "msf1"}).rename(tmp_path / "a.heic")
    assert (kind_of(file), [number for *_, number in read(file)]) == ("video", [0, 1, 2, 3])
    with pytest.raises(mien.InputError, match="HEIF sequence"):
        read_photo(file)


def test_previews_and_gain_maps_are_no_pictures(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as pages:
        for is_preview, image in enumerate(numbered(2)):
            pages.write(image, subfiletype=is_preview)
    for file in (tmp_path / "a.tif", stack(tmp_path / "a.mpo", numbered(2))):
        assert (kind_of(file), number_in(read_photo(file)), is_multi_view(file)) == ("photo", 0, False)


@pytest.mark.parametrize(("has_exif", "shrink", "kind"), [(True, 4, "photo"), (True, 1, "video"), (False, 4, "video")])
def test_a_cameras_tiff_has_an_unmarked_thumbnail(tmp_path, has_exif, shrink, kind):
    photo = Image.fromarray(next(iter(numbered(1))))
    with TiffImagePlugin.AppendingTiffWriter(file := io.BytesIO()) as pages:
        photo.save(
            pages, "TIFF", tiffinfo={ExifTags.IFD.Exif: {ExifTags.Base.ISOSpeedRatings: 100}} if has_exif else {}
        )
        pages.newFrame()
        photo.reduce(shrink).save(pages, "TIFF")
        pages.newFrame()
    (tmp_path / "a.tif").write_bytes(file.getvalue())
    assert kind_of(tmp_path / "a.tif") == kind


def grouped_heic(path, count, kind, items):
    """With one group of its images, the first of which is item 1."""
    content = stack(path, numbered(count)).read_bytes()
    group = struct.pack(f">I4s3I{len(items)}I", 20 + 4 * len(items), kind, 0, 99, len(items), *items)
    box, meta = struct.pack(">I4s", 8 + len(group), b"grpl") + group, content.index(b"meta") - 4
    end = meta + int.from_bytes(content[meta : meta + 4])
    # The pixels stay where they are, and a larger copy of the description follows them.
    moved = (end - meta + len(box)).to_bytes(4) + content[meta + 4 : end] + box
    path.write_bytes(content[: meta + 4] + b"free" + content[meta + 8 :] + moved)
    return path


@pytest.mark.parametrize(
    ("count", "group", "items", "kind", "is_named"),
    [
        (2, b"ster", [1, 2], "photo", True),
        (3, b"ster", [2, 3], "photo", True),
        (2, b"altr", [2, 1], "photo", False),
        (3, b"ster", [1, 2], "video", False),
        (3, b"altr", [2, 3], "video", False),
    ],
)
def test_a_spatial_heic_is_one_photo(tmp_path, count, group, items, kind, is_named):
    file = grouped_heic(tmp_path / "a.heic", count, group, items)
    assert (kind_of(file), is_multi_view(file)) == (kind, is_named)
    if kind == "photo":
        assert number_in(read_photo(file.read_bytes())) == 0


def test_a_stereo_mpo_is_read_as_a_viewer_shows_it_and_named(tmp_path):
    content = bytearray((pair := stack(tmp_path / "a.mpo", numbered(2))).read_bytes())
    struct.pack_into(
        "<I", content, content.rindex(struct.pack("<I", 0x030000), 0, content.index(b"\xff\xdb")) + 16, 0x020002
    )
    pair.write_bytes(content)
    assert number_in(read_photo(bytes(content))) == 0
    result = call_mien("predict", pair)
    assert [row["status"] for row in read_rows(result.stdout)] == ["no_face"]
    assert "a.mpo as a plain photo, without the other views" in result.stderr


def test_the_still_before_an_animated_png_is_no_frame(tmp_path):
    file = stack(tmp_path / "a.png", default_image=True, duration=100)
    assert read(file) == [(0, 0, 1), (1, 0.1, 2), (2, 0.2, 3)]


def test_each_page_keeps_its_own_sixteen_bits(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tif"), [image.astype(np.uint16) + 5000 for image in list(numbered(4))[1:]])
    assert [number for *_, number in read(tmp_path / "a.tif", rate=1)] == [1, 2, 3]


@pytest.mark.filterwarnings("ignore:.*(EXIF|Trunc)")
@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_a_cut_stack_keeps_its_frames_and_then_fails(tmp_path, name):
    file, frames = stack(tmp_path / name, numbered(20), duration=100), []
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(mien.InputError, match="cut short after"):
        frames.extend(read_video(str(file), Sampling(rate=10)))
    assert kind_of(file) == "video"
    assert len(frames) > 5 and [number_in(frame.image) for frame in frames] == list(range(len(frames)))


def test_predict_reads_every_page_as_one_person(tmp_path, astronaut):
    file = stack(tmp_path / "a.tif", [astronaut[:256, left : left + 256] for left in (96, 98, 100)])
    outputs = ["--out", tmp_path / "a.csv", "--annotate", tmp_path / "out", "--report", tmp_path / "a.html"]
    call_mien("predict", file, "--rate", 10, *outputs)
    rows = read_rows(tmp_path / "a.csv")
    assert [(row["frame"], float(row["time_s"])) for row in rows] == [("0", 0), ("1", 0.1), ("2", 0.2)]
    assert len({row["track"] for row in rows}) == 1
    assert len(list(read_video(str(next((tmp_path / "out").glob("*.mp4"))), Sampling()))) == 3
    assert "<img" in (tmp_path / "a.html").read_text(encoding="utf-8")
