//! Which tables a slot has changed, so that a follower keeps the answers that a writer would keep.
//!
//! A slot names pages. Every table and index is a b-tree, whose few interior pages list all its other pages, so a walk
//! of those finds each page's owner. A page that is in no tree holds the overflow of a long row, or is free. Its owner
//! is not known, and then every table counts as changed.

use std::{collections::BTreeSet, fs::File, os::unix::fs::FileExt};

use diesel::{
    dsl::sql,
    prelude::*,
    sql_types::{BigInt, Text},
};

use crate::{
    domain::db::changes::{TableChanges, TableSet},
    replica::PAGE_SIZE,
};

/// It holds the file's header and the schema. A change to the schema opens the database anew.
const FIRST_PAGE: u32 = 1;
// The layout of a b-tree page.
const INTERIOR_KINDS: [u8; 2] = [2, 5];
const CELL_COUNT: usize = 3;
const LAST_CHILD: usize = 8;
const CELL_POINTERS: usize = 12;

/// The root page of each b-tree, and the table that it belongs to.
pub struct Trees(Vec<(u32, TableSet)>);

impl Trees {
    pub fn list(connection: &mut SqliteConnection, changes: &TableChanges) -> QueryResult<Self> {
        let listing = sql::<(BigInt, Text)>("rootpage, tbl_name FROM sqlite_schema WHERE rootpage > 0");
        let roots: Vec<(i64, String)> = diesel::select(listing).load(connection)?;
        let tree = |(root, table): (i64, String)| Some((root.try_into().ok()?, changes.named_in(&table)));
        Ok(Self(roots.into_iter().filter_map(tree).collect()))
    }

    pub fn tables_owning(&self, file: &File, pages: BTreeSet<u32>) -> TableSet {
        self.find_owners(file, pages).unwrap_or(TableSet::ALL)
    }

    fn find_owners(&self, file: &File, mut unowned: BTreeSet<u32>) -> Option<TableSet> {
        unowned.remove(&FIRST_PAGE);
        // Only a damaged file has more pages in its trees than it has pages.
        let mut pages_left = file.metadata().ok()?.len() / PAGE_SIZE as u64;
        let mut owners = TableSet::default();
        for (root, table) in &self.0 {
            let mut level = vec![*root];
            while !level.is_empty() && !unowned.is_empty() {
                pages_left = pages_left.checked_sub(level.len() as u64)?;
                let before = unowned.len();
                for page in &level {
                    unowned.remove(page);
                }
                if unowned.len() < before {
                    owners = owners | *table;
                }
                level = level_below(file, &level)?;
            }
        }
        unowned.is_empty().then_some(owners)
    }
}

/// All leaves of a tree are on one level, so only the first of them is read.
fn level_below(file: &File, level: &[u32]) -> Option<Vec<u32>> {
    let mut children = Vec::new();
    let mut page = [0; PAGE_SIZE];
    for number in level {
        file.read_exact_at(&mut page, u64::from(number.checked_sub(1)?) * PAGE_SIZE as u64).ok()?;
        if !INTERIOR_KINDS.contains(&page[0]) {
            break;
        }
        let short_at = |offset: usize| Some(usize::from(u16::from_be_bytes(*page.get(offset..)?.first_chunk()?)));
        let page_number_at = |offset: usize| Some(u32::from_be_bytes(*page.get(offset..)?.first_chunk()?));
        for cell in 0..short_at(CELL_COUNT)? {
            children.push(page_number_at(short_at(CELL_POINTERS + 2 * cell)?)?);
        }
        children.push(page_number_at(LAST_CHILD)?);
    }
    Some(children)
}

#[cfg(test)]
mod tests {
    use diesel::connection::SimpleConnection;

    use super::*;

    #[test]
    fn a_change_is_traced_to_its_table_and_one_in_an_overflow_page_to_all() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("test.db");
        let mut connection = SqliteConnection::establish(path.to_str().unwrap()).unwrap();
        let schema = "CREATE TABLE tall (text); CREATE INDEX by_text ON tall (text); CREATE TABLE wide (text);
            WITH RECURSIVE counted(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < 20000)
            INSERT INTO tall SELECT printf('%0200d', n) FROM counted;
            INSERT INTO wide VALUES (printf('%020000d', 1))";
        connection.batch_execute(schema).unwrap();
        let changes = TableChanges::new(&mut connection).unwrap();
        let trees = Trees::list(&mut connection, &changes).unwrap();

        for (statement, expected) in [
            ("UPDATE tall SET text = printf('%0200d', 0) WHERE rowid = 12345", changes.named_in("tall")),
            ("INSERT INTO wide VALUES ('short')", changes.named_in("wide")),
            ("UPDATE wide SET text = printf('%020000d', 2) WHERE rowid = 1", TableSet::ALL),
        ] {
            let before = std::fs::read(&path).unwrap();
            connection.batch_execute(statement).unwrap();
            let after = std::fs::read(&path).unwrap();
            let mut old_pages = before.chunks(PAGE_SIZE);
            let numbered = after.chunks(PAGE_SIZE).zip(1..);
            let pages = numbered.filter(|(page, _)| old_pages.next() != Some(page)).map(|(_, number)| number).collect();
            assert_eq!(trees.tables_owning(&File::open(&path).unwrap(), pages), expected, "{statement}");
        }
    }
}
