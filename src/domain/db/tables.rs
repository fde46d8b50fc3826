//! Questions about every table of a file, ours or not.

use diesel::{
    dsl::sql,
    prelude::*,
    sql_types::{Bool, Text},
};

use super::Read;
use crate::base::Result;

/// Holds for a row `t` of `sqlite_schema` that is a table of content rather than of bookkeeping.
pub const IS_CONTENT: &str =
    "t.type = 'table' AND t.name NOT GLOB 'sqlite_*' AND t.name NOT GLOB '__diesel_*' AND t.name != 'db_meta'";

impl Read {
    /// Whether the database has any row that a new one lacks.
    pub(in crate::domain) fn holds_rows(&mut self) -> Result<bool> {
        let tables =
            format!(r#"printf('"%w"', t.name) FROM sqlite_schema t WHERE {IS_CONTENT} AND t.name != 'catalog_meta'"#);
        for table in diesel::select(sql::<Text>(&tables)).load::<String>(&mut self.connection)? {
            if self.value(diesel::select(sql::<Bool>(&format!("EXISTS (SELECT 1 FROM {table})"))))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
