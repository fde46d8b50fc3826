"""The floods that `floods.py` measures. Each comes from one address, and goes on until it is told to stop."""

import itertools
import json
import selectors
import socket
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from bystander import FAILURES
from harness import Server
from sockets import Socket

CONNECTIONS = 16
# Four bytes in UTF-8, and one character to every limit on a text.
WIDE = "\U0001f600"
FILE_REPORT = (
    "mutation($input: ReportInput!, $token: String) { reportFile(input: $input, anonToken: $token) { created } }"
)
LONG_REPORTS = 'reports(last: 5, filter: { verseKey: "114:6", category: OTHER })'


def report(delivery_id: str, verse: str, word: int) -> dict[str, Any]:
    """A report with the longest comment."""
    target = {"kind": "WORD", "wordIndex": word}
    return {"deliveryId": delivery_id, "verseKey": verse, "category": "OTHER", "target": target, "comment": WIDE * 2000}


def aliases(count: int, selection: Callable[[int], str]) -> str:
    return " ".join(f"a{number}: {selection(number)}" for number in range(count))


def comments(count: int) -> str:
    """Its answer has 40 kB for each."""
    return f"{{ {LONG_REPORTS} {{ nodes {{ {aliases(count, lambda _: 'comment')} }} }} }}"


def card_counts(count: int, turn: int) -> str:
    """Each field counts the whole log, from a time that no other has, so that nothing kept can help."""

    def count_cards(number: int) -> str:
        return f'activity(first: 1, since: "{1000 + number}-01-01T00:00:00.{turn % 10**6:06}Z") {{ totalCount }}'

    return f"{{ {aliases(count, count_cards)} }}"


@dataclass
class Flooder:
    server: Server
    # The reciter who has the most deliveries, and one of them.
    reciter_slug: str
    delivery_id: str
    # A maintainer's, so that the flood's writes and the operator's come from different callers.
    token: str
    stopping: threading.Event = field(default_factory=threading.Event)
    # How often each status or error code came back, which shows that the flood was what it was meant to be.
    outcomes: Counter[str] = field(default_factory=Counter)
    turns: Iterator[int] = field(default_factory=itertools.count)

    @classmethod
    def prepared(cls, server: Server) -> "Flooder":
        """Adds the five long reports, and the maintainer."""
        first = server.call(
            "{ reciters(first: 1, orderBy: COMBINATIONS) { nodes { slug deliveries { id visibility } } } }"
        )
        [reciter] = first["reciters"]["nodes"]
        delivery_id = next(each["id"] for each in reciter["deliveries"] if each["visibility"] == "PUBLIC")
        for word in range(5):
            server.call(FILE_REPORT, {"input": report(delivery_id, "114:6", word)})
        grant = """mutation { roleGrant(user: { subject: "flooder", login: "flooder" }, role: MAINTAINER,
            reason: "It writes for a benchmark") { user { id } } }"""
        create = 'mutation($id: ID!) { tokenCreate(input: { name: "flood", userId: $id }) { secret } }'
        token = server.call(create, server.call(grant)["roleGrant"]["user"])["tokenCreate"]["secret"]
        return cls(server, reciter["slug"], delivery_id, token)

    def request(self, query: str, variables: object = None, token: str | None = None) -> bytes:
        """No two are alike, so none can share another's execution."""
        body = json.dumps(
            {"query": f"{query} # {next(self.turns)}", "variables": variables}, ensure_ascii=False
        ).encode()
        credential = f"authorization: Bearer {token}\r\n" if token else ""
        head = "POST /graphql HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\nconnection: close\r\n"
        return f"{head}{credential}content-length: {len(body)}\r\n\r\n".encode() + body

    def note(self, beginning: bytes) -> None:
        status = beginning[9:12].decode() or "dropped"
        code = beginning.partition(b'"code":"')[2].partition(b'"')[0].decode()
        self.outcomes[f"{status} {code}".strip()] += 1

    def keep_sending(self, count: int, make: Callable[[], bytes]) -> None:
        """Holds `count` requests in flight, reading each answer to its end and then sending another."""
        with selectors.DefaultSelector() as selector:
            try:
                while not self.stopping.is_set():
                    # A few at a time, so that answers are read while a large crowd is still connecting.
                    for _ in range(min(count - len(selector.get_map()), CONNECTIONS)):
                        connection = self.server.dial()
                        selector.register(connection, selectors.EVENT_READ, (connection, bytearray()))
                        with suppress(ConnectionError):
                            connection.sendall(make())
                    for key, _ in selector.select(0.05 if len(selector.get_map()) == count else 0):
                        if not self.read_some(*key.data):
                            selector.unregister(key.fileobj).data[0].close()
            finally:
                for key in list(selector.get_map().values()):
                    self.outcomes["unfinished"] += 1
                    key.data[0].close()

    def read_some(self, connection: socket.socket, beginning: bytearray) -> bool:
        """False once the answer has ended."""
        try:
            chunk = connection.recv(1 << 20)
        except ConnectionError:
            chunk = b""
        beginning += chunk[: 2048 - len(beginning)]
        if not chunk:
            self.note(bytes(beginning))
        return bool(chunk)

    @contextmanager
    def running(self, flood: "Flood") -> Iterator[None]:
        def run(part: Callable[[Flooder], None]) -> None:
            try:
                part(self)
            except FAILURES as failure:
                self.outcomes[type(failure).__name__] += 1

        threads = [threading.Thread(target=run, args=[part]) for part in flood.parts]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self.stopping.set()
            for thread in threads:
                thread.join()

    def nested_deliveries(self) -> None:
        body = "deliveries { reciter { " * 3 + "deliveries { slug }" + " } }" * 3
        self.keep_sending(CONNECTIONS, lambda: self.request(f'{{ reciter(slug: "{self.reciter_slug}") {{ {body} }} }}'))

    def aliased_comments(self) -> None:
        query = comments(3000)
        self.keep_sending(CONNECTIONS, lambda: self.request(query))

    def unread_answers(self) -> None:
        with ExitStack() as stack:
            for _ in range(CONNECTIONS):
                stack.enter_context(self.server.dial()).sendall(self.request(comments(575)))
                self.outcomes["never read"] += 1
            self.stopping.wait()

    def counted_cards(self, connections: int = CONNECTIONS, fields: int = 19) -> None:
        self.keep_sending(connections, lambda: self.request(card_counts(fields, next(self.turns))))

    def one_slow_query(self) -> None:
        self.counted_cards(1, 1000)

    def queued_queries(self) -> None:
        self.counted_cards(1100)

    def writes(self) -> None:
        def write() -> bytes:
            turn = next(self.turns)
            return self.request(
                FILE_REPORT, {"input": report(self.delivery_id, f"2:{1 + turn % 286}", turn % 997)}, self.token
            )

        self.keep_sending(CONNECTIONS - 1, write)

    def abandoned_queries(self) -> None:
        while not self.stopping.is_set():
            with ExitStack() as stack:
                for _ in range(CONNECTIONS):
                    stack.enter_context(self.server.dial()).sendall(self.request(card_counts(1000, next(self.turns))))
                    self.outcomes["hung up"] += 1
                self.stopping.wait(0.5)

    def subscriptions(self) -> None:
        with ExitStack() as stack:
            for _ in range(41):
                # A socket that is turned away must not end those that were let in.
                with suppress(ConnectionError):
                    client = stack.enter_context(closing(Socket(self.server, None)))
                    for number in range(100):
                        client.subscribe(str(number), "subscription { activityAdded { seq } }")
                    self.outcomes["sockets"] += 1
            self.stopping.wait()

    def largest_reports(self) -> None:
        text = WIDE * 200
        snapshot: dict[str, object] = {name: text for name in ("chars", "role", "status", "tag", "wordText")}
        snapshot |= {name: [text] * 100 for name in ("secondaryTags", "phonemeRuleTags", "phones")}
        snapshot["verseText"] = WIDE * 4000

        def file() -> bytes:
            largest = report(self.delivery_id, "1:1", 0) | {"snapshot": snapshot}
            return self.request(FILE_REPORT, {"input": largest, "token": f"a-long-anonymous-token-{next(self.turns)}"})

        self.keep_sending(CONNECTIONS, file)


@dataclass
class Flood:
    title: str
    # They run side by side.
    parts: list[Callable[[Flooder], None]]


FLOODS = {
    "nested": Flood("`deliveries` four deep", [Flooder.nested_deliveries]),
    "aliases": Flood("3,000 aliases of a long comment", [Flooder.aliased_comments]),
    "unread": Flood("23 MB answers that are never read", [Flooder.unread_answers]),
    "counts": Flood("19 aliases of a count of the log", [Flooder.counted_cards]),
    "checkpoint": Flood("One slow query while writes flow", [Flooder.one_slow_query, Flooder.writes]),
    "abandoned": Flood("Slow queries whose clients hang up", [Flooder.abandoned_queries]),
    "queued": Flood("1,100 queries at once", [Flooder.queued_queries]),
    "subscriptions": Flood("41 sockets of 100 subscriptions", [Flooder.subscriptions]),
    "reports": Flood("The largest reports", [Flooder.largest_reports]),
}
