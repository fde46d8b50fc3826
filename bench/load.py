"""Load from wrk, and a proxy that makes the bucket distant."""

import asyncio
import json
import subprocess
import threading
from collections.abc import Mapping
from dataclasses import dataclass

from harness import Server, scratch

# `@N@` in the body becomes a number that no other request has.
SCRIPT = """
wrk.method, wrk.body = {method!r}, [==[{body}]==]
if wrk.body:find("@N@") then
  local template, count = wrk.body, os.time() * 1000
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


def delayed(port: int, seconds: float) -> int:
    """Starts a proxy to a loopback port that holds all that is sent to it for `seconds`. Returns its port."""
    loop = asyncio.new_event_loop()
    relays: set[object] = set()

    async def pipe(source: asyncio.StreamReader, target: asyncio.StreamWriter, delay: float) -> None:
        try:
            while data := await source.read(1 << 20):
                loop.call_later(delay, target.write, data)
        finally:
            loop.call_later(delay, target.close)

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The loop holds its tasks only weakly.
        relays.add(asyncio.current_task())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pipe(reader, far_writer, seconds), pipe(far_reader, writer, 0), return_exceptions=True)

    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return int(server.sockets[0].getsockname()[1])
