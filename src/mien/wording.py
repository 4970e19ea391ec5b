"""Words that agree with a number."""


def counted(number: int, noun: str, plural: str = "") -> str:
    """As `1 face` and `1,200 faces`. Give `plural` where an added s does not make it."""
    return f"{number:,} {noun_for(number, noun, plural)}"


def noun_for(number: float, noun: str, plural: str = "") -> str:
    return noun if number == 1 else plural or f"{noun}s"
