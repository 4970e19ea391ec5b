"""From a zip of a study's rows and events to its report and tables."""

import html
import tempfile
from pathlib import Path
from typing import Any

import mien
from mien.errors import MienError, UsageError
from mien.web.shapes import StudyUpload
from mien.web.uploads import check_zip, store, unzip

_OUTPUTS = {"report": "report.html", "trials": "trials.csv", "curves": "curves.csv"}


def study_of(sent: StudyUpload, scratch: Path, most_bytes: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        check_zip(path := store(sent.file.file, "study.zip", Path(folder)), most_bytes)
        names = {place: name for place, name in unzip(path).items() if place.is_file()}

        def as_sent(text: str, *, is_html: bool = False) -> str:
            """The user knows a file by its name in the zip, and is not to learn the server's folders."""
            for place in sorted(names, reverse=True):  # `a.csv.txt` before `a.csv`
                text = text.replace(str(place), html.escape(names[place]) if is_html else names[place])
            return text

        tables = [place for place, name in names.items() if name.startswith("tables/") and name.endswith(".csv")]
        if not tables or not (events := [place for place in names if place not in tables]):
            raise UsageError("a study's zip needs a CSV table of faces in its folder `tables`, and an events file")
        pairs = (pair.partition("=") for pair in sent.column.split(",") if pair.strip())
        options = sent.model_dump(exclude={"file", "column"})
        outputs = {output: Path(folder, name) for output, name in _OUTPUTS.items()}
        try:
            study = mien.summarize(
                tables, events=events, columns={a.strip(): b.strip() for a, _, b in pairs}, **options
            )
            study.write(**outputs, overwrite=False)
        except MienError as error:
            raise UsageError(as_sent(str(error))) from error
        files = {each.name: each.read_bytes().decode() for each in outputs.values()}
        files["report.html"] = as_sent(files["report.html"], is_html=True)
        return {"files": files, "notices": [as_sent(each) for each in study.notices]}
