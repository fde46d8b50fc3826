//! Stored values that do not fit their types.
//!
//! Other programs have written to the database, so any column may hold such a value. A query leaves the row out, or
//! reads odd JSON as empty. A mutation that did the same would decide without the row, or save the emptiness over it.
//! So every load in a transaction fails instead, and the error says which row to mend.

use diesel::{
    prelude::*,
    result::{DeserializeFieldError, Error::DeserializationError},
    sql_types::Text,
};

use crate::base::{Error, UnreadableText, text::excerpt};

pub const ROW_UNREADABLE: &str = "ROW_UNREADABLE";
const MOST_ROWS_NAMED: usize = 5;

/// `rows` continues "The stored `column` of", such as ``the `requests` row with `id` rq_1``.
pub fn unreadable_row(column: &str, rows: &str) -> Error {
    let message = format!("The stored `{column}` of {rows} cannot be read. An operator must correct it first.");
    Error::conflict(ROW_UNREADABLE, message)
}

#[derive(QueryableByName)]
struct KeyedTable {
    #[diesel(sql_type = Text)]
    name: String,
    #[diesel(sql_type = Text)]
    key_column: String,
}

#[derive(QueryableByName)]
struct RowKey {
    #[diesel(sql_type = Text)]
    key: String,
}

/// A key may be the slug of a hidden delivery, or another person's subject, so only some viewers `may_see_keys`.
pub(super) fn explain_failed_load(
    connection: &mut SqliteConnection,
    failure: diesel::result::Error,
    may_see_keys: bool,
) -> Error {
    let DeserializationError(cause) = &failure else { return failure.into() };
    let Some(DeserializeFieldError { field_name: Some(column), error, .. }) = cause.downcast_ref() else {
        return failure.into();
    };
    let unreadable: Option<&UnreadableText> = error.downcast_ref();
    let rows = unreadable.and_then(|unreadable| rows_holding(connection, column, &unreadable.text, may_see_keys).ok());
    match rows.filter(|rows| !rows.is_empty()) {
        Some(rows) => unreadable_row(column, &rows.join(", and of ")),
        None => unreadable_row(column, "a row"),
    }
}

/// Diesel tells the column and its text but not the row, so the row is looked for by those.
fn rows_holding(
    connection: &mut SqliteConnection,
    column: &str,
    text: &str,
    may_see_keys: bool,
) -> QueryResult<Vec<String>> {
    let with_column = "SELECT t.name, k.name AS key_column
            FROM sqlite_schema t, pragma_table_info(t.name) c, pragma_table_info(t.name) k
            WHERE t.type = 'table' AND c.name = ? AND k.pk = 1 ORDER BY t.name";
    let tables: Vec<KeyedTable> = diesel::sql_query(with_column).bind::<Text, _>(column).load(connection)?;
    let mut rows = Vec::new();
    for table in tables {
        let key_column = if may_see_keys { &table.key_column } else { "rowid" };
        let holding = format!(
            "SELECT quote({}) AS key FROM {} WHERE cast({} AS TEXT) = ? LIMIT {MOST_ROWS_NAMED}",
            quoted(key_column),
            quoted(&table.name),
            quoted(column),
        );
        let keys: Vec<RowKey> = diesel::sql_query(holding).bind::<Text, _>(text).load(connection)?;
        for RowKey { key } in keys {
            let key = excerpt(key.trim_matches('\''));
            rows.push(format!("the `{}` row with `{key_column}` {key}", table.name));
        }
    }
    Ok(rows)
}

fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}
