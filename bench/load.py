"""Load from wrk, and a proxy that makes the bucket distant."""

import asyncio
import json
import math
import subprocess
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass

from harness import Server, scratch

# `@N@` in the body becomes a number that no other request has, and that fits an Int.
SCRIPT = """
wrk.method, wrk.body = {method!r}, [==[{body}]==]
if wrk.body:find("@N@") then
  local template, count = wrk.body, os.time() % 100000 * 10000
  request = function() count = count + 1; return wrk.format(nil, nil, nil, (template:gsub("@N@", count))) end
end
done = function(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


@dataclass
class Result:
    requests: int
    rate: float
    median_ms: float
    p99_ms: float
    cpu_ms: float = 0
    peak_mb: float = 0


def wrk(
    url: str, body: str, headers: Mapping[str, str], connections: int, seconds: int, method: str = "POST"
) -> Result:
    """Fails if any request does."""
    with scratch() as folder:
        (folder / "load.lua").write_text(SCRIPT.format(method=method, body=body))
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", f"-s{folder / 'load.lua'}"]
        command += [f"-H{name}: {value}" for name, value in headers.items()]
        output = subprocess.run([*command, url], check=True, capture_output=True, text=True).stdout
    requests, micros, median, p99, failures = map(float, output.splitlines()[-1].split())
    if failures or not requests:
        raise RuntimeError(output)
    return Result(int(requests), requests / micros * 1e6, median / 1000, p99 / 1000)


def graphql(server: Server, query: str, connections: int, seconds: int, **headers: str) -> Result:
    named = {"content-type": "application/json"} | {name.replace("_", "-"): value for name, value in headers.items()}
    before = server.cpu_seconds()
    result = wrk(f"{server.url}/graphql", json.dumps({"query": query}), named, connections, seconds)
    result.cpu_ms = (server.cpu_seconds() - before) * 1000 / result.requests
    result.peak_mb = server.peak_memory_mb()
    return result


@dataclass
class Wire:
    """One direction of a link, which all its connections share."""

    bytes_per_second: float
    free_at: float = 0

    async def carry(self, size: int) -> None:
        now = time.monotonic()
        # A sleep always overruns a little, and the wire is not idle meanwhile.
        self.free_at = max(self.free_at, now - 0.005) + size / self.bytes_per_second
        if self.free_at > now:
            await asyncio.sleep(self.free_at - now)


def delayed(port: int, seconds: float, bytes_per_second: float = math.inf) -> int:
    """Starts a proxy to a loopback port that holds all that is sent to it for `seconds`. Returns its port."""
    up = Wire(bytes_per_second)
    down = Wire(bytes_per_second)
    loop = asyncio.new_event_loop()
    relays: set[object] = set()

    async def pipe(source: asyncio.StreamReader, target: asyncio.StreamWriter, wire: Wire, delay: float) -> None:
        try:
            while data := await source.read(1 << 20):
                await wire.carry(len(data))
                loop.call_later(delay, target.write, data)
        finally:
            loop.call_later(delay, target.close)

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The loop holds its tasks only weakly.
        relays.add(asyncio.current_task())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        pipes = (pipe(reader, far_writer, up, seconds), pipe(far_reader, writer, down, 0))
        await asyncio.gather(*pipes, return_exceptions=True)

    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return int(server.sockets[0].getsockname()[1])
