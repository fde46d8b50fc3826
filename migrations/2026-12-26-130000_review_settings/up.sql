-- It has no row until an owner changes a setting.
CREATE TABLE review_settings (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    requires_vouched_checklist INTEGER NOT NULL
);
