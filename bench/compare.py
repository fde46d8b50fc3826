"""Measures Inspector beside its peers, and beside itself at ten times the data. Run it through bench/run."""

import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import boto3
import company
import harness
import load
import sample_site
from botocore.config import Config
from harness import OPERATOR_TOKEN, ROOT, Minio, Server, table

BENCH = ROOT / "bench"
OPERATOR = f"Bearer {OPERATOR_TOKEN}"
LATENCY = 0.05
ROUNDS = 3
LOG_ROW = "nodes { seq ts event slug actorSubject contentHash } pageInfo { endCursor }"
CARDS = 'activity(first: 50, since: "2000-01-01T00:00:00Z")'


@dataclass
class Comparison:
    binary: Path
    baseline: Path | None
    database: Path
    larger: Path
    seconds: int
    targets: list[tuple[str, str, str, str]] = field(default_factory=list)

    def note(self, work: str, measured: float, unit: str, *, least: float = 0, most: float = float("inf")) -> None:
        target = f"{least:g}{unit} or more" if least else f"{most:g}{unit} or less"
        self.targets.append((work, f"{measured:.3g}{unit}", target, "yes" if least <= measured <= most else "**no**"))

    @contextmanager
    def ours(self, database: Path, *flags: str) -> Iterator[Server]:
        with harness.adopted(database) as folder, harness.serve(self.binary, folder, *flags) as server:
            yield server

    @contextmanager
    def mercurius(self) -> Iterator[Server]:
        with harness.scratch() as folder:
            port, copy = harness.free_port(), shutil.copyfile(self.database, folder / "copy.db")
            command = ["node", str(BENCH / "peers/mercurius/server.mjs"), str(copy), str(port)]
            with harness.running(command, env=harness.environment()) as process:
                harness.wait_for("Mercurius listens", lambda: harness.is_listening(port), 60)
                yield Server(process, port)

    def best(self, runs: Mapping[str, tuple[Server, Mapping[str, str]]], query: str, clients: int) -> list[load.Result]:
        """Each one's median round. They take turns, so that a slow spell of the machine falls on all."""
        rounds = [
            [load.graphql(server, query, clients, self.seconds, **headers) for server, headers in runs.values()]
            for _ in range(1 + ROUNDS)
        ]
        # The first round only warms up.
        return [sorted(results, key=lambda each: each.rate)[ROUNDS // 2] for results in zip(*rounds[1:], strict=True)]

    def reads(self) -> None:
        rows, executed, repeated = [], [], []
        with self.ours(self.database) as ours, self.mercurius() as peer:
            idle = ours.memory_mb()
            runs = {"Mercurius": (peer, {}), "executed": (ours, {"cache_control": "no-cache"}), "repeated": (ours, {})}
            for name in ("one", "page", "roster"):
                query = workload(name, ours)
                if ours.call(query, token=None) != peer.call(query, token=None):
                    raise RuntimeError(f"the answers to {name} differ")
                results = self.best(runs, query, 32)
                rows += [[name, who, *cells(each, results[0].rate)] for who, each in zip(runs, results, strict=True)]
                executed.append(results[1].rate / results[0].rate)
                repeated.append(results[2].rate / results[0].rate)
        table(["Read", "Server", *COLUMNS], rows)
        self.note("Reads executed, beside Mercurius", statistics.geometric_mean(executed), "×", least=1.5)
        self.note("The slowest of those", min(executed), "×", least=1)
        self.note("Reads repeated, beside Mercurius", statistics.geometric_mean(repeated), "×", least=6)
        self.note("Memory when idle", idle, " MB", most=50)

    def edits(self, flag: str, variables: Mapping[str, str], *clients: int) -> list[load.Result]:
        with harness.scratch() as folder, harness.serve(self.binary, folder, flag, env=variables) as server:
            results = []
            for count in clients:
                edit = edit_notes(server, count)
                before = server.health()["durable_seq"]
                results.append(load.graphql(server, edit, count, self.seconds * ROUNDS, authorization=OPERATOR))
                if server.health()["durable_seq"] - before < results[-1].requests:
                    raise RuntimeError("some answers were not durable edits")
            return results

    def writes(self) -> None:
        with harness.minio() as minio:
            near, far = minio.variables(), minio.variables(load.delayed(minio.port, LATENCY))
            one, many = self.edits(minio.bucket("near", self.database), near, 1, 32)
            [larger] = self.edits(minio.bucket("larger", self.larger), near, 1)
            distant_one, distant_many = self.edits(minio.bucket("far", self.database), far, 1, 32)
            bare = self.bare_put(minio, far)
            peer = [sys.executable, str(BENCH / "peers/whole_file_push.py"), str(self.database)]
            printed = subprocess.check_output(
                [*peer, f"--seconds={self.seconds * ROUNDS}"], env=harness.environment(near)
            )
        whole = float(printed)
        ours = {"1 client": one, "32 clients": many, "1 client, ten times the data": larger}
        ours |= {"1 client, 50 ms away": distant_one, "32 clients, 50 ms away": distant_many}
        table(
            ["Durable edits", *COLUMNS],
            [
                ["whole_file_push.py", f"{whole:,.0f}", "1.00", "", "", "", ""],
                *([name, *cells(result, whole)] for name, result in ours.items()),
                [
                    "A bare PUT, 50 ms away",
                    f"{bare.rate:,.0f}",
                    "",
                    "",
                    f"{bare.median_ms:.2f}",
                    f"{bare.p99_ms:.2f}",
                    "",
                ],
            ],
        )
        self.note("Edits, 1 client, beside whole-file push", one.rate / whole, "×", least=8)
        self.note("Edits, 32 clients, beside whole-file push", many.rate / whole, "×", least=60)
        self.note("Edit rate at ten times the data", larger.rate / one.rate * 100, "%", least=70)
        self.note("An edit's time 50 ms away, beside a bare PUT", distant_one.median_ms / bare.median_ms, "×", most=1.2)
        self.note("Edits, 32 clients, 50 ms away", distant_many.rate, " a second", least=250)

    def bare_put(self, minio: Minio, variables: Mapping[str, str]) -> load.Result:
        minio.bucket("bare")
        keys = boto3.Session(variables["AWS_ACCESS_KEY_ID"], variables["AWS_SECRET_ACCESS_KEY"], None, "us-east-1")
        signer = keys.client("s3", endpoint_url=variables["AWS_ENDPOINT_URL"], config=Config(signature_version="s3v4"))
        url = signer.generate_presigned_url("put_object", {"Bucket": "bare", "Key": "object"})
        return load.wrk(url, "x" * 4096, {}, 1, self.seconds * ROUNDS, "PUT")

    def growth(self) -> None:
        headers = {"authorization": OPERATOR, "cache_control": "no-cache"}
        with self.ours(self.database) as small, self.ours(self.larger) as large:
            runs = {"small": (small, headers), "large": (large, headers)}
            rows, ratios = [], []
            for name, query in look_ups(small).items():
                large.call(query)
                before, after = (result.median_ms for result in self.best(runs, query, 1))
                rows.append([name, f"{before:.3f}", f"{after:.3f}", f"{after / before:.2f}"])
                ratios.append(after / before)
            table(["Executed, 1 client", "Median ms", "At ten times the data", "Ratio"], rows)
            self.note("The worst of those times at ten times the data", max(ratios), "×", most=1.5)
            crowd = [workload(name, large) for name in ("one", "page", "roster")]
            peak = max(
                load.graphql(large, query, 256, self.seconds, cache_control="no-cache").peak_mb for query in crowd
            )
            self.note("Peak memory, 256 connections, ten times the data", peak, " MB", most=200)

    def beside_baseline(self) -> None:
        """Repeated reads, and durable edits on MinIO."""
        if self.baseline is None:
            return
        with harness.minio() as minio, harness.scratch() as folder, ExitStack() as stack:
            servers = {}
            for name, binary in {"baseline": self.baseline, "ours": self.binary}.items():
                bucket = minio.bucket(name, self.database)
                servers[name] = stack.enter_context(harness.serve(binary, folder / name, bucket, env=minio.variables()))
            ours = servers["ours"]
            works: dict[str, tuple[str, int, dict[str, str]]] = {}
            for name in ("one", "page", "roster"):
                works[f"Repeated read, {name}"] = (workload(name, ours), 32, {})
            for name, clients in {"1 client": 1, "32 clients": 32}.items():
                works[f"Edits, {name}"] = (edit_notes(ours, clients), clients, {"authorization": OPERATOR})

            rows = []
            for work, (query, clients, headers) in works.items():
                for server in servers.values():
                    server.call(query)
                before, after = self.best({name: (server, headers) for name, server in servers.items()}, query, clients)
                rows += [[work, "baseline", *cells(before, before.rate)], [work, "ours", *cells(after, before.rate)]]
                self.note(f"{work}, beside the baseline", after.rate / before.rate, "×", least=1)
        table(["Work", "Server", *COLUMNS], rows)

    def dashboard(self) -> None:
        query = (ROOT / "examples/screens/dashboard.graphql").read_text()
        with self.ours(self.larger) as server:
            server.call(query, token=None)
            [delivery_id] = public_deliveries(server, 1)
            unrelated = partial(company.file_report, delivery_id)
            related = partial(company.edit_delivery, delivery_id)

            def under(write: Callable[[int], str], writes_a_second: int) -> tuple[load.Result, company.Pace]:
                with company.writing(server, write, writes_a_second) as pace:
                    return load.graphql(server, query, 32, self.seconds), pace

            kinds = {"none": (unrelated, 0), "100 unrelated": (unrelated, 100), "10 related": (related, 10)}
            rounds = [[under(*kind) for kind in kinds.values()] for _ in range(ROUNDS)]
        medians = [sorted(each, key=lambda pair: pair[0].rate)[ROUNDS // 2] for each in zip(*rounds, strict=True)]
        quiet_rate = medians[0][0].rate
        rows = []
        for (name, (_, wanted)), (result, pace) in zip(kinds.items(), medians, strict=True):
            rows.append([name, f"{pace.writes_a_second:.0f}", *cells(result, quiet_rate)])
            if wanted:
                self.note(f"The dashboard under {name} writes a second", result.rate / quiet_rate * 100, "%", least=60)
                # A server that held the writes back would flatter the line above.
                self.note("Those writes that were made on time", pace.writes_a_second / wanted * 100, "%", least=90)
        table(["The dashboard at ten times the data, under writes", "Writes a second", *COLUMNS], rows)

    def subscribers(self) -> None:
        # The subscribers answer no pings while the writes are timed.
        with self.ours(self.database) as alone, self.ours(self.database, "--idle-timeout=1h") as followed:
            edited, *others = public_deliveries(followed, 101)
            edit = f"mutation {{ {company.edit_delivery(edited, '@N@')} }}"
            runs = {"none": alone, f"{company.SOCKETS * len(others):,}": followed}
            with company.subscribed(followed, others):
                results = self.best({name: (each, {"authorization": OPERATOR}) for name, each in runs.items()}, edit, 1)
            for server in runs.values():
                if server.health()["durable_seq"] < min(each.requests for each in results):
                    raise RuntimeError("some answers were not durable edits")
        rows = [[name, *cells(each, results[0].rate)] for name, each in zip(runs, results, strict=True)]
        table(["Edits by 1 client, with subscribers to other deliveries", *COLUMNS], rows)
        ratio = results[1].cpu_ms / results[0].cpu_ms
        self.note("An edit's CPU with those subscribers, beside none", ratio, "×", most=1.25)


COLUMNS = ["A second", "Ratio", "CPU ms each", "Median ms", "99th ms", "Peak MB"]


def cells(result: load.Result, beside: float) -> list[str]:
    times = [f"{result.cpu_ms:.3f}", f"{result.median_ms:.2f}", f"{result.p99_ms:.2f}"]
    return [f"{result.rate:,.0f}", f"{result.rate / beside:.2f}", *times, f"{result.peak_mb:.0f}"]


def edit_notes(server: Server, label: int) -> str:
    reciter = server.call("{ reciters(first: 1) { nodes { id } } }")["reciters"]["nodes"][0]["id"]
    patch = f'{{ notes: "note {label} @N@" }}'
    return f'mutation {{ reciterUpdate(id: "{reciter}", patch: {patch}) {{ reciter {{ notes }} }} }}'


def public_deliveries(server: Server, count: int) -> list[str]:
    page = server.call(f"{{ deliveries(first: {count}) {{ nodes {{ id }} }} }}", token=None)
    return [node["id"] for node in page["deliveries"]["nodes"]]


def workload(name: str, server: Server) -> str:
    """The query of that name. If this database lacks the delivery that it looks up, it gets one that it has."""
    query = (BENCH / f"queries/{name}.graphql").read_text()
    if all(server.call(query, token=None).values()):
        return query
    slug = server.call("{ deliveries(first: 1) { nodes { slug } } }", token=None)["deliveries"]["nodes"][0]["slug"]
    return re.sub('slug: "[^"]*"', f'slug: "{slug}"', query)


def look_ups(server: Server) -> dict[str, str]:
    row = server.call(
        '{ transitions(last: 1, filter: { events: ["reciter.claimed"] }) { nodes { slug actorSubject } } }'
    )
    slug, actor = row["transitions"]["nodes"][0].values()
    delivery = server.call(f'{{ delivery(slug: "{slug}") {{ id reciter {{ slug }} }} }}')["delivery"]
    log = {
        "first page": "first: 50",
        "a middle page": "first: 50, filter: { afterSeq: 2500 }",
        "last page": "last: 50",
        "one event's last page": 'last: 50, filter: { events: ["reciter.claimed"] }',
        "one actor's last page": f'last: 10, filter: {{ actorSubject: "{actor}" }}',
        "one delivery's": f'last: 50, filter: {{ slug: "{slug}" }}',
    }
    return {f"Log, {name}": f"{{ transitions({page}) {{ {LOG_ROW} }} }}" for name, page in log.items()} | {
        "A delivery": workload("one", server),
        "A reciter": f'{{ reciter(slug: "{delivery["reciter"]["slug"]}") {{ nameEn deliveries {{ slug state }} }} }}',
        "A node": f'{{ node(id: "{delivery["id"]}") {{ ... on Delivery {{ slug claim {{ claimedAt }} }} }} }}',
        "Activity": f"{{ {CARDS} {{ nodes {{ auditId ts text }} }} }}",
    }


def main() -> None:
    parts = {
        "reads": Comparison.reads,
        "writes": Comparison.writes,
        "growth": Comparison.growth,
        "dashboard": Comparison.dashboard,
        "subscribers": Comparison.subscribers,
        "baseline": Comparison.beside_baseline,
    }
    parser = harness.arguments(__doc__, with_baseline=True)
    parser.add_argument("database", nargs="?", type=Path, help="a version 25 file, never changed; invented if left out")
    parser.add_argument("--seconds", type=int, default=3, help="the length of one round")
    parser.add_argument("--only", choices=parts, action="append")
    args = parser.parse_args()
    if "baseline" in (args.only or ()) and not args.baseline:
        parser.error("--only baseline needs --baseline")
    with harness.scratch() as folder:
        path = folder / "site.db"
        database = Path(shutil.copyfile(args.database, path)) if args.database else sample_site.invent(path)
        larger = sample_site.tenfold(database, folder / "large.db")
        comparison = Comparison(args.binary, args.baseline, database, larger, args.seconds)
        for name in args.only or parts:
            parts[name](comparison)
    table(["Work", "Measured", "Target", "Met"], comparison.targets)


if __name__ == "__main__":
    main()
