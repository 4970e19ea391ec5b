"""A study's report: one HTML file, with no script and nothing to fetch."""

import base64
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mien.inference.trust import warnings_for
from mien.summary.pages import write_page
from mien.summary.study.figures import Figures
from mien.summary.study.study import Study
from mien.summary.study.tables import POOR_SHARE, loss_of

# These come first, as far as the study has them; a reader unfolds the others.
_LEADING, _MOST_LEADING = ("nose_celsius", "happy", "au12", "au04", "yaw", "forehead_celsius"), 4


def write_report(path: Path, study: Study, *, unfinished: bool) -> None:
    plan, figures, losses = study.plan, Figures(study), list(map(loss_of, study.sittings))
    leading = (
        plan.measures
        or list(dict.fromkeys(name for name in (*_LEADING, *study.measures) if name in study.measures))[:_MOST_LEADING]
    )
    groups = [leading, [name for name in study.measures if name not in leading]]

    def people() -> Iterator[tuple[dict[str, Any], list[str]]]:
        for loss, sitting in zip(losses, study.sittings, strict=True):
            own = ([name for name in group if name in sitting.measures] for group in groups)
            yield loss, [_address(figures.person(sitting, names)) for names in own if names]

    write_page(
        path,
        "summary/study/report.html",
        study=study,
        plan=plan,
        unfinished=unfinished,
        warnings=warnings_for(study.models),
        people_count=len({sitting.name for sitting in study.sittings}),
        trials_in=Counter(event.condition for sitting in study.sittings for _, event in sitting.events),
        conditions=[{name: _address(figures.conditions(name)) for name in group} for group in groups],
        losses=sorted(losses, key=lambda loss: (loss["usable_share"] or 0, -loss["without_baseline"])),
        poor_share=POOR_SHARE,
        people=people(),
    )


def _address(figure: str) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(figure.encode()).decode()}"
