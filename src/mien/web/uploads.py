"""An upload as something that the analyzer can read. Nothing that a client sends becomes a path as it is."""

import re
import shutil
import zipfile
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import unquote

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from mien.datasets.pictures import is_visible
from mien.errors import InputError
from mien.media.photo import reading

MOST_MEMBERS = 2000
ZIP_MAGIC = b"PK\3\4"


def name_of(file: UploadFile) -> str:
    """Browsers and curl escape three characters of a file's name, and no others."""
    return re.sub("%(22|0D|0A)", lambda found: unquote(found[0]), file.filename or "upload")


def plain_name(name: str) -> str:
    """The last part of a name, with nothing that a file system could take for more than a name."""
    plain = re.sub(r"[^\w.-]", "_", re.split(r"[/\\]", name)[-1])[-60:].strip(".")
    return plain if plain == "parameters.cfg" or plain.startswith("input_Cam") else f"_{plain}"  # never Windows's CON


def store(file: IO[bytes], name: str, folder: Path) -> Path:
    file.seek(0)
    with (path := folder / plain_name(name)).open("xb") as copy:
        shutil.copyfileobj(file, copy)
    return path


def is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(ZIP_MAGIC)) == ZIP_MAGIC


def check_zip(path: Path, most_bytes: int) -> None:
    """By its directory. Python's zipfile reads no more of a member than that states."""
    with reading(b"", "damaged zip"), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    if len(members) > MOST_MEMBERS or sum(member.file_size for member in members) > most_bytes:
        raise HTTPException(413, f"the zip holds over {MOST_MEMBERS:,} files or {most_bytes / 10**6:,g} MB")
    # The other methods inflate a whole block at once, however large.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError("the zip is not compressed by the usual method, deflate")


def unzip(path: Path) -> dict[Path, str]:
    """Each file and folder that was made, with its name in the zip. No folder lies in another."""
    made, folders = dict[Path, str](), dict[PurePosixPath, Path]()
    with reading(b"", "damaged zip"), zipfile.ZipFile(path) as archive:
        for number, member in enumerate(sorted(archive.infolist(), key=lambda each: each.filename)):
            place = PurePosixPath(member.filename.replace("\\", "/"))
            if member.is_dir() or not all(map(is_visible, set(place.parts) - {".."})):
                continue
            if place.parent not in folders:
                folders[place.parent] = path.with_name(str(len(folders))) / plain_name(place.parent.name)
                folders[place.parent].mkdir(parents=True)
                made[folders[place.parent]] = str(place.parent)
            folder, name = folders[place.parent], place.name
            if (folder / plain_name(name)).exists():  # as `a b.jpg` after `a_b.jpg`
                name = f"{place.stem}-{number}{place.suffix}"
            with archive.open(member) as file:
                made[store(file, name, folder)] = str(place)
    if not made:
        raise InputError("the zip holds no files")
    return made
