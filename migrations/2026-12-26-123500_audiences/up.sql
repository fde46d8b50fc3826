-- The Python service's table, in its shape. A file that it wrote has this one already.
CREATE TABLE IF NOT EXISTS permission_overrides (
    capability_id TEXT NOT NULL,
    tier TEXT NOT NULL,
    allowed INTEGER NOT NULL,
    set_by TEXT NOT NULL REFERENCES users (hf_user_id),
    set_at TEXT NOT NULL,
    PRIMARY KEY (capability_id, tier)
);

-- A table of our own, since `channels` must keep its shape. It has no foreign key, which would bind that service too.
CREATE TABLE owners_only_channels (
    slug TEXT PRIMARY KEY
);

-- At version 35 that service hides this channel in its code.
INSERT INTO owners_only_channels (slug)
SELECT slug FROM channels
WHERE lower(trim(slug)) = 'everyayah' AND (SELECT user_version FROM pragma_user_version) >= 35;
