-- The log rows that make activity cards, in order of time. Without its Z, a whole second sorts before
-- its fractions. The + keeps SQLite from preferring ix_transitions_event, after which it would sort.
CREATE INDEX ix_transitions_cards ON transitions (rtrim(ts, 'Z'), seq, slug, content_hash)
WHERE +event IN ('catalog.added', 'reciter.requested', 'reciter.alignment_completed', 'reciter.claimed', 'reciter.published')
    AND result = 'ok';
