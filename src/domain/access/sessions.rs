//! Ending all of a person's sessions.
//!
//! There is no list of sessions to delete from. Instead a cookie holds its person's epoch as it was at sign-in, and
//! ending their sessions gives them a new one. It is random rather than a time, so that no clock can be wrong.

use diesel::prelude::*;
use serde_json::json;

use super::{User, users};
use crate::{
    base::{Id, Result},
    domain::{
        audit::Entry,
        db::{Read, Tx, schema::session_epochs},
        viewer::Role,
    },
};

/// `None` if their sessions have never been ended.
pub fn session_epoch_unchecked(read: &mut Read, subject: &str) -> Result<Option<String>> {
    read.one(session_epochs::table.find(subject).select(session_epochs::epoch))
}

/// Tokens are not sessions, and keep working.
pub fn end_sessions(tx: &mut Tx, id: &Id<User>) -> Result<User> {
    tx.viewer().may_act(Role::Contributor)?;
    let subject = id.key()?;
    if !tx.viewer().is(&subject) {
        tx.viewer().may_act(Role::Owner)?;
    }
    let user = users::get_unchecked(tx, &subject)?;
    user.ensure_person("id")?;
    let row = (session_epochs::hf_user_id.eq(&subject), session_epochs::epoch.eq(tx.random().id("epoch_")));
    diesel::replace_into(session_epochs::table).values(row).execute(tx.conn())?;
    let payload = json!({ "target_hf_user_id": user.subject, "target_login": user.login });
    Entry::new("access.sessions_ended").payload(payload).append(tx)?;
    Ok(user)
}

/// Carries the epochs over to a state that is to follow `present`, so that a rollback brings no session back.
pub(in crate::domain) fn keep_sessions_ended(
    earlier: &mut SqliteConnection,
    present: &mut SqliteConnection,
) -> QueryResult<()> {
    for (subject, epoch) in session_epochs::table.load::<(String, String)>(present)? {
        let row = (session_epochs::hf_user_id.eq(subject), session_epochs::epoch.eq(epoch));
        diesel::replace_into(session_epochs::table).values(row).execute(earlier)?;
    }
    Ok(())
}
