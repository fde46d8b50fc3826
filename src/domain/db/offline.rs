//! Lends a [`Tx`] or a [`Read`] on a scratch file that no server has and no replica watches.

use std::path::Path;

use anyhow::Context;
use diesel::{
    dsl::sql,
    prelude::*,
    sql_types::{BigInt, Text},
};

use super::{Read, SqliteFiles, Tx, tables::IS_CONTENT};
use crate::base::{Clock, Random, Result};

pub struct Offline(Tx);

/// How much of one table of the original is in a copy.
pub struct TableCopy {
    pub name: String,
    pub rows: usize,
    /// The original's rows that the copy holds with every value the same.
    pub kept: usize,
}

impl Offline {
    /// Opens and migrates the file. An empty one becomes a new database.
    pub fn open(path: &Path, clock: Clock, random: Random) -> anyhow::Result<Self> {
        Ok(Self(Tx::new(Read::new(SqliteFiles::connect(path)?, clock), random)))
    }

    /// Runs `work` as one transaction, as an anonymous viewer.
    pub fn write<T>(&mut self, work: impl FnOnce(&mut Tx) -> Result<T>) -> Result<T> {
        self.0.outer(work).map(|(value, _)| value)
    }

    pub fn read<T>(&mut self, work: impl FnOnce(&mut Read) -> Result<T>) -> Result<T> {
        self.write(|tx| tx.leniently(work))
    }

    /// Compares this file with the one that it was made from, in each table but those of bookkeeping.
    pub fn compare_with(&mut self, original: &Path) -> anyhow::Result<Vec<TableCopy>> {
        let connection = self.0.conn();
        let original = std::path::absolute(original)?;
        let original = original.to_str().context("the data directory's path is not UTF-8")?;
        diesel::sql_query("ATTACH ? AS original").bind::<Text, _>(original).execute(connection)?;
        let tables = format!(
            r#"t.name, printf('"%w"', t.name), group_concat(printf('"%w"', c.name))
               FROM original.sqlite_schema t, pragma_table_info(t.name, 'original') c
               WHERE {IS_CONTENT} GROUP BY t.name ORDER BY t.name"#
        );
        let tables = diesel::select(sql::<(Text, Text, Text)>(&tables)).load::<(String, String, String)>(connection)?;
        let compare = |(name, table, columns)| {
            let mut count = |rows: String| {
                let count: i64 =
                    diesel::select(sql::<BigInt>(&format!("count(*) FROM {rows}"))).get_result(connection)?;
                anyhow::Ok(usize::try_from(count)?)
            };
            let rows = count(format!("original.{table}"))?;
            let lost =
                count(format!("(SELECT {columns} FROM original.{table} EXCEPT SELECT {columns} FROM main.{table})"))?;
            Ok(TableCopy { name, rows, kept: rows - lost })
        };
        let compared = tables.into_iter().map(compare).collect();
        diesel::sql_query("DETACH original").execute(connection)?;
        compared
    }
}
