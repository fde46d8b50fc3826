//! Work on database files that are not being served.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use diesel::{connection::SimpleConnection, dsl::sql, prelude::*, sql_types::Text};

use super::{
    connection::{Access, open},
    meta, migrate,
};
use crate::replica::{DatabaseFiles, Identity, PAGE_SIZE, Stamp};

pub struct SqliteFiles;

impl SqliteFiles {
    /// A connection to the file, which is migrated first.
    pub(in crate::domain) fn connect(file: &Path) -> Result<SqliteConnection> {
        let mut connection = open(file, Access::Offline)?;
        migrate::run(&mut connection)?;
        Ok(connection)
    }

    /// For a file that no server is using. It may be from any release, since it is not migrated.
    pub(in crate::domain) fn open_offline(file: &Path) -> Result<SqliteConnection> {
        open(file, Access::Offline)
    }

    /// What SQLite's integrity and foreign key checks find, a line each.
    pub fn faults(file: &Path) -> Result<Vec<String>> {
        let connection = &mut open(file, Access::Offline)?;
        let damage = "* FROM pragma_integrity_check WHERE integrity_check != 'ok'";
        let orphans = "printf('Rows of %s that name no row of %s: %d', \"table\", parent, count(*))
                       FROM pragma_foreign_key_check GROUP BY \"table\", parent";
        let mut lines = |query| diesel::select(sql::<Text>(query)).load::<String>(connection);
        Ok([lines(damage)?, lines(orphans)?].concat())
    }
}

impl DatabaseFiles for SqliteFiles {
    fn admit(&self, source: Option<&Path>, target: &Path, stamp: &Stamp) -> Result<u64> {
        let page_size = format!("PRAGMA page_size = {PAGE_SIZE}");
        if let Some(source) = source {
            ensure!(source.metadata()?.len() > 0, "it is empty");
            let mut source = open(source, Access::Offline)?;
            check(&mut source, "integrity_check")?;
            source.batch_execute(&page_size)?;
            let target = std::path::absolute(target)?;
            let target = target.to_str().context("the data directory's path is not UTF-8")?;
            diesel::sql_query("VACUUM INTO ?").bind::<Text, _>(target).execute(&mut source)?;
        }
        let connection = &mut open(target, Access::Offline)?;
        connection.batch_execute(&page_size)?;
        migrate::run(connection)?;
        let db_seq = meta::db_seq(connection)?.max(stamp.lowest_db_seq);
        meta::set_db_seq(connection, db_seq)?;
        meta::set(connection, meta::LOG_ID, &stamp.log_id)?;
        if let Some(digest) = &stamp.seed_digest {
            meta::set(connection, meta::LOG_SEED, digest)?;
        }
        // The mode is in the file's header, which must not change outside the write-ahead log later.
        connection.batch_execute("PRAGMA journal_mode = WAL")?;
        Ok(db_seq)
    }

    fn identify(&self, file: &Path) -> Result<Identity> {
        let connection = &mut open(file, Access::Offline)?;
        Ok(Identity {
            db_seq: meta::db_seq(connection)?,
            log_seq: meta::get(connection, meta::LOG_SEQ)?.and_then(|text| text.parse().ok()),
            log_id: meta::get(connection, meta::LOG_ID)?,
            seed_digest: meta::get(connection, meta::LOG_SEED)?,
        })
    }

    fn migrate(&self, file: &Path) -> Result<()> {
        Self::connect(file).map(drop)
    }

    fn quick_check(&self, file: &Path) -> Result<()> {
        check(&mut open(file, Access::Offline)?, "quick_check")
    }
}

fn check(connection: &mut SqliteConnection, pragma: &'static str) -> Result<()> {
    let verdict: String = diesel::select(sql::<Text>(&format!("* FROM pragma_{pragma}"))).get_result(connection)?;
    ensure!(verdict == "ok", "it is damaged ({})", verdict.lines().take(2).last().unwrap_or_default());
    Ok(())
}
