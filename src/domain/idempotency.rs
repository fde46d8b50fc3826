//! Lets a client send a mutation again without it being applied again.

use std::time::Duration;

use diesel::{dsl::exists, prelude::*};

use crate::{
    base::{Error, Result},
    domain::db::{Read, Tx, schema::idempotency_keys as keys},
};

const NAME: &str = "Idempotency-Key";
const LONGEST_KEY: usize = 255;
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// A client's key, bound to the request that it came with.
#[derive(Clone)]
pub struct IdempotencyKey {
    key: String,
    request_hash: String,
}

impl IdempotencyKey {
    pub fn new(key: &str, request_hash: String) -> Result<Self> {
        if !(1..=LONGEST_KEY).contains(&key.len()) || !key.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            let problem = format!("must be 1 to {LONGEST_KEY} printable ASCII characters. Use a UUID.");
            return Err(Error::invalid(NAME, problem));
        }
        Ok(Self { key: key.to_owned(), request_hash })
    }

    /// Whether [`Self::spend`] would refuse.
    pub fn is_spent(&self, read: &mut Read, field: &str) -> Result<bool> {
        let uses = keys::table.filter(keys::caller.eq(caller(read))).filter(keys::key.eq(&self.key));
        let clashes = keys::field.eq(field).or(keys::request_hash.ne(&self.request_hash));
        let live = keys::expires_at.gt(read.now().millis());
        read.value(diesel::select(exists(uses.filter(clashes).filter(live))))
    }

    /// Records that `field` runs in this transaction, unless it ran before. The record goes if the transaction does.
    pub fn spend(&self, tx: &mut Tx, field: &str) -> Result<()> {
        let now = tx.now();
        diesel::delete(keys::table.filter(keys::expires_at.le(now.millis()))).execute(tx.conn())?;

        let caller = caller(tx);
        let uses = keys::table.filter(keys::caller.eq(&caller)).filter(keys::key.eq(&self.key));
        if tx.one::<String>(uses.select(keys::request_hash))?.is_some_and(|hash| hash != self.request_hash) {
            return Err(Error::invalid(NAME, "was used for another request. Make a new key for each request."));
        }
        let row = (
            keys::caller.eq(&caller),
            keys::key.eq(&self.key),
            keys::field.eq(field),
            keys::request_hash.eq(&self.request_hash),
            keys::expires_at.eq(now.plus(KEPT_FOR).millis()),
        );
        match diesel::insert_or_ignore_into(keys::table).values(row).execute(tx.conn())? {
            0 => Err(Error::conflict(
                "ALREADY_APPLIED",
                "This field has already run under this Idempotency-Key. Query for its result.",
            )),
            _ => Ok(()),
        }
    }
}

fn caller(read: &Read) -> String {
    read.viewer().actor().map(|actor| actor.subject.clone()).unwrap_or_default()
}
