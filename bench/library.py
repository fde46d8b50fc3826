"""The media library: a large upload's memory, the pushes of a first scan, and the time of a rescan."""

import json
import statistics
import time
import uuid
import wave
from pathlib import Path

from harness import MB, OPERATOR_TOKEN, Server, arguments, scratch, serve, table, wait_for

PER_DIRECTORY = 114
SCAN = "mutation { libraryScan { pickedUp alreadyKnown hitEntryCap hitFileCap } }"
READY = "{ runs(filter: { status: READY }) { totalCount } }"

Row = tuple[str, str, str, str]


def commits(server: Server) -> int:
    """Each commit is at most one push."""
    return int(server.call("{ dbSeq }")["dbSeq"])


def upload(binary: Path, megabytes: int) -> list[Row]:
    with scratch() as folder, serve(binary, folder, "--prepare-jobs=0") as server:
        headers = {"authorization": f"Bearer {OPERATOR_TOKEN}", "content-length": str(megabytes * MB)}
        chunk, connection = bytes(MB), server.connect()
        before = commits(server)
        idle, began = row("Idle", 0, 0, server), time.monotonic()
        connection.request(
            "PUT", f"/media/uploads/{uuid.uuid4()}/large.wav", (chunk for _ in range(megabytes)), headers
        )
        response = connection.getresponse()
        if response.status != 201:
            raise RuntimeError(json.load(response))
        return [idle, row(f"Upload {megabytes:,} MB", time.monotonic() - began, commits(server) - before, server)]


def make_recordings(folder: Path, count: int) -> None:
    for number in range(count):
        path = folder / f"{number // PER_DIRECTORY:03}" / f"{number % PER_DIRECTORY + 1:03}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        with wave.open(str(path), "wb") as recording:
            recording.setparams((1, 2, 16_000, 0, "NONE", ""))
            recording.writeframes(bytes(3200))


def scan(server: Server, counted: str, expected: int) -> float:
    """The seconds that it takes to get to the end of the folder."""
    began, total, is_capped = time.monotonic(), 0, True
    while is_capped:
        summary = server.call(SCAN)["libraryScan"]
        total += summary[counted]
        is_capped = summary["hitEntryCap"] or summary["hitFileCap"]
    if total != expected:
        raise RuntimeError(f"{counted} is {total}, not {expected}")
    return time.monotonic() - began


def scans(binary: Path, files: int) -> list[Row]:
    with scratch() as folder:
        make_recordings(folder / "media/recordings", files)
        with serve(binary, folder, "--prepare-jobs=0") as server:
            server.call('mutation { folderRegister(path: "recordings") { __typename } }')
            registered = commits(server)
            seconds = scan(server, "pickedUp", files)
            scanned = commits(server)
            rows = [row(f"First scan of {files:,} files", seconds, scanned - registered, server)]
            seconds = statistics.median(scan(server, "alreadyKnown", files) for _ in range(5))
            rows.append(row("Rescan, median of 5", seconds, commits(server) - scanned, server))
        began = time.monotonic()
        with serve(binary, folder) as server:
            wait_for("every run is ready", lambda: server.call(READY)["runs"]["totalCount"] == files)
            rows.append(row("Start and prepare them all", time.monotonic() - began, commits(server) - scanned, server))
        return rows


def row(what: str, seconds: float, committed: int, server: Server) -> Row:
    return what, f"{seconds:.3f}", str(committed), f"{server.peak_memory_mb():.0f}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--upload-mb", type=int, default=2048)
    parser.add_argument("--files", type=int, default=10_000)
    options = parser.parse_args()
    rows = [*upload(options.binary, options.upload_mb), *scans(options.binary, options.files)]
    table(["", "Seconds", "Commits, each at most one push", "Peak memory, MB"], rows)


if __name__ == "__main__":
    main()
