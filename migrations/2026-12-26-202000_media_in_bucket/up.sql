-- The objects under media/ in the bucket.
CREATE TABLE media_objects (
    key TEXT PRIMARY KEY NOT NULL,
    sha256 TEXT NOT NULL,
    size_bytes INTEGER NOT NULL,
    state TEXT NOT NULL,
    -- When it was found that nothing needs it. NULL while something does.
    unused_since TEXT
);
CREATE UNIQUE INDEX ux_media_objects_stored ON media_objects (sha256) WHERE state = 'stored';
CREATE INDEX ix_media_objects_sha256 ON media_objects (sha256);

ALTER TABLE media_items ADD COLUMN in_bucket INTEGER NOT NULL DEFAULT 0;
-- The bytes of its sidecar, for an item that is in the bucket.
ALTER TABLE media_items ADD COLUMN kept_sidecar BLOB;
CREATE INDEX ix_media_items_in_bucket ON media_items (in_bucket, source_path);

-- Whether the media root was on the same file system as the data directory, and so goes when that goes.
ALTER TABLE media_settings ADD COLUMN root_is_local INTEGER;
