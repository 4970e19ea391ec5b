"""Spreading a job's inputs over a Ray cluster. Rows come back to the journal here, which counts each input once."""

import itertools
import logging
import os
import pickle
import socket
import zlib
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from mien.batch.work import Piece, Worker, WorkItem
from mien.errors import MienError, UsageError, needs_extra
from mien.inference.model import Model
from mien.inference.runner import Runner
from mien.media.frame import Sampling
from mien.media.photo import lift_pillows_limit
from mien.outputs.rows import as_text, error_row

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
with needs_extra("ray"):
    import ray
    import ray.data
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

BUNDLE = 32  # photos in one of Ray's tasks
ROUND = 1000  # inputs for each core of the cluster, which Ray Data is given at a time
PLAIN_ATTEMPTS, MOST_ATTEMPTS = 2, 5  # after a few deaths, a file may be what kills the workers


class _Setup(NamedTuple):
    version: str
    model: Model
    settings: dict[str, Any]
    sampling: Sampling
    points: bool
    main_face: bool


class _Attempts:
    """Ray tries a task again without end, and does not tell it so."""

    def __init__(self) -> None:
        self.counts = Counter[str]()

    def begin(self, bundle: str) -> int:
        self.counts[bundle] += 1
        return self.counts[bundle]


@contextmanager
def connected(address: str) -> Iterator[None]:
    host, _, port = address.rpartition(":")
    if address != "auto" and not (host and port.isdecimal() and "/" not in host):
        raise UsageError(f"--ray takes auto, or HOST:PORT of a running cluster's head, unlike {address!r}")
    try:
        if address != "auto":  # Ray would try for minutes
            socket.create_connection((host.strip("[]"), int(port)), 5).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, OverflowError) as error:
        raise UsageError(f"no Ray cluster answers at {address}; start one with `ray start --head`") from error
    try:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        yield
    finally:
        ray.shutdown()


def pieces_from_cluster(items: Iterable[WorkItem], worker: Worker) -> Generator[Piece]:
    """In any order. All machines must see the inputs at the same paths."""
    runner, waiting = worker.runner, iter(items)
    names = ("device", "min_score", "min_face", "crops", "modality", "options")
    model = replace(runner.model, weights={})
    settings = {name: getattr(runner, name) for name in names}
    setup = ray.put(_Setup(version("mien"), model, settings, worker.sampling, worker.points, worker.main_face))
    own_node = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    while chosen := list(itertools.islice(waiting, ROUND * max(1, int(ray.cluster_resources().get("CPU", 1))))):
        left = {item.source.path for item in chosen}
        attempts = ray.remote(_Attempts).options(num_cpus=0, scheduling_strategy=own_node).remote()
        try:
            with closing(_run(chosen, setup, attempts, worker)) as outcomes:
                for pieces in outcomes:
                    if worker.stopping.is_set():
                        return
                    if (path := pieces[0].source.path) in left:
                        left.remove(path)
                        yield from pieces
        except ray.exceptions.RayError as error:
            reason = str(getattr(error, "cause", None) or error).strip().splitlines()[-1]
            raise MienError(f"the cluster failed: {reason}; go on with --resume") from error


def _run(items: Sequence[WorkItem], setup: Any, attempts: Any, worker: Worker) -> Generator[list[Piece]]:
    quick = [item for item in items if item.source.kind == "photo" and not Path(item.source.path).is_dir()]
    slow = set(items) - set(quick)
    bundles = [(item,) for item in items if item in slow] + list(itertools.batched(quick, BUNDLE, strict=False))
    rows = [{"items": pickle.dumps((Path.cwd(), each))} for each in bundles]
    data = ray.data.from_items(rows, override_num_blocks=len(rows))
    needs = {"num_gpus": 0.25} if worker.runner.device != "cpu" else {}
    for row in data.map(_read, fn_args=[setup, attempts], num_cpus=1, **needs).iter_rows():  # type: ignore[arg-type]
        yield from pickle.loads(zlib.decompress(row["pieces"]))


def _read(packed: dict[str, Any], setup: Any, attempts: Any) -> dict[str, bytes]:
    """On a worker of the cluster. Pickles pass only between the job's own processes, as all that Ray sends does."""
    (home, bundle), (runner, given_setup), outcomes = pickle.loads(packed["items"]), _runner(setup), []
    attempt = ray.get(attempts.begin.remote(bundle[0].source.path))
    for given in bundle:
        path = str(home / given.source.path)
        item = given._replace(
            source=given.source._replace(path=path), annotated=given.annotated and home / given.annotated
        )
        item = item._replace(suspect=item.suspect or attempt > PLAIN_ATTEMPTS)
        model = runner.model_for(item.source)
        worker = Worker(runner, given_setup.sampling, {path: model}, False, given_setup.points, given_setup.main_face)
        if attempt > MOST_ATTEMPTS:
            reason = f"its decoder or its task ended {MOST_ATTEMPTS} workers"
            pieces = [Piece(item.source, [error_row(path, reason, model.label)])]
        else:
            pieces = [worker.photo(item)] if item.source.kind == "photo" else list(worker.video(item))
        for row in (row for piece in pieces for row in piece.rows):
            row["source"] = as_text(given.source.path)
        outcomes.append([piece._replace(source=given.source) for piece in pieces])
    return {"pieces": zlib.compress(pickle.dumps(outcomes), 1) + b"\1"}  # arrays of bytes lose trailing zeros


@lru_cache(1)
def _runner(reference: Any) -> tuple[Runner, _Setup]:
    import cv2

    setup: _Setup = ray.get(reference)
    if setup.version != version("mien"):
        raise MienError(f"a worker has mien {version('mien')}, and this machine {setup.version}")
    lift_pillows_limit()
    cv2.setNumThreads(1)
    return Runner(setup.model, threads=1, **setup.settings), setup
