//! Writing log rows.

use diesel::prelude::*;
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use crate::{
    base::{Json, Result},
    domain::db::{Tx, schema::transitions},
};

const ID_PREFIX: &str = "req_";

/// The first 16 hex digits of the SHA-1 of these stored texts. Tombstones name log rows by it, so it
/// must stay identical to the Python service's.
pub fn content_hash(ts: &str, event: &str, slug: Option<&str>, actor: Option<&str>, result: Option<&str>) -> String {
    let result = result.filter(|result| !result.is_empty()).unwrap_or("ok");
    let text = [ts, event, slug.unwrap_or_default(), actor.unwrap_or_default(), result].join("|");
    hex::encode(&Sha1::digest(text)[..8])
}

/// A log row about to be written. Its actor is the transaction's viewer.
#[must_use]
#[derive(Insertable)]
#[diesel(table_name = transitions, treat_none_as_default_value = false)]
pub struct Entry {
    event: &'static str,
    slug: Option<String>,
    from_state: Option<String>,
    to_state: Option<String>,
    reason: Option<String>,
    payload: Json<Value>,
}

impl Entry {
    pub fn new(event: &'static str) -> Self {
        Self { event, slug: None, from_state: None, to_state: None, reason: None, payload: Json(json!({})) }
    }

    /// The slug of the delivery that it is about.
    pub fn about(self, slug: &str) -> Self {
        Self { slug: Some(slug.to_owned()), ..self }
    }

    /// `from` is `None` for a delivery that had no lifecycle row.
    pub fn states<S: ToString>(self, from: Option<S>, to: S) -> Self {
        Self { from_state: from.map(|state| state.to_string()), to_state: Some(to.to_string()), ..self }
    }

    pub fn reason(self, reason: Option<String>) -> Self {
        Self { reason, ..self }
    }

    pub fn payload(self, payload: Value) -> Self {
        Self { payload: Json(payload), ..self }
    }

    /// Appends the row in a savepoint of its own, and returns its `id`.
    pub fn append(self, tx: &mut Tx) -> Result<String> {
        let id = tx.random().id(ID_PREFIX);
        let ts = tx.now().to_string();
        tx.nested(|tx| self.insert(tx, &id, &ts))?;
        Ok(id)
    }

    /// Appends the rows of one step that changes many things. They share a time, and so a content hash, and their ids
    /// are neighbours. Otherwise each row would change a page of its own in the index of ids and in that of hashes, and
    /// every such page is pushed.
    ///
    /// It is not for events that become cards, since one tombstone would hide them all.
    pub fn append_together(tx: &mut Tx, entries: Vec<Self>) -> Result<()> {
        let ids = tx.random().consecutive_ids(ID_PREFIX);
        let ts = tx.now().to_string();
        tx.nested(|tx| entries.into_iter().zip(ids).try_for_each(|(entry, id)| entry.insert(tx, &id, &ts)))
    }

    fn insert(self, tx: &mut Tx, id: &str, ts: &str) -> Result<()> {
        let actor = tx.viewer().actor().cloned();
        let subject = actor.as_ref().map(|actor| actor.subject.as_str());
        let stamp = (
            transitions::id.eq(id),
            transitions::ts.eq(ts),
            transitions::actor_id.eq(subject),
            transitions::actor_login_snapshot.eq(actor.as_ref().and_then(|actor| actor.login.as_ref())),
            transitions::actor_role_snapshot.eq(actor.as_ref().map(|actor| actor.role)),
            transitions::content_hash.eq(content_hash(ts, self.event, self.slug.as_deref(), subject, None)),
        );
        diesel::insert_into(transitions::table).values((self, stamp)).execute(tx.conn())?;
        Ok(())
    }
}
