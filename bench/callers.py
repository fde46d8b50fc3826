"""Clients that go on reading and writing while servers come and go, and keep count of what they were told."""

import http.client
import itertools
import json
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

from harness import OPERATOR_TOKEN, Server, wait_for

# Names need not be unique, so a write that is applied twice shows as two rows.
CREATE = "mutation($name: String!) { tokenCreate(input: { name: $name }) { __typename } }"
READ = "{ dbSeq reciters(first: 5) { nodes { slug } } }"
KEPT = ("ok", "ALREADY_APPLIED")
RETRIED = ("UNAVAILABLE", "NOT_DURABLE", "WRITER_ONLY", "no answer")
RETRY_AFTER = 0.02
LONGEST_OUTAGE = 60


def outcome(connection: http.client.HTTPConnection, body: Mapping[str, Any], headers: Mapping[str, str]) -> str:
    """`ok`, `no answer`, or the first error's reason or code."""
    try:
        connection.request("POST", "/graphql", json.dumps(body), {"content-type": "application/json", **headers})
        errors = json.load(connection.getresponse()).get("errors")
    except (OSError, http.client.HTTPException, json.JSONDecodeError):
        connection.close()
        return "no answer"
    return str(errors[0]["extensions"].get("reason", errors[0]["extensions"]["code"])) if errors else "ok"


@dataclass
class Callers:
    pool: ThreadPoolExecutor
    stopping: threading.Event = field(default_factory=threading.Event)
    results: list[Callable[[], None]] = field(default_factory=list)
    # When each write was acknowledged, by its name.
    acknowledged: dict[str, float] = field(default_factory=dict)
    write_outcomes: list[str] = field(default_factory=list)
    read_outcomes: list[str] = field(default_factory=list)

    def begin(self, work: Callable[..., None], *arguments: object) -> None:
        self.results.append(self.pool.submit(work, *arguments).result)

    def turns(self, per_second: float) -> Iterator[None]:
        """A turn that is late is not made up for."""
        due = time.monotonic()
        while not self.stopping.wait(max(0, due - time.monotonic())):
            due = max(due + 1 / per_second, time.monotonic())
            yield

    def read(self, server: Server, per_second: float) -> None:
        """No read is tried twice."""
        with closing(server.connect()) as connection:
            for _ in self.turns(per_second):
                self.read_outcomes.append(outcome(connection, {"query": READ}, {"cache-control": "no-cache"}))

    def write(self, server: Server, per_second: float) -> None:
        """Sends each write under its own key, again and again until it is acknowledged."""
        with closing(server.connect()) as connection:
            for _ in self.turns(per_second):
                name = str(uuid.uuid4())
                body = {"query": CREATE, "variables": {"name": name}}
                headers = {"authorization": f"Bearer {OPERATOR_TOKEN}", "idempotency-key": name}
                deadline = time.monotonic() + LONGEST_OUTAGE
                while (told := outcome(connection, body, headers)) not in KEPT:
                    if told not in RETRIED or time.monotonic() > deadline:
                        raise RuntimeError(f"a write ended in {told}")
                    self.write_outcomes.append(told)
                    time.sleep(RETRY_AFTER)
                self.write_outcomes.append(told)
                self.acknowledged[name] = time.monotonic()

    def wait_for_writes(self, count: int) -> None:
        wanted = len(self.acknowledged) + count
        wait_for("writes are acknowledged", lambda: len(self.acknowledged) >= wanted, LONGEST_OUTAGE)

    def longest_pause(self) -> float:
        """Between one acknowledgement and the next."""
        return max(later - earlier for earlier, later in itertools.pairwise(sorted(self.acknowledged.values())))

    def failed_reads(self) -> int:
        return len(self.read_outcomes) - self.read_outcomes.count("ok")

    def lost(self, stored: Counter[str]) -> int:
        return sum(stored[name] == 0 for name in self.acknowledged)

    def repeated(self, stored: Counter[str]) -> int:
        return sum(stored[name] > 1 for name in self.acknowledged)


@contextmanager
def callers() -> Iterator[Callers]:
    """On the way out they finish the calls that they have begun, and a failure of theirs is raised."""
    with ThreadPoolExecutor(64) as pool:
        made = Callers(pool)
        try:
            yield made
        finally:
            made.stopping.set()
        for result in made.results:
            result()
