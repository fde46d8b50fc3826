"""Floods a server whose memory is capped from one address, and times ordinary requests from another.

Fails if the server dies, if one of those requests fails or takes too long, or if the operator cannot subscribe.
"""

import resource
import shutil
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import harness
import sample_site
from bystander import FAILURES, Probe, Timings, watching
from flooding import FLOODS, Flood, Flooder
from harness import MB, OPERATOR_TOKEN, Server
from sockets import Socket

LONGEST_MS = 500
PATIENCE_SECONDS = 10
PAUSE_SECONDS = 0.05
PAGE = "{ reciters(first: 300) { nodes { slug nameEn nameAr country deliveries { slug state } } } }"
EDIT = "mutation($id: ID!, $notes: String) { reciterUpdate(id: $id, patch: { notes: $notes }) { reciter { notes } } }"
COLUMNS = ["/healthz ms", "Page ms", "Write ms", "Peak MB", "Lived", "Subscribed", "Growth MB", "The flood got", "Met"]


@dataclass
class Outcome:
    timings: dict[str, Timings]
    peak_mb: float
    has_lived: bool
    has_subscribed: bool
    growth_mb: float
    flood_got: str

    def is_met(self) -> bool:
        is_quick = all(not each.failures and each.slowest_ms < LONGEST_MS for each in self.timings.values())
        return is_quick and self.has_lived and self.has_subscribed

    def cells(self) -> list[str]:
        def verdict(is_good: bool) -> str:
            return "yes" if is_good else "**no**"

        times = [
            f"{each.slowest_ms:.0f}" + (f", **{len(each.failures)} failed**" if each.failures else "")
            for each in self.timings.values()
        ]
        survival = [f"{self.peak_mb:.0f}", verdict(self.has_lived), verdict(self.has_subscribed)]
        return [*times, *survival, f"{self.growth_mb:.1f}", self.flood_got, verdict(self.is_met())]


def probes(server: Server) -> dict[str, Probe]:
    reciter_id = server.call("{ reciters(first: 1) { nodes { id } } }")["reciters"]["nodes"][0]["id"]
    return {
        "/healthz": lambda _: server.health(),
        "the page": lambda _: server.call(PAGE, token=None),
        "the write": lambda turn: server.call(EDIT, {"id": reciter_id, "notes": f"Note {turn}"}),
    }


def can_subscribe(server: Server, log_seq: int) -> bool:
    """True once the operator has been sent an event."""
    try:
        with closing(Socket(server, OPERATOR_TOKEN)) as client:
            client.subscribe("log", f"subscription {{ transitionAdded(afterSeq: {log_seq - 1}) {{ seq }} }}")
            client.event()
    except FAILURES as failure:
        print(f"The operator could not subscribe: {failure!r}", file=sys.stderr)
        return False
    return True


def stored_mb(binary: Path, folder: Path) -> float:
    """The size of the database that the bucket holds."""
    copy = folder / "restored.db"
    places = [f"--data-dir={folder / 'reader'}", f"--bucket={folder / 'bucket'}", f"--output={copy}"]
    harness.measure([binary, "backup", "restore", "--force", "--log=error", *places])
    return copy.stat().st_size / MB


def endure(binary: Path, database: Path, flood: Flood, seconds: float) -> Outcome:
    with harness.adopted(database) as folder:
        with harness.serve(binary, folder, is_capped=True) as server:
            flooder = Flooder.prepared(replace(server, timeout=PATIENCE_SECONDS))
            elsewhere = replace(server, source="127.0.0.2", timeout=PATIENCE_SECONDS)
            log_seq = server.call("{ logSeq }")["logSeq"]
            size_before = stored_mb(binary, folder)
            peak_mb = 0.0

            def wait(deadline: float) -> None:
                nonlocal peak_mb
                while time.monotonic() < deadline and server.process.poll() is None:
                    # A process that has died no longer tells its peak.
                    with suppress(OSError):
                        peak_mb = max(peak_mb, server.peak_memory_mb())
                    time.sleep(0.02)

            with watching(probes(elsewhere), PAUSE_SECONDS) as timings, flooder.running(flood):
                began = time.monotonic()
                wait(began + seconds * 0.75)
                has_subscribed = can_subscribe(elsewhere, log_seq)
                wait(max(began + seconds, time.monotonic() + 0.05))
            has_lived = server.process.poll() is None
        growth_mb = stored_mb(binary, folder) - size_before
    for name, each in timings.items():
        if each.failures:
            print(f"{flood.title}: {name} first failed with {each.failures[0][:200]}", file=sys.stderr)
    flood_got = ", ".join(f"{count:,} × {outcome}" for outcome, count in flooder.outcomes.most_common())
    return Outcome(timings, peak_mb, has_lived, has_subscribed, growth_mb, flood_got)


def main() -> None:
    parser = harness.arguments(__doc__, with_baseline=True)
    parser.add_argument("database", nargs="?", type=Path, help="a large version 25 file; invented if left out")
    parser.add_argument("--seconds", type=float, default=4, help="the length of one flood")
    parser.add_argument("--only", choices=FLOODS, action="append")
    options = parser.parse_args()
    # One flood opens more connections than the usual limit on open files.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    with harness.scratch() as folder:
        database = folder / "large.db"
        if options.database:
            shutil.copyfile(options.database, database)
        else:
            sample_site.favour_one_reciter(sample_site.tenfold(sample_site.invent(folder / "site.db"), database))
        floods = [FLOODS[name] for name in options.only or FLOODS]

        def measure(title: str, binary: Path) -> bool:
            outcomes = {flood.title: endure(binary, database, flood, options.seconds) for flood in floods}
            harness.table([title, *COLUMNS], [[name, *outcome.cells()] for name, outcome in outcomes.items()])
            return all(outcome.is_met() for outcome in outcomes.values())

        is_met = measure("Flood", options.binary)
        if options.baseline:
            measure("The baseline", options.baseline)
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
