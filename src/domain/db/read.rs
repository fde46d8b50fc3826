//! What a query may do: run `SELECT`s against one state of the database, as one viewer.

use std::{
    any::{Any, TypeId},
    cell::Cell,
    collections::HashMap,
    sync::Arc,
    time::Instant,
};

use diesel::{
    SqliteConnection, connection::DefaultLoadingMode, query_builder::SelectQuery, query_dsl::methods::LoadQuery,
    result::Error::DeserializationError,
};

use super::meta;
use crate::{
    base::{Clock, Error, Result, Timestamp},
    domain::viewer::Viewer,
};

/// A Diesel `SELECT` whose rows are `T`s.
pub trait Select<'q, T>: SelectQuery + LoadQuery<'q, SqliteConnection, T> + 'q {}

impl<'q, T, Q: SelectQuery + LoadQuery<'q, SqliteConnection, T> + 'q> Select<'q, T> for Q {}

pub struct Read {
    pub(super) connection: SqliteConnection,
    clock: Clock,
    viewer: Viewer,
    db_seq: u64,
    /// Whether all that was read since [`Read::begin_answer`] depends on the data and the viewer alone.
    is_reusable: Cell<bool>,
    deadline: Option<Instant>,
    /// `None` for the writer, whose state changes within a transaction.
    pub(super) memos: Option<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

impl Read {
    pub(super) fn new(connection: SqliteConnection, clock: Clock) -> Self {
        Self {
            connection,
            clock,
            viewer: Viewer::default(),
            db_seq: 0,
            is_reusable: Cell::new(false),
            deadline: None,
            memos: Some(HashMap::new()),
        }
    }

    /// Call just after `BEGIN`. Its first statement fixes the state that the transaction sees.
    pub(super) fn enter(&mut self) -> Result<()> {
        (self.viewer, self.deadline) = (Viewer::default(), None);
        self.is_reusable.set(false);
        let db_seq = meta::db_seq(&mut self.connection).map_err(Error::internal)?;
        if std::mem::replace(&mut self.db_seq, db_seq) != db_seq {
            self.memos.iter_mut().for_each(HashMap::clear);
        }
        Ok(())
    }

    pub fn viewer(&self) -> &Viewer {
        &self.viewer
    }

    /// Returns the viewer that was replaced.
    pub(in crate::domain) fn set_viewer(&mut self, viewer: Viewer) -> Viewer {
        std::mem::replace(&mut self.viewer, viewer)
    }

    /// The last commit that this transaction sees.
    pub fn db_seq(&self) -> u64 {
        self.db_seq
    }

    /// Starts on the answer to a query. No statement begins after `deadline`.
    pub fn begin_answer(&mut self, deadline: Instant) {
        self.deadline = Some(deadline);
        self.is_reusable.set(true);
    }

    pub fn answer_is_reusable(&self) -> bool {
        self.is_reusable.get()
    }

    fn check_deadline(&self) -> Result<()> {
        match self.deadline {
            Some(deadline) if Instant::now() >= deadline => Err(Error::unavailable("The query ran too long.")),
            _ => Ok(()),
        }
    }

    /// For an answer that depends on anything but the data and the viewer, such as the disk or the bucket.
    pub fn forbid_reuse(&self) {
        self.is_reusable.set(false);
    }

    pub fn now(&self) -> Timestamp {
        self.forbid_reuse();
        self.clock.now()
    }

    /// Up to `limit` rows. One that cannot be read is left out and logged, so that it spoils no other.
    pub(in crate::domain) fn first<'q, T>(&mut self, limit: usize, query: impl Select<'q, T>) -> Result<Vec<T>> {
        self.check_deadline()?;
        let readable = query.load_iter::<T, DefaultLoadingMode>(&mut self.connection)?.filter(|row| {
            let Err(DeserializationError(cause)) = row else { return true };
            let problem = cause.source().map(ToString::to_string);
            tracing::warn!(row = std::any::type_name::<T>(), %cause, problem, "left out a row that cannot be read");
            false
        });
        Ok(readable.take(limit).collect::<Result<_, _>>()?)
    }

    pub(in crate::domain) fn all<'q, T>(&mut self, query: impl Select<'q, T>) -> Result<Vec<T>> {
        self.first(usize::MAX, query)
    }

    pub(in crate::domain) fn one<'q, T>(&mut self, query: impl Select<'q, T>) -> Result<Option<T>> {
        Ok(self.first(1, query)?.pop())
    }

    /// The value of a query that always has one row, such as a count or `select(exists(..))`.
    pub(in crate::domain) fn value<'q, T>(&mut self, query: impl Select<'q, T>) -> Result<T> {
        self.check_deadline()?;
        Ok(query.get_result(&mut self.connection)?)
    }

    /// Keeps a `T` until the next commit. It is shared between viewers, so it must not depend on one.
    pub(in crate::domain) fn memo<T: Any + Send + Sync>(&mut self, load: fn(&mut Self) -> Result<T>) -> Result<Arc<T>> {
        let kept = self.memos.as_ref().and_then(|memos| memos.get(&TypeId::of::<T>())?.clone().downcast().ok());
        if let Some(kept) = kept {
            return Ok(kept);
        }
        let loaded = Arc::new(load(self)?);
        if let Some(memos) = &mut self.memos {
            memos.insert(TypeId::of::<T>(), loaded.clone());
        }
        Ok(loaded)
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
