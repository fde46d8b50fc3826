"""A worker that leases runs, splits each recording at its silences and posts the segments.

INSPECTOR_TOKEN holds a token of the scope WORKER. The worker ends when no run is ready or being prepared.
"""

import argparse
import array
import json
import os
import sys
import time
import urllib.parse
import urllib.request
import wave
from collections.abc import Iterator
from typing import IO, Any

WINDOW_SECONDS = 0.02
SHORTEST_SILENCE_SECONDS = 0.3
LOUDEST_SILENCE = 330  # Of 32,768: about -40 dB.

LEASE = "mutation { runLease { moreComing lease { runId token audioUrl } } }"
COMPLETE = """mutation($id: ID!, $token: String!, $result: RunResultInput!) {
    runComplete(id: $id, token: $token, result: $result) { status } }"""
FAIL = """mutation($id: ID!, $token: String!, $message: String!) {
    runFail(id: $id, token: $token, message: $message) { status } }"""


class Server:
    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/") + "/"
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def open(self, path: str, body: bytes | None = None) -> IO[bytes]:
        address = urllib.parse.urljoin(self.url, path)
        response: IO[bytes] = urllib.request.urlopen(urllib.request.Request(address, body, self.headers))
        return response

    def call(self, query: str, **variables: Any) -> Any:
        with self.open("graphql", json.dumps({"query": query, "variables": variables}).encode()) as response:
            answer = json.load(response)
        if "errors" in answer:
            sys.exit(answer["errors"][0]["message"])
        return answer["data"]


def leases(server: Server) -> Iterator[Any]:
    while True:
        offer = server.call(LEASE)["runLease"]
        if offer["lease"]:
            yield offer["lease"]
        elif offer["moreComing"]:
            time.sleep(1)
        else:
            return


def loud_windows(audio: wave.Wave_read) -> Iterator[tuple[float, float]]:
    """The start and end of each window that is not silent. The audio is always mono and 16-bit."""
    rate, done = audio.getframerate(), 0
    while samples := array.array("h", audio.readframes(round(rate * WINDOW_SECONDS))):
        if max(max(samples), -min(samples)) > LOUDEST_SILENCE:
            yield done / rate, (done + len(samples)) / rate
        done += len(samples)
    if done < audio.getnframes():
        raise EOFError("the audio broke off")


def split(audio: wave.Wave_read) -> list[dict[str, float]]:
    segments: list[dict[str, float]] = []
    for start, end in loud_windows(audio):
        if segments and start - segments[-1]["end"] < SHORTEST_SILENCE_SECONDS:
            segments[-1]["end"] = end
        else:
            segments.append({"start": start, "end": end})
    return segments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="the server's address, without /graphql")
    server = Server(parser.parse_args().url, os.environ.get("INSPECTOR_TOKEN") or sys.exit("Set INSPECTOR_TOKEN."))

    for lease in leases(server):
        held = {"id": lease["runId"], "token": lease["token"]}
        try:
            with server.open(lease["audioUrl"]) as response, wave.open(response, "rb") as audio:
                segments = split(audio)
        except (OSError, EOFError, wave.Error) as cause:
            server.call(FAIL, **held, message=f"The audio could not be read: {cause}")
            continue
        result = {"workerName": "split-at-silences", "workerVersion": "1", "segments": segments}
        server.call(COMPLETE, **held, result=result)
        print(f"{lease['runId']}: {len(segments)} segments")


if __name__ == "__main__":
    main()
