"""Times searches and suggestions for an anonymous visitor, on a site made ten times as large."""

import statistics
import time
from pathlib import Path

import harness
import sample_site

TARGET_MS = 5
FIELDS = "slug nameEn nameAr"
QUERIES = {
    "Search": f"reciters(first: 20, filter: {{ search: $text }}) {{ totalCount nodes {{ {FIELDS} }} }}",
    "Search, sorted by name": "reciters(first: 20, filter: { search: $text }, orderBy: ALPHABETICAL)"
    f" {{ totalCount nodes {{ {FIELDS} }} }}",
    "Search of deliveries": "deliveries(first: 20, filter: { search: $text }) { totalCount nodes { slug } }",
    "Suggestions": f"reciterSuggestions(text: $text) {{ {FIELDS} }}",
}
NAMES = "{ reciters(first: 1000) { nodes { id nameEn nameAr } } }"
RENAME = "mutation($id: ID!, $name: String) { reciterUpdate(id: $id, patch: { nameEn: $name }) { __typename } }"


def keystrokes(name: str) -> list[str]:
    """What a search box holds as the name is typed, and then the name with two letters swapped."""
    return [name[:length] for length in range(1, len(name) + 1)] + [name[:2] + name[3:1:-1] + name[4:]]


def milliseconds(server: harness.Server, field: str, text: str) -> float:
    began = time.perf_counter()
    server.call(f"query($text: String!) {{ {field} }}", {"text": text}, token=None)
    return (time.perf_counter() - began) * 1000


def measure(server: harness.Server) -> list[list[str]]:
    reciters = server.call(NAMES)["reciters"]["nodes"][::50]
    texts = [text for each in reciters for key in ("nameEn", "nameAr") for text in keystrokes(each[key] or "")]
    rows = []
    for number, (what, field) in enumerate(QUERIES.items()):
        # A new name makes the server load and fold all of them again.
        server.call(RENAME, {"id": reciters[0]["id"], "name": f"Renamed {number}"})
        after_rename = milliseconds(server, field, texts[0])
        times = [milliseconds(server, field, text) for text in texts]
        high = statistics.quantiles(times, n=100)[-1]
        figures = (f"{each:.1f}" for each in (statistics.median(times), high, after_rename))
        rows.append([what, str(len(times)), *figures, "Yes" if high <= TARGET_MS else "No"])
    return rows


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("database", nargs="?", type=Path, help="a version 25 file, never changed; invented if left out")
    options = parser.parse_args()
    with harness.scratch() as folder:
        larger = sample_site.tenfold(options.database or sample_site.invent(folder / "site.db"), folder / "large.db")
        with harness.adopted(larger) as data_dir, harness.serve(options.binary, data_dir) as server:
            rows = measure(server)
    header = ["Query", "Count", "Median (ms)", "99th percentile (ms)", "First after a rename (ms)"]
    harness.table([*header, f"99% within {TARGET_MS} ms"], rows)


if __name__ == "__main__":
    main()
