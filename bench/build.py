"""Times a fresh clone from `git clone` to its first answer, by the README's first command, and sizes its release binary."""

import argparse
import http.client
import os
import re
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness import MB, ROOT, Server, free_port, scratch, table

LARGEST_MB = 50


@dataclass
class Build:
    command: str
    seconds: float
    cpu_seconds: float
    release_mb: float


def cold_environment(port: int) -> dict[str, str]:
    """The caller's toolchain and downloaded crates, but no compiled code, no build settings and no bucket."""
    unwanted = re.compile(r"INSPECTOR_|AWS_|RUSTFLAGS|RUSTC_WRAPPER|CARGO_(TARGET_DIR|BUILD_|PROFILE_|INCREMENTAL)")
    kept = {name: value for name, value in os.environ.items() if not unwanted.match(name)}
    return kept | {"INSPECTOR_LISTEN": f"127.0.0.1:{port}", "AWS_EC2_METADATA_DISABLED": "true"}


def first_command(readme: Path) -> str:
    return readme.read_text().split("```sh\n", 1)[1].splitlines()[0].split(" #")[0].strip()


def children_cpu_seconds() -> float:
    """It counts a process once that has ended and been waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def wait_for_an_answer(server: Server) -> None:
    while server.process.poll() is None:
        # It listens, and refuses, for a moment before it serves.
        with suppress(OSError, http.client.HTTPException, RuntimeError):
            server.call("{ deliveries(first: 2) { nodes { slug } } }", token=None)
            return
        time.sleep(0.1)
    raise RuntimeError("the command ended before it answered")


def build(commit: str, release_binary: Path | None) -> Build:
    exact = subprocess.check_output(["git", "-C", ROOT, "rev-parse", "--verify", f"{commit}^{{commit}}"], text=True)
    port = free_port()
    variables = cold_environment(port)
    with scratch() as clone:
        began = time.monotonic()
        cpu_before = children_cpu_seconds()
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, clone], check=True)
        subprocess.run(["git", "-C", clone, "checkout", "--quiet", "--detach", exact.strip()], check=True)
        command = first_command(clone / "README.md")
        with subprocess.Popen(
            ["bash", "-c", command], cwd=clone, env=variables, stdout=sys.stderr, text=True, start_new_session=True
        ) as process:
            try:
                wait_for_an_answer(Server(process, port))
                seconds = time.monotonic() - began
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        cpu_seconds = children_cpu_seconds() - cpu_before
        if release_binary is None:
            # This does nothing if the first command made a release build.
            subprocess.run(["cargo", "build", "--release", "--locked"], cwd=clone, env=variables, check=True)
            release_binary = clone / "target/release/inspector"
        return Build(command, seconds, cpu_seconds, release_binary.stat().st_size / MB)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default="HEAD")
    parser.add_argument("--binary", type=Path, help="that commit's release binary, to size in place of building one")
    parser.add_argument("--baseline", metavar="COMMIT", help="another commit, which should take twice as long")
    options = parser.parse_args()
    if options.binary and not options.binary.is_file():
        parser.error(f"{options.binary} is not a file")

    ours = build(options.commit, options.binary)
    builds = [(options.commit, ours)]
    checks = [(f"The release binary is under {LARGEST_MB} MB", ours.release_mb < LARGEST_MB)]
    if options.baseline:
        baseline = build(options.baseline, None)
        builds.append((options.baseline, baseline))
        share = ours.seconds / baseline.seconds
        checks.append((f"It takes half of the baseline's time or less: {share:.0%}", share <= 0.5))
    rows = [
        [name, f"`{each.command}`", f"{each.seconds:.0f}", f"{each.cpu_seconds:.0f}", f"{each.release_mb:.1f}"]
        for name, each in builds
    ]
    table(["Commit", "Command", "Seconds to the first answer", "CPU seconds", "Release binary, MB"], rows)
    table(["Target", "Met"], [(target, "yes" if is_met else "**no**") for target, is_met in checks])


if __name__ == "__main__":
    main()
