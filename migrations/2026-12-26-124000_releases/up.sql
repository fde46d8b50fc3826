-- The Python service's three tables, in its shape. A file that it wrote has them already.
CREATE TABLE IF NOT EXISTS per_recitation_releases (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    track TEXT NOT NULL,
    slug TEXT NOT NULL REFERENCES deliveries (slug),
    version TEXT NOT NULL,
    produced_at TEXT NOT NULL,
    produced_by TEXT NOT NULL,
    produced_by_job_id TEXT,
    launched_by TEXT,
    external_uri TEXT,
    superseded_at TEXT,
    stale_since TEXT,
    source_catalog_rev TEXT,
    validation_summary TEXT,
    stale_reason TEXT,
    affected_chapters TEXT,
    prior_ts_version TEXT,
    CHECK (track IN ('ts', 'hf'))
);
CREATE UNIQUE INDEX IF NOT EXISTS ux_per_recitation_current ON per_recitation_releases (track, slug) WHERE superseded_at IS NULL;
CREATE INDEX IF NOT EXISTS ix_per_recitation_slug_track ON per_recitation_releases (slug, track) WHERE superseded_at IS NULL;
CREATE INDEX IF NOT EXISTS ix_per_recitation_slug ON per_recitation_releases (slug);
CREATE INDEX IF NOT EXISTS ix_per_recitation_stale ON per_recitation_releases (stale_since) WHERE stale_since IS NOT NULL;

CREATE TABLE IF NOT EXISTS gh_releases (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    version TEXT NOT NULL,
    produced_at TEXT NOT NULL,
    produced_by TEXT NOT NULL,
    produced_by_job_id TEXT,
    launched_by TEXT,
    external_uri TEXT,
    superseded_at TEXT,
    source_catalog_rev TEXT,
    operator_note TEXT,
    validation_summary TEXT
);
CREATE UNIQUE INDEX IF NOT EXISTS ux_gh_releases_current ON gh_releases (version) WHERE superseded_at IS NULL;

CREATE TABLE IF NOT EXISTS gh_release_recitations (
    release_id INTEGER NOT NULL REFERENCES gh_releases (id) ON DELETE CASCADE,
    slug TEXT NOT NULL REFERENCES deliveries (slug),
    catalog_snapshot TEXT NOT NULL,
    zip_sha256 TEXT NOT NULL,
    zip_bytes INTEGER NOT NULL,
    coverage_ayahs INTEGER NOT NULL,
    content_hash TEXT,
    ts_version TEXT NOT NULL,
    change_kind TEXT NOT NULL,
    stale_since TEXT,
    stale_reason TEXT,
    PRIMARY KEY (release_id, slug),
    CHECK (change_kind IN ('added', 'refresh', 'unchanged')),
    CHECK (zip_bytes > 0),
    CHECK (coverage_ayahs >= 0 AND coverage_ayahs <= 6236)
);
CREATE INDEX IF NOT EXISTS ix_gh_release_recitations_slug ON gh_release_recitations (slug);
CREATE INDEX IF NOT EXISTS ix_gh_release_recitations_stale ON gh_release_recitations (stale_since) WHERE stale_since IS NOT NULL;

-- Ours: the timestamp jobs that were launched on segments which a later review has replaced.
CREATE TABLE outdated_jobs (
    slug TEXT NOT NULL,
    job_id TEXT NOT NULL,
    PRIMARY KEY (slug, job_id)
);
