-- The 22 tables that we share with the Python service, at its version 25.
-- A file that the Python service made has them already, and is marked as migrated instead.

CREATE TABLE db_meta (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE users (
    hf_user_id TEXT PRIMARY KEY,
    login_cache TEXT,
    first_seen TEXT,
    last_seen TEXT,
    last_login_at TEXT,
    last_entry_at TEXT
);

CREATE TABLE role_assignments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    hf_user_id TEXT NOT NULL REFERENCES users (hf_user_id),
    role TEXT NOT NULL,
    granted_at TEXT NOT NULL,
    granted_by TEXT REFERENCES users (hf_user_id),
    revoked_at TEXT,
    revoked_by TEXT REFERENCES users (hf_user_id),
    reason TEXT
);
CREATE UNIQUE INDEX ux_role_active ON role_assignments (hf_user_id) WHERE revoked_at IS NULL;
CREATE INDEX ix_role_user ON role_assignments (hf_user_id);

CREATE TABLE riwayahs (
    slug TEXT PRIMARY KEY,
    short TEXT NOT NULL,
    name TEXT NOT NULL
);

CREATE TABLE styles (
    slug TEXT PRIMARY KEY,
    short TEXT NOT NULL,
    name TEXT NOT NULL
);

CREATE TABLE sources (
    slug TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    url TEXT,
    audio_categories TEXT NOT NULL DEFAULT '[]'
);

CREATE TABLE channels (
    slug TEXT PRIMARY KEY,
    short TEXT NOT NULL,
    name TEXT NOT NULL,
    host_patterns TEXT NOT NULL DEFAULT '[]',
    gh_release_eligible INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE recording_contexts (
    slug TEXT PRIMARY KEY,
    name TEXT NOT NULL
);

CREATE TABLE catalog_meta (
    id INTEGER PRIMARY KEY,
    schema_version INTEGER NOT NULL DEFAULT 2,
    generated_at TEXT,
    derived TEXT NOT NULL DEFAULT '{"source_channels": []}',
    CHECK (id = 1)
);

CREATE TABLE catalog_aliases (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    old TEXT NOT NULL,
    new TEXT NOT NULL,
    ts TEXT NOT NULL
);

CREATE TABLE reciters (
    reciter_id TEXT PRIMARY KEY,
    name_en TEXT NOT NULL,
    name_ar TEXT,
    country TEXT,
    notes TEXT
);

CREATE TABLE deliveries (
    slug TEXT PRIMARY KEY,
    reciter_id TEXT NOT NULL REFERENCES reciters (reciter_id),
    riwayah TEXT NOT NULL REFERENCES riwayahs (slug),
    style TEXT NOT NULL REFERENCES styles (slug),
    source TEXT NOT NULL REFERENCES sources (slug),
    channel TEXT NOT NULL REFERENCES channels (slug),
    recording_context TEXT REFERENCES recording_contexts (slug),
    recording_year INTEGER,
    variant_label TEXT,
    audio_category TEXT NOT NULL,
    chapter_count INTEGER NOT NULL,
    codec TEXT NOT NULL DEFAULT 'mp3',
    container TEXT NOT NULL DEFAULT 'mp3',
    sample_rate_hz INTEGER,
    channels INTEGER,
    bitrate_mode TEXT NOT NULL DEFAULT 'unknown',
    bitrate_kbps_nominal INTEGER,
    total_duration_sec INTEGER,
    added_at TEXT NOT NULL,
    added_by_hf_id TEXT NOT NULL,
    source_url TEXT
);
CREATE INDEX ix_deliveries_reciter ON deliveries (reciter_id);

CREATE TABLE transitions (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    ts TEXT NOT NULL,
    slug TEXT REFERENCES deliveries (slug),
    event TEXT NOT NULL,
    from_state TEXT,
    to_state TEXT,
    actor_id TEXT REFERENCES users (hf_user_id),
    actor_login_snapshot TEXT,
    actor_role_snapshot TEXT,
    reason TEXT,
    result TEXT NOT NULL DEFAULT 'ok',
    payload TEXT NOT NULL DEFAULT '{}',
    content_hash TEXT
);
CREATE INDEX ix_transitions_slug_ts ON transitions (slug, ts);
CREATE INDEX ix_transitions_ts ON transitions (ts DESC);
CREATE INDEX ix_transitions_event ON transitions (event, ts);
CREATE INDEX ix_transitions_hash ON transitions (content_hash);
CREATE INDEX ix_transitions_actor_ts ON transitions (actor_id, ts);

CREATE TABLE delivery_states (
    slug TEXT PRIMARY KEY REFERENCES deliveries (slug),
    state TEXT NOT NULL,
    state_since TEXT NOT NULL,
    visibility TEXT NOT NULL DEFAULT 'public',
    visibility_reason TEXT,
    last_save_at TEXT,
    created_by_transition_id TEXT REFERENCES transitions (id),
    timestamps_job_ids TEXT NOT NULL DEFAULT '[]',
    revision_in_progress TEXT,
    last_job_finished_at TEXT,
    CHECK (visibility IN ('public', 'discarded')),
    CHECK (visibility <> 'discarded' OR visibility_reason IS NOT NULL)
);
CREATE INDEX ix_delivery_states_state ON delivery_states (state);

CREATE TABLE claims (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    slug TEXT NOT NULL REFERENCES deliveries (slug),
    assignee_id TEXT NOT NULL REFERENCES users (hf_user_id),
    assignee_login_snapshot TEXT,
    claimed_at TEXT NOT NULL,
    released_at TEXT,
    marked_ready_at TEXT,
    close_reason TEXT,
    opened_by_transition_id TEXT REFERENCES transitions (id),
    closed_by_transition_id TEXT REFERENCES transitions (id),
    mark_ready_checklist TEXT,
    mark_ready_comment_checks TEXT,
    mark_ready_comment_issues TEXT,
    mark_ready_bypass_used INTEGER
);
CREATE UNIQUE INDEX ux_claim_open_slug ON claims (slug) WHERE released_at IS NULL;
CREATE INDEX ix_claim_open_assignee ON claims (assignee_id) WHERE released_at IS NULL;
CREATE INDEX ix_claims_assignee ON claims (assignee_id);

CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    slug TEXT REFERENCES deliveries (slug),
    requester_id TEXT NOT NULL REFERENCES users (hf_user_id),
    submitted_at TEXT NOT NULL,
    status TEXT NOT NULL,
    resolved_at TEXT,
    resolved_by_id TEXT REFERENCES users (hf_user_id),
    resolution_reason TEXT,
    auto_claim INTEGER NOT NULL DEFAULT 0,
    comments TEXT,
    payload TEXT NOT NULL DEFAULT '{}',
    opened_by_transition_id TEXT REFERENCES transitions (id),
    closed_by_transition_id TEXT REFERENCES transitions (id)
);
CREATE UNIQUE INDEX ux_request_pending_slug ON requests (slug) WHERE status = 'pending' AND slug IS NOT NULL;
CREATE INDEX ix_requests_status ON requests (status);
CREATE INDEX ix_requests_slug ON requests (slug);
CREATE INDEX ix_requests_requester ON requests (requester_id);

CREATE TABLE request_views (
    request_id TEXT NOT NULL REFERENCES requests (id),
    hf_user_id TEXT NOT NULL REFERENCES users (hf_user_id),
    viewed_at TEXT NOT NULL,
    PRIMARY KEY (request_id, hf_user_id)
);
CREATE INDEX ix_request_views_user ON request_views (hf_user_id);

CREATE TABLE review_views (
    slug TEXT NOT NULL REFERENCES delivery_states (slug),
    hf_user_id TEXT NOT NULL REFERENCES users (hf_user_id),
    viewed_at TEXT NOT NULL,
    PRIMARY KEY (slug, hf_user_id)
);
CREATE INDEX ix_review_views_user ON review_views (hf_user_id);

CREATE TABLE activity_tombstones (
    audit_content_hash TEXT PRIMARY KEY,
    deleted_by_id TEXT REFERENCES users (hf_user_id),
    reason TEXT,
    ts TEXT NOT NULL
);

CREATE TABLE guide_views (
    view_key TEXT NOT NULL,
    hf_user_id TEXT NOT NULL REFERENCES users (hf_user_id),
    viewed_at TEXT NOT NULL,
    PRIMARY KEY (view_key, hf_user_id)
);
CREATE INDEX ix_guide_views_user ON guide_views (hf_user_id);

CREATE TABLE ts_reports (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    slug TEXT NOT NULL,
    verse_key TEXT NOT NULL,
    chapter INTEGER NOT NULL,
    category TEXT NOT NULL,
    subtype TEXT,
    target_kind TEXT NOT NULL,
    word_index INTEGER,
    source_letter_index INTEGER,
    cell_index INTEGER,
    phoneme_flat_index INTEGER,
    share_group INTEGER,
    target_key TEXT NOT NULL,
    snap_chars TEXT,
    snap_role TEXT,
    snap_status TEXT,
    snap_tag TEXT,
    snap_secondary_tags TEXT,
    snap_phoneme_rule_tags TEXT,
    snap_phones TEXT,
    snap_share_group INTEGER,
    snap_word_text TEXT,
    snap_verse_text TEXT,
    snap_schema_version INTEGER,
    hf_user_id TEXT REFERENCES users (hf_user_id),
    anon_token TEXT,
    login_at_time TEXT,
    role_at_time TEXT,
    comment TEXT,
    status TEXT NOT NULL DEFAULT 'open',
    resolved_by_hf_user_id TEXT REFERENCES users (hf_user_id),
    resolved_by_login TEXT,
    resolver_comment TEXT,
    resolved_at TEXT,
    stale INTEGER NOT NULL DEFAULT 0,
    stale_at TEXT,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL
);
CREATE UNIQUE INDEX ux_tsreport_user ON ts_reports (slug, verse_key, category, target_key, hf_user_id) WHERE hf_user_id IS NOT NULL;
CREATE UNIQUE INDEX ux_tsreport_anon ON ts_reports (slug, verse_key, category, target_key, anon_token) WHERE anon_token IS NOT NULL;
CREATE INDEX ix_tsreport_slug ON ts_reports (slug);
CREATE INDEX ix_tsreport_slug_verse ON ts_reports (slug, verse_key);
CREATE INDEX ix_tsreport_slug_status ON ts_reports (slug, status);
CREATE INDEX ix_tsreport_recheck ON ts_reports (slug, chapter) WHERE status = 'open' AND stale = 0;

CREATE TABLE ts_verse_flags (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    slug TEXT NOT NULL,
    verse_key TEXT NOT NULL,
    hf_user_id TEXT REFERENCES users (hf_user_id),
    anon_token TEXT,
    login_at_time TEXT,
    role_at_time TEXT,
    comment TEXT,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL
);
CREATE UNIQUE INDEX ux_tsflag_user ON ts_verse_flags (slug, verse_key, hf_user_id) WHERE hf_user_id IS NOT NULL;
CREATE UNIQUE INDEX ux_tsflag_anon ON ts_verse_flags (slug, verse_key, anon_token) WHERE anon_token IS NOT NULL;
CREATE INDEX ix_tsflag_slug ON ts_verse_flags (slug);

INSERT INTO db_meta (key, value) VALUES ('db_seq', '0');
INSERT INTO catalog_meta (id) VALUES (1);

PRAGMA user_version = 25;
