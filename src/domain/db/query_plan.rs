//! Shows a test how SQLite would run a query.

use diesel::{prelude::*, query_builder::QueryFragment, sql_types::Text, sqlite::Sqlite};

use super::migrate;

#[derive(QueryableByName)]
struct Step {
    #[diesel(sql_type = Text)]
    detail: String,
}

/// The steps, without those that read a list of bound values, which is scanned once.
pub fn query_plan(query: &impl QueryFragment<Sqlite>) -> Vec<String> {
    let mut connection = SqliteConnection::establish(":memory:").unwrap();
    migrate::run(&mut connection).unwrap();
    let query = diesel::debug_query::<Sqlite, _>(query).to_string().replace('?', "''");
    let steps = diesel::sql_query(format!("EXPLAIN QUERY PLAN {query}")).load::<Step>(&mut connection).unwrap();
    steps.into_iter().map(|step| step.detail).filter(|step| !step.contains("json_each")).collect()
}
