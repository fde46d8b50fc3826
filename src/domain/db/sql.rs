//! SQL that Diesel's DSL lacks.

use std::{collections::HashMap, sync::Arc};

use diesel::{
    expression::{AppearsOnTable, SelectableExpression, ValidGrouping},
    prelude::*,
    query_builder::{AstPass, QueryFragment, QueryId},
    sql_types::{Bool, Nullable, Text},
    sqlite::Sqlite,
};
use serde::Serialize;

#[diesel::declare_sql_function]
extern "SQL" {
    /// Whether the search form of `text` holds `needle`, which must be in search form already.
    fn matches_search(text: Nullable<Text>, needle: Text) -> Bool;

    /// A stored time as a number, to the millisecond, however it is spelled.
    fn julianday(time: Text) -> diesel::sql_types::Double;

    fn total_changes() -> diesel::sql_types::BigInt;
}

pub(super) fn register_functions(connection: &mut SqliteConnection) -> QueryResult<()> {
    matches_search_utils::register_impl(connection, |text: Option<String>, needle: String| {
        text.is_some_and(|text| crate::base::search_form(&text).contains(&needle))
    })
}

/// `column IN (values)` with one bound parameter. Unlike `eq_any`, it is one prepared statement
/// whatever the number of values, and has no limit on that number.
pub fn among<C: Expression>(column: C, values: &[impl Serialize]) -> Among<C> {
    Among { column, values: serde_json::to_string(values).ok() }
}

#[derive(Debug, Clone, QueryId, ValidGrouping)]
pub struct Among<C> {
    column: C,
    values: Option<String>,
}

impl<C: Expression> Expression for Among<C> {
    type SqlType = Bool;
}

impl<C: AppearsOnTable<S>, S> AppearsOnTable<S> for Among<C> {}

impl<C: SelectableExpression<S>, S> SelectableExpression<S> for Among<C> {}

impl<C: QueryFragment<Sqlite>> QueryFragment<Sqlite> for Among<C> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Sqlite>) -> QueryResult<()> {
        let unwritable = || diesel::result::Error::QueryBuilderError("the values are not JSON".into());
        self.column.walk_ast(out.reborrow())?;
        out.push_sql(" IN (SELECT value FROM json_each(");
        out.push_bind_param::<Text, _>(self.values.as_ref().ok_or_else(unwritable)?)?;
        out.push_sql("))");
        Ok(())
    }
}

/// The rows of an [`among`] query under their keys, in the order given.
pub fn grouped<T>(rows: impl IntoIterator<Item = T>, key: impl Fn(&T) -> String) -> HashMap<String, Arc<Vec<T>>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for row in rows {
        // Most groups have one row, and a vector would otherwise start with room for four.
        groups.entry(key(&row)).or_insert_with(|| Vec::with_capacity(1)).push(row);
    }
    groups.into_iter().map(|(key, rows)| (key, Arc::new(rows))).collect()
}

/// A fixed statement that, unlike one given to `batch_execute`, is prepared only once.
macro_rules! statement {
    ($name:ident, $text:literal) => {
        #[derive(QueryId)]
        pub(super) struct $name;

        impl QueryFragment<Sqlite> for $name {
            fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Sqlite>) -> QueryResult<()> {
                out.push_sql($text);
                Ok(())
            }
        }

        impl RunQueryDsl<SqliteConnection> for $name {}
    };
}

statement!(Begin, "BEGIN");
statement!(Rollback, "ROLLBACK");
