"""Draws the reads and the edits that bench/run has measured, as SVG on standard output."""

import argparse
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path

WIDTH = 720
LABEL_WIDTH = 190
LONGEST_BAR = 420
ROW_HEIGHT = 22
OURS, PEER = "#1f77b4", "#999999"
READS = {"one": "One delivery", "page": "A page of 50", "roster": "Every reciter with their deliveries"}
EDITS = {
    "whole_file_push.py": "Uploading the whole file",
    "1 client": "Inspector, 1 client",
    "32 clients": "Inspector, 32 clients",
}

Row = dict[str, str]


@dataclass
class Bar:
    label: str
    row: Row

    @property
    def rate(self) -> float:
        return float(self.row["A second"].replace(",", ""))


def table(text: str, first_heading: str) -> list[Row]:
    """The rows of the first Markdown table whose first column has that heading."""
    for paragraph in text.split("\n\n"):
        lines = [[cell.strip() for cell in line.strip("|").split("|")] for line in paragraph.strip().splitlines()]
        if lines and lines[0][0] == first_heading:
            return [dict(zip(lines[0], cells, strict=True)) for cells in lines[2:]]
    sys.exit(f'There is no table headed "{first_heading}". Give what bench/run printed.')


def panels(text: str) -> dict[str, list[Bar]]:
    """Each panel's bars by its title, with the peer's first."""
    found: dict[str, list[Bar]] = {}
    for row in table(text, "Read"):
        label = row["Server"] if row["Server"] == "Mercurius" else f"Inspector, {row['Server']}"
        found.setdefault(f"{READS[row['Read']]}: reads a second", []).append(Bar(label, row))
    edits = {row["Durable edits"]: row for row in table(text, "Durable edits")}
    found["Durable edits a second, on MinIO"] = [Bar(label, edits[name]) for name, label in EDITS.items()]
    return found


def draw_bar(bar: Bar, longest: float, top: int, colour: str) -> list[str]:
    length = max(1, round(LONGEST_BAR * bar.rate / longest))
    baseline = top + 13
    ratio = f" ({float(bar.row['Ratio']):.3g}×)" if colour == OURS else ""
    return [
        f'<text x="{LABEL_WIDTH - 8}" y="{baseline}" text-anchor="end">{escape(bar.label)}</text>',
        f'<rect x="{LABEL_WIDTH}" y="{top}" width="{length}" height="{ROW_HEIGHT - 5}" fill="{colour}"/>',
        f'<text x="{LABEL_WIDTH + length + 6}" y="{baseline}">{bar.rate:,.0f}{ratio}</text>',
    ]


def draw(bars_by_title: dict[str, list[Bar]]) -> str:
    shapes = []
    top = 12
    for title, bars in bars_by_title.items():
        shapes.append(f'<text x="12" y="{top + 13}" font-weight="bold">{escape(title)}</text>')
        longest = max(bar.rate for bar in bars)
        for index, bar in enumerate(bars):
            top += ROW_HEIGHT
            shapes += draw_bar(bar, longest, top, OURS if index else PEER)
        top += ROW_HEIGHT + 12
    size = f'width="{WIDTH}" height="{top}" viewBox="0 0 {WIDTH} {top}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    title = "<title>Inspector beside its peers. Each panel has a scale of its own.</title>"
    return "\n".join([opening, title, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="what bench/run printed, or a page that holds its tables")
    print(draw(panels(parser.parse_args().results.read_text())))


if __name__ == "__main__":
    main()
