"""Starts a release's binary on loopback and calls it."""

import http.client
import json
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

OPERATOR_TOKEN = "the-operator-token-of-the-fixture"
# Nothing of the caller's own, so that no variable can point the binary at a real bucket.
ENVIRONMENT = {"AWS_EC2_METADATA_DISABLED": "true"}


@dataclass
class Server:
    port: int

    def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        token: str | None = OPERATOR_TOKEN,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        """The body of a response that must be a success."""
        credential = {"authorization": f"Bearer {token}"} if token else {}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, path, body, {**credential, **(headers or {})})
            response = connection.getresponse()
            content = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path} gave {response.status}: {content!r}")
        return content

    def send(
        self,
        query: str,
        variables: Mapping[str, Any] | None = None,
        token: str | None = OPERATOR_TOKEN,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """The whole answer, with any errors."""
        body = json.dumps({"query": query, "variables": variables or {}}).encode()
        all_headers = {"content-type": "application/json", **(headers or {})}
        return json.loads(self.request("POST", "/graphql", body, token, all_headers))

    def call(self, query: str, variables: Mapping[str, Any] | None = None, **options: Any) -> Any:
        """The one root field of a request that must have no errors."""
        answer = self.send(query, variables, **options)
        if "errors" in answer:
            raise RuntimeError(f"{query} gave {answer['errors']}")
        [value] = answer["data"].values()
        return value


@contextmanager
def serve(binary: Path, data_dir: Path, *flags: str) -> Iterator[Server]:
    """It ends by `kill -9`, so its last writes are in the log and not in the mirror."""
    command = [str(binary), "serve", f"--data-dir={data_dir}", f"--operator-token={OPERATOR_TOKEN}", *flags]
    command += ["--listen=127.0.0.1:0", "--mirror-interval=1h", "--log=error"]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = next((line for line in process.stdout or () if line.rstrip().endswith("/graphql")), None)
            if address is None:
                raise RuntimeError("the server did not start")
            yield Server(int(address.rsplit(":", 1)[1].split("/")[0]))
        finally:
            process.kill()
