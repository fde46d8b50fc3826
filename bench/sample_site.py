"""Version 25 databases for benchmarks: an invented one, and any one made ten times as large."""

import hashlib
import random
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness import ROOT

RECITERS, DELIVERIES, USERS, LOG_ROWS = 293, 381, 111, 5000
STATES = ["awaiting_alignment", "awaiting_review", "released"]
EVENTS = ["reciter.requested", "reciter.alignment_completed", "reciter.claimed", "reciter.released", "catalog.edited"]
# The keys that a copy of a row must change. A reference to a table that is not listed stays as it is.
COPIED = {
    "reciters": ["reciter_id"],
    "deliveries": ["slug", "reciter_id"],
    "transitions": ["id", "slug"],
    "delivery_states": ["slug"],
    "claims": ["slug"],
    "requests": ["id", "slug"],
    "ts_reports": ["slug"],
}


def invent(path: Path) -> Path:
    """A site of the size that the real one has."""
    rng, start = random.Random(1), datetime(2026, 5, 1, tzinfo=UTC)

    def stamp(minutes: int) -> str:
        return f"{start + timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%S}.{rng.randrange(1, 10**6):06}Z"

    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(next(ROOT.glob("migrations/*_version_25/up.sql")).read_text())
        for table in ("riwayahs", "styles", "channels"):
            terms = [(f"term_{n}", f"t{n}", f"Term number {n}") for n in range(5)]
            db.executemany(f"INSERT INTO {table} (slug, short, name) VALUES (?, ?, ?)", terms)
        db.execute("INSERT INTO sources (slug, name) VALUES ('site', 'A site')")
        db.executemany("INSERT INTO users (hf_user_id) VALUES (?)", [(f"user_{n}",) for n in range(USERS)])
        reciters = [(f"reciter_{n:03}", f"Reciter Number {n}", f"القارئ رقم {n}", "EG") for n in range(RECITERS)]
        db.executemany("INSERT INTO reciters VALUES (?, ?, ?, ?, NULL)", reciters)
        slugs = [f"reciter_{n % RECITERS:03}_recording_{n}" for n in range(DELIVERIES)]
        for slug in slugs:
            db.execute(
                "INSERT INTO deliveries (slug, reciter_id, riwayah, style, channel, source, audio_category,"
                " chapter_count, added_at, added_by_hf_id) VALUES (?, ?, ?, ?, ?, 'site', 'by_surah', 114, ?, 'user_0')",
                (slug, slug[:11], *(f"term_{rng.randrange(5)}" for _ in range(3)), stamp(0)),
            )
        states = [(slug, rng.choice(STATES), stamp(1)) for slug in slugs if rng.random() < 0.85]
        db.executemany("INSERT INTO delivery_states (slug, state, state_since) VALUES (?, ?, ?)", states)
        for n in range(LOG_ROWS):
            row = (stamp(n * 40), rng.choice(EVENTS), rng.choice(slugs), f"user_{rng.randrange(USERS)}", "ok")
            db.execute(
                "INSERT INTO transitions (id, ts, event, slug, actor_id, result, content_hash) VALUES (?,?,?,?,?,?,?)",
                (f"req_{n:012x}", *row, hashlib.sha1("|".join(row).encode()).hexdigest()[:16]),
            )
    return path


def tenfold(source: Path, path: Path) -> Path:
    """Every reciter ten times, each with its own deliveries and history, over the same span of time."""
    with closing(sqlite3.connect(shutil.copyfile(source, path))) as db:
        copies = "WITH RECURSIVE copies(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM copies WHERE n < 9)"
        for table, keys in COPIED.items():
            info = db.execute(f"PRAGMA table_info({table})").fetchall()
            columns = [name for _, name, kind, _, _, is_key in info if not (is_key and kind == "INTEGER")]
            values = [f"{name} || iif(n, '_v' || n, '')" if name in keys else name for name in columns]
            db.executescript(
                f"CREATE TEMP TABLE old AS SELECT * FROM {table}; DELETE FROM {table};"
                f"{copies} INSERT INTO {table} ({', '.join(columns)})"
                f" SELECT {', '.join(values)} FROM old, copies ORDER BY old.rowid, n; DROP TABLE old"
            )
        db.execute("VACUUM")
    return path


def favour_one_reciter(path: Path) -> None:
    """Gives the first reciter of an invented site 30 more deliveries, so that a query that nests them multiplies."""
    with closing(sqlite3.connect(path)) as db, db:
        last = "SELECT slug FROM deliveries ORDER BY slug DESC LIMIT 30"
        db.execute(f"UPDATE deliveries SET reciter_id = 'reciter_000' WHERE slug IN ({last})")
