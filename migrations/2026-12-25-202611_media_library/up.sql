-- Every path is relative to the media root. Lists are JSON arrays.

CREATE TABLE media_settings (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    -- What the root's marker must hold. NULL until the first folder or item.
    library_id TEXT,
    vocabulary TEXT NOT NULL,
    corrections TEXT NOT NULL,
    watch INTEGER NOT NULL
);

CREATE TABLE media_projects (
    id TEXT PRIMARY KEY NOT NULL,
    name TEXT NOT NULL UNIQUE,
    description TEXT,
    -- NULL inherits, and an empty list wins.
    vocabulary TEXT,
    corrections TEXT
);

CREATE TABLE media_folders (
    id TEXT PRIMARY KEY NOT NULL,
    path TEXT NOT NULL UNIQUE,
    project_id TEXT REFERENCES media_projects (id) ON DELETE SET NULL,
    domain_pack TEXT,
    watch INTEGER NOT NULL
);

CREATE TABLE media_items (
    id TEXT PRIMARY KEY NOT NULL,
    source_path TEXT NOT NULL UNIQUE,
    -- NULL only before a download lands and after a purge.
    current_path TEXT UNIQUE,
    media_folder_id TEXT REFERENCES media_folders (id) ON DELETE SET NULL,
    membership TEXT NOT NULL,
    sha256 TEXT,
    integrity TEXT NOT NULL,
    source_url TEXT,
    submission_id TEXT,
    size_bytes INTEGER,
    duration_seconds REAL,
    delivery_slug TEXT REFERENCES deliveries (slug),
    chapter INTEGER CHECK (chapter IS NULL OR (chapter BETWEEN 1 AND 114 AND delivery_slug IS NOT NULL)),
    created_at TEXT NOT NULL,
    trashed_at TEXT,
    purged_at TEXT
);
CREATE UNIQUE INDEX ux_media_items_submission ON media_items (submission_id) WHERE submission_id IS NOT NULL;
CREATE INDEX ix_media_items_folder ON media_items (media_folder_id, source_path);
CREATE INDEX ix_media_items_sha256 ON media_items (sha256) WHERE sha256 IS NOT NULL;
CREATE INDEX ix_media_items_delivery ON media_items (delivery_slug, source_path) WHERE delivery_slug IS NOT NULL;
CREATE TRIGGER media_items_keep_source_path BEFORE UPDATE OF source_path ON media_items
WHEN NEW.source_path IS NOT OLD.source_path
BEGIN
    SELECT RAISE(ABORT, 'source_path is written once');
END;

CREATE TABLE media_runs (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    media_item_id TEXT NOT NULL REFERENCES media_items (id),
    status TEXT NOT NULL,
    -- The frozen configuration, and the layers that it came from.
    domain_pack TEXT,
    provenance TEXT,
    sidecar TEXT,
    operator_notes TEXT,
    max_speakers INTEGER,
    num_speakers INTEGER,
    rerun_of TEXT,
    attempts INTEGER NOT NULL,
    -- SHA-256 in hex. The lease's token itself is never stored.
    lease_hash TEXT,
    lease_expires_at TEXT,
    input_sha256 TEXT,
    duration_seconds REAL,
    error_code TEXT,
    error_message TEXT,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL
);
CREATE INDEX ix_media_runs_item ON media_runs (media_item_id);
CREATE INDEX ix_media_runs_status ON media_runs (status);
CREATE TRIGGER media_runs_keep_snapshot BEFORE UPDATE OF domain_pack ON media_runs
WHEN NEW.domain_pack IS NOT OLD.domain_pack
BEGIN
    SELECT RAISE(ABORT, 'a snapshot is written once');
END;

CREATE TABLE media_results (
    run_id TEXT PRIMARY KEY NOT NULL REFERENCES media_runs (id),
    worker_name TEXT NOT NULL,
    worker_version TEXT NOT NULL,
    corrector_version INTEGER NOT NULL,
    segments TEXT NOT NULL,
    -- SHA-256 of what the worker sent, by which a repeat is known.
    digest TEXT NOT NULL,
    created_at TEXT NOT NULL
);

CREATE TABLE media_artifacts (
    id TEXT PRIMARY KEY NOT NULL,
    run_id TEXT NOT NULL REFERENCES media_runs (id),
    kind TEXT NOT NULL,
    path TEXT NOT NULL,
    meta TEXT NOT NULL,
    reclaimed_at TEXT,
    reclaimed_bytes INTEGER,
    UNIQUE (run_id, kind)
);

CREATE TABLE media_operations (
    id TEXT PRIMARY KEY NOT NULL,
    media_id TEXT NOT NULL REFERENCES media_items (id),
    operation_type TEXT NOT NULL,
    state TEXT NOT NULL,
    resume_state TEXT,
    origin_path TEXT NOT NULL,
    destination_path TEXT,
    origin_digest TEXT,
    rehome INTEGER NOT NULL DEFAULT 0,
    error_code TEXT,
    error_message TEXT,
    attempt_count INTEGER NOT NULL DEFAULT 0,
    next_attempt_at TEXT,
    claimed_by TEXT,
    restores_operation_id TEXT REFERENCES media_operations (id),
    created_at TEXT NOT NULL
);
CREATE UNIQUE INDEX ux_media_operations_unfinished ON media_operations (media_id)
WHERE state NOT IN ('completed', 'failed');
CREATE INDEX ix_media_operations_item ON media_operations (media_id);
CREATE INDEX ix_media_operations_state ON media_operations (state);

CREATE TABLE media_operation_files (
    operation_id TEXT NOT NULL REFERENCES media_operations (id),
    file_path TEXT NOT NULL,
    file_kind TEXT NOT NULL,
    status TEXT NOT NULL,
    error_detail TEXT,
    PRIMARY KEY (operation_id, file_path)
);
