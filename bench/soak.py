#!/usr/bin/env python3
"""Mixed reads, writes and subscribers on loopback, then `kill -9` and a restart on an empty disk.

Fails if a write is lost, an event is skipped or repeated, memory keeps growing, or the WAL is unbounded.
"""

import itertools
import json
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from harness import MB, OPERATOR_TOKEN, Server, arguments, scratch, serve, table
from sockets import Socket

SAMPLES = 20
LARGEST_WAL_MB = 32
EVENTS_BETWEEN_RECONNECTIONS = 1000
ADD = "mutation($slug: String!) { reciterAdd(input: { slug: $slug, nameEn: $slug }) { __typename } }"
LOG = "subscription($after: SafeInt) { transitionAdded(afterSeq: $after) { seq reciter { slug } } }"
READS = [
    "{ reciters(first: 50) { nodes { slug nameEn deliveries { slug } } } }",
    "{ transitions(last: 20) { nodes { seq event actor { login } reciter { slug } } } }",
    "{ dbSeq viewer { login } }",
]


def follow_log(server: Server, after: int) -> Socket:
    client = Socket(server, OPERATOR_TOKEN)
    client.subscribe("log", LOG, {"after": after})
    return client


@dataclass
class Load:
    server: Server
    stopping: threading.Event = field(default_factory=threading.Event)
    acknowledged: list[str] = field(default_factory=list)
    counts: dict[tuple[str, int], int] = field(default_factory=dict)

    def total(self, kind: str) -> int:
        return sum(count for (each, _), count in list(self.counts.items()) if each == kind)

    def caller(self) -> Callable[[str, object], None]:
        """Calls on one connection, which a run of this length needs so as not to use up the ports."""
        connection = self.server.connect()
        headers = {"content-type": "application/json", "authorization": f"Bearer {OPERATOR_TOKEN}"}

        def call(query: str, variables: object) -> None:
            connection.request("POST", "/graphql", json.dumps({"query": query, "variables": variables}), headers)
            if errors := json.load(connection.getresponse()).get("errors"):
                raise RuntimeError(errors)

        return call

    def turns(self) -> Iterator[int]:
        return itertools.takewhile(lambda _: not self.stopping.is_set(), itertools.count(1))

    def read(self, client: int) -> None:
        call = self.caller()
        for turn in self.turns():
            call(READS[turn % len(READS)], {})
            self.counts["reads", client] = turn

    def write(self, client: int) -> None:
        call = self.caller()
        for turn in self.turns():
            call(ADD, {"slug": (slug := f"soak_{client}_{turn}")})
            self.acknowledged.append(slug)

    def follow(self, client: int) -> None:
        """Reads the log up to the row that marks its end, reconnecting as it goes."""
        seq = 0
        while True:
            with closing(follow_log(self.server, seq)) as subscription:
                for _ in range(EVENTS_BETWEEN_RECONNECTIONS):
                    row = subscription.event()["transitionAdded"]
                    if row["seq"] != seq + 1:
                        raise RuntimeError(f"row {row['seq']} came after row {seq}")
                    seq = self.counts["events", client] = row["seq"]
                    if row["reciter"]["slug"] == "the_end":
                        return

    def stall(self, _client: int) -> None:
        """Subscribes to the whole log and reads none of it."""
        while not self.stopping.is_set():
            with closing(follow_log(self.server, 0)):
                self.stopping.wait(60)


def watch(load: Load, wal: Path, seconds: float) -> tuple[list[float], float]:
    """Prints the run as a table. Returns the memory at each sample, and the largest WAL."""
    began, rows, memory, largest_wal = time.monotonic(), [], [], 0.0
    for sample in range(1, SAMPLES + 1):
        while time.monotonic() < began + seconds * sample / SAMPLES:
            largest_wal = max(largest_wal, wal.stat().st_size / MB)
            time.sleep(0.05)
        memory.append(load.server.memory_mb())
        counts = [load.total("reads"), len(load.acknowledged), load.total("events")]
        rows.append([f"{time.monotonic() - began:.0f}", f"{memory[-1]:.0f}", f"{largest_wal:.1f}", *counts])
    table(["Seconds", "Memory, MB", "Largest WAL, MB", "Reads", "Writes", "Events"], rows)
    return memory, largest_wal


def stored_slugs(server: Server) -> set[str]:
    query = "query($after: String) { reciters(first: 1000, after: $after) { nodes { slug } pageInfo { endCursor } } }"
    slugs: set[str] = set()
    after = None
    while (page := server.call(query, {"after": after})["reciters"])["nodes"]:
        slugs.update(node["slug"] for node in page["nodes"])
        after = page["pageInfo"]["endCursor"]
    return slugs


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--clients", type=int, default=4, help="how many each of readers, writers and subscribers")
    options = parser.parse_args()

    with scratch() as folder:
        bucket = f"--bucket={folder / 'bucket'}"
        with ThreadPoolExecutor(4 * options.clients) as pool, serve(options.binary, folder / "first", bucket) as server:
            load = Load(server)
            kinds = (load.read, load.write, load.stall, load.follow)
            clients = [pool.submit(partial(kind, client)) for kind in kinds for client in range(options.clients)]
            try:
                memory, largest_wal = watch(load, folder / "first/inspector.db-wal", options.minutes * 60)
            finally:
                load.stopping.set()
            server.call(ADD, {"slug": "the_end"})
            for client in clients:
                client.result()
            peak = server.peak_memory_mb()
        with serve(options.binary, folder / "second", bucket) as server:
            lost = set(load.acknowledged) - stored_slugs(server)

    # The first quarter is left out, since caches fill during it.
    quarter = SAMPLES // 4
    early, late = statistics.median(memory[quarter : 2 * quarter]), statistics.median(memory[-quarter:])
    checks = [
        (f"{len(lost)} of {len(load.acknowledged)} acknowledged writes lost", bool(load.acknowledged) and not lost),
        (f"memory went from {early:.0f} to {late:.0f} MB, and peaked at {peak:.0f}", late <= 1.1 * early + 8),
        (f"the WAL reached {largest_wal:.1f} MB", largest_wal <= LARGEST_WAL_MB),
    ]
    table(["Result", "Verdict"], [(result, "ok" if passed else "FAILED") for result, passed in checks])
    sys.exit(0 if all(passed for _, passed in checks) else 1)


if __name__ == "__main__":
    main()
