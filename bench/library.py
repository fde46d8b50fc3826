"""The media library: a collection by verse at two sizes, and a large upload to MinIO beside a plain one."""

import os
import statistics
import subprocess
import time
import uuid
import wave
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import MB, OPERATOR_TOKEN, Minio, Server, arguments, environment, minio, scratch, serve, table

VERSES = [
    7, 286, 200, 176, 120, 165, 206, 75, 129, 109, 123, 111, 43, 52, 99, 128, 111, 110, 98, 135, 112, 78, 118, 64, 77,
    227, 93, 88, 69, 60, 34, 30, 73, 54, 45, 83, 182, 88, 75, 85, 54, 53, 89, 59, 37, 35, 38, 29, 18, 45, 60, 49, 62,
    55, 78, 96, 29, 22, 24, 13, 14, 11, 11, 18, 12, 12, 30, 52, 52, 44, 28, 28, 20, 56, 40, 31, 50, 40, 46, 42, 29, 19,
    36, 25, 22, 17, 19, 26, 30, 20, 15, 21, 11, 8, 8, 19, 5, 8, 8, 11, 11, 8, 3, 9, 5, 4, 7, 3, 6, 3, 5, 4, 5, 6,
]  # fmt: skip
SCAN = "mutation { libraryScan { pickedUp alreadyKnown relinked hitEntryCap hitFileCap } }"
LINK = """mutation($id: ID!) { mediaDirectoryLink(path: "recordings/old", deliveryId: $id) { linkedCount } }"""
ITEMS = """query($after: String) { mediaItems(first: 200, after: $after) {
    nodes { id sourcePath currentPath } pageInfo { hasNextPage endCursor } } }"""
EDIT = "mutation($id: ID!, $name: String!) { reciterUpdate(id: $id, patch: { nameEn: $name }) { __typename } }"


def timed(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise RuntimeError(f"{what} is not as expected: {str(found)[:200]}")


def make_collection(folder: Path, copies: int) -> int:
    """One directory, so that it is as hard as can be. Every file has the same size and other bytes."""
    folder.mkdir(parents=True)
    count = 0
    for copy in range(copies):
        for chapter, verses in enumerate(VERSES, 1):
            for verse in range(1, verses + 1):
                count += 1
                with wave.open(str(folder / f"{chapter:03}{verse:03} {chr(ord('a') + copy)}.wav"), "wb") as recording:
                    recording.setparams((1, 2, 16_000, 0, "NONE", ""))
                    recording.writeframes(count.to_bytes(4) + bytes(3196))
    return count


def scan(server: Server, counted: str, expected: int) -> None:
    total = 0
    is_capped = True
    while is_capped:
        summary = server.call(SCAN)["libraryScan"]
        total += summary[counted]
        is_capped = summary["hitEntryCap"] or summary["hitFileCap"]
    expect(counted, total, expected)


def paths_by_id(server: Server) -> dict[str, str]:
    paths: dict[str, str] = {}
    page: Any = {"pageInfo": {"hasNextPage": True, "endCursor": None}}
    while page["pageInfo"]["hasNextPage"]:
        page = server.call(ITEMS, {"after": page["pageInfo"]["endCursor"]})["mediaItems"]
        paths.update((item["id"], item["currentPath"]) for item in page["nodes"])
    return paths


def collection(binary: Path, copies: int) -> dict[str, float]:
    with scratch() as folder:
        media = folder / "media"
        files = make_collection(media / "recordings/old", copies)
        with serve(binary, folder, "--demo", f"--bucket={folder / 'bucket'}", f"--media-root={media}") as server:
            registered = server.call('mutation { folderRegister(path: "recordings") { folder { id } } }')
            update = "mutation($id: ID!) { folderUpdate(id: $id, patch: { autoRun: false }) { __typename } }"
            server.call(update, registered["folderRegister"]["folder"])
            delivery = server.call("{ deliveries(first: 1) { nodes { id } } }")["deliveries"]["nodes"][0]

            def link() -> None:
                expect("linkedCount", server.call(LINK, delivery)["mediaDirectoryLink"]["linkedCount"], files)

            figures = {"First scan, with hashing, s": timed(lambda: scan(server, "pickedUp", files))}
            figures["Rescan, s"] = timed(lambda: scan(server, "alreadyKnown", files))
            figures["Linking, in one call, s"] = timed(link)
            before = paths_by_id(server)
            (media / "recordings/old").rename(media / "recordings/new")
            figures["Rescan after a rename, keeping every id, s"] = timed(lambda: scan(server, "relinked", files))
            expect(
                "the items", paths_by_id(server), {id: path.replace("/old/", "/new/") for id, path in before.items()}
            )
            figures["All four, s"] = sum(figures.values())
            return figures | {"Peak memory, MB": server.peak_memory_mb()}


def put(server: Server, file: Path) -> None:
    url = f"{server.url}/media/uploads/{uuid.uuid4()}/large.wav"
    options = ["--header", f"Authorization: Bearer {OPERATOR_TOKEN}", "--write-out", "\n%{http_code}"]
    command = ["curl", "--silent", "--upload-file", str(file), *options, url]
    answer = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True).stdout
    expect(f"the answer {answer}", answer.splitlines()[-1], "201")


def median_edit_ms(server: Server, goes_on: Callable[[int], bool]) -> float:
    reciter = server.call("{ reciters(first: 1) { nodes { id } } }")["reciters"]["nodes"][0]
    seconds: list[float] = []
    while goes_on(len(seconds)):
        seconds.append(timed(lambda: server.call(EDIT, reciter | {"name": f"Reciter {uuid.uuid4()}"})))
        time.sleep(0.05)
    return statistics.median(seconds) * 1000


def beside_edits(server: Server, work: Callable[[], object]) -> tuple[float, float]:
    """The seconds that the work takes, and the median milliseconds of an edit meanwhile."""
    with ThreadPoolExecutor() as threads:
        seconds = threads.submit(timed, work)
        edit_ms = median_edit_ms(server, lambda _: not seconds.done())
        return seconds.result(), edit_ms


def settle(file: Path) -> None:
    """Gives each upload the same start: nothing waits for the disk, the file is cached, and memory has just been freed.

    A virtual machine hands idle memory back to its host, and MinIO then takes up to twice as long to fill its cache.
    """
    os.sync()
    file.read_bytes()


def upload_round(binary: Path, store: Minio, file: Path) -> dict[str, float]:
    def put_plainly() -> None:
        expect("the plain upload", store.call("PUT", "site/plain", "--upload-file", str(file)), True)

    flags = [store.bucket("site"), "--demo", "--media-in-bucket", "--prepare-jobs=0"]
    os.sync()
    with scratch() as folder, serve(binary, folder, *flags, env=store.variables()) as server:
        quiet_ms = median_edit_ms(server, lambda count: count < 40)
        settle(file)
        plain, plain_edit_ms = beside_edits(server, put_plainly)
        settle(file)
        ours, edit_ms = beside_edits(server, lambda: put(server, file))
        return {
            "Plain PUT, s": plain,
            "Upload, s": ours,
            "Upload beside the plain PUT": ours / plain,
            "Peak memory, MB": server.peak_memory_mb(),
            "Quiet edit, ms": quiet_ms,
            "Edit during the plain PUT, ms": plain_edit_ms,
            "Edit during the upload, ms": edit_ms,
            "Edit during the upload beside a quiet one": edit_ms / quiet_ms,
        }


def medians(rounds: list[dict[str, float]]) -> dict[str, float]:
    return {what: statistics.median(figures[what] for figures in rounds) for what in rounds[0]}


def upload(binary: Path, megabytes: int, rounds: int) -> None:
    measured = []
    with scratch() as folder:
        file = folder / "large.wav"
        with file.open("wb") as out:
            out.writelines(os.urandom(MB) for _ in range(megabytes))
        for _ in range(rounds):
            with minio() as store:
                measured.append(upload_round(binary, store, file))
    series = {what: [figures[what] for figures in measured] for what in measured[0]}
    rows = [[what, *(f"{pick(each):.2f}" for pick in (statistics.median, min, max))] for what, each in series.items()]
    table([f"{megabytes:,} MB to MinIO", "Median", "Least", "Most"], rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["collection", "upload"])
    parser.add_argument("--upload-mb", type=int, default=2048)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if options.only != "upload":
        rounds = [(collection(options.binary, 1), collection(options.binary, 10)) for _ in range(options.rounds)]
        small = medians([figures for figures, _ in rounds])
        large = medians([figures for _, figures in rounds])
        rows = [
            [what, f"{small[what]:.2f}", f"{large[what]:.2f}", f"{large[what] / small[what]:.1f}"] for what in small
        ]
        table(["", f"{sum(VERSES):,} files", f"{sum(VERSES) * 10:,} files", "Ratio"], rows)
    if options.only != "collection":
        upload(options.binary, options.upload_mb, options.rounds)


if __name__ == "__main__":
    main()
