//! What must be in the bucket before a request is answered, and what to say when it is not.

use crate::{
    base::{Code, Error, Result},
    replica::Replica,
};

/// Covers any number of transactions, so that a request waits for the bucket once.
#[must_use = "nobody may be told of a write until its receipt is confirmed"]
#[derive(Debug, Clone, Copy, Default)]
pub struct Receipt {
    first_commit: Option<u64>,
    /// The newest state written or seen. A refusal may rest on another request's unconfirmed write.
    newest: Option<u64>,
    turned_away: bool,
}

impl Receipt {
    pub(super) fn committed(db_seq: u64) -> Self {
        Self { first_commit: Some(db_seq), ..Self::saw(db_seq) }
    }

    pub(super) fn saw(db_seq: u64) -> Self {
        Self { newest: Some(db_seq), ..Self::default() }
    }

    pub(super) fn turned_away() -> Self {
        Self { turned_away: true, ..Self::default() }
    }

    pub fn has_commit(&self) -> bool {
        self.first_commit.is_some()
    }

    /// Adds a later transaction.
    pub fn extend(&mut self, later: Self) {
        self.first_commit = self.first_commit.or(later.first_commit);
        self.newest = self.newest.max(later.newest);
        self.turned_away |= later.turned_away;
    }

    pub(super) async fn confirm(self, replica: &Replica) -> Result<()> {
        let confirmed = match self.newest {
            Some(db_seq) => replica.confirm(db_seq).await,
            None => Ok(()),
        };
        match (confirmed, self.first_commit) {
            (Ok(()), _) if !self.turned_away => Ok(()),
            (_, None) => Err(not_writable()),
            (Err(_), Some(first)) if replica.status().has_lost(first) => Err(not_writable()),
            (_, Some(_)) => Err(Error::new(
                Code::NotDurable,
                "The bucket has not confirmed this write, which may or may not be kept. \
                 Send it again only under the same Idempotency-Key.",
            )),
        }
    }
}

pub(super) fn not_writable() -> Error {
    Error::unavailable("This server cannot store writes at the moment. Nothing was changed; try again shortly.")
}
