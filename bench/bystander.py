"""Ordinary requests that are timed while something else abuses the server."""

import http.client
import itertools
import multiprocessing
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

# What a refused, dropped or unanswered request raises.
FAILURES = (OSError, http.client.HTTPException, RuntimeError)

# It is given the number of its turn.
Probe = Callable[[int], object]


@dataclass
class Timings:
    milliseconds: list[float] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def slowest_ms(self) -> float:
        return max(self.milliseconds)


def repeat(probe: Probe, pause_seconds: float, stopping: threading.Event) -> Timings:
    timings = Timings()
    for turn in itertools.count():
        began = time.monotonic()
        try:
            probe(turn)
        except FAILURES as failure:
            timings.failures.append(repr(failure))
        timings.milliseconds.append((time.monotonic() - began) * 1000)
        if stopping.wait(pause_seconds):
            break
    return timings


def repeat_all(probes: Mapping[str, Probe], pause_seconds: float, parent: Connection) -> None:
    stopping = threading.Event()
    with ThreadPoolExecutor(len(probes)) as pool:
        running = {name: pool.submit(repeat, probe, pause_seconds, stopping) for name, probe in probes.items()}
        parent.recv()
        stopping.set()
        parent.send({name: each.result() for name, each in running.items()})


@contextmanager
def watching(probes: Mapping[str, Probe], pause_seconds: float) -> Iterator[dict[str, Timings]]:
    """Repeats each probe until the block ends, and then fills in what it yielded.

    The probes have a process of their own, so that the work of the block does not delay them. Enter it before starting
    threads or opening connections, since that process is a fork.
    """
    ours, theirs = multiprocessing.Pipe()
    fork = multiprocessing.get_context("fork")
    process = fork.Process(target=repeat_all, args=(probes, pause_seconds, theirs), daemon=True)
    process.start()
    theirs.close()
    timings: dict[str, Timings] = {}
    try:
        yield timings
        ours.send("stop")
        timings.update(ours.recv())
    finally:
        process.kill()
        process.join()
