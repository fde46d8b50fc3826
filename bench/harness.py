"""What the benchmarks share: starting servers on loopback, calling them, and reading their cost from /proc."""

import argparse
import http.client
import json
import os
import resource
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
OPERATOR_TOKEN = "an-operator-token-for-benchmarks"
MB = 1 << 20
CAP_MB = 512


def arguments(description: str | None, *, with_baseline: bool = False) -> argparse.ArgumentParser:
    """A parser that already has `--binary`."""

    def absolute(path: str) -> Path:
        return Path(path).resolve()

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--binary", type=absolute, default=ROOT / "target/release/inspector")
    if with_baseline:
        parser.add_argument("--baseline", type=absolute, metavar="BINARY", help="another build, to measure beside it")
    return parser


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="inspector-bench-") as folder:
        yield Path(folder)


@contextmanager
def adopted(database: Path) -> Iterator[Path]:
    """A data directory whose bucket holds a copy of the file."""
    with scratch() as folder:
        (folder / "bucket/db").mkdir(parents=True)
        shutil.copyfile(database, folder / "bucket/db/inspector.db")
        yield folder


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for(what: str, reached: Callable[[], bool], seconds: float = 600) -> None:
    deadline = time.monotonic() + seconds
    while not reached():
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(0.01)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Nothing of the caller's own, so that no benchmark can reach a real bucket."""
    return {"PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true", **(extra or {})}


@contextmanager
def running(command: Sequence[str | Path], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """A process that is killed on the way out."""
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@dataclass
class Server:
    """A GraphQL server on loopback."""

    process: "subprocess.Popen[str]"
    port: int
    # The loopback address that calls come from. The server tells anonymous callers apart by it.
    source: str = "127.0.0.1"
    timeout: float = 600

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, self.timeout, (self.source, 0))

    def dial(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), self.timeout, (self.source, 0))

    def call(self, query: str, variables: Mapping[str, Any] | None = None, token: str | None = OPERATOR_TOKEN) -> Any:
        """The `data` of a request that must have no errors. It is always executed, never reused."""
        headers = {"content-type": "application/json", "cache-control": "no-cache"}
        if token:
            headers["authorization"] = f"Bearer {token}"
        with closing(self.connect()) as connection:
            connection.request("POST", "/graphql", json.dumps({"query": query, "variables": variables or {}}), headers)
            body = json.load(connection.getresponse())
        if "errors" in body:
            raise RuntimeError(body["errors"])
        return body["data"]

    def health(self) -> Any:
        """The report of a server that must be healthy."""
        with closing(self.connect()) as connection:
            connection.request("GET", "/healthz")
            response = connection.getresponse()
            report = json.load(response)
        if response.status != 200:
            raise RuntimeError(report)
        return report

    def processes(self) -> list[Path]:
        """Its folder in /proc, and its children's."""
        own = Path(f"/proc/{self.process.pid}")
        children = (own / f"task/{self.process.pid}/children").read_text().split()
        return [own, *(Path("/proc", pid) for pid in children)]

    def memory_mb(self, key: str = "VmRSS") -> float:
        lines = (line for folder in self.processes() for line in (folder / "status").read_text().splitlines())
        return sum(int(line.split()[1]) for line in lines if line.startswith(f"{key}:")) / 1024

    def peak_memory_mb(self) -> float:
        return self.memory_mb("VmHWM")

    def cpu_seconds(self) -> float:
        fields = ((folder / "stat").read_text().rsplit(")", 1)[1].split() for folder in self.processes())
        return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_MB * MB, CAP_MB * MB))


@contextmanager
def serve(
    binary: Path,
    data_dir: Path,
    *flags: str,
    env: Mapping[str, str] | None = None,
    is_capped: bool = False,
    port: int = 0,
) -> Iterator[Server]:
    """`inspector serve`, once it is serving. It ends by `kill -9` unless it has been stopped before."""
    command = [str(binary), "serve", f"--data-dir={data_dir}", f"--listen=127.0.0.1:{port}", "--log=error", *flags]
    variables = environment({"INSPECTOR_OPERATOR_TOKEN": OPERATOR_TOKEN, **(env or {})})
    with running(
        command, env=variables, stdout=subprocess.PIPE, preexec_fn=cap_memory if is_capped else None
    ) as process:
        address = next((line for line in process.stdout or () if line.rstrip().endswith("/graphql")), None)
        if address is None:
            raise RuntimeError("the server did not start")
        yield Server(process, int(address.rsplit(":", 1)[1].split("/")[0]))


@dataclass
class Finished:
    seconds: float
    cpu_seconds: float
    peak_memory_mb: float


def measure(command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Finished:
    """Runs a command that must succeed, and discards its output."""
    began = time.monotonic()
    process = subprocess.Popen(command, env=environment(env), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Finished(time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


@dataclass
class Minio:
    port: int
    data: Path

    def variables(self, port: int | None = None) -> dict[str, str]:
        """What reaches it, directly or through a proxy on `port`."""
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port or self.port}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "testkey",
            "AWS_SECRET_ACCESS_KEY": "testsecret",
        }

    def call(self, method: str, path: str, *curl: str) -> bool:
        signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "testkey:testsecret"]
        unsigned = ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        url = f"http://127.0.0.1:{self.port}/{path}"
        command = ["curl", "--silent", "--fail", "--request", method, *signing, *unsigned, *curl, url]
        return subprocess.run(command, env=environment(), stdout=subprocess.DEVNULL, check=False).returncode == 0

    def bucket(self, name: str, mirror: Path | None = None) -> str:
        """Makes a bucket, with `mirror` as its db/inspector.db, and returns the flag that names it."""
        wait_for("MinIO makes a bucket", lambda: self.call("PUT", name), 60)
        if mirror and not self.call("PUT", f"{name}/db/inspector.db", "--upload-file", str(mirror)):
            raise RuntimeError("MinIO refused the upload")
        return f"--bucket=s3://{name}"


@contextmanager
def minio() -> Iterator[Minio]:
    """MinIO from PATH."""
    with scratch() as folder:
        port = free_port()
        keys = {"MINIO_ROOT_USER": "testkey", "MINIO_ROOT_PASSWORD": "testsecret", "HOME": str(folder)}
        quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
        command = ["minio", "server", "--quiet", f"--address=127.0.0.1:{port}", str(folder / "data")]
        with running(command, env=environment(keys | quiet), stdout=subprocess.DEVNULL):
            wait_for("MinIO listens", lambda: is_listening(port), 60)
            yield Minio(port, folder / "data")


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints a Markdown table."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
