"""Sends requests that stall or crash a stock GraphQL handler, to a server whose memory is capped.

Fails if one gets the wrong answer or takes too long, or if an ordinary query that is sent meanwhile fails.
"""

import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from bystander import watching
from harness import MB, OPERATOR_TOKEN, Server, arguments, scratch, serve, table

LONGEST_MS = 100
REPEATS = 20
ORDINARY = "{ deliveries(first: 50) { nodes { slug state reciter { nameEn } } } }"


@dataclass
class Hazard:
    name: str
    # `@N@` becomes the number of the repeat, so that no kept plan or answer helps.
    body: str
    is_wanted: Callable[[int, Any], bool]
    content_type: str = "application/json"
    by_get: bool = False


def query(text: str) -> str:
    return json.dumps({"query": f"{text} # @N@"})


def status(wanted: int) -> Callable[[int, Any], bool]:
    return lambda got, _: got == wanted


def over(flag: str) -> Callable[[int, Any], bool]:
    return lambda _, body: body["errors"][0]["extensions"]["limit"] == flag


def is_refused_whole(_: int, body: Any) -> bool:
    return "data" not in body and body["errors"][0]["extensions"]["code"] == "INVALID"


def add(alias: str, slug: str) -> str:
    return f'{alias}: reciterAdd(input: {{ slug: "{slug}_@N@", nameEn: "Name" }}) {{ __typename }}'


def hazards() -> list[Hazard]:
    doubling = "".join(f"fragment f{n} on Query {{ ...f{n + 1} ...f{n + 1} }} " for n in range(30))
    aliases = [f"a{n}: __typename" for n in range(20_000)]
    unset = f"mutation($it: ReciterInput!) {{ {add('a', 'unset')} b: reciterAdd(input: $it) {{ __typename }} }}"
    return [
        Hazard("2,000 nested brackets", query("{ reciter(slug: " + "[" * 2000), over("--max-nesting")),
        Hazard(
            "Fragments that double",
            query(f"{{ ...f0 }} {doubling} fragment f30 on Query {{ dbSeq }}"),
            over("--max-fields"),
        ),
        Hazard("20,000 aliases", query(f"{{ {' '.join(aliases)} }}"), over("--max-tokens")),
        Hazard("10,001 aliases", query(f"{{ {' '.join(aliases[:10_001])} }}"), over("--max-fields")),
        Hazard("`first: -1`", query("{ reciters(first: -1) { totalCount } }"), over("--max-page-size")),
        Hazard("A 64 MB body", " " * (64 * MB), status(413)),
        Hazard("Multipart", "--x--", status(415), "multipart/form-data; boundary=x"),
        Hazard("A mutation by GET", f"mutation {{ {add('a', 'get')} }}", status(405), by_get=True),
        Hazard("A mutation as `text/plain`", query(f"mutation {{ {add('a', 'plain')} }}"), status(415), "text/plain"),
        Hazard(
            "A mutation field written twice",
            query(f"mutation {{ {add('a', 'twice')} {add('a', 'twice')} }}"),
            lambda _, body: "errors" not in body,
        ),
        Hazard("One alias on two fields", query("{ a: dbSeq a: logSeq }"), is_refused_whole),
        Hazard("A required variable left out", query(unset), is_refused_whole),
        Hazard(
            "`@skip` on a variable's default",
            query("query($on: Boolean = true) { __typename dbSeq @skip(if: $on) }"),
            lambda _, body: list(body["data"]) == ["__typename"],
        ),
        Hazard(
            "A nullable field that fails",
            query("{ __typename aliases(first: 1, last: 1) { totalCount } }"),
            lambda _, body: list(body["data"].values())[1:] == [None],
        ),
    ]


def send(server: Server, hazard: Hazard, repeat: int) -> float:
    """The milliseconds until the wanted answer."""
    text = hazard.body.replace("@N@", str(repeat)).encode()
    method, path, body = ("GET", f"?query={quote(text)}", b"") if hazard.by_get else ("POST", "", text)
    headers = {"content-type": hazard.content_type, "authorization": f"Bearer {OPERATOR_TOKEN}"}
    with closing(server.connect()) as connection, ThreadPoolExecutor(1) as sender:
        began = time.monotonic()
        connection.request(method, f"/graphql{path}", headers=headers | {"content-length": str(len(body))})
        # Like curl, it listens while it sends, since a refusal may come before the body has gone.
        sender.submit(connection.sock.sendall, body)
        response = connection.getresponse()
        answer, elapsed = json.load(response), time.monotonic() - began
    if not hazard.is_wanted(response.status, answer):
        raise RuntimeError(f"{hazard.name}: {response.status} {answer}")
    return elapsed * 1000


def main() -> None:
    binary = arguments(__doc__).parse_args().binary
    with scratch() as folder, serve(binary, folder, "--demo", is_capped=True) as server:
        with watching({"ordinary": lambda _: server.call(ORDINARY, token=None)}, 0.002) as timings:
            slowest = {each.name: max(send(server, each, repeat) for repeat in range(REPEATS)) for each in hazards()}
        peak = server.peak_memory_mb()
    ordinary = timings["ordinary"]
    if ordinary.failures:
        raise RuntimeError(f"an ordinary query failed: {ordinary.failures[0]}")
    slowest[f"{len(ordinary.milliseconds)} ordinary queries meanwhile"] = ordinary.slowest_ms
    table(["Request", "Slowest ms"], [(name, f"{ms:.1f}") for name, ms in slowest.items()])
    print(f"Peak memory: {peak:.0f} MB")
    sys.exit(0 if max(slowest.values()) < LONGEST_MS else 1)


if __name__ == "__main__":
    main()
