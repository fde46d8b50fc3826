//! The only place that opens SQLite. Reads see one consistent state; writes happen only inside a
//! [`Tx`], and every commit is handed to the replica before the next begins.

pub mod backups;
mod changes;
mod checkpoint;
mod connection;
mod connector;
mod files;
mod following;
mod log_ends;
mod memos;
mod meta;
mod migrate;
mod offline;
#[cfg(test)]
mod query_plan;
mod read;
mod readers;
mod receipt;
pub(in crate::domain) mod schema;
pub(in crate::domain) mod sql;
mod tables;
mod tx;
mod unreadable;
mod update;
mod writer;

use std::{
    path::Path,
    sync::{Arc, atomic::Ordering},
};

use anyhow::Context;
use parking_lot::Mutex;

pub use changes::Dependencies;
pub use files::SqliteFiles;
pub use following::Copies;
pub use log_ends::log_end;
pub use offline::{Offline, TableCopy};
#[cfg(test)]
pub use query_plan::query_plan;
pub(in crate::domain) use read::keyset;
pub use read::{Read, StopCondition};
pub use readers::{MOST_SLOW_READERS, Reading};
pub use receipt::Receipt;
pub use tx::Tx;
pub(in crate::domain) use unreadable::{ROW_UNREADABLE, unreadable_row};
pub(in crate::domain) use update::update_changed_columns;

use self::{
    changes::TableChanges,
    checkpoint::Checkpointer,
    connection::Access,
    connector::{Connector, ReaderFactory},
    following::VisibleState,
    log_ends::LogEnds,
    readers::Readers,
    receipt::not_writable,
    writer::Writer,
};
use crate::{
    base::{Clock, Error, Random, Result},
    bucket::RightOfWayGuard,
    replica::{Replica, wal::WalReader},
};

#[derive(Clone)]
pub struct Db(Arc<Inner>);

struct Inner {
    source: Source,
    factory: ReaderFactory,
    schema_version: i32,
}

/// Where new states come from.
enum Source {
    Writer(Writing),
    /// [`Copies`] sends each state, and closes the channel once there will be no more.
    Follower(tokio::sync::watch::Receiver<VisibleState>),
}

struct Writing {
    readers: Arc<Readers>,
    writer: Writer,
    replica: Arc<Replica>,
    log_ends: Arc<LogEnds>,
    disk_fault: Mutex<Option<String>>,
}

impl Db {
    /// Opens the file that the replica has just restored, migrates it, and starts pushing the migration.
    pub async fn open(path: &Path, replica: Arc<Replica>, clock: Clock, random: Random) -> anyhow::Result<Self> {
        let connector = Connector::new(clock);
        let wal = WalReader::new(path, (path.metadata()?.len() / crate::replica::PAGE_SIZE as u64).try_into()?);
        let mut tx = Tx::new(connector.connect(path, Access::Write)?, random);
        let migrated = tokio::task::spawn_blocking(move || {
            let changed = migrate::run(tx.conn())?;
            let version = migrate::schema_version(tx.conn())?;
            migrate::log_notices(tx.conn())?;
            anyhow::Ok((tx, changed, version))
        });
        let (mut tx, changed, schema_version) = migrated.await??;
        let log_ends = Arc::new(LogEnds::starting_at(log_end(&mut tx)?));
        tracing::info!(schema_version, sqlite = libsqlite3_sys::SQLITE_VERSION_NUMBER, "opened the database");
        let factory = ReaderFactory::new(connector, TableChanges::new(tx.conn())?);
        tx.report_to(factory.changes.clone());
        let readers = factory.pool(path.to_owned(), Access::ReadOnly)?;
        let checkpointer = Checkpointer::new(readers.must_give_way.clone());
        let writer = Writer::spawn(tx, wal, replica.clone(), checkpointer, log_ends.clone())?;
        let source = Source::Writer(Writing { readers, writer, replica, log_ends, disk_fault: Mutex::default() });
        let db = Self(Arc::new(Inner { source, factory, schema_version }));
        if changed {
            let push = |tx: &mut Tx| {
                tx.commit_even_if_unchanged();
                Ok(())
            };
            // The earlier server is fenced by now, so a bucket that is slow to confirm must not end this one too.
            // No later write is confirmed before this one is.
            db.write(push).await.0.context("cannot commit the migration")?;
        }
        Ok(db)
    }

    /// Begins a read transaction, as an anonymous viewer. Drop it before waiting for anything slow.
    pub async fn read(&self) -> Result<Reading> {
        match &self.0.source {
            Source::Writer(writing) => writing.readers.begin().await,
            Source::Follower(shown) => {
                let readers = shown.borrow().readers.clone();
                readers.begin().await
            }
        }
    }

    fn writing(&self) -> Option<&Writing> {
        match &self.0.source {
            Source::Writer(writing) => Some(writing),
            Source::Follower(_) => None,
        }
    }

    /// Runs `work` as one outer transaction, as an anonymous viewer. `Ok` commits and starts the push;
    /// `Err`, a panic or no change rolls back. Dropping the future interrupts neither.
    /// Nobody may be told of the outcome until [`Self::confirm`] accepts the receipt.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> (Result<T>, Receipt) {
        let Some(writing) = self.writing() else { return (Err(not_writable()), Receipt::turned_away()) };
        let (outcome, receipt) = writing.writer.run(work).await;
        let fault = outcome.as_ref().err().filter(|refusal| refusal.is_disk_fault());
        if fault.is_some() || receipt.has_commit() {
            *writing.disk_fault.lock() = fault.map(|fault| fault.message.clone());
        }
        (outcome, receipt)
    }

    /// Large transfers pause briefly while the guard lives.
    pub fn take_right_of_way(&self) -> Option<RightOfWayGuard> {
        self.writing()?.replica.log().bucket.right_of_way().take()
    }

    /// Why the local disk refused a write, until it next takes one.
    pub fn disk_fault(&self) -> Option<String> {
        self.writing()?.disk_fault.lock().clone()
    }

    /// Waits until the bucket holds all that the receipt's transactions wrote or saw.
    pub async fn confirm(&self, receipt: Receipt) -> Result<()> {
        receipt.confirm(self.replica()?).await
    }

    /// [`Self::write`], then [`Self::confirm`].
    pub async fn write_durably<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (outcome, receipt) = self.write(work).await;
        self.confirm(receipt).await?;
        outcome
    }

    /// Whether a value that was made from `dependencies` is still what a new transaction would make.
    pub fn is_current(&self, dependencies: Dependencies) -> bool {
        self.0.factory.changes.are_current(dependencies)
    }

    /// A state that has this `db_seq` or a later one holds every commit so far.
    pub fn newest_commit(&self) -> u64 {
        self.0.factory.changes.newest_commit()
    }

    pub fn replica(&self) -> Result<&Arc<Replica>> {
        self.writing().map(|writing| &writing.replica).ok_or_else(Error::writer_only)
    }

    /// The last commit that the bucket holds and a transaction can see.
    pub fn durable_seq(&self) -> u64 {
        match &self.0.source {
            Source::Writer(writing) => writing.replica.status().durable_seq,
            Source::Follower(shown) => shown.borrow().db_seq,
        }
    }

    /// Waits until [`Self::durable_seq`] reaches `db_seq`. False if it never will.
    pub async fn wait_until_durable(&self, db_seq: u64) -> bool {
        match &self.0.source {
            Source::Writer(Writing { replica, .. }) => {
                let status =
                    replica.when(|status| status.durable_seq >= db_seq || status.phase.stop_reason().is_some());
                status.await.durable_seq >= db_seq
            }
            Source::Follower(shown) => shown.clone().wait_for(|shown| shown.db_seq >= db_seq).await.is_ok(),
        }
    }

    /// Why this database will see no more commits, if it will not.
    pub fn stop_reason(&self) -> Option<String> {
        match &self.0.source {
            Source::Writer(writing) => writing.replica.status().phase.stop_reason().map(str::to_owned),
            Source::Follower(shown) => shown.has_changed().err().map(|_| "it has opened its database anew".into()),
        }
    }

    /// The `seq` of the last log row that the bucket holds.
    pub fn durable_log_end(&self) -> i64 {
        match &self.0.source {
            Source::Writer(writing) => writing.log_ends.durable(self.durable_seq()),
            Source::Follower(shown) => shown.borrow().log_end,
        }
    }

    /// The file's `user_version`, in the Python service's numbering.
    pub fn schema_version(&self) -> i32 {
        self.0.schema_version
    }

    /// How many SQL statements have run.
    pub fn statement_count(&self) -> u64 {
        self.0.factory.connector.statements.load(Ordering::Relaxed)
    }

    /// Finishes the writes already queued, turns later ones away, and closes every connection.
    pub async fn close(&self) {
        if let Some(writing) = self.writing() {
            writing.readers.close().await;
            writing.writer.close().await;
        }
    }
}
