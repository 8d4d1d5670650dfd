"""Sharing cases out on Dask: a local cluster, or one that is running."""

from __future__ import annotations

import contextlib
import itertools
import logging
import tempfile
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import dask
import distributed

from rt_sim.core.errors import InputError, RunError
from tools.campaign.parcel import Case, Parcel
from tools.campaign.worker import Hangar, fly_batch

_BATCH_SECONDS, _LARGEST_BATCH = 1.0, 200
_LOOPBACK = "127.0.0.1"
_CONNECTING = 20.0
_QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.low-level-log-length": 10,
    "distributed.scheduler.dashboard.tasks.task-stream-length": 100,
    "distributed.worker.memory.monitor-interval": "10s",
}


@contextlib.contextmanager
def connected(scheduler: str | None, workers: int, dashboard: bool) -> Iterator[Any]:
    """A local cluster's workers are threads, each of which waits on a process of its own."""
    with contextlib.ExitStack() as stack:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        stack.enter_context(dask.config.set(_QUIET))
        address: Any = scheduler
        if scheduler is None:
            address = stack.enter_context(
                distributed.LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    processes=False,
                    protocol="tcp://",
                    host=_LOOPBACK,
                    dashboard_address=f"{_LOOPBACK}:0",
                    worker_dashboard_address=f"{_LOOPBACK}:0",
                    scheduler_kwargs={"dashboard": dashboard},
                    memory_limit=0,
                    silence_logs=logging.CRITICAL,
                    local_directory=stack.enter_context(tempfile.TemporaryDirectory()),
                )
            )
        try:
            client = distributed.Client(address, timeout=_CONNECTING, set_as_default=False)
        except (OSError, ValueError) as error:
            message = f"cannot reach {scheduler}, as tcp://HOST:PORT of a Dask scheduler: {error}"
            raise InputError(message, file="--scheduler") from None
        yield stack.enter_context(client)


def fly_all(
    client: Any,
    parcel: Parcel,
    cases: Iterator[Case],
    count: int,
    timeout: float,
    take: Callable[[list[dict[str, Any]]], None],
) -> None:
    """Hands `take` each batch's rows as they come. Only a few batches exist at a time."""
    name = f"neohil-{uuid.uuid4().hex}"
    try:
        client.register_plugin(Hangar(name, parcel, timeout, client.cluster is not None))
    except Exception as error:
        raise RunError(f"the workers need this neohil installed: {error}") from None
    waiting = distributed.as_completed(loop=client.loop)
    batches: dict[str, list[Case]] = {}
    seconds = _BATCH_SECONDS
    try:
        while count or batches:
            threads = max(1, sum(client.nthreads().values()))
            while count and len(batches) < 2 * threads:
                size = min(_BATCH_SECONDS / seconds, count / (4 * threads), _LARGEST_BATCH)
                batch = [*itertools.islice(cases, max(1, int(size)))]
                future = client.submit(fly_batch, name, _Opaque(batch), pure=False, retries=3)
                batches[future.key], count = batch, count - len(batch)
                waiting.add(future)
            future = next(waiting)
            try:
                rows = future.result()
            except Exception as error:
                raise RunError(f"the cluster failed: {error!r}; run it again to go on") from None
            del batches[future.key]
            seconds = max(sum(row["wall"] for row in rows) / len(rows), 1e-4)
            take(rows)
    finally:
        with contextlib.suppress(Exception):
            client.unregister_worker_plugin(name)


class _Opaque(list[Case]):
    """Dask would search a plain list for tasks of its own."""
