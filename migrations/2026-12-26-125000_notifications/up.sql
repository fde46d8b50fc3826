-- The Python service's two tables, in its shape. A file that it wrote has them already.
CREATE TABLE IF NOT EXISTS notifications (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    hf_user_id TEXT NOT NULL REFERENCES users (hf_user_id),
    event TEXT NOT NULL,
    slug TEXT,
    title TEXT NOT NULL,
    body TEXT,
    payload TEXT,
    source_key TEXT NOT NULL,
    created_at TEXT NOT NULL,
    seen_at TEXT,
    dismissed_at TEXT
);
CREATE UNIQUE INDEX IF NOT EXISTS ux_notifications_user_source ON notifications (hf_user_id, source_key);
CREATE INDEX IF NOT EXISTS ix_notifications_user_active ON notifications (hf_user_id, created_at DESC) WHERE dismissed_at IS NULL;
CREATE INDEX IF NOT EXISTS ix_notifications_user_all ON notifications (hf_user_id, created_at DESC);

CREATE TABLE IF NOT EXISTS announcements (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    title TEXT NOT NULL,
    body TEXT,
    author_hf_user_id TEXT NOT NULL,
    author_login TEXT,
    created_at TEXT NOT NULL,
    revoked_at TEXT
);
CREATE INDEX IF NOT EXISTS ix_announcements_active ON announcements (created_at DESC) WHERE revoked_at IS NULL;
