"""What a study left out, assumed or could not measure."""

from collections.abc import Iterator

MOST_NAMED = 10  # of one kind in the terminal; the report has them all


class Notices(dict[str, list[str]]):
    """The cases under each heading."""

    def add(self, heading: str, case: str) -> None:
        self.setdefault(heading, []).append(case)

    def lines(self, most: int | None = MOST_NAMED) -> Iterator[str]:
        for heading, cases in self.items():
            more = len(cases[most:]) if most else 0
            yield f"{heading}: {'; '.join(cases[:most])}{f'; and {more:,} more, which --report names' * bool(more)}."
