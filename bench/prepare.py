"""Prepares a long MP3 beside ffmpeg: time, CPU, peak memory, and how quickly queries are answered meanwhile."""

import statistics
import time
from pathlib import Path

from harness import Finished, Server, arguments, measure, scratch, serve, table

FFMPEG = ["ffmpeg", "-nostdin", "-v", "error", "-y"]
SUBMIT = 'mutation { mediaSubmitPath(path: "long.mp3") { run { id } } }'
STATUS = "query($id: ID!) { node(id: $id) { ... on Run { status errorMessage durationSeconds } } }"
PAUSE_SECONDS = 0.02


def make_mp3(path: Path, minutes: int) -> None:
    """Stereo noise at 44.1 kHz and 128 kbit/s. One minute is encoded, and its frames are repeated."""
    minute = path.with_name("minute.mp3")
    noise = "anoisesrc=d=60:c=pink:r=44100:seed=1[l];anoisesrc=d=60:c=pink:r=44100:seed=2[r];[l][r]amerge"
    measure([*FFMPEG, "-filter_complex", noise, "-b:a", "128k", minute])
    measure([*FFMPEG, "-stream_loop", str(minutes - 1), "-i", minute, "-c", "copy", path])


def prepare(server: Server, latencies: list[float]) -> tuple[Finished, str]:
    """From the submission until the run is ready, which takes in hashing, peaks, syncing and pushing."""
    began, cpu_before = time.monotonic(), server.cpu_seconds()
    run_id = server.call(SUBMIT)["mediaSubmitPath"]["run"]["id"]
    while (run := timed_status(server, run_id, latencies))["status"] != "READY":
        if run["status"] == "FAILED":
            raise RuntimeError(run["errorMessage"])
    return Finished(time.monotonic() - began, server.cpu_seconds() - cpu_before, server.peak_memory_mb()), run_id


def timed_status(server: Server, run_id: str, latencies: list[float]) -> dict[str, object]:
    time.sleep(PAUSE_SECONDS)
    began = time.monotonic()
    run: dict[str, object] = server.call(STATUS, {"id": run_id})["node"]
    latencies.append((time.monotonic() - began) * 1000)
    return run


def summary(name: str, runs: list[Finished]) -> list[str]:
    seconds = statistics.median(run.seconds for run in runs)
    cpu_seconds = statistics.median(run.cpu_seconds for run in runs)
    return [name, f"{seconds:.2f}", f"{cpu_seconds:.2f}", f"{max(run.peak_memory_mb for run in runs):.0f}"]


def spread(name: str, latencies: list[float]) -> list[str]:
    return [name, str(len(latencies)), f"{statistics.median(latencies):.1f}", f"{max(latencies):.1f}"]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    ours: list[Finished] = []
    theirs: list[Finished] = []
    busy: list[float] = []
    idle: list[float] = []

    # The figures are of the server's own process, so they would leave out an ffmpeg that it started.
    with (
        scratch() as folder,
        serve(options.binary, folder / "data", f"--media-root={folder / 'media'}", "--decoder=builtin") as server,
    ):
        source = folder / "media/long.mp3"
        make_mp3(source, options.minutes)
        for _ in range(options.rounds):
            theirs.append(measure([*FFMPEG, "-i", source, "-ac", "1", "-ar", "16000", folder / "ffmpeg.wav"]))
            finished, run_id = prepare(server, busy)
            ours.append(finished)
            for _ in range(50):
                timed_status(server, run_id, idle)

    header = [f"{options.minutes} minutes of MP3", "Seconds", "CPU seconds", "Peak memory (MB)"]
    table(header, [summary("Inspector", ours), summary("ffmpeg -ac 1 -ar 16000", theirs)])
    table(["A query", "Count", "Median (ms)", "Slowest (ms)"], [spread("Idle", idle), spread("While decoding", busy)])


if __name__ == "__main__":
    main()
