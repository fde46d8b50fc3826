"""Memory while a large database is snapshotted, mirrored and restored, and the time to start on an empty disk.

Both run on loopback MinIO. The first needs free disk space of about twelve times --large-mb.
"""

import sqlite3
import statistics
import time
from contextlib import closing
from pathlib import Path

import harness
from harness import MB, Minio, Server

ADD = "mutation($input: ReciterInput!) { reciterAdd(input: $input) { __typename } }"


def make_database(path: Path, megabytes: int) -> Path:
    """Version 25, padded with rows that do not compress."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(next(harness.ROOT.glob("migrations/*_version_25/up.sql")).read_text())
        database.execute("CREATE TABLE padding (bytes BLOB)")
        database.executemany("INSERT INTO padding VALUES (randomblob(4000))", [()] * (megabytes * MB // 4096))
    return path


def add_reciter(server: Server, number: int) -> None:
    server.call(ADD, {"input": {"slug": f"reciter_{number}", "nameEn": f"Reciter {number}"}})


def snapshots(store: Minio, bucket: str) -> int:
    """MinIO keeps each object as a folder of its name."""
    return len(list((store.data / bucket / "db/log/0009").glob("*.ltx/xl.meta")))


def memory(binary: Path, megabytes: int) -> None:
    rows: list[tuple[str, str, str]] = []

    def note(step: str, seconds: float, peak: float) -> None:
        rows.append((step, f"{seconds:.1f}", f"{peak:.0f}"))

    with harness.minio() as store:
        with harness.scratch() as folder:
            bucket, env = store.bucket("large", make_database(folder / "large.db", megabytes)), store.variables()

        began = time.monotonic()
        with harness.scratch() as disk, harness.serve(binary, disk, bucket, "--mirror-interval=1ms", env=env) as server:
            note(
                "First start: snapshot, restore, mirror, daily copy", time.monotonic() - began, server.peak_memory_mb()
            )
            began = time.monotonic()
            add_reciter(server, 0)
            harness.wait_for("the mirror", lambda: bool((now := server.health())["mirror_seq"] == now["db_seq"]))
            note("Then the mirror, after a write", time.monotonic() - began, server.peak_memory_mb())

        with harness.scratch() as folder:
            for step, arguments in [
                ("backup restore", ["restore", f"--output={folder / 'restored.db'}"]),
                ("backup verify", ["verify"]),
                ("backup rollback", ["rollback", "--seq=0"]),
            ]:
                finished = harness.measure([binary, "backup", *arguments, bucket, "--log=error"], env)
                note(step, finished.seconds, finished.peak_memory_mb)

        # The rollback's slot holds every page, so with a few more writes a snapshot is due.
        began = time.monotonic()
        with harness.scratch() as disk, harness.serve(binary, disk, bucket, env=env) as server:
            note("Start on an empty disk", time.monotonic() - began, server.peak_memory_mb())
            began, number = time.monotonic(), 0
            while snapshots(store, "large") < 2:
                number += 1
                add_reciter(server, number)
            note("Then a snapshot, under writes", time.monotonic() - began, server.peak_memory_mb())
    harness.table([f"{megabytes} MB database", "Seconds", "Peak memory, MB"], rows)


def cold_start(binary: Path, megabytes: int, slots: int, runs: int) -> None:
    with harness.minio() as store, harness.scratch() as folder:
        bucket, env = store.bucket("start", make_database(folder / "start.db", megabytes)), store.variables()
        with harness.serve(binary, folder / "first", bucket, "--mirror-interval=1h", env=env) as server:
            for number in range(slots):
                add_reciter(server, number)
        if snapshots(store, "start") != 1:
            raise RuntimeError("a snapshot has taken the place of the slots")

        ours, litestream = [], []
        log = f"s3://start/db/log?endpoint={env['AWS_ENDPOINT_URL']}&force-path-style=true"
        for run in range(runs):
            began = time.monotonic()
            with harness.serve(binary, folder / f"disk-{run}", bucket, env=env) as server:
                ours.append(time.monotonic() - began)
                if server.call("{ reciters { totalCount } }")["reciters"]["totalCount"] != slots:
                    raise RuntimeError("a write is missing")
            litestream.append(harness.measure(["litestream", "restore", "-o", folder / f"{run}.db", log], env).seconds)
    rows = [
        (name, f"{statistics.median(seconds):.2f}", f"{max(seconds):.2f}")
        for name, seconds in [("inspector serve, until it serves", ours), ("litestream restore", litestream)]
    ]
    harness.table([f"Empty disk, {megabytes} MB and {slots} slots", "Median seconds", "Slowest"], rows)


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--large-mb", type=int, default=1024, help="0 leaves out the memory table")
    parser.add_argument("--start-mb", type=int, default=40)
    parser.add_argument("--slots", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    cold_start(options.binary, options.start_mb, options.slots, options.runs)
    if options.large_mb:
        memory(options.binary, options.large_mb)


if __name__ == "__main__":
    main()
