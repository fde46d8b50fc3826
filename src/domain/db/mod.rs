//! The only place that opens SQLite. Reads see one consistent state; writes happen only inside a
//! [`Tx`], and every commit is handed to the replica before the next begins.

pub mod backups;
mod connection;
mod files;
mod log_ends;
mod meta;
mod migrate;
mod offline;
mod read;
mod readers;
mod receipt;
pub(in crate::domain) mod schema;
pub(in crate::domain) mod sql;
mod tables;
mod tx;
mod writer;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::Context;
use diesel::connection::{Connection, InstrumentationEvent};

pub use files::SqliteFiles;
pub use log_ends::log_end;
pub use offline::{Offline, TableCopy};
pub use read::Read;
pub(in crate::domain) use read::keyset;
pub use readers::Reading;
pub use receipt::Receipt;
pub use tx::Tx;

use self::{connection::Access, log_ends::LogEnds, readers::Readers, writer::Writer};
use crate::{
    base::{Clock, Random, Result},
    replica::{Replica, wal::WalReader},
};

#[derive(Clone)]
pub struct Db(Arc<Inner>);

struct Inner {
    readers: Arc<Readers>,
    writer: Writer,
    replica: Arc<Replica>,
    log_ends: Arc<LogEnds>,
    statements: Arc<AtomicU64>,
    schema_version: i32,
}

impl Db {
    /// Opens the file that the replica has just restored, migrates it, and pushes the migration.
    pub async fn open(path: &Path, replica: Arc<Replica>, clock: Clock, random: Random) -> anyhow::Result<Self> {
        let statements = Arc::new(AtomicU64::new(0));
        let connect = |access| {
            let mut connection = connection::open(path, access)?;
            let statements = statements.clone();
            connection.set_instrumentation(move |event: InstrumentationEvent| {
                if let InstrumentationEvent::StartQuery { .. } = event {
                    statements.fetch_add(1, Ordering::Relaxed);
                }
            });
            anyhow::Ok(Read::new(connection, clock.clone()))
        };
        let wal = WalReader::new(path, (path.metadata()?.len() / crate::replica::PAGE_SIZE as u64).try_into()?);
        let mut tx = Tx::new(connect(Access::Write)?, random);
        let migrated = tokio::task::spawn_blocking(move || {
            let changed = migrate::run(tx.conn())?;
            let version = migrate::schema_version(tx.conn())?;
            migrate::warn_of_permission_overrides(tx.conn());
            anyhow::Ok((tx, changed, version))
        });
        let (mut tx, changed, schema_version) = migrated.await??;
        let log_ends = Arc::new(LogEnds::starting_at(log_end(&mut tx)?));
        tracing::info!(schema_version, sqlite = libsqlite3_sys::SQLITE_VERSION_NUMBER, "opened the database");
        let readers = Readers::open(|| connect(Access::ReadOnly))?;
        let writer = Writer::spawn(tx, wal, replica.clone(), readers.clone(), log_ends.clone())?;
        let db = Self(Arc::new(Inner { readers, writer, replica, log_ends, statements, schema_version }));
        if changed {
            let push = |tx: &mut Tx| {
                tx.commit_even_if_unchanged();
                Ok(())
            };
            db.write_durably(push).await.context("cannot push the migration")?;
        }
        Ok(db)
    }

    /// Begins a read transaction, as an anonymous viewer. Drop it before waiting for anything slow.
    pub async fn read(&self) -> Result<Reading> {
        self.0.readers.begin().await
    }

    /// Runs `work` as one outer transaction, as an anonymous viewer. `Ok` commits and starts the push;
    /// `Err`, a panic or no change rolls back. Dropping the future interrupts neither.
    /// Nobody may be told of the outcome until [`Self::confirm`] accepts the receipt.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> (Result<T>, Receipt) {
        self.0.writer.run(work).await
    }

    /// Waits until the bucket holds all that the receipt's transactions wrote or saw.
    pub async fn confirm(&self, receipt: Receipt) -> Result<()> {
        receipt.confirm(&self.0.replica).await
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

    pub fn replica(&self) -> &Arc<Replica> {
        &self.0.replica
    }

    /// The `seq` of the last log row that the bucket holds.
    pub fn durable_log_end(&self) -> i64 {
        let durable_seq = self.0.replica.status().durable_seq;
        self.0.log_ends.durable(durable_seq)
    }

    /// The file's `user_version`, in the Python service's numbering.
    pub fn schema_version(&self) -> i32 {
        self.0.schema_version
    }

    /// How many SQL statements have run.
    pub fn statement_count(&self) -> u64 {
        self.0.statements.load(Ordering::Relaxed)
    }

    /// Finishes the writes already queued, turns later ones away, and closes every connection.
    pub async fn close(&self) {
        self.0.readers.close().await;
        self.0.writer.close().await;
    }
}
