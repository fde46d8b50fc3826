//! What a follower's clients would see.

use std::collections::BTreeSet;

use super::database::Database;
use crate::replica::{Freshness, WriterContact};

#[derive(Default)]
pub struct View {
    /// Like a server's copies, it gets only the pages that the follower names.
    pub database: Option<Database>,
    pub writes: BTreeSet<usize>,
    pub freshness: Option<Freshness>,
    pub writer: Option<String>,
    pub contact: WriterContact,
    /// The last slot that the writer has told of.
    pub expected_slot: u64,
}

impl View {
    pub fn is_answering(&self) -> bool {
        self.freshness.is_some_and(|freshness| freshness.is_fresh())
    }

    pub fn is_in_touch_with(&self, writer: &str) -> bool {
        self.contact.unreachable_since.is_none() && self.contact.last_reached.as_deref() == Some(writer)
    }
}
