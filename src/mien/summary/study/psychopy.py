"""PsychoPy's .log: when each stimulus was shown, and in which trial."""

import re
from dataclasses import dataclass

WHOLE_TRIALS = "trials"  # stands for a stimulus that lasts from one trial's start to the next's

_LINE = re.compile(r"\s*(-?\d+\.\d+)\s+[A-Z]+\s+(.*?)\s*")
_TRIAL = re.compile(r"New trial \(rep=[^)]*\): (.*)")
_SWITCH = re.compile(r"(.+?): autoDraw = (True|False|true|false)|Sound (.+?) (started|stopped)")
# The trial's variables are the repr of a dict or of an OrderedDict, whose values may be NumPy's.
_TEXT = r"""u?'(?:[^'\\]|\\.)*'|u?"(?:[^"\\]|\\.)*\""""
_VARIABLE = re.compile(rf"u?'(\w+)'[:,] (?:(?:np|numpy)\.\w+\()?({_TEXT}|\[[^\]]*\]|\([^)]*\)|[^,)}}]*)")


@dataclass
class Showing:
    line: int
    start: str
    variables: dict[str, str]
    end: str = ""  # empty if the log stops first


def read_log(text: str) -> dict[str, list[Showing]]:
    """By the stimulus's name."""
    showings, variables = dict[str, list[Showing]](), dict[str, str]()

    def switch(name: str, line: int, time: str, *, on: bool) -> None:
        """PsychoPy also logs a switch that changes nothing."""
        last = showings[name][-1] if name in showings else None
        if on and (not last or last.end):
            showings.setdefault(name, []).append(Showing(line, time, variables))
        elif last and not on and not last.end:
            last.end = time

    for number, line in enumerate(text.split("\n"), 1):
        if not (entry := _LINE.fullmatch(line.rstrip())):
            continue
        time, message = entry.groups()
        if trial := _TRIAL.fullmatch(message):
            variables = {name: _plain(value) for name, value in _VARIABLE.findall(trial[1])}
            switch(WHOLE_TRIALS, number, time, on=False)
            switch(WHOLE_TRIALS, number, time, on=True)
        elif change := _SWITCH.fullmatch(message):
            if change[4] == "started":  # a sound that plays to its end is not logged as stopped
                showings.setdefault(change[3], []).append(Showing(number, time, variables))
            else:
                switch(change[1] or change[3], number, time, on=change[2] in ("True", "true"))
    return showings


def _plain(value: str) -> str:
    if re.fullmatch(_TEXT, value):
        return re.sub(r"""\\([\\'"])""", r"\1", value.removeprefix("u")[1:-1])
    return "" if value in ("None", "nan") else value
