"""What a release's fixture holds beyond the demonstration site. All of it is made through the API."""

import io
import time
import wave
from pathlib import Path
from typing import Any

from server import Server

PACK = "name: hafs\nvocabulary: [sakt, madd]\ncorrections:\n  - {id: basmala, match: bismi llah, replace: bismillah}\n"
SIDECAR = "title: الفاتحة\nspeakers: [Demo Reciter]\ndelivery: demo_published\nchapter: 1\nroom: large\n"
COMPLETE = """mutation($id: ID!, $token: String!) { runComplete(id: $id, token: $token, result: { workerName: "sample",
    workerVersion: "1", segments: [{ start: 0, end: 0.01, text: "bismi llah", data: { word: 1 } }] }) { status } }"""


def recording(pitch: int) -> bytes:
    """A fiftieth of a second. Each pitch gives other bytes."""
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(b"".join((n * pitch % 8000).to_bytes(2, "little") for n in range(320)))
    return buffer.getvalue()


def put(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def add_tokens(server: Server) -> dict[str, str]:
    """Their secrets, by name."""
    users = {each["subject"]: each["id"] for each in server.call("{ users { nodes { id subject } } }")["nodes"]}
    create = "mutation($input: TokenInput!) { tokenCreate(input: $input) { secret token { id } } }"
    inputs = [
        {"name": "contributor", "userId": users["demo-listener"]},
        {"name": "read-only", "userId": users["demo-maintainer"], "scope": "READ_ONLY"},
        {"name": "worker", "userId": users["demo-maintainer"], "scope": "WORKER"},
        {"name": "revoked", "userId": users["demo-owner"]},
    ]
    made = {each["name"]: server.call(create, {"input": each}) for each in inputs}
    server.call("mutation($id: ID!) { tokenRevoke(id: $id) { __typename } }", made["revoked"]["token"])
    return {name: each["secret"] for name, each in made.items()}


def edit_site(server: Server, contributor: str) -> None:
    reciter = server.call('{ reciter(slug: "demo_one") { id } }')
    patch = r'{ notes: "Two lines,\n\"quoted\" ✓", country: null }'
    server.call(f"mutation($id: ID!) {{ reciterUpdate(id: $id, patch: {patch}) {{ __typename }} }}", reciter)
    server.call('mutation { aliasAdd(input: { kind: RECITER, old: "demo_first", new: "demo_one" }) { __typename } }')
    server.call("mutation { guideMarkRead(guide: OVERVIEW) { __typename } }", token=contributor)
    report = """mutation($id: ID!) { reportFile(anonToken: "an-anonymous-token-of-the-fixture", input: {
        deliveryId: $id, verseKey: "3:7", category: TAJWEED, subtype: WRONG_RULE, comment: "المد قصير",
        target: { kind: CELL, wordIndex: 1, cellIndex: 2 }, snapshot: { chars: "آ", phones: ["a:"] } }) { created } }"""
    server.call(report, server.call('{ delivery(slug: "demo_published") { id } }'), token=None)


def write_with_a_key(server: Server) -> dict[str, str]:
    """The request, so that a later release can be sent it again."""
    query = 'mutation { reciterAdd(input: { slug: "added_once", nameEn: "Added Once" }) { reciter { slug } } }'
    key = "0b1f6c0e-7c59-4d0c-9d53-6f1d2a7e9c11"
    server.call(query, headers={"idempotency-key": key})
    return {"query": query, "key": key}


def add_folders(server: Server, media: Path) -> None:
    folders = {}
    for path in ("studio", "live", "empty"):
        (media / path).mkdir()
        register = "mutation($path: String!) { folderRegister(path: $path) { folder { id } } }"
        folders[path] = server.call(register, {"path": path})["folder"]
    pack = 'mutation($id: ID!) { folderUpdate(id: $id, patch: { domainPack: "hafs" }) { __typename } }'
    server.call(pack, folders["studio"])
    create = 'mutation { projectCreate(input: { name: "Live", vocabulary: ["waqf"] }) { project { id } } }'
    project = server.call(create)["project"]["id"]
    join = "mutation($id: ID!, $project: ID!) { folderJoinProject(id: $id, projectId: $project) { __typename } }"
    server.call(join, folders["live"] | {"project": project})
    server.call('mutation { libraryUpdate(patch: { vocabulary: ["ghunnah"] }) { __typename } }')


def wait_until_prepared(server: Server) -> None:
    deadline = time.monotonic() + 60
    while {"QUEUED", "PREPARING"} & {run["status"] for run in server.call("{ runs { nodes { status } } }")["nodes"]}:
        if time.monotonic() > deadline:
            raise TimeoutError("the runs were not prepared")
        time.sleep(0.05)


def add_recordings(server: Server, media: Path, worker: str) -> dict[str, Any]:
    """Returns a request that finishes the run which is left with a worker."""

    def submit(path: str, content: bytes) -> Any:
        put(media / path, content)
        mutation = "mutation($path: String!) { mediaSubmitPath(path: $path) { mediaItem { id } } }"
        item = server.call(mutation, {"path": path})["mediaItem"]
        wait_until_prepared(server)
        return item

    def lease() -> Any:
        return server.call("mutation { runLease { lease { id: runId token } } }", token=worker)["lease"]

    put(media / "studio/001.wav.yaml", SIDECAR.encode())
    put(media / "live/moved.yaml", b"title: It follows its recording\n")
    items = {}
    for pitch, path in enumerate(["studio/001.wav", "live/moved.wav", "live/trashed.wav", "live/purged.wav"], 1):
        items[Path(path).stem] = submit(path, recording(pitch))
        server.call(COMPLETE, lease(), token=worker)
    move = 'mutation($id: ID!) { mediaItemMove(id: $id, destination: "studio/سورة 2.wav") { __typename } }'
    server.call(move, items["moved"])
    for name in ("trashed", "purged"):
        server.call("mutation($id: ID!) { mediaItemTrash(id: $id) { __typename } }", items[name])
    server.call("mutation($id: ID!) { mediaItemPurge(id: $id) { __typename } }", items["purged"])

    submit("live/broken.wav", b"This is not audio.")
    submit("live/leased.wav", recording(5))
    unfinished = {"query": COMPLETE, "variables": lease()}
    server.request("PUT", "/media/uploads/5d0a3c52-1b7e-4f86-8a44-0c2f9b6e7d13/upload.wav", recording(6))
    put(media / "studio/scanned.wav", recording(7))
    server.call("mutation { libraryScan { pickedUp } }")
    wait_until_prepared(server)
    return unfinished
