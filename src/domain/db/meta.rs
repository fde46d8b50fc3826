//! The keys of `db_meta`.

use anyhow::Context;
use diesel::{prelude::*, upsert::excluded};

use super::schema::db_meta;

const DB_SEQ: &str = "db_seq";
pub const LOG_SEQ: &str = "log_seq";
pub const LOG_ID: &str = "log_id";
pub const LOG_SEED: &str = "log_seed";

pub fn get(connection: &mut SqliteConnection, key: &str) -> QueryResult<Option<String>> {
    db_meta::table.find(key).select(db_meta::value).get_result(connection).optional()
}

pub fn set(connection: &mut SqliteConnection, key: &str, value: &str) -> QueryResult<()> {
    diesel::insert_into(db_meta::table)
        .values((db_meta::key.eq(key), db_meta::value.eq(value)))
        .on_conflict(db_meta::key)
        .do_update()
        .set(db_meta::value.eq(excluded(db_meta::value)))
        .execute(connection)
        .map(drop)
}

pub fn db_seq(connection: &mut SqliteConnection) -> anyhow::Result<u64> {
    let number = get(connection, DB_SEQ)?.and_then(|text| text.parse::<i64>().ok()?.try_into().ok());
    number.context("db_meta holds no number under db_seq")
}

/// `log_seq` moves with it, which is how a mirror shows that we wrote it last.
pub fn set_db_seq(connection: &mut SqliteConnection, db_seq: u64) -> QueryResult<()> {
    [DB_SEQ, LOG_SEQ].into_iter().try_for_each(|key| set(connection, key, &db_seq.to_string()))
}
