"""Several servers on one MinIO bucket, and nginx in front of some of them."""

import itertools
import shutil
import sqlite3
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import harness
from harness import Minio, Server

BUCKET_NUMBERS = itertools.count(1)
EXAMPLE_UPSTREAMS = ("10.0.0.11:8000", "10.0.0.12:8000")


@dataclass
class Cluster:
    binary: Path
    store: Minio
    bucket: str
    # Every address that a server may have. Each follower lists them all.
    ports: list[int]
    servers: dict[int, Server] = field(default_factory=dict)
    lifetimes: dict[int, ExitStack] = field(default_factory=dict)

    def start(self, *flags: str, port: int | None = None, store_port: int | None = None) -> Server:
        """`inspector serve` on an empty disk, at `port` or else at the last address that is free."""
        port = port or next(each for each in reversed(self.ports) if each not in self.servers)
        lifetime = self.lifetimes[port] = ExitStack()
        disk = lifetime.enter_context(harness.scratch())
        flags = (self.bucket, "--trusted-proxy=127.0.0.1", *flags)
        serving = harness.serve(self.binary, disk, *flags, env=self.store.variables(store_port), port=port)
        self.servers[port] = lifetime.enter_context(serving)
        return self.servers[port]

    def follower(self, *flags: str, port: int | None = None) -> Server:
        """Returns once it has found the writer."""
        urls = ",".join(f"http://127.0.0.1:{each}" for each in self.ports)
        server = self.start("--follow", f"--writer-url={urls}", *flags, port=port)
        harness.wait_for("the follower finds the writer", lambda: server.health()["writer_reachable"] is not False, 60)
        return server

    def standby(self, port: int | None = None) -> Server:
        return self.follower("--take-over-after=2s", port=port)

    def writer(self) -> Server:
        """Waits until there is exactly one."""
        found: list[Server] = []

        def has_one() -> bool:
            found[:] = filter(is_writable, self.servers.values())
            return len(found) == 1

        harness.wait_for("one server is the writer", has_one, 60)
        return found[0]

    def kill(self, server: Server) -> None:
        """`kill -9`, and the loss of its disk."""
        del self.servers[server.port]
        self.lifetimes.pop(server.port).close()

    def stop(self, server: Server) -> None:
        server.process.terminate()
        if server.process.wait(60):
            raise RuntimeError("a server did not stop cleanly")
        self.kill(server)

    def stored_token_names(self) -> Counter[str]:
        """From the bucket alone."""
        with harness.scratch() as folder:
            restored = folder / "restored.db"
            command = [str(self.binary), "backup", "restore", f"--output={restored}", self.bucket, "--log=error"]
            harness.measure(command, self.store.variables())
            with closing(sqlite3.connect(restored)) as database:
                return Counter(name for (name,) in database.execute("SELECT name FROM api_tokens"))


def is_writable(server: Server) -> bool:
    try:
        return bool(server.health()["writable"])
    except RuntimeError:
        return False


@contextmanager
def cluster(binary: Path, store: Minio, database: Path, addresses: int) -> Iterator[Cluster]:
    """A new bucket that holds `database`. No server runs yet."""
    ports: set[int] = set()
    while len(ports) < addresses:
        ports.add(harness.free_port())
    made = Cluster(binary, store, store.bucket(f"cluster-{next(BUCKET_NUMBERS)}", database), list(ports))
    try:
        yield made
    finally:
        for lifetime in made.lifetimes.values():
            lifetime.close()


@contextmanager
def nginx(upstreams: Sequence[int]) -> Iterator[Server]:
    """examples/nginx.conf, with its addresses replaced by loopback ones."""
    port = harness.free_port()
    site = (harness.ROOT / "examples/nginx.conf").read_text().replace("listen 80;", f"listen 127.0.0.1:{port};")
    for example, upstream in zip(EXAMPLE_UPSTREAMS, upstreams, strict=True):
        if example not in site:
            raise RuntimeError(f"the example no longer names {example}")
        site = site.replace(example, f"127.0.0.1:{upstream}")
    with harness.scratch() as folder:
        (folder / "site.conf").write_text(site)
        shutil.copyfile(harness.ROOT / "interop/nginx/main.conf", folder / "nginx.conf")
        command = ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "error.log"]
        with harness.running(command, env=harness.environment(), stdin=subprocess.DEVNULL) as process:
            harness.wait_for("nginx listens", lambda: harness.is_listening(port), 10)
            yield Server(process, port)
