"""Which video an event is in, and whose a neutral recording is. Both go by the words in files' names."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path, PureWindowsPath

from mien.errors import UsageError
from mien.summary.study.events import Event, EventsFile
from mien.summary.study.notices import Notices
from mien.summary.study.plan import Plan
from mien.wording import counted

type Words = tuple[str, ...]

_BEFORE_A_PERSON = {"p", "pp", "s", "id", "vp", "sub", "subj", "subject", "participant"}  # and before their number
_BIDS_SUBJECT = re.compile(r"(?<![^\W_])sub-[^\W_]+")
_STRAYS = "Events that fit no video"
_OF_EVENTS_FILES = {"events", "event", "log"}


@lru_cache(2**14)
def words_of(text: str) -> Words:
    """`Sub-01_rest` has `sub`, `1` and `rest`. A spreadsheet drops an ID's leading zeros, so they do not count."""
    words = re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFC", text).casefold())
    return tuple(word.lstrip("0") or "0" for word in words)


def holds(words: Words, part: Words) -> bool:
    return bool(part) and any(words[at : at + len(part)] == part for at in range(len(words)))


@lru_cache(2**14)
def _parts(source: str) -> tuple[Words, ...]:
    """The words of each folder, and of the file's name without its suffix."""
    path = PureWindowsPath(source)
    return tuple(map(words_of, (*path.parent.parts, path.stem)))


def path_words(source: str) -> Words:
    return tuple(word for part in _parts(source) for word in part)


def fitting(key: str, sources: Sequence[str]) -> list[str]:
    """The sources whose path ends with a file's name, or else that have a participant's ID in their path."""
    wanted, words = _steps(key), words_of(re.sub(r"^(\d+)[.,]0$", r"\1", key))
    if not key:
        return []
    named = [source for source in sources if all(map(str.__eq__, _steps(source), wanted, strict=False))]
    if named := named or [source for source in sources if _steps(source)[0].rpartition(".")[0] == key.casefold()]:
        return named
    if len(words) == 1 and words[0].isdigit():  # it must not be taken for the number of a session or a take
        return [source for source in sources if words[0] in _person_numbers(source)]
    return [source for source in sources if holds(path_words(source), words)]


@lru_cache(2**14)
def _steps(path: str) -> Words:
    """From the file's name upwards."""
    return PureWindowsPath(unicodedata.normalize("NFC", path).casefold()).parts[::-1] or (path,)


def _marked_numbers(words: Words) -> set[str]:
    return {word for before, word in itertools.pairwise(words) if before in _BEFORE_A_PERSON and word.isdigit()}


def _person_numbers(source: str) -> set[str]:
    return _marked_numbers(path_words(source)) or {part[0] for part in _parts(source) if part}


def _named_like(file: EventsFile, sources: Sequence[str]) -> list[str]:
    """By the video that the file links to, by its name, or by its folder if it is just called `events`."""
    if file.media and (linked := fitting(file.media, sources) or fitting(PureWindowsPath(file.media).name, sources)):
        return linked
    own = tuple(word for word in words_of(file.path.stem) if word not in _OF_EVENTS_FILES)
    own = own or words_of(file.path.parent.name)
    if len(own) == 1 and own[0].isdigit():
        return fitting(own[0], sources)
    fits = [each for each in sources if _parts(each)[-1] == own]
    fits = fits or [each for each in sources if holds(path_words(each), own)]
    # PsychoPy starts a name with the participant, and adds the experiment and the date.
    fits = fits or [each for each in sources if (stem := _parts(each)[-1]) and own[: len(stem)] == stem]
    return fits or fitting(file.path.stem.partition("_")[0] if file.is_one_session else "", sources)


def events_by_source(
    files: Sequence[EventsFile], sources: Sequence[str], plan: Plan, notices: Notices
) -> dict[str, list[Event]]:
    """With times on each video's own clock."""
    fits_of = cache(lambda key: fitting(key, sources))
    found, claims = dict[str, list[Event]](), dict[str, tuple[Path, str | None]]()
    for file in files:
        alike, strays = _named_like(file, sources), Counter[str]()
        # A column `video` may as well name the stimulus, and a bare number in it would fit a participant's ID.
        has_videos = any(each.video and not each.video.isdigit() and fits_of(each.video) for each in file.events)
        of_others = _others_videos(file, fits_of) if has_videos else {}
        is_for_all = len(files) == 1 and not _is_one_persons(file, sources)
        first_event = next(iter(file.events), None)
        has_keys = has_videos or not first_event or (first_event.source, first_event.participant) != (None, None)
        if is_for_all and not has_keys and len(alike) != 1 and "participant" not in plan.columns:
            _refuse_unnamed_participants(file, fits_of)
        for event in file.events:
            keys = [key for key in (event.source, event.video if has_videos else None) if key is not None]
            keys += [] if event.participant is None else [event.participant]
            fits = fits_of(keys[0]) if keys else alike
            if event.source is None and (taken := of_others.get((event.video, event.participant))):
                fits = [each for each in fits if each not in taken]
            if not keys and not fits and is_for_all:
                fits = list(sources)
            elif len(fits) > 1 and (keys or len(files) > 1):
                fits = _narrowed(fits, [*map(fits_of, keys[1:]), alike], keys[0] if keys else file.path.name, event)
            if not fits:
                strays[f" for {' of '.join(map(repr, keys))}" if keys else ""] += 1
            for source in fits:
                claim = file.path, event.participant if len(keys) == 1 else None
                if (first := claims.setdefault(source, claim)) != claim:
                    rivals = " and ".join(
                        f"{path}{f' (participant {who})' if who else ''}" for path, who in (first, claim)
                    )
                    raise UsageError(
                        f"both {rivals} fit {source}; leave one out, or name each video in a column source"
                    )
                found.setdefault(source, []).append(event)
        for key, count in strays.items():
            notices.add(_STRAYS, f"{counted(count, 'event')}{key} in {file.path}")
    if not found:
        raise UsageError(
            f"no event fits a video: {'; '.join(notices[_STRAYS][:3])}. The videos have names like {sources[0]}"
        )
    return _on_own_clocks(found, sources, plan, notices)


def _others_videos(
    file: EventsFile, fits_of: Callable[[str], list[str]]
) -> dict[tuple[str | None, str | None], set[str]]:
    """By video and participant. Where several saw `clip1`, `p1_clip1` must not stand in for a missing `p2_clip1`."""
    pairs = {(each.video, each.participant) for each in file.events if each.participant}
    viewers, owned = Counter(video for video, _ in pairs), {source for _, who in pairs for source in fits_of(who)}
    others = {who: owned - set(fits_of(who)) for _, who in pairs}
    return {(video, who): others[who] for video, who in pairs if viewers[video] > 1}


def _refuse_unnamed_participants(file: EventsFile, fits_of: Callable[[str], list[str]]) -> None:
    """Everybody would get everybody's events. Numbers of trials fit videos too, but their times do not start again."""
    steps = list(itertools.pairwise(file.events))
    restarts = [later.onset_s <= each.onset_s for each, later in steps]
    for name in file.events[0].others:
        values = {event.others[name] for event in file.events}
        changes = [later.others[name] != each.others[name] for each, later in steps]
        if any(restarts) or not all(map(str.isdigit, values)):
            fits = {found[0] for value in values if len(found := fits_of(value)) == 1}
            # Few videos may be there yet, as in a pilot; but each participant's times start anew.
            if len(fits) > max(1, len(values) / 2) or (fits and any(restarts) and changes == restarts):
                raise UsageError(
                    f"the column {name} of {file.path} seems to name the videos. "
                    f"Say so with --column participant={name}, "
                    "or give every video all events with --column participant="
                )


def _is_one_persons(file: EventsFile, sources: Sequence[str]) -> bool:
    """A file named for a participant must not be applied to others because that participant's video is missing."""
    if file.is_one_session and len(sources) > 1:
        return True
    own = _marked_numbers(words_of(file.path.stem))
    others = [_marked_numbers(path_words(source)) for source in sources]
    return bool(own) and (len(others) != 1 or bool(others[0] - own))


def _narrowed(fits: list[str], clues: Sequence[Collection[str]], key: str, event: Event) -> list[str]:
    for clue in clues:
        fits = [each for each in fits if each in clue] or fits
    if len(fits) > 1:
        raise UsageError(
            f"{event.where}: {key} fits both {fits[0]} and {fits[1]}. "
            "Name the video in a column source, or mark neutral recordings with --neutral"
        )
    return fits


def _on_own_clocks(
    found: dict[str, list[Event]], sources: Sequence[str], plan: Plan, notices: Notices
) -> dict[str, list[Event]]:
    starts: dict[str, float] = {}
    for key, start_s in plan.video_starts.items():
        if key and not (fits := fitting(key, sources)):
            raise UsageError(f"--video-start names {key}, which fits no video")
        starts |= dict.fromkeys(fits if key else [""], start_s)
    for source, events in found.items():
        if starts and not {source, ""} & starts.keys() and events[0].video_start_s is None:
            notices.add("Videos that --video-start leaves out, which were taken to start at 0", source)

    def shifted(event: Event, source: str) -> Event:
        known = (starts.get(source), event.video_start_s, starts.get(""), 0.0)
        start_s = next(each for each in known if each is not None)
        return event._replace(onset_s=round(event.onset_s - start_s, 6), offset_s=round(event.offset_s - start_s, 6))

    return {source: [shifted(event, source) for event in events] for source, events in found.items()}


def default_names(sources: Collection[str]) -> dict[str, str]:
    """For a video's person: BIDS's subject, or else the file's name, or its path where the name is not its own."""
    stems = Counter(PureWindowsPath(source).stem for source in sources)
    names = {source: stem if stems[stem := PureWindowsPath(source).stem] == 1 else source for source in sources}
    return names | {source: found[-1] for source in sources if (found := _BIDS_SUBJECT.findall(source))}


def seeming_namesakes(named: Iterable[tuple[str, str]]) -> list[list[str]]:
    """From sources with their person's name: those that have one participant's number, but not one name."""
    groups = dict[frozenset[str], dict[str, str]]()
    for source, name in named:
        groups.setdefault(frozenset(_marked_numbers(path_words(source))), {}).setdefault(name, source)
    return [found for numbers, each in groups.items() if numbers and len(found := sorted(set(each.values()))) > 1]


def neutral_recordings(word: str, sources: Collection[str]) -> list[str]:
    found = [source for source in sources if holds(path_words(source), words_of(word))]
    if word and len(found) in (0, len(sources)):
        raise UsageError(f"--neutral {word}: {'every' if found else 'no'} source has that word in its path")
    return found


def pair_with_neutral(word: str, neutrals: Sequence[str], videos: Sequence[str]) -> dict[str, str]:
    """A video goes with the neutral recording whose telling words, such as `p 7`, all stand in its own path."""
    marks = {source: _marks(source) for source in (*neutrals, *videos)}
    shared = set.intersection(*(marks[each] for each in neutrals)) if len(neutrals) > 1 else set()
    telling = {each: marks[each] - shared - set(words_of(word)) for each in neutrals}
    pairs = {}
    for video in videos:
        fits = [each for each in neutrals if telling[each] <= marks[video] and not _is_anothers(each, video)]
        # Of several, one must say all that the others do, as `p1_day2` does beside `p1`.
        best = [each for each in fits if all(other == each or telling[other] < telling[each] for other in fits)]
        if best:
            pairs[video] = best[0]
    return pairs


def _is_anothers(one: str, other: str) -> bool:
    numbers = [_marked_numbers(path_words(source)) for source in (one, other)]
    return all(numbers) and numbers[0].isdisjoint(numbers[1])


def _marks(source: str) -> set[str]:
    """A number stays with the word before it, so that `p1_day2` differs from `p2_day1`."""
    return {
        f"{part[at - 1]} {word}" if word.isdigit() and at else word
        for part in _parts(source)
        for at, word in enumerate(part)
    }
