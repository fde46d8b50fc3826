CREATE TABLE idempotency_keys (
    -- The caller's subject, or empty for all who are anonymous.
    caller TEXT NOT NULL,
    key TEXT NOT NULL,
    -- The name that the mutation field has in the response.
    field TEXT NOT NULL,
    request_hash TEXT NOT NULL,
    -- Milliseconds since 1970.
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (caller, key, field)
) WITHOUT ROWID;
CREATE INDEX ix_idempotency_keys_expiry ON idempotency_keys (expires_at);
