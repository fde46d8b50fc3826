"""What goes on beside a measured load: writes at a steady rate, and subscribers who wait."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

from harness import Server
from sockets import Socket

WRITERS = 8
SOCKETS = 20


@dataclass
class Pace:
    writes_a_second: float = 0


def edit_delivery(delivery_id: str, seconds: int | str) -> str:
    """A mutation's field. The dashboard shows what it changes, and the delivery's subscribers hear of it."""
    return f'deliveryUpdate(id: "{delivery_id}", patch: {{ totalDurationSec: {seconds} }}) {{ __typename }}'


def file_report(delivery_id: str, number: int) -> str:
    """A mutation's field that changes nothing on the dashboard."""
    report = f'verseKey: "1:1", category: AUDIO, target: {{ kind: VERSE }}, comment: "Comment {number}"'
    return f'reportFile(input: {{ deliveryId: "{delivery_id}", {report} }}) {{ created }}'


@contextmanager
def writing(server: Server, field: Callable[[int], str], writes_a_second: int) -> Iterator[Pace]:
    """Writes on a schedule until the block ends, and then gives the rate of the commits that the server really made."""
    pace = Pace()
    stopping = threading.Event()
    turns = itertools.count()
    first_seq = server.call("{ dbSeq }")["dbSeq"]
    began = time.monotonic()

    def write() -> None:
        for turn in turns:
            if stopping.wait(began + turn / writes_a_second - time.monotonic()):
                return
            server.call(f"mutation {{ {field(first_seq + turn)} }}")

    with ThreadPoolExecutor(WRITERS) as pool:
        writers = [pool.submit(write) for _ in range(WRITERS if writes_a_second else 0)]
        try:
            yield pace
        finally:
            stopping.set()
        elapsed = time.monotonic() - began
        for writer in writers:
            writer.result()
    pace.writes_a_second = (server.call("{ dbSeq }")["dbSeq"] - first_seq) / elapsed


@contextmanager
def subscribed(server: Server, delivery_ids: Sequence[str]) -> Iterator[None]:
    """Each of `SOCKETS` visitors, from an address of their own, follows every one of these deliveries."""
    follow = "subscription($id: ID, $after: SafeInt) { deliveryChanged(id: $id, afterSeq: $after) { seq } }"
    after = server.call("{ logSeq }")["logSeq"]
    with ExitStack() as stack:
        visitors = [replace(server, source=f"127.0.1.{1 + number}") for number in range(SOCKETS)]
        clients = [stack.enter_context(closing(Socket(visitor, None))) for visitor in visitors]
        for client, delivery_id in itertools.product(clients, delivery_ids):
            client.subscribe(delivery_id, follow, {"id": delivery_id, "after": after})

        def prove_all_are_open(seconds: int) -> None:
            for delivery_id in delivery_ids:
                server.call(f"mutation {{ {edit_delivery(delivery_id, seconds)} }}")
            for client, _ in itertools.product(clients, delivery_ids):
                client.event()

        prove_all_are_open(1)
        yield
        prove_all_are_open(2)
