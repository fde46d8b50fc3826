//! What a mutation may do: read and write inside the one open transaction.

use std::{
    ops::{Deref, DerefMut},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use diesel::{
    Connection, SqliteConnection,
    connection::{AnsiTransactionManager as Transactions, SimpleConnection, TransactionManager},
};

use super::{Read, changes::TableChanges, meta, sql::total_changes};
use crate::base::{Error, Random, Result, Strictness};

pub struct Tx {
    read: Read,
    random: Random,
    /// The connection's change count, as it would be if this transaction had changed nothing of note.
    baseline: i64,
    /// A savepoint could not be rolled back, so what the transaction holds is unknown.
    spoiled: bool,
    /// `None` for a file that is not being served.
    table_changes: Option<Arc<TableChanges>>,
}

impl Tx {
    pub(super) fn new(read: Read, random: Random) -> Self {
        Self { read, random, baseline: 0, spoiled: false, table_changes: None }
    }

    /// From now on, each commit records which tables it changes.
    pub(super) fn report_to(&mut self, changes: Arc<TableChanges>) {
        changes.watch_writes(&mut self.read.connection, self.read.used_tables.clone());
        self.table_changes = Some(changes);
    }

    pub(in crate::domain) fn conn(&mut self) -> &mut SqliteConnection {
        &mut self.read.connection
    }

    pub(in crate::domain) fn random(&self) -> &Random {
        &self.random
    }

    /// Runs `step` in a savepoint. `Err` undoes the step alone, and the transaction can go on.
    pub fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let baseline = self.baseline;
        let before = self.changes()?;
        Transactions::begin_transaction(self.conn())?;
        let outcome = step(self);
        if outcome.is_ok() {
            Transactions::commit_transaction(self.conn()).inspect_err(|_| self.spoil())?;
        } else if Transactions::rollback_transaction(self.conn()).is_ok() {
            self.baseline = baseline + self.changes()? - before;
        } else {
            self.spoil();
        }
        outcome
    }

    /// Runs `step`, whose writes are kept only if the transaction also changes something else.
    pub(in crate::domain) fn incidentally<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let baseline = self.baseline;
        let before = self.changes()?;
        let value = step(self)?;
        self.baseline = baseline + self.changes()? - before;
        Ok(value)
    }

    pub(super) fn commit_even_if_unchanged(&mut self) {
        self.baseline = -1;
    }

    /// Runs the outer transaction. Returns the new `db_seq` with the value if it committed.
    pub(super) fn outer<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Option<u64>)> {
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            Transactions::begin_transaction_sql(self.conn(), "BEGIN IMMEDIATE")?;
            self.strictness = Strictness::Strict;
            self.enter()?;
            self.baseline = self.changes()?;
            let value = work(self)?;
            Ok((value, self.commit_if_changed()?))
        }));
        let outcome = attempt.unwrap_or_else(|_| Err(Error::internal("a mutation panicked")));
        if !matches!(outcome, Ok((_, Some(_)))) {
            self.roll_back();
        }
        outcome
    }

    fn commit_if_changed(&mut self) -> Result<Option<u64>> {
        if self.spoiled {
            return Err(Error::internal("a savepoint could not be rolled back"));
        }
        if self.changes()? == self.baseline {
            return Ok(None);
        }
        let db_seq = self.dependencies().db_seq + 1;
        meta::set_db_seq(self.conn(), db_seq)?;
        if let Some(changes) = &self.table_changes {
            changes.record(self.used_tables.get(), db_seq);
        }
        Transactions::commit_transaction(self.conn())?;
        Ok(Some(db_seq))
    }

    /// Ends the transaction however deep it is, and also when SQLite has ended it already.
    fn roll_back(&mut self) {
        self.conn().batch_execute("ROLLBACK").ok();
        *self.conn().transaction_state() = Transactions::default();
        if std::mem::take(&mut self.spoiled) {
            self.conn().batch_execute("PRAGMA query_only = OFF").ok();
        }
    }

    /// On a full disk SQLite ends the whole transaction, after which a write would commit by itself.
    fn spoil(&mut self) {
        self.spoiled = true;
        self.conn().batch_execute("PRAGMA query_only = ON").ok();
    }

    fn changes(&mut self) -> Result<i64> {
        self.value(diesel::select(total_changes()))
    }
}

impl Deref for Tx {
    type Target = Read;

    fn deref(&self) -> &Read {
        &self.read
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Read {
        &mut self.read
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{base::Clock, domain::db::migrate};

    fn writer() -> Tx {
        let mut connection = SqliteConnection::establish(":memory:").unwrap();
        migrate::run(&mut connection).unwrap();
        Tx::new(Read::new(connection, Clock::system()), Random::seeded(1))
    }

    fn put(tx: &mut Tx, key: &str) -> Result<()> {
        Ok(meta::set(tx.conn(), key, "")?)
    }

    fn put_then_fail(tx: &mut Tx, key: &str) -> Result<()> {
        put(tx, key)?;
        Err(Error::forbidden("no"))
    }

    fn stored<const N: usize>(tx: &mut Tx, keys: [&str; N]) -> [bool; N] {
        keys.map(|key| meta::get(tx.conn(), key).unwrap().is_some())
    }

    #[test]
    fn a_failed_savepoint_is_rolled_back_inside_an_outer_transaction_that_commits() {
        let mut tx = writer();
        let outcome = tx.outer(|tx| {
            put(tx, "before")?;
            let failed = tx.nested(|tx| tx.nested(|tx| put(tx, "deeper")).and_then(|()| put_then_fail(tx, "inside")));
            tx.nested(|tx| put(tx, "after"))?;
            Ok(failed.is_err())
        });
        assert_eq!(outcome.unwrap(), (true, Some(1)));
        assert_eq!(stored(&mut tx, ["before", "deeper", "inside", "after"]), [true, false, false, true]);
        assert_eq!(meta::db_seq(tx.conn()).unwrap(), 1);
    }

    #[test]
    fn a_full_database_is_unavailable_and_keeps_nothing_of_the_transaction() {
        let mut tx = writer();
        tx.conn().batch_execute("PRAGMA max_page_count = 1").unwrap();
        let refusal = tx.outer(|tx| put(tx, "small").and_then(|()| put(tx, &"large".repeat(10_000)))).unwrap_err();
        assert!(refusal.code == crate::base::Code::Unavailable && refusal.has_reason("DISK_FULL"), "{refusal:?}");
        assert_eq!(stored(&mut tx, ["small"]), [false]);
    }

    #[test]
    fn undone_and_incidental_writes_alone_commit_nothing() {
        let mut tx = writer();
        let outcome = tx.outer(|tx| {
            tx.incidentally(|tx| put(tx, "incidental"))?;
            Ok(tx.nested(|tx| put_then_fail(tx, "undone")).is_err())
        });
        assert_eq!(outcome.unwrap(), (true, None));
        assert_eq!(stored(&mut tx, ["incidental", "undone"]), [false, false]);
    }

    #[test]
    fn a_panic_inside_a_savepoint_rolls_everything_back_and_the_writer_lives_on() {
        let mut tx = writer();
        let panicked = tx.outer(|tx| put(tx, "lost").and_then(|()| tx.nested::<()>(|_| panic!("on purpose"))));
        assert_eq!(panicked.unwrap_err().code, crate::base::Code::Internal);
        assert_eq!(tx.outer(|tx| put(tx, "kept")).unwrap(), ((), Some(1)));
        assert_eq!(stored(&mut tx, ["lost", "kept"]), [false, true]);
    }

    #[test]
    fn nothing_is_written_after_sqlite_ends_the_transaction_by_itself() {
        let mut tx = writer();
        let outcome = tx.outer(|tx| {
            let ended = tx.nested::<()>(|tx| Ok(tx.conn().batch_execute("ROLLBACK; SELECT no_such_column")?));
            Ok((ended.is_err(), put(tx, "stray").is_err()))
        });
        assert!(outcome.is_err());
        assert_eq!(tx.outer(|tx| put(tx, "kept")).unwrap(), ((), Some(1)));
        assert_eq!(stored(&mut tx, ["stray", "kept"]), [false, true]);
    }
}
