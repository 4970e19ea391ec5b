"""What the API takes and gives."""

from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, Field, create_model

from mien.faces import COLUMNS
from mien.modalities import AUTO, NAMES

_Modality: Any = Literal[AUTO, *NAMES]


class _ForRows(BaseModel, extra="forbid"):
    points: Annotated[bool, Field(description="Also give the 68 points of each face.")] = False
    previews: Annotated[bool, Field(description="Also give what the page shows: pictures, and lines to draw.")] = False

    @property
    def optional(self) -> tuple[str, ...]:
        return ("points",) if self.points else ()


class Upload(_ForRows):
    file: UploadFile = Field(description="A photo, a video, a thermal file, a light field, or a zip of any of them.")
    modality: _Modality = Field(AUTO, description="auto knows thermal cameras' own files, zipped views and .mat files.")
    crops: Annotated[bool, Field(description="The picture is one face already.")] = False
    min_score: Annotated[float | None, Field(ge=0.01, le=1, description="How sure the detector must be.")] = None
    min_face: Annotated[float | None, Field(ge=1, le=10**5, description="The smallest face to find, in pixels.")] = None
    main_face: Annotated[bool, Field(description="Keep one person of a video, and a photo's largest face.")] = False
    rate: Annotated[float | None, Field(ge=0.001, le=10**4, description="Frames a second, if it has no times.")] = None
    fps: Annotated[float | None, Field(ge=0.001, le=1000, description="Frames to read in each second of video.")] = None
    grid: Annotated[str | None, Field(max_length=8, description="Of a mosaic or lenslet image, such as 9x9.")] = None
    units: Annotated[str | None, Field(max_length=40, description="Of thermal values, such as centikelvin.")] = None
    member: Annotated[str | None, Field(description="Of a zip, the one file or folder to read.")] = None


class StudyUpload(BaseModel, extra="forbid"):
    file: UploadFile = Field(description="A zip of events files, with the table of faces in its folder `tables`.")
    baseline: str | None = Field(None, description="FROM:TO in seconds from each onset, or a condition.")
    window: str | None = Field(None, description="FROM:TO in seconds from each onset, in place of the event's length.")
    neutral: str | None = Field(None, description="A word in the names of the recordings that are the baseline.")
    unit: str | None = Field(None, description="Of the events' times, such as ms or 25fps.")
    video_start: str | None = Field(None, description="The time on the events' clock at which each video starts.")
    tier: str | None = Field(None, description="The ELAN tier or PsychoPy stimulus that holds the events.")
    column: str = Field("", description="The events' own column names, as condition=emotion,onset=start.")


class LiveFrame(_ForRows):
    file: Annotated[UploadFile, Field(description="The camera's latest picture.")]
    frame: Annotated[int, Field(ge=0, le=10**9, description="Its number.")]
    time_s: Annotated[float, Field(ge=0, le=10**7, description="Its time, which must rise.")]


# Columns that the model names are matched by their pattern, since an upload may choose another model.
# So are the points, which are too many to list. A title shows the names to a reader.
_FAMILIES = {col.field: (str(col.name).format(".+"), str(col.name).format("…")) for col in COLUMNS if col.each}
_FAMILIES |= {"actions": ("au[0-9]+", "au…"), "points": ("[xy]_[0-9]+", "x_0 … y_67")}
_NUMBER = {"anyOf": [{"type": "number"}, {"type": "null"}]}
_PATTERNS: Any = {
    f"^{family[0]}$": _NUMBER | {"title": family[1], "description": column.description}
    for column in COLUMNS
    if (family := _FAMILIES.get(column.field))
}
_FIELDS: Any = {
    name: (column.kind | None, Field(... if column.shown == "always" else None, description=column.description))
    for column in COLUMNS
    if column.shown != "on request"
    for name in column.names(None)
}
RowSchema: Any = create_model("Row", __config__={"json_schema_extra": {"patternProperties": _PATTERNS}}, **_FIELDS)


class Table(BaseModel):
    rows: Annotated[list[RowSchema], Field(description="Each has all columns of the table.")]
    preview: dict[str, Any] | None = Field(None, description="If previews were asked for: JPEGs as data URIs.")
    skipped: list[str] | None = Field(None, description="The files of a zip that were not read.")
    notices: list[str] | None = Field(None, description="What else to know about the rows.")


class StudyFiles(BaseModel):
    files: Annotated[dict[str, str], Field(description="The texts of report.html, trials.csv and curves.csv.")]
    notices: Annotated[list[str], Field(description="What was left out or assumed.")]


class JobState(BaseModel):
    id: str
    status: Literal["waiting", "running", "done", "failed"]
    progress: Annotated[float, Field(description="From 0 to 1.")]
    detail: Annotated[str | None, Field(description="Why it failed.")] = None


class Refusal(BaseModel):
    detail: str
