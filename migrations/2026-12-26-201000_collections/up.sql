ALTER TABLE media_folders ADD COLUMN auto_run INTEGER NOT NULL DEFAULT 1;

ALTER TABLE media_items ADD COLUMN verse INTEGER CHECK (verse IS NULL OR (verse >= 1 AND chapter IS NOT NULL));
-- When the file had last changed as of the last look at it. A scan reads it again only once this differs.
ALTER TABLE media_items ADD COLUMN file_changed_at TEXT;
ALTER TABLE media_items ADD COLUMN retired_at TEXT;

ALTER TABLE media_runs ADD COLUMN warnings TEXT NOT NULL DEFAULT '[]';
-- A worker has asked for it, so it is prepared however much else is waiting.
ALTER TABLE media_runs ADD COLUMN is_wanted INTEGER NOT NULL DEFAULT 0;

-- What a worker has sent ahead of its result. The rows go when the lease ends.
CREATE TABLE media_result_parts (
    run_id TEXT NOT NULL REFERENCES media_runs (id),
    number INTEGER NOT NULL,
    segments TEXT NOT NULL,
    size_bytes INTEGER NOT NULL,
    PRIMARY KEY (run_id, number)
);

CREATE INDEX ix_media_operations_origin ON media_operations (origin_path)
WHERE state NOT IN ('completed', 'failed');
CREATE INDEX ix_media_operations_destination ON media_operations (destination_path)
WHERE state NOT IN ('completed', 'failed');
CREATE INDEX ix_media_runs_wanted ON media_runs (status, is_wanted);
