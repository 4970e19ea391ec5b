import json
import tracemalloc

import pytest
from starlette.exceptions import HTTPException

from mien.web import jobs
from mien.web.spools import Spools
from mien.web.work import Work


class Counting(Work):
    def rows(self, source):
        self.preview = {"picture": "x" * 100_000}
        return ({"source": self.name, "frame": frame} for frame in range(250))


@pytest.fixture
def queue(tmp_path):
    return jobs.Jobs(tmp_path, 1, 2)


def finish(queue, name):
    job = queue.start(Counting(name, None, None, True, ()), queue.folder / "upload" / name, is_video=False)
    job.future.result()
    return job.id


def test_rows_outlast_any_number_of_later_jobs_and_wait_outside_memory(queue, monkeypatch):
    first = finish(queue, "first")
    tracemalloc.start()
    for _ in range(300):
        finish(queue, "later")
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 300 * 10_000
    queue.expire()
    answer = json.loads(b"".join(queue.get(first).read()))
    assert answer["rows"] == [{"source": "first", "frame": frame} for frame in range(250)]
    assert len(answer["preview"]["picture"]) == 100_000
    monkeypatch.setattr(jobs, "KEPT_S", 0)
    queue.expire()
    assert queue.get(first) is None


@pytest.mark.parametrize(("limit", "value"), [("MOST_KEPT", 2), ("MOST_KEPT_BYTES", 200_000)])
def test_a_full_store_refuses_new_jobs_and_forgets_none(queue, monkeypatch, limit, value):
    monkeypatch.setattr(jobs, limit, value)
    kept = [finish(queue, "a"), finish(queue, "b")]
    with pytest.raises(HTTPException, match="429"):
        finish(queue, "c")
    assert all(map(queue.get, kept))
    queue.drop(queue.get(kept[0]))
    assert queue.get(finish(queue, "c")).state.status == "done"


def test_a_spool_gives_back_its_room_once_its_last_reader_ends():
    spools = Spools()
    (empty,), spool = spools.run("PRAGMA page_count"), spools.new()
    spool.add(bytes(10**5))
    spool.add(b"end")
    reader = iter(spool)
    del spool
    assert list(reader) == [bytes(10**5), b"end"]
    assert spools.run("PRAGMA page_count") == [empty]
