//! People whom the sign-in provider has vouched for.

use std::time::Duration;

use diesel::prelude::*;

use super::{UserInput, session_epoch_unchecked, users};
use crate::{
    base::{Error, Result, Timestamp},
    domain::{
        db::{Read, Tx, schema},
        viewer::{Actor, Role, Scope, Viewer},
    },
};

/// Who signed in, and when. It holds no role, so that a change of role applies at once.
#[derive(Clone)]
pub struct SignedIn {
    subject: String,
    login: String,
    at: Timestamp,
    epoch: Option<String>,
}

impl SignedIn {
    pub const LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);

    /// Refuses the subjects of the server's own actors, which a provider might let anyone choose.
    pub fn new(person: &UserInput, at: Timestamp, epoch: Option<String>) -> Result<Self> {
        let (subject, login) = person.checked()?;
        if subject != person.subject {
            return Err(Error::invalid("subject", "starts or ends with a space, and could be taken for another's."));
        }
        Ok(Self { subject, login, at, epoch })
    }

    pub fn is_live(&self, now: Timestamp) -> bool {
        now < self.at.plus(Self::LIFETIME)
    }

    /// Whether all of their sessions have been ended since this one began.
    pub fn was_ended(&self, read: &mut Read) -> Result<bool> {
        Ok(session_epoch_unchecked(read, &self.subject)?.is_some_and(|epoch| self.epoch.as_ref() != Some(&epoch)))
    }

    /// Their user row may be missing: a sign-in goes on if it cannot be saved, and a rollback can undo it.
    pub(super) fn viewer(&self, read: &mut Read) -> Result<Viewer> {
        if !self.is_live(read.now()) {
            return Err(Error::unauthenticated("The session has expired. Sign in again."));
        }
        if self.was_ended(read)? {
            return Err(Error::unauthenticated("The session has been ended. Sign in again."));
        }
        let newcomer =
            || Actor { subject: self.subject.clone(), login: Some(self.login.clone()), role: Role::Contributor };
        let actor = users::find_unchecked(read, &self.subject)?.map_or_else(newcomer, |user| user.into_actor());
        Ok(Viewer::new(actor, Scope::Full))
    }

    pub(super) fn enrol(&self, tx: &mut Tx) -> Result<()> {
        users::insert_if_new_unchecked(tx, &self.subject, Some(&self.login))
    }
}

/// Makes their user row, or refreshes it. It writes no log row.
pub fn record_sign_in(tx: &mut Tx, person: &SignedIn) -> Result<()> {
    use schema::users::{last_login_at, last_seen, login_cache, table};

    person.enrol(tx)?;
    let seen = (login_cache.eq(&person.login), last_seen.eq(person.at), last_login_at.eq(person.at));
    diesel::update(table.find(&person.subject)).set(seen).execute(tx.conn())?;
    Ok(())
}
