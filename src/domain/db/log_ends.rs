//! Where the log ended at each commit that the bucket may not hold yet.

use std::collections::VecDeque;

use diesel::{dsl::max, prelude::*};
use parking_lot::Mutex;

use super::{Read, schema::transitions};
use crate::base::Result;

/// The `seq` of the last log row that the transaction sees, or 0.
pub fn log_end(read: &mut Read) -> Result<i64> {
    Ok(read.value::<Option<i64>>(transitions::table.select(max(transitions::seq)))?.unwrap_or_default())
}

/// `(db_seq, log end)`, oldest first. The first is always durable.
pub struct LogEnds(Mutex<VecDeque<(u64, i64)>>);

impl LogEnds {
    pub fn starting_at(end: i64) -> Self {
        Self(Mutex::new([(0, end)].into()))
    }

    /// Call before the commit is handed to the replica.
    pub fn record(&self, db_seq: u64, end: i64, durable_seq: u64) {
        let mut ends = self.0.lock();
        ends.push_back((db_seq, end));
        while ends.get(1).is_some_and(|(db_seq, _)| *db_seq <= durable_seq) {
            ends.pop_front();
        }
    }

    pub fn durable(&self, durable_seq: u64) -> i64 {
        let ends = self.0.lock();
        ends[ends.partition_point(|(db_seq, _)| *db_seq <= durable_seq).saturating_sub(1)].1
    }
}
