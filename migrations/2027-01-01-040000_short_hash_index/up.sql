-- New hashes land all over their index, and every page that a commit changes is pushed to the bucket. An index of their
-- first digits has a fifth of the pages, and narrows a search as well.
DROP INDEX ix_media_items_sha256;
CREATE INDEX ix_media_items_sha256_start ON media_items (substr(sha256, 1, 6)) WHERE sha256 IS NOT NULL;
