"""Runs simulations in local processes, one to each, so that no failure reaches another."""

import ctypes
import errno
import multiprocessing
import os
import shutil
import signal
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import IntEnum
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from faultfloor import progress
from faultfloor.errors import FaultFloorError, RunFailedError
from faultfloor.sweep.cases import Engines
from faultfloor.sweep.plan import Job
from faultfloor.sweep.store import Store

PR_SET_PDEATHSIG = 1
# A simulator does not say why its write failed. With less room than this, the disk is the cause.
LEAST_FREE_BYTES = 1 << 20
STOP_SECONDS = 10


class Ending(IntEnum):
    """A worker's exit status. `RECORDED` is also a failure that has its record."""

    RECORDED = 0
    TAKEN = 10
    DISK_FULL = 11
    INTERRUPTED = 12


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def disk_full(store: Store) -> RunFailedError:
    return RunFailedError(
        f"the disk of {store.out}, or of the cache, is full. Finished points are kept: "
        "make room, and run the same command again."
    )


def _simulate(job: Job, store: Store, engines: Engines, is_damaged: bool) -> None:
    engine, folder = engines[job.run.engine], store.folder(job.name)
    # A sweep may have been killed between a whole result and its record.
    result = (engine.run if is_damaged else engine.run_unless_done)(job.run.config(), folder)
    if changed := [key for key in job.inputs if result.provenance.get(key) != job.inputs[key]]:
        raise RunFailedError(f"an input changed after the sweep began: {changed[0]}")


def _attempt(job: Job, store: Store, engines: Engines, waits: bool) -> Ending:
    with store.claimed(job.name, waits) as ours:
        if not ours:
            return Ending.TAKEN
        status, started = store.read(job.name, with_profile=True).status, time.monotonic()
        if status == "done":
            return Ending.RECORDED
        try:
            _simulate(job, store, engines, status == "damaged")
        except Exception as error:
            if is_disk_full(error) or shutil.disk_usage(store.out).free < LEAST_FREE_BYTES:
                return Ending.DISK_FULL
            is_ours = isinstance(error, FaultFloorError)
            cause = str(error) if is_ours else f"{type(error).__name__}: {error}"
            log = f"{job.run.title}\n{cause if is_ours else traceback.format_exc()}"
            store.fail(job.name, cause, log, time.monotonic() - started)
        else:
            store.finish(job.name, time.monotonic() - started)
        return Ending.RECORDED


def _work(job: Job, store: Store, engines: Engines, waits: bool, parent: int) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # Ctrl-C is the parent's to act on. Its SIGTERM then unwinds us, which ends the simulator.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    progress.console.quiet = True
    try:
        is_orphan = os.getppid() != parent
        sys.exit(Ending.INTERRUPTED if is_orphan else _attempt(job, store, engines, waits))
    except KeyboardInterrupt:
        sys.exit(Ending.INTERRUPTED)
    except OSError as error:
        if is_disk_full(error):
            sys.exit(Ending.DISK_FULL)
        raise


def _record_death(job: Job, store: Store, status: int) -> None:
    how = f"signal {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
    cause = f"its process ended with {how}"
    with store.claimed(job.name, wait=False) as ours:
        if ours and store.read(job.name).status in ("missing", "failed"):
            store.fail(job.name, cause, f"{job.run.title}\n{cause}", 0)


def _stop(processes: Iterable[BaseProcess]) -> None:
    processes = list(processes)
    for process in processes:
        process.terminate()
    for process in processes:
        process.join(STOP_SECONDS)
        with suppress(ProcessLookupError):
            process.kill()


def run_jobs(
    jobs: Iterable[Job],
    store: Store,
    engines: Engines,
    at_once: int,
    ended: Callable[[Job], None] = lambda job: None,
) -> None:
    """Leave each job done or failed. One that another sweep is running is awaited, at the end."""
    queue = deque((job, False) for job in jobs)
    running: dict[int, tuple[BaseProcess, Job]] = {}
    context = multiprocessing.get_context("fork")
    try:
        while queue or running:
            while queue and len(running) < at_once:
                job, waits = queue.popleft()
                arguments = (job, store, engines, waits, os.getpid())
                process: BaseProcess = context.Process(target=_work, args=arguments)
                process.start()
                running[process.sentinel] = process, job
            for sentinel in wait(list(running)):
                assert isinstance(sentinel, int)
                process, job = running.pop(sentinel)
                process.join()
                if process.exitcode == Ending.DISK_FULL:
                    raise disk_full(store)
                if process.exitcode == Ending.INTERRUPTED:
                    raise KeyboardInterrupt
                if process.exitcode == Ending.TAKEN:
                    queue.append((job, True))
                    continue
                if process.exitcode:
                    _record_death(job, store, process.exitcode)
                ended(job)
    finally:
        _stop(process for process, _ in running.values())
