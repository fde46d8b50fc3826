//! What a query may do: run `SELECT`s against one state of the database, as one viewer.

use std::{
    any::{Any, TypeId},
    cell::Cell,
    num::NonZeroU32,
    sync::Arc,
};

use diesel::{
    SqliteConnection, connection::DefaultLoadingMode, query_builder::SelectQuery, query_dsl::methods::LoadQuery,
    result::Error::DeserializationError, sqlite::ProgressDecision,
};
use parking_lot::Mutex;

use super::{
    changes::{Dependencies, TableSet, UsedTables},
    memos::{Memo, Memos},
    meta, unreadable,
};
use crate::{
    base::{Clock, Error, Result, Strictness, Timestamp},
    domain::viewer::Viewer,
};

/// A Diesel `SELECT` whose rows are `T`s.
pub trait Select<'q, T>: SelectQuery + LoadQuery<'q, SqliteConnection, T> + 'q {}

impl<'q, T, Q: SelectQuery + LoadQuery<'q, SqliteConnection, T> + 'q> Select<'q, T> for Q {}

/// How many of SQLite's instructions run between two looks at the stop condition. They take some tens of microseconds.
const STEPS_BETWEEN_LOOKS: NonZeroU32 = NonZeroU32::new(1000).unwrap();

/// Says whether a transaction's statements should fail rather than go on.
pub trait StopCondition: Send + Sync {
    fn is_met(&self) -> bool;
}

pub struct Read {
    pub(super) connection: SqliteConnection,
    clock: Clock,
    viewer: Viewer,
    db_seq: u64,
    /// Whether all that was read since [`Read::begin_answer`] depends on the tables and the viewer alone.
    is_reusable: Cell<bool>,
    /// Strict for the writer, which must not decide or save anything on the strength of what it cannot read.
    pub(super) strictness: Strictness,
    pub(super) used_tables: Arc<UsedTables>,
    /// Shared with SQLite's progress handler.
    stop_condition: Arc<Mutex<Option<Arc<dyn StopCondition>>>>,
    /// `None` for a connection that writes, whose state changes within a transaction.
    pub(super) memos: Option<Memos>,
}

impl Read {
    pub(super) fn new(mut connection: SqliteConnection, clock: Clock) -> Self {
        let stop_condition = Arc::new(Mutex::new(None::<Arc<dyn StopCondition>>));
        let watched = stop_condition.clone();
        connection.on_progress(STEPS_BETWEEN_LOOKS, move || match &*watched.lock() {
            Some(condition) if condition.is_met() => ProgressDecision::Interrupt,
            _ => ProgressDecision::Continue,
        });
        Self {
            connection,
            clock,
            viewer: Viewer::default(),
            db_seq: 0,
            is_reusable: Cell::new(false),
            strictness: Strictness::Lenient,
            used_tables: Arc::default(),
            stop_condition,
            memos: None,
        }
    }

    /// Call just after `BEGIN`. Its first statement fixes the state that the transaction sees.
    pub(super) fn enter(&mut self) -> Result<()> {
        self.viewer = Viewer::default();
        self.is_reusable.set(false);
        self.db_seq = meta::db_seq(&mut self.connection).map_err(Error::internal)?;
        self.used_tables.set(TableSet::default());
        Ok(())
    }

    /// Call just before a read transaction ends.
    pub(super) fn leave(&mut self) {
        *self.stop_condition.lock() = None;
        self.memos.iter_mut().for_each(Memos::end_transaction);
    }

    pub fn viewer(&self) -> &Viewer {
        &self.viewer
    }

    /// Returns the viewer that was replaced.
    pub(in crate::domain) fn set_viewer(&mut self, viewer: Viewer) -> Viewer {
        std::mem::replace(&mut self.viewer, viewer)
    }

    /// The last commit that this transaction sees. An answer that asks for it is kept only until the next commit.
    pub fn db_seq(&self) -> u64 {
        self.used_tables.add(TableSet::ALL);
        self.db_seq
    }

    /// Starts on an answer. Once `stop` is met, statements fail, even in the middle.
    pub fn begin_answer(&mut self, stop: Arc<dyn StopCondition>) {
        *self.stop_condition.lock() = Some(stop);
        self.is_reusable.set(true);
    }

    pub fn answer_is_reusable(&self) -> bool {
        self.is_reusable.get()
    }

    /// What the transaction has read so far.
    pub fn dependencies(&self) -> Dependencies {
        Dependencies { tables: self.used_tables.get(), db_seq: self.db_seq }
    }

    /// Leaves what has been read so far out of [`Self::dependencies`].
    pub fn forget_dependencies(&self) {
        self.used_tables.set(TableSet::default());
    }

    /// For an answer that depends on anything but the tables and the viewer, such as the disk or the bucket.
    pub fn forbid_reuse(&self) {
        self.is_reusable.set(false);
    }

    pub fn now(&self) -> Timestamp {
        self.forbid_reuse();
        self.clock.now()
    }

    /// Up to `limit` rows. In a query, one that cannot be read is left out and logged, so that it spoils no other.
    /// In a mutation it is an error that names the row.
    pub(in crate::domain) fn first<'q, T>(&mut self, limit: usize, query: impl Select<'q, T>) -> Result<Vec<T>> {
        let _strictness = self.strictness.apply();
        let is_strict = self.strictness == Strictness::Strict;
        let readable = query.load_iter::<T, DefaultLoadingMode>(&mut self.connection)?.filter(|row| {
            let Err(DeserializationError(cause)) = row else { return true };
            let problem = cause.source().map(ToString::to_string);
            tracing::warn!(row = std::any::type_name::<T>(), %cause, problem, "a row cannot be read");
            is_strict
        });
        let rows: Result<_, _> = readable.take(limit).collect();
        rows.map_err(|cause| self.explain_failed_load(cause))
    }

    pub(in crate::domain) fn all<'q, T>(&mut self, query: impl Select<'q, T>) -> Result<Vec<T>> {
        self.first(usize::MAX, query)
    }

    pub(in crate::domain) fn one<'q, T>(&mut self, query: impl Select<'q, T>) -> Result<Option<T>> {
        Ok(self.first(1, query)?.pop())
    }

    /// The value of a query that always has one row, such as a count or `select(exists(..))`.
    pub(in crate::domain) fn value<'q, T>(&mut self, query: impl Select<'q, T>) -> Result<T> {
        let _strictness = self.strictness.apply();
        query.get_result(&mut self.connection).map_err(|cause| self.explain_failed_load(cause))
    }

    /// Loads as a query does, even in a transaction. It is only for values that the mutation neither decides on nor
    /// saves, so that an odd one does not stop unrelated work.
    pub(in crate::domain) fn leniently<T>(&mut self, load: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let strictness = std::mem::replace(&mut self.strictness, Strictness::Lenient);
        let loaded = load(self);
        self.strictness = strictness;
        loaded
    }

    fn explain_failed_load(&mut self, failure: diesel::result::Error) -> Error {
        let may_see_keys = self.viewer.sees_pipeline_work();
        unreadable::explain_failed_load(&mut self.connection, failure, may_see_keys)
    }

    /// Keeps a `T` until a table that `load` read changes. All viewers share it, so it must not depend on one.
    pub(in crate::domain) fn memo<T: Any + Send + Sync>(&mut self, load: fn(&mut Self) -> Result<T>) -> Result<Arc<T>> {
        self.memo_if(|_| true, load)
    }

    /// [`Self::memo`], for a `T` that was made for some argument. One that does not `fit` is replaced.
    pub(in crate::domain) fn memo_if<T: Any + Send + Sync>(
        &mut self,
        fits: impl FnOnce(&T) -> bool,
        load: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Arc<T>> {
        let kind = TypeId::of::<T>();
        if let Some(memo) = self.memos.as_mut().and_then(|memos| memos.find(kind, self.db_seq))
            && let Ok(value) = memo.value.clone().downcast::<T>()
            && fits(&value)
        {
            self.used_tables.add(memo.dependencies.tables);
            return Ok(value);
        }
        let used_before = self.used_tables.get();
        self.forget_dependencies();
        let loaded = load(self);
        let dependencies = self.dependencies();
        self.used_tables.add(used_before);
        let value = Arc::new(loaded?);
        if let Some(memos) = &mut self.memos {
            memos.keep(kind, Memo { value: value.clone(), dependencies });
        }
        Ok(value)
    }
}

/// Pages a boxed query by one unique column, from its highest value if `descending`.
///
/// `keyset!(read, page, query, table::column as KeyType, descending, |row: &Row| row.key)`
macro_rules! keyset {
    ($read:expr, $page:expr, $query:expr, $column:path as $key:ty, $descending:expr, $key_of:expr) => {{
        let (page, descending): (&$crate::base::PageRequest, bool) = ($page, $descending);
        let (after, before) = page.bounds::<$key>()?;
        let (above, below) = if descending { (before, after) } else { (after, before) };
        let mut query = $query;
        if let Some(key) = above {
            query = query.filter($column.gt(key));
        }
        if let Some(key) = below {
            query = query.filter($column.lt(key));
        }
        query = if page.is_backward() == descending { query.order($column.asc()) } else { query.order($column.desc()) };
        // No LIMIT: SQLite steps lazily, and a row that is left out must not shorten the page.
        page.page_of($read.first(page.fetch_limit(), query)?, $key_of)
    }};
}
pub(in crate::domain) use keyset;

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use diesel::{Connection, dsl::sql, sql_types::BigInt};

    use super::*;

    struct AfterLooks(AtomicU32);

    impl StopCondition for AfterLooks {
        fn is_met(&self) -> bool {
            self.0.fetch_sub(1, Ordering::Relaxed) == 1
        }
    }

    #[test]
    fn a_statement_that_would_never_end_is_stopped_in_the_middle() {
        let mut read = Read::new(SqliteConnection::establish(":memory:").unwrap(), Clock::system());
        read.begin_answer(Arc::new(AfterLooks(5.into())));
        let endless =
            "(WITH RECURSIVE counted(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted) SELECT max(n) FROM counted)";
        let stopped = read.value::<i64>(diesel::select(sql::<BigInt>(endless))).unwrap_err();
        assert_eq!(stopped.message, "interrupted");
    }
}
