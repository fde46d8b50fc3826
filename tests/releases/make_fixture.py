"""Has a release's binary write a small site, and records what that binary offers and answers.

Run it once for each release, and commit the folder: python3 tests/releases/make_fixture.py BINARY tests/releases/2
"""

import argparse
import hashlib
import json
import re
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sample_content
from broad_query import INTROSPECTION, BroadQuery
from server import ENVIRONMENT, OPERATOR_TOKEN, Server, serve


def output_of(binary: Path, *arguments: str) -> str:
    # The help names the program as it was called.
    return subprocess.check_output(["inspector", *arguments], executable=binary, env=ENVIRONMENT, text=True)


def help_pages(binary: Path, *command: str) -> Iterator[str]:
    """The help of a command and of all beneath it, each under the line that prints it."""
    page = output_of(binary, *command, "--help")
    yield f"$ {' '.join(['inspector', *command])} --help\n{page}"
    listing = page.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (\S+)", listing, re.MULTILINE):
        if name != "help":
            yield from help_pages(binary, *command, name)


def tables_of(database: Path) -> dict[str, Any]:
    """Each row is a list of SQL literals, so that types and bytes are kept exactly."""
    tables = {}
    with closing(sqlite3.connect(database)) as db:
        for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name").fetchall():
            columns = [column for (column,) in db.execute("SELECT name FROM pragma_table_info(?)", [name])]
            literals = " || ', ' || ".join(f'quote("{column}")' for column in columns)
            rows = [row for (row,) in db.execute(f'SELECT {literals} FROM "{name}" ORDER BY 1')]
            tables[name] = {"columns": columns, "rows": rows}
    return tables


def downloads(server: Server) -> dict[str, str]:
    """The SHA-256 of what each media route gives."""
    runs = server.call("{ runs { nodes { audioUrl peaksUrl mediaItem { purgedAt } } } }")["nodes"]
    urls = [run[key] for run in runs if not run["mediaItem"]["purgedAt"] for key in ("audioUrl", "peaksUrl")]
    return {url: hashlib.sha256(server.request("GET", url)).hexdigest() for url in urls if url}


def write_json(path: Path, value: Any) -> None:
    sample_content.put(path, (json.dumps(value, ensure_ascii=False, indent=1) + "\n").encode())


def make(binary: Path, fixture: Path, scratch: Path) -> None:
    site = scratch / "site"
    sample_content.put(site / "packs/hafs/manifest.yaml", sample_content.PACK.encode())
    bucket = f"--bucket={site / 'bucket'}"
    places = [bucket, f"--media-root={site / 'media'}", f"--domain-packs-dir={site / 'packs'}"]

    with serve(binary, scratch / "first", "--demo", *places) as first:
        tokens = sample_content.add_tokens(first)
        sample_content.add_folders(first, site / "media")
        # The second server takes over while the first is running.
        with serve(binary, scratch / "second", *places) as server:
            sample_content.edit_site(server, tokens["contributor"])
            unfinished_run = sample_content.add_recordings(server, site / "media", tokens["worker"])
            keyed_write = sample_content.write_with_a_key(server)

            query = BroadQuery(server.send(INTROSPECTION)["data"]).text()
            sample_content.put(fixture / "query.graphql", query.encode())
            callers = {"anonymous": None, "operator": OPERATOR_TOKEN}
            callers |= {name: tokens[name] for name in ("contributor", "read-only")}
            for name, token in callers.items():
                answer = server.send(query, token=token)
                if not answer.get("data"):
                    raise RuntimeError(f"the broad query gave the caller {name} no data: {answer}")
                write_json(fixture / f"answers/{name}.json", answer["data"])
            digests = downloads(server)

    restored = scratch / "restored.db"
    output_of(binary, "backup", "restore", bucket, f"--data-dir={scratch / 'third'}", f"--output={restored}")
    write_json(fixture / "tables.json", tables_of(restored))
    (fixture / "schema.graphql").write_text(output_of(binary, "schema"))
    (fixture / "help.txt").write_text("\n".join(help_pages(binary)))
    shutil.copytree(site, fixture / "site")
    # Git keeps no empty folder, so the tests make them again from this list.
    empty = [path for path in sorted(site.rglob("*")) if path.is_dir() and not any(path.iterdir())]
    manifest = {
        "madeAt": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
        "emptyFolders": [str(path.relative_to(site)) for path in empty],
        "tokens": tokens | {"operator": OPERATOR_TOKEN},
        "keyedWrite": keyed_write,
        "unfinishedRun": unfinished_run,
        "downloads": digests,
    }
    write_json(fixture / "manifest.json", manifest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("fixture", type=Path, help="a folder that does not exist yet")
    options = parser.parse_args()
    if options.fixture.exists():
        parser.error(f"{options.fixture} exists, and a release's fixture is never made again")
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch, "fixture")
        make(options.binary.resolve(), made, Path(scratch))
        shutil.copytree(made, options.fixture)


if __name__ == "__main__":
    main()
