use std::{path::Path, time::Duration};

use anyhow::{Context, Result};
use diesel::{Connection, SqliteConnection, connection::SimpleConnection};

use super::sql;

pub const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum Access {
    /// The live file's one writer.
    Write,
    ReadOnly,
    /// A follower's copy. SQLite takes no locks on it, because nobody reads a copy while it is rewritten.
    Copy,
    /// A file that does not change while it is open, and that SQLite must leave exactly as it is.
    Frozen,
    /// A file that is not being served. Its journal mode is left alone.
    Offline,
}

/// Opens an existing file. `unix-excl` locks other processes out for as long as we hold it: one
/// outside checkpoint would hide a commit from the replica.
pub fn open(path: &Path, access: Access) -> Result<SqliteConnection> {
    let file = url::Url::from_file_path(std::path::absolute(path)?).ok().context("the path is not a file's")?;
    let options = match access {
        Access::Copy => "vfs=unix-none&mode=ro",
        Access::Frozen => "immutable=1&mode=ro",
        Access::Write | Access::ReadOnly | Access::Offline => "vfs=unix-excl&mode=rw",
    };
    let mut connection = SqliteConnection::establish(&format!("{file}?{options}"))?;
    connection.set_busy_timeout(BUSY_TIMEOUT);
    connection.batch_execute("PRAGMA foreign_keys = ON")?;
    connection.batch_execute(match access {
        // The writer checkpoints by itself, once the replica has read each commit.
        Access::Write => {
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY;
             PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 16777216"
        }
        Access::ReadOnly => "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY; PRAGMA query_only = ON",
        Access::Copy | Access::Frozen => "PRAGMA temp_store = MEMORY",
        Access::Offline => "PRAGMA synchronous = NORMAL",
    })?;
    sql::register_functions(&mut connection)?;
    Ok(connection)
}
