CREATE TABLE api_tokens (
    id TEXT PRIMARY KEY NOT NULL,
    hf_user_id TEXT NOT NULL REFERENCES users (hf_user_id),
    name TEXT NOT NULL,
    scope TEXT NOT NULL,
    -- SHA-256 in hex. The secret itself is never stored.
    secret_hash TEXT NOT NULL,
    created_at TEXT NOT NULL,
    expires_at TEXT,
    revoked_at TEXT
);
CREATE UNIQUE INDEX ux_api_tokens_secret ON api_tokens (secret_hash);
CREATE INDEX ix_api_tokens_user ON api_tokens (hf_user_id);
