-- The log is paged by seq, and the inherited indexes order an event's or an actor's rows by time.
CREATE INDEX ix_transitions_event_seq ON transitions (event, seq);
CREATE INDEX ix_transitions_actor_seq ON transitions (actor_id, seq);
