from contextlib import suppress
from pathlib import Path

import pytest

from fuzzing.targets import TARGETS
from mien import MienError


@pytest.mark.parametrize("name", TARGETS)
def test_the_input_that_fuzzing_starts_from_is_sound(name, tmp_path):
    TARGETS[name].check(tmp_path, TARGETS[name].seed())


@pytest.mark.parametrize("find", sorted(Path(__file__).with_name("finds").iterdir()), ids=lambda find: find.name)
def test_what_fuzzing_found_is_read_soundly_or_refused_clearly(find, tmp_path):
    with suppress(MienError):
        TARGETS[find.name.partition(".")[0]].check(tmp_path, find.read_bytes())
