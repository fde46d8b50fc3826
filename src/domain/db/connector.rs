//! Opens connections to a file that is being served.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::Result;
use diesel::connection::{Connection, InstrumentationEvent};

use super::{
    Read,
    changes::TableChanges,
    connection::{self, Access},
    memos::{Memos, SharedMemos},
    readers::Readers,
};
use crate::base::Clock;

#[derive(Clone)]
pub struct Connector {
    clock: Clock,
    /// How many statements its connections have run.
    pub statements: Arc<AtomicU64>,
}

/// What all readers of one database share, whichever copy of it they read.
#[derive(Clone)]
pub struct ReaderFactory {
    pub connector: Connector,
    pub changes: Arc<TableChanges>,
    memos: Arc<SharedMemos>,
}

impl Connector {
    pub fn new(clock: Clock) -> Self {
        Self { clock, statements: Arc::default() }
    }

    pub fn connect(&self, path: &Path, access: Access) -> Result<Read> {
        let mut connection = connection::open(path, access)?;
        let statements = self.statements.clone();
        connection.set_instrumentation(move |event: InstrumentationEvent| {
            if let InstrumentationEvent::StartQuery { .. } = event {
                statements.fetch_add(1, Ordering::Relaxed);
            }
        });
        Ok(Read::new(connection, self.clock.clone()))
    }
}

impl ReaderFactory {
    pub fn new(connector: Connector, changes: Arc<TableChanges>) -> Self {
        Self { connector, memos: SharedMemos::new(changes.clone()), changes }
    }

    /// The pool keeps `path`, so a temporary file lasts as long as its readers.
    pub fn pool(&self, path: impl AsRef<Path> + Send + Sync + 'static, access: Access) -> Result<Arc<Readers>> {
        let Self { connector, changes, memos } = self.clone();
        Readers::open(Box::new(move || {
            let mut read = connector.connect(path.as_ref(), access)?;
            changes.watch_reads(&mut read.connection, read.used_tables.clone());
            read.memos = Some(Memos::new(memos.clone()));
            Ok(read)
        }))
    }
}
