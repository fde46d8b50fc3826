//! Which tables a transaction used, and when each table last changed. Whatever is kept in memory (answers and memos)
//! records the first, and stays in use for as long as the second allows.
//!
//! Nobody lists dependencies by hand. SQLite reports the text of each statement that a reader runs, and every table
//! that the text names counts as read. It reports each row that the writer changes, through triggers and cascades too.
//! Naming too many tables is harmless. Two things would name too few, and we have neither: a query of a view, and a
//! trigger or cascade that changes a table without row ids.

use std::{
    ops::BitOr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use diesel::{
    dsl::sql,
    prelude::*,
    sql_types::{Bool, Text},
    sqlite::{SqliteChangeOps, SqliteTraceEvent, SqliteTraceFlags, SqliteUpdateRouter},
};
use foldhash::HashMap;

/// A file with more tables than this gives one bit to several, which then count as changing together.
const BITS: usize = u64::BITS as usize;
/// A connection forgets which tables its statements name once it has seen this many different ones.
const MOST_KNOWN_STATEMENTS: usize = 512;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TableSet(u64);

impl TableSet {
    pub const ALL: Self = Self(u64::MAX);

    fn bits(self) -> impl Iterator<Item = usize> {
        (0..BITS).filter(move |bit| self.0 & (1 << bit) != 0)
    }
}

impl BitOr for TableSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What a kept value was made from.
#[derive(Debug, Clone, Copy)]
pub struct Dependencies {
    pub tables: TableSet,
    /// The state that they were read in.
    pub db_seq: u64,
}

/// The tables that one connection has read, or for the writer changed. SQLite's callbacks share it with the connection.
#[derive(Default)]
pub struct UsedTables(AtomicU64);

impl UsedTables {
    pub fn get(&self) -> TableSet {
        TableSet(self.0.load(Ordering::Relaxed))
    }

    pub fn set(&self, tables: TableSet) {
        self.0.store(tables.0, Ordering::Relaxed);
    }

    pub fn add(&self, tables: TableSet) {
        // One thread uses a connection at a time, so nothing comes between these two steps.
        self.set(self.get() | tables);
    }
}

pub struct TableChanges {
    by_name: HashMap<String, TableSet>,
    without_rowid: TableSet,
    /// For each bit, the `db_seq` of the last commit that changed its table, or 0 if none has since the start.
    changed_at: [AtomicU64; BITS],
    newest_commit: AtomicU64,
}

impl TableChanges {
    /// Call it once the migrations have run.
    pub(super) fn new(connection: &mut SqliteConnection) -> QueryResult<Arc<Self>> {
        let listing = sql::<(Text, Bool)>("lower(name), wr FROM pragma_table_list WHERE schema = 'main' ORDER BY name");
        let mut by_name = HashMap::default();
        let mut without_rowid = TableSet::default();
        for (index, (name, lacks_rowid)) in
            diesel::select(listing).load::<(String, bool)>(connection)?.into_iter().enumerate()
        {
            let table = TableSet(1 << (index % BITS));
            by_name.insert(name, table);
            if lacks_rowid {
                without_rowid = without_rowid | table;
            }
        }
        Ok(Arc::new(Self {
            by_name,
            without_rowid,
            changed_at: [const { AtomicU64::new(0) }; BITS],
            newest_commit: AtomicU64::new(0),
        }))
    }

    /// Whether no commit, finished or under way, has changed those tables since they were read.
    pub fn are_current(&self, dependencies: Dependencies) -> bool {
        dependencies.tables.bits().all(|bit| self.changed_at[bit].load(Ordering::SeqCst) <= dependencies.db_seq)
    }

    /// The `db_seq` of the last commit, finished or under way, or 0 if there has been none since the start.
    pub fn newest_commit(&self) -> u64 {
        self.newest_commit.load(Ordering::SeqCst)
    }

    /// Call it before `COMMIT`, so that no reader can see a change that is not recorded yet.
    pub(super) fn record(&self, tables: TableSet, db_seq: u64) {
        self.newest_commit.store(db_seq, Ordering::SeqCst);
        for bit in tables.bits() {
            self.changed_at[bit].store(db_seq, Ordering::SeqCst);
        }
    }

    /// Makes `used` gain every table that the connection reads.
    pub(super) fn watch_reads(self: &Arc<Self>, connection: &mut SqliteConnection, used: Arc<UsedTables>) {
        let changes = self.clone();
        let mut known = HashMap::<Box<str>, TableSet>::default();
        connection.on_trace(SqliteTraceFlags::STMT, move |event| {
            let SqliteTraceEvent::Statement { sql, .. } = event else { return };
            if let Some(tables) = known.get(sql) {
                return used.add(*tables);
            }
            if known.len() >= MOST_KNOWN_STATEMENTS {
                known.clear();
            }
            let tables = changes.named_in(sql);
            known.insert(sql.into(), tables);
            used.add(tables);
        });
    }

    /// Makes `used` gain every table that the connection changes.
    pub(super) fn watch_writes(self: &Arc<Self>, connection: &mut SqliteConnection, used: Arc<UsedTables>) {
        let changes = self.clone();
        let changed = used.clone();
        connection.on_update(SqliteUpdateRouter::new().on_any(SqliteChangeOps::ALL, move |event| {
            changed.add(changes.named_in(event.table_name));
        }));

        // SQLite reports no rows for a table without row ids, nor for a DELETE that empties a table in one step.
        let changes = self.clone();
        connection.on_trace(SqliteTraceFlags::STMT, move |event| {
            let SqliteTraceEvent::Statement { sql, readonly: false, .. } = event else { return };
            let named = changes.named_in(sql);
            let is_delete = words(sql).next().is_some_and(|word| word.eq_ignore_ascii_case("delete"));
            used.add(if is_delete { named } else { TableSet(named.0 & changes.without_rowid.0) });
        });
    }

    pub(super) fn named_in(&self, sql: &str) -> TableSet {
        let sql = sql.to_ascii_lowercase();
        words(&sql).filter_map(|word| self.by_name.get(word).copied()).fold(TableSet::default(), BitOr::bitor)
    }
}

fn words(sql: &str) -> impl Iterator<Item = &str> {
    sql.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use diesel::connection::SimpleConnection;

    use super::*;

    const SCHEMA: &str = "PRAGMA foreign_keys = ON;
        CREATE TABLE parents (id INTEGER PRIMARY KEY);
        CREATE TABLE Children (parent REFERENCES parents ON DELETE CASCADE);
        CREATE TABLE notes (text);
        CREATE TABLE keys (key PRIMARY KEY) WITHOUT ROWID;
        CREATE TRIGGER noted AFTER UPDATE ON parents BEGIN INSERT INTO notes VALUES (1); END;
        INSERT INTO parents VALUES (1), (2); INSERT INTO children VALUES (1); INSERT INTO notes VALUES (0);";

    type Watch = fn(&Arc<TableChanges>, &mut SqliteConnection, Arc<UsedTables>);

    fn assert_uses(watch: Watch, statement: &str, expected: &str) {
        let mut connection = SqliteConnection::establish(":memory:").unwrap();
        connection.batch_execute(SCHEMA).unwrap();
        let changes = TableChanges::new(&mut connection).unwrap();
        let used = Arc::new(UsedTables::default());
        watch(&changes, &mut connection, used.clone());
        connection.batch_execute(statement).unwrap();
        assert_eq!(used.get().bits().count(), words(expected).count(), "{statement}");
        assert_eq!(used.get(), changes.named_in(expected), "{statement}");
    }

    #[test]
    fn every_way_to_change_a_table_is_seen() {
        for (statement, changed) in [
            ("DELETE FROM notes", "notes"),
            ("DELETE FROM parents WHERE id = 1", "parents children"),
            ("UPDATE parents SET id = 3 WHERE id = 2", "parents notes"),
            ("INSERT INTO keys SELECT id FROM parents", "keys"),
            ("INSERT OR IGNORE INTO parents VALUES (1)", ""),
        ] {
            assert_uses(TableChanges::watch_writes, statement, changed);
        }
    }

    #[test]
    fn a_read_uses_the_tables_of_its_subqueries_too() {
        let statement = "SELECT count(*) FROM `parents` WHERE id IN (SELECT parent FROM CHILDREN)";
        assert_uses(TableChanges::watch_reads, statement, "parents children");
    }
}
