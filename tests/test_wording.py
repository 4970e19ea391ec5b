import pytest

from mien.datasets.problems import Problems
from mien.datasets.screening import Screening
from mien.errors import InputError
from mien.wording import counted


@pytest.mark.parametrize(("number", "text"), [(0, "0 classes"), (1, "1 class"), (1200, "1,200 classes")])
def test_a_noun_agrees_with_its_count(number, text):
    assert counted(number, "class", "classes") == text


def test_one_skipped_entry_is_singular():
    (problems := Problems()).skipped.append("a.png is not there")
    with pytest.raises(InputError, match="1 of 1 entry of the labels cannot"):
        Screening().accept(problems, kept=0)
