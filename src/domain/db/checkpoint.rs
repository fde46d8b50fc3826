//! Keeps SQLite's write-ahead log short without making anyone wait behind a slow reader.
//!
//! The log starts again from its beginning only at a moment when no reader needs its older frames. Readers are never
//! held back for that, and the writer waits only as long as quick readers take. While slow ones are about, the log
//! simply grows. Past a larger size they are asked to give way, and they start again afterwards.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use diesel::{QueryResult, SqliteConnection, connection::SimpleConnection};

use super::connection::BUSY_TIMEOUT;

/// The log is checkpointed each time that it has grown by this much.
const STEP: u64 = 4 << 20;
/// From this size on, the writer waits for the readers that are about to finish.
const LONG: u64 = 8 << 20;
const WAIT_FOR_QUICK_READERS: Duration = Duration::from_millis(20);
/// From this size on, slow readers must give way.
const TOO_LONG: u64 = 128 << 20;
const WAIT_FOR_READERS_TO_GIVE_WAY: Duration = Duration::from_millis(200);

pub struct Checkpointer {
    /// The log's size at the last checkpoint.
    last_size: u64,
    readers_must_give_way: Arc<AtomicBool>,
}

impl Checkpointer {
    pub fn new(readers_must_give_way: Arc<AtomicBool>) -> Self {
        Self { last_size: 0, readers_must_give_way }
    }

    /// Call it between transactions, once the replica has read the last commit.
    pub fn run_if_due(&mut self, connection: &mut SqliteConnection, log_size: u64) {
        if log_size < self.last_size {
            self.last_size = 0;
        }
        if log_size - self.last_size < STEP {
            return;
        }
        self.last_size = log_size;
        if let Err(cause) = self.run(connection, log_size) {
            tracing::warn!(%cause, "a checkpoint failed");
        }
    }

    fn run(&self, connection: &mut SqliteConnection, log_size: u64) -> QueryResult<()> {
        connection.batch_execute("PRAGMA wal_checkpoint(PASSIVE)")?;
        if log_size < LONG {
            return Ok(());
        }
        let is_too_long = log_size >= TOO_LONG;
        self.readers_must_give_way.store(is_too_long, Ordering::Relaxed);
        connection.set_busy_timeout(if is_too_long { WAIT_FOR_READERS_TO_GIVE_WAY } else { WAIT_FOR_QUICK_READERS });
        let outcome = connection.batch_execute("PRAGMA wal_checkpoint(RESTART)");
        connection.set_busy_timeout(BUSY_TIMEOUT);
        self.readers_must_give_way.store(false, Ordering::Relaxed);
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::db::connection::{self, Access};

    /// A writer, and a reader whose transaction began before the last commit.
    fn with_a_slow_reader(folder: &std::path::Path) -> (SqliteConnection, SqliteConnection) {
        let path = folder.join("test.db");
        std::fs::write(&path, "").unwrap();
        let mut writer = connection::open(&path, Access::Write).unwrap();
        writer.batch_execute("CREATE TABLE rows (value)").unwrap();
        let mut reader = connection::open(&path, Access::ReadOnly).unwrap();
        reader.batch_execute("BEGIN; SELECT * FROM rows").unwrap();
        writer.batch_execute("INSERT INTO rows VALUES (1)").unwrap();
        (writer, reader)
    }

    /// Whether the next commit is written over the start of the log, whose header then changes.
    fn starts_again(folder: &std::path::Path, writer: &mut SqliteConnection) -> bool {
        let header = || std::fs::read(folder.join("test.db-wal")).unwrap()[..32].to_vec();
        let before = header();
        writer.batch_execute("INSERT INTO rows VALUES (2)").unwrap();
        header() != before
    }

    #[test]
    fn a_slow_reader_is_left_alone_while_the_log_is_merely_long() {
        let folder = tempfile::tempdir().unwrap();
        let (mut writer, reader) = with_a_slow_reader(folder.path());
        let mut checkpointer = Checkpointer::new(Arc::default());
        checkpointer.run_if_due(&mut writer, LONG);
        assert!(!starts_again(folder.path(), &mut writer));
        drop(reader);
        checkpointer.run_if_due(&mut writer, LONG + STEP);
        assert!(starts_again(folder.path(), &mut writer));
    }

    #[test]
    fn a_slow_reader_is_asked_to_give_way_once_the_log_is_too_long() {
        let folder = tempfile::tempdir().unwrap();
        let (mut writer, reader) = with_a_slow_reader(folder.path());
        let must_give_way = Arc::new(AtomicBool::new(false));
        let mut checkpointer = Checkpointer::new(must_give_way.clone());
        let watched = must_give_way.clone();
        std::thread::spawn(move || {
            while !watched.load(Ordering::Relaxed) {
                std::thread::sleep(Duration::from_millis(1));
            }
            drop(reader);
        });
        // On a busy machine the reader may miss a checkpoint, and is then asked again at the next.
        let restarted = (0..50).any(|step| {
            checkpointer.run_if_due(&mut writer, TOO_LONG + step * STEP);
            starts_again(folder.path(), &mut writer)
        });
        assert!(restarted && !must_give_way.load(Ordering::Relaxed));
    }
}
