"""Episodes as an ELAN annotation file (EAF 3.0), with a tier for each person."""

import mimetypes
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from mien.datasets.elan import Annotation
from mien.outputs.terminal import printable
from mien.summary.blinks import blinks_of
from mien.summary.recording import Recording
from mien.summary.timeline import Timeline

_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
_MOSTLY = 0.5


def write_eaf(path: Path, video: Path | None, recording: Recording, timelines: Sequence[Timeline]) -> None:
    """An episode that is mostly uncertain has a question mark."""
    date = datetime.now(UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="mien", DATE=date, FORMAT="3.0", VERSION="3.0")
    header = SubElement(root, "HEADER", TIME_UNITS="milliseconds")
    if video:
        video, folder = video.parent.resolve() / video.name, path.parent.resolve()
        kind = mimetypes.guess_type(video.name)[0] or "video/*"
        media = SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=video.as_uri(), MIME_TYPE=kind)
        if video.anchor == folder.anchor:
            media.set("RELATIVE_MEDIA_URL", printable("./" + video.relative_to(folder, walk_up=True).as_posix()))
    order, slots, count = SubElement(root, "TIME_ORDER"), [], 0
    for title, annotations in _tiers(recording, timelines):
        tier = SubElement(root, "TIER", LINGUISTIC_TYPE_REF="expression", TIER_ID=printable(title))
        for start_s, end_s, text in annotations:
            count += 1
            start = round(1000 * start_s)
            slots += [(start, f"ts{2 * count - 1}"), (max(round(1000 * end_s), start + 1), f"ts{2 * count}")]
            span = {"ANNOTATION_ID": f"a{count}", "TIME_SLOT_REF1": slots[-2][1], "TIME_SLOT_REF2": slots[-1][1]}
            annotation = SubElement(SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", span)
            SubElement(annotation, "ANNOTATION_VALUE").text = printable(text)
    for milliseconds, name in sorted(slots):
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(milliseconds))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(count)
    SubElement(
        root, "LINGUISTIC_TYPE", GRAPHIC_REFERENCES="false", LINGUISTIC_TYPE_ID="expression", TIME_ALIGNABLE="true"
    )
    indent(root)
    ElementTree(root).write(path, encoding="UTF-8", xml_declaration=True)


def _tiers(recording: Recording, timelines: Sequence[Timeline]) -> Iterator[tuple[str, list[Annotation]]]:
    """Blinks have a tier of their own, since a tier's annotations cannot overlap."""
    for person in timelines:
        yield (
            person.title,
            [
                Annotation(each.start_s, each.end_s, recording.classes[each.label] + "?" * (each.uncertain > _MOSTLY))
                for each in person.episodes
            ],
        )
        if (blinks := blinks_of(recording, person)) and len(blinks.starts):
            spans = zip(blinks.starts.tolist(), blinks.ends.tolist(), strict=True)
            yield f"{person.title} blinks", [Annotation(start, end, "blink") for start, end in spans]
