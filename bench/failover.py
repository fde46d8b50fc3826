"""Deploys, crashes and followers on loopback MinIO, then a long run behind nginx. It fails if a target is missed.

The part `calls` counts each role's calls to the bucket, and runs only when it is named.
"""

import dataclasses
import itertools
import random
import re
import shutil
import statistics
import sys
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import harness
import load
import sample_site
from callers import Callers, callers, outcome
from cluster import Cluster, cluster, nginx
from harness import Minio, Server

ADD = "mutation($slug: String!) { reciterAdd(input: { slug: $slug, nameEn: $slug }) { __typename } }"
FIND = "query($slug: String!) { reciter(slug: $slug) { slug } }"
WRITES_PER_SECOND = 10
LINK_DELAY = 0.02
LINK_BYTES_PER_SECOND = 10e6
SECONDS_BETWEEN_UPSETS = 20
MONTH = 30 * 24 * 60 * 60
COUNTING_SECONDS = 120
# One turn's rate can be a fifth off, which is twice the margin that the target allows.
READ_TURNS = 15

# What was measured, the result, the target, and whether it is met.
Row = tuple[str, str, str, bool]


def deploy(site: Cluster, options: Namespace) -> list[Row]:
    """At ten times the data. One client writes through a follower. Others read from it and from the old server."""
    old = site.start()
    follower = site.follower()
    runs: list[Callers] = []
    for _ in range(options.rounds):
        link = load.delayed(site.store.port, LINK_DELAY, LINK_BYTES_PER_SECOND)
        with callers() as run:
            run.begin(run.write, follower, WRITES_PER_SECOND)
            run.begin(run.read, follower, 50)
            run.begin(run.read, old, 50)
            run.wait_for_writes(5)
            new = site.start(store_port=link)
            run.wait_for_writes(20)
        runs.append(run)
        site.stop(old)
        old = new
    stored = site.stored_token_names()
    lost = sum(run.lost(stored) for run in runs)
    failed = sum(run.failed_reads() for run in runs)
    reads = sum(len(run.read_outcomes) for run in runs)
    pauses = [run.longest_pause() for run in runs]
    return [
        ("Deploy: reads that fail", f"{failed} of {reads}", "None", not failed),
        ("Deploy: longest pause in writes", seconds(pauses), "Under 1 s", max(pauses) < 1),
        ("Deploy: acknowledged writes lost", str(lost), "None", not lost),
    ]


def crash(site: Cluster, options: Namespace) -> list[Row]:
    writer = site.start()
    runs: list[Callers] = []
    for _ in range(options.rounds):
        standby = site.standby()
        with callers() as run:
            run.begin(run.write, standby, WRITES_PER_SECOND)
            run.wait_for_writes(10)
            site.kill(writer)
            run.wait_for_writes(10)
        runs.append(run)
        writer = standby
    stored = site.stored_token_names()
    lost = sum(run.lost(stored) for run in runs)
    writes = sum(len(run.acknowledged) for run in runs)
    pauses = [run.longest_pause() for run in runs]
    return [
        ("`kill -9`: until writes are back", seconds(pauses), "Within 4 s", max(pauses) <= 4),
        ("`kill -9`: acknowledged writes lost", f"{lost} of {writes}", "None", not lost),
    ]


def lag(site: Cluster, _options: Namespace) -> list[Row]:
    writer = site.start()
    told = delays(writer, site.follower(), "told", 100)
    polling = delays(writer, site.start("--follow"), "polling", 8)
    median = statistics.median(told) * 1000
    spread = f"median {median:.1f} ms, slowest {max(told) * 1000:.1f} ms"
    return [
        ("Until a follower shows a write", spread, "Median under 100 ms", median < 100),
        ("The same without `--writer-url`", f"slowest {max(polling):.2f} s", "Within 2 s", max(polling) <= 2),
    ]


def delays(writer: Server, follower: Server, prefix: str, count: int) -> list[float]:
    """From each answer of the writer's until the follower has that write."""
    taken = []
    for number in range(count):
        variables = {"slug": f"{prefix}_{number}"}
        writer.call(ADD, variables)
        answered = time.monotonic()
        while follower.call(FIND, variables)["reciter"] is None:
            if time.monotonic() > answered + 60:
                raise TimeoutError("the follower shows a write")
            time.sleep(0.001)
        taken.append(time.monotonic() - answered)
        time.sleep(0.02)
    return taken


def reads(site: Cluster, _options: Namespace) -> list[Row]:
    """Each write adds a reciter, which outdates the answer that is asked for."""
    writer = site.start()
    follower = site.follower()
    query = (harness.ROOT / "bench/queries/page.graphql").read_text()
    rows: list[Row] = []
    with callers() as run:
        run.begin(add_reciters, run, writer)
        for name, caching in [("executed", "no-cache"), ("repeated", "max-age=60")]:
            rates: dict[int, list[float]] = {writer.port: [], follower.port: []}
            for _, server in itertools.product(range(READ_TURNS), [writer, follower]):
                rates[server.port].append(load.graphql(server, query, 16, 2, cache_control=caching).rate)
            on_writer, on_follower = map(statistics.median, rates.values())
            shares = [ours / theirs for theirs, ours in zip(*rates.values(), strict=True)]
            share = statistics.median(shares)
            spread = f"{min(shares):.0%} to {max(shares):.0%}"
            result = f"{share:.0%} ({spread}): {on_follower:,.0f} and {on_writer:,.0f} a second"
            rows.append((f"A follower's reads beside the writer's, {name}", result, "90%", share >= 0.9))
    return rows


def add_reciters(run: Callers, writer: Server) -> None:
    headers = {"authorization": f"Bearer {harness.OPERATOR_TOKEN}"}
    with closing(writer.connect()) as connection:
        for number, _ in enumerate(run.turns(WRITES_PER_SECOND)):
            told = outcome(connection, {"query": ADD, "variables": {"slug": f"added_{number}"}}, headers)
            if told != "ok":
                raise RuntimeError(f"a write ended in {told}")


def proxy(site: Cluster, options: Namespace) -> list[Row]:
    """Two standbys behind nginx. Deployed writers have the other addresses."""
    fronts = site.ports[:2]
    site.start()
    for port in fronts:
        site.standby(port)
    dice = random.Random(options.seed)
    upsets: Counter[str] = Counter()
    with nginx(fronts) as front, callers() as run:
        for client in range(options.clients):
            # nginx chooses a follower by the client's address.
            own = dataclasses.replace(front, source=f"127.0.0.{client + 2}", timeout=30)
            run.begin(run.write, own, WRITES_PER_SECOND / options.clients)
            run.begin(run.read, own, 5)
        began = time.monotonic()
        for turn in range(1, int(options.minutes * 60 / SECONDS_BETWEEN_UPSETS) + 1):
            time.sleep(max(0, began + turn * SECONDS_BETWEEN_UPSETS - time.monotonic()))
            upsets[upset(site, fronts, dice)] += 1
            run.wait_for_writes(options.clients)
    stored = site.stored_token_names()
    lost = run.lost(stored)
    repeated = run.repeated(stored)
    harness.table(["Behind nginx", "Times"], sorted(upsets.items()))
    harness.table(["A try at a write was answered", "Times"], Counter(run.write_outcomes).most_common())
    harness.table(["A read was answered", "Times"], Counter(run.read_outcomes).most_common())
    return [
        ("Behind nginx: acknowledged writes lost", f"{lost} of {len(run.acknowledged)}", "None", not lost),
        ("Behind nginx: writes applied twice", str(repeated), "None", not repeated),
    ]


def upset(site: Cluster, fronts: list[int], dice: random.Random) -> str:
    writer = site.writer()
    kind = dice.choice(["A deploy", "A deploy", "The writer crashes", "The writer crashes", "A standby crashes"])
    if kind == "A deploy":
        site.start()
        # A standby that is superseded stands by again.
        if writer.port not in fronts:
            site.stop(writer)
        return kind
    standbys = [site.servers[port] for port in fronts if port != writer.port]
    victim = writer if kind == "The writer crashes" else dice.choice(standbys)
    site.kill(victim)
    if victim.port in fronts:
        site.standby(victim.port)
    return kind


def calls(site: Cluster, _options: Namespace) -> list[Row]:
    writer = site.start()
    roles = {"Writer": writer, "Follower": site.start("--follow"), "With `--writer-url`": site.standby()}
    # The first upkeep is no part of an ordinary month.
    time.sleep(15)
    rows = []
    for name, per_second in [("Idle", 0), ("A write a second", 1)]:
        before = {role: bucket_calls(server) for role, server in roles.items()}
        with callers() as run:
            if per_second:
                run.begin(run.write, writer, per_second)
            time.sleep(COUNTING_SECONDS)
        for role, server in roles.items():
            made = bucket_calls(server) - before[role]
            rows.append([name, role, *(made[call] * MONTH // COUNTING_SECONDS for call in ("get", "list", "put"))])
    harness.table(["Calls in 30 days", "Role", "Gets", "Lists", "Puts"], rows)
    return []


def bucket_calls(server: Server) -> Counter[str]:
    with closing(server.connect()) as connection:
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
    counts: Counter[str] = Counter()
    for call, count in re.findall(r'^inspector_bucket_calls_total\{call="(\w+)".*\} (\d+)', text, re.MULTILINE):
        counts[call] += int(count)
    return counts


def seconds(values: list[float]) -> str:
    return ", ".join(f"{value:.2f}" for value in values) + " s"


PARTS: dict[str, Callable[[Cluster, Namespace], list[Row]]] = {
    part.__name__: part for part in (deploy, crash, lag, reads, proxy, calls)
}


def measure(name: str, store: Minio, options: Namespace) -> list[Row]:
    with harness.scratch() as folder:
        path = folder / "site.db"
        database = Path(shutil.copyfile(options.database, path)) if options.database else sample_site.invent(path)
        if name == "deploy":
            database = sample_site.tenfold(database, folder / "large.db")
        with cluster(options.binary, store, database, addresses=4) as site:
            return PARTS[name](site, options)


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("database", nargs="?", type=Path, help="a version 25 file, never changed; invented if left out")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["deploy", "crash", "lag", "reads", "proxy"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=10, help="of the run behind nginx; 0 leaves it out")
    parser.add_argument("--clients", type=int, default=8, help="how many each of readers and writers it has")
    parser.add_argument("--seed", type=int, default=1, help="chooses its crashes and deploys")
    options = parser.parse_args()
    names = [name for name in options.parts if name != "proxy" or options.minutes]
    with harness.minio() as store:
        rows = [row for name in names for row in measure(name, store, options)]
    if rows:
        verdicts = [(*row, "ok" if is_met else "MISSED") for *row, is_met in rows]
        harness.table(["Work", "Result", "Target", "Verdict"], verdicts)
    sys.exit(0 if all(is_met for *_, is_met in rows) else 1)


if __name__ == "__main__":
    main()
