//! The rows that say which objects the bucket holds, and which of them may go.

use diesel::prelude::*;

use super::PREFIX;
use crate::{
    base::{Digest, Result, SafeInt, Timestamp, stored_enum},
    domain::db::{Read, Tx, schema::media_objects},
};

stored_enum! {
    /// What an object in the bucket is to the library.
    pub enum ObjectState {
        /// Items with its hash may use it.
        Stored,
        /// It was found without a row. Nothing uses it, though a rollback may bring back a state that does.
        Orphaned,
        /// It may be deleted at any moment, by this server or an earlier one.
        Doomed,
    }
}

#[derive(Debug, Clone, Queryable, Selectable, Insertable)]
#[diesel(table_name = media_objects, treat_none_as_default_value = false)]
pub struct MediaObject {
    pub key: String,
    pub sha256: String,
    pub size_bytes: SafeInt,
    pub state: ObjectState,
    pub unused_since: Option<Timestamp>,
}

impl MediaObject {
    pub fn key_for(digest: &Digest, suffix: [u8; 8]) -> String {
        format!("{PREFIX}{}-{}", digest.sha256, hex::encode(suffix))
    }

    /// `None` for a key that the library did not make.
    pub fn orphan(key: String, size: u64, now: Timestamp) -> Option<Self> {
        let (sha256, suffix) = key.strip_prefix(PREFIX)?.split_once('-')?;
        let is_hex = |text, length| hex::decode(text).is_ok_and(|bytes| bytes.len() == length);
        let sha256 = (is_hex(sha256, 32) && is_hex(suffix, 8)).then(|| sha256.to_owned())?;
        Some(Self { key, sha256, size_bytes: size.into(), state: ObjectState::Orphaned, unused_since: Some(now) })
    }

    pub fn save(&self, tx: &mut Tx) -> Result<()> {
        diesel::replace_into(media_objects::table).values(self).execute(tx.conn())?;
        Ok(())
    }

    pub fn forget(&self, tx: &mut Tx) -> Result<()> {
        diesel::delete(media_objects::table.find(&self.key)).execute(tx.conn())?;
        Ok(())
    }
}

pub fn stored_object(read: &mut Read, sha256: &str) -> Result<Option<MediaObject>> {
    let stored = media_objects::table.filter(media_objects::state.eq(ObjectState::Stored));
    read.one(stored.filter(media_objects::sha256.eq(sha256)).select(MediaObject::as_select()))
}

pub fn all_objects(read: &mut Read) -> Result<Vec<MediaObject>> {
    read.all(media_objects::table.select(MediaObject::as_select()))
}
