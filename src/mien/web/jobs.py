"""Uploads that are read in the background. Each is deleted as its job ends, and its rows a while later."""

import itertools
import logging
import secrets
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from starlette.exceptions import HTTPException

from mien.web.guard import too_busy
from mien.web.shapes import JobState
from mien.web.spools import Spool, Spools
from mien.web.work import Work

KEPT_S = 600
# Of answers that wait. At either limit new jobs are refused, since no answer may go before its time.
MOST_KEPT, MOST_KEPT_BYTES = 10_000, 4 * 10**9
_CHUNK_ROWS = 100


@dataclass
class UploadJob:
    work: Work
    upload: Path  # alone in its folder
    rows: Spool
    preview: Spool
    id: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    ended: float | None = None
    future: Future[None] = field(default_factory=Future)

    @property
    def state(self) -> JobState:
        failure = self.work.failure if self.ended else None
        unended = "running" if self.future.running() else "waiting"
        status: Any = "failed" if failure else "done" if self.ended else unended
        return JobState(id=self.id, status=status, progress=1 if self.ended else self.work.progress, detail=failure)

    def run(self) -> None:
        try:
            for rows in itertools.batched(self.work.rows(self.upload), _CHUNK_ROWS, strict=False):
                self.rows.add(b"," * bool(self.rows.size) + b",".join(map(msgspec.json.encode, rows)))
            if self.work.preview:
                self.preview.add(b',"preview":' + msgspec.json.encode(self.work.preview))
        except Exception:
            logging.getLogger("mien").exception("A job failed")
            self.work.failure = "mien failed; its log has the cause"
        finally:
            self.end()

    def end(self) -> None:
        shutil.rmtree(self.upload.parent, ignore_errors=True)
        self.work.preview, self.ended = None, time.monotonic()

    def read(self) -> Iterator[bytes]:
        """The table as JSON."""
        yield b'{"rows":['
        yield from self.rows
        yield b"]"
        yield from self.preview
        yield b"," + msgspec.json.encode(extras)[1:] if (extras := self.work.extras) else b"}"


class Jobs:
    """To be used from the event loop alone."""

    def __init__(self, folder: Path, workers: int, most: int) -> None:
        self.folder, self.most, self._jobs = folder, most, dict[str, UploadJob]()
        # Pictures must not wait for videos.
        self._pools = {is_video: ThreadPoolExecutor(workers, "mien-job") for is_video in (False, True)}
        self._spools = Spools()

    def start(self, work: Work, upload: Path, *, is_video: bool) -> UploadJob:
        if sum(not each.ended for each in self._jobs.values()) >= self.most:
            raise too_busy()
        kept_bytes = sum(each.rows.size + each.preview.size for each in self._jobs.values())
        if len(self._jobs) >= MOST_KEPT or kept_bytes >= MOST_KEPT_BYTES:
            detail = "too many rows are being kept; delete the jobs that you have fetched, or wait for them to expire"
            raise HTTPException(429, detail, {"Retry-After": "60"})
        job = UploadJob(work, upload, self._spools.new(), self._spools.new())
        self._jobs[job.id], job.future = job, self._pools[is_video].submit(job.run)
        return job

    def get(self, name: str) -> UploadJob | None:
        return self._jobs.get(name)

    def drop(self, job: UploadJob) -> None:
        """Cancel it, or forget its rows."""
        self._jobs.pop(job.id, None)
        job.work.stopping.set()
        if job.future.cancel():
            job.end()

    def expire(self) -> None:
        for job in [each for each in self._jobs.values() if each.ended and time.monotonic() - each.ended > KEPT_S]:
            self.drop(job)

    def close(self) -> None:
        for job in list(self._jobs.values()):
            self.drop(job)
