"""Times `inspector import` and reads its peak memory, on invented stores of growing size or on the ones given.

Beside each is a floor: Python only parsing the same files and inserting each record, unchecked and unindexed, in SQLite.
"""

import json
import sqlite3
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

import harness

# Scale 1 is about the size of the original site.
RECITERS, DELIVERIES, USERS, EVENTS = 290, 375, 100, 2000
STATES = ["catalogued", "awaiting_alignment", "awaiting_review", "under_review", "released"]

T = TypeVar("T")


def apart(work: Callable[..., T], *arguments: object) -> T:
    """Runs in another process, since a command's peak memory counts from the size of the one that started it."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(work, *arguments).result()


def moment(number: int) -> str:
    return (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(seconds=number * 97.000123)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def actor(number: int) -> dict[str, str]:
    return {"hf_user_id": f"{number:024x}", "login_at_time": f"user{number}", "role": "contributor"}


def catalogue(scale: int, slugs: list[str]) -> dict[str, Any]:
    term = [{"slug": "plain", "short": "plain", "name": "Plain"}]
    reciters = [
        {"reciter_id": f"reciter_{n}", "name_en": f"Reciter {n}", "name_ar": f"القارئ {n}", "country": "EG"}
        for n in range(RECITERS * scale)
    ]
    shared = dict.fromkeys(["riwayah", "style", "source", "channel"], "plain")
    audio = {"audio_category": "by_surah", "chapter_count": 114, "sample_rate_hz": 44100, "channels": 2}
    rate = {"bitrate_mode": "cbr", "bitrate_kbps_nominal": 128, "total_duration_sec": 90000}
    added = {"added_at": moment(0), "added_by_hf_id": "system_seed"}
    deliveries = [
        {"slug": slug, "reciter_id": f"reciter_{n % len(reciters)}", **shared, **audio, **rate, **added}
        for n, slug in enumerate(slugs)
    ]
    vocab = {"riwayat": term, "styles": term, "channels": term, "sources": [{"slug": "plain", "name": "Plain"}]}
    return {"vocab": vocab, "reciters": reciters, "deliveries": deliveries}


def generate(folder: Path, scale: int) -> Path:
    slugs = [f"invented_delivery_{n}" for n in range(DELIVERIES * scale)]
    states: list[dict[str, Any]] = []
    pending: dict[str, Any] = {}
    completed: dict[str, Any] = {}
    for n, slug in enumerate(slugs):
        state, user = STATES[n % len(STATES)], actor(n % (USERS * scale))
        states.append({"slug": slug, "state": state, "state_since": moment(n)})
        if state == "under_review":
            states[-1] |= {"assignee_hf_id": user["hf_user_id"], "assignee_since": moment(n)}
        request = {"slug": slug, "submitted_at": moment(n), "requester": user, "comments": "Please align this."}
        if state == "awaiting_alignment":
            pending[slug] = request
        else:
            completed[slug] = [request | {"archived_at": moment(n + 1), "transitioned_by": actor(0)}]
    owner = {
        "hf_user_id": "owner",
        "login": "owner",
        "role": "owner",
        "added_at": moment(0),
        "added_by_hf_id": "bootstrap",
    }
    documents = {
        "access/inspector_roles.json": {"members": [owner]},
        "catalog/reciter_catalog.json": catalogue(scale, slugs),
        "state/reciter_state.json": {"reciters": states},
        "requests/pending.json": {"by_slug": pending},
        "requests/completed.json": {"by_slug": completed},
    }
    for name, document in documents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(document, ensure_ascii=False, indent=2), encoding="utf-8")
    (folder / "audit").mkdir()
    with (folder / "audit/2025-01.jsonl").open("w") as log:
        for n in range(EVENTS * scale):
            user = actor(n % (USERS * scale))
            event = {"ts": moment(n), "event": "reciter.claimed", "slug": slugs[n % len(slugs)], "actor": user}
            change = {"from_state": "awaiting_review", "to_state": "under_review", "request_id": f"req_{n:012x}"}
            payload = {"assignee_hf_id": user["hf_user_id"], "assignee_login": user["login_at_time"]}
            print(json.dumps(event | change | {"payload": payload}, separators=(",", ":")), file=log)
    return folder


def floor_seconds(store: Path, database: Path) -> float:
    began, records = time.monotonic(), []
    for path in store.glob("*/*.json"):
        for part in json.loads(path.read_bytes()).values():
            records += list(part.values()) if isinstance(part, dict) else part if isinstance(part, list) else []
    for path in store.glob("audit/*.jsonl"):
        records += [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    connection = sqlite3.connect(database)
    with connection:
        connection.execute("CREATE TABLE records (body TEXT)")
        connection.executemany("INSERT INTO records VALUES (?)", ([json.dumps(record)] for record in records))
    connection.close()
    return time.monotonic() - began


def row(binary: Path, name: str, store: Path, runs: int) -> list[str]:
    finished, floors = [], []
    for _ in range(runs):
        with harness.scratch() as folder:
            finished.append(harness.measure([binary, "import", f"--from={store}", f"--data-dir={folder}"]))
            floors.append(apart(floor_seconds, store, folder / "floor.db"))
    size = sum(path.stat().st_size for path in store.glob("*/*")) / harness.MB
    seconds, memory = statistics.median(run.seconds for run in finished), max(run.peak_memory_mb for run in finished)
    return [name, f"{size:.1f}", f"{seconds:.2f}", f"{memory:.0f}", f"{statistics.median(floors):.2f}"]


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("stores", nargs="*", type=Path, help="folders of stores to import in place of invented ones")
    parser.add_argument("--scales", nargs="+", type=int, default=[1, 10])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with harness.scratch() as folder:
        given = {str(store): store.resolve() for store in options.stores}
        stores = given or {f"scale {scale}": apart(generate, folder / str(scale), scale) for scale in options.scales}
        rows = [row(options.binary, name, store, options.runs) for name, store in stores.items()]
    harness.table(["Stores", "Size (MB)", "Import (s)", "Peak memory (MB)", "Python floor (s)"], rows)


if __name__ == "__main__":
    main()
