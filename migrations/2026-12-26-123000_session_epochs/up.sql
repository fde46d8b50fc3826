-- A row for each person whose sessions have been ended. Only a cookie with this epoch is theirs.
-- It refers to no user, since it must outlast a rollback to before their first sign-in.
CREATE TABLE session_epochs (
    hf_user_id TEXT PRIMARY KEY NOT NULL,
    epoch TEXT NOT NULL
);
