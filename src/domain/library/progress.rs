//! How far long work has come, for a client to poll while it waits.

use std::sync::{Arc, Weak};

use async_graphql::{Enum, SimpleObject};
use parking_lot::Mutex;

/// A kind of long work on the library.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(name = "LibraryTaskKind")]
pub enum TaskKind {
    /// Filling in missing hashes.
    BackfillHashes,
    /// Comparing files with their hashes.
    Verify,
    /// Fetching recordings from the bucket.
    Restore,
}

/// Long work that is under way.
#[derive(Debug, Clone, SimpleObject)]
#[graphql(name = "LibraryTask", crate = "crate::base::engine")]
pub struct Task {
    /// What is being done.
    pub kind: TaskKind,
    /// How many items it has been through.
    pub done: i64,
    /// How many items there were when it began.
    pub total: i64,
}

#[derive(Default)]
pub struct Tasks(Mutex<Vec<Weak<Mutex<Task>>>>);

impl Tasks {
    /// The task is listed until the returned value is dropped.
    pub fn begin(&self, kind: TaskKind, total: i64) -> Arc<Mutex<Task>> {
        let task = Arc::new(Mutex::new(Task { kind, done: 0, total }));
        let mut tasks = self.0.lock();
        tasks.retain(|task| task.strong_count() > 0);
        tasks.push(Arc::downgrade(&task));
        task
    }

    pub fn under_way(&self) -> Vec<Task> {
        self.0.lock().iter().filter_map(Weak::upgrade).map(|task| task.lock().clone()).collect()
    }
}
