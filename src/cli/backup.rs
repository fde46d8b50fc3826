//! `inspector backup`. These take no lock, so they work while a server runs.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::BoolishValueParser;
use indicatif::{HumanBytes, ProgressBar};
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::task::block_in_place;

use super::{
    client::{ServerSettings, count, word},
    print, progress,
    replaced::{self, section},
};
use crate::{
    app::{StorageSettings, World},
    base::{Refusal, Timestamp},
    domain::{db::SqliteFiles, library::bucket::expected_recordings_unchecked, rollback},
    replica::{
        self, Log, Point, ReplicaSettings,
        backup::{self, State},
        wal::beside,
    },
};

#[derive(clap::Subcommand)]
pub enum Backup {
    /// Show the snapshots, the daily copies and the range that can be restored
    List(StorageSettings),
    /// Write the database as it is, or as it was, to a plain SQLite file. It only reads the bucket
    Restore(Restore),
    /// Check every checksum and link in the log, then SQLite's integrity and foreign keys, then each recording that
    /// should be in the bucket. It only reads the bucket
    Verify(StorageSettings),
    /// Have the running server check the log and take a snapshot now. That mends a damaged log, and loses nothing
    Snapshot(ServerSettings),
    /// Make an earlier state the newest. A running server stops serving, and must be restarted
    #[command(group = clap::ArgGroup::new("point").args(["seq", "at"]).required(true))]
    Rollback(Rollback),
}

#[derive(clap::Args)]
struct When {
    /// The last state at or before this db_seq
    #[arg(long, env = "INSPECTOR_SEQ", value_name = "N", conflicts_with = "at")]
    seq: Option<u64>,

    /// The last state at or before this time, such as 2026-05-12T09:30:00Z. With no zone it is UTC
    #[arg(long, env = "INSPECTOR_AT", value_name = "TIME")]
    at: Option<Timestamp>,
}

impl When {
    fn point(&self) -> Point {
        self.seq.map(Point::Seq).or(self.at.map(Point::Time)).unwrap_or(Point::Newest)
    }
}

#[derive(clap::Args)]
pub struct Restore {
    /// The file to write
    #[arg(long, env = "INSPECTOR_OUTPUT", value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    when: When,

    /// Replace the file if it exists
    #[arg(long, env = "INSPECTOR_FORCE", value_parser = BoolishValueParser::new())]
    force: bool,

    #[command(flatten)]
    storage: StorageSettings,
}

#[derive(clap::Args)]
pub struct Rollback {
    #[command(flatten)]
    when: When,

    /// Say what would happen, and write nothing
    #[arg(long, env = "INSPECTOR_DRY_RUN", value_parser = BoolishValueParser::new())]
    dry_run: bool,

    #[command(flatten)]
    storage: StorageSettings,

    #[command(flatten)]
    replica: ReplicaSettings,
}

pub async fn run(command: Backup) -> Result<()> {
    let work = async {
        match command {
            Backup::List(storage) => list(&storage).await,
            Backup::Restore(settings) => restore(&settings).await,
            Backup::Verify(storage) => verify(&storage).await,
            Backup::Snapshot(server) => snapshot(&server).await,
            Backup::Rollback(settings) => roll_back(&settings).await,
        }
    };
    // Dropping the work removes its copies of the database.
    tokio::select! {
        outcome = work => outcome,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
    }
}

/// The log, which must exist, and a bar that follows its restores.
async fn open(storage: &StorageSettings, doing: &'static str) -> Result<(Log, ProgressBar)> {
    let mut log = storage.log_to_read(&World::real()).await?;
    if log.is_empty().await? {
        let remedy = match replica::holds_database(&log).await? {
            true => "its db/inspector.db is a plain SQLite file, and `inspector serve` starts a log from that",
            false => "give the server's --bucket or --data-dir",
        };
        bail!(Refusal(format!("{} holds no log; {remedy}", storage.bucket())));
    }
    let bar = progress::bar(doing, None);
    let shown = bar.downgrade();
    log.progress = Arc::new(move |applied, of| {
        if let Some(bar) = shown.upgrade() {
            bar.set_length(of);
            bar.set_position(applied);
        }
    });
    Ok((log, bar))
}

fn describe(state: State) -> String {
    format!("db_seq {} (slot {}, {})", state.db_seq, state.slot, state.written_at)
}

async fn list(storage: &StorageSettings) -> Result<()> {
    let (log, bar) = open(storage, "Listing").await?;
    let inventory = backup::inventory(&log).await?;
    drop(bar);
    let state = |state: Option<State>| state.map_or("unreadable; run `inspector backup verify`".into(), describe);
    let object =
        |entry: &backup::Entry| format!("{}  {:>10}", entry.key.escape_debug(), HumanBytes(entry.size).to_string());
    let sections = [
        format!("Oldest state  {}\nNewest state  {}\n", state(inventory.oldest()), state(inventory.newest)),
        section(
            "Snapshots",
            inventory.snapshots.iter().map(|(entry, its)| format!("{}  {}", object(entry), state(*its))),
        ),
        section("Daily copies", inventory.daily_copies.iter().map(|(_, entry)| object(entry))),
        section("Mirrors that were set aside", inventory.conflicts.iter().map(object)),
    ];
    print(&sections.concat())
}

async fn restore(settings: &Restore) -> Result<()> {
    let output = &settings.output;
    // SQLite would apply a journal that is left from another database to ours.
    let files = ["", "-wal", "-shm", "-journal"].map(|suffix| beside(output, suffix));
    if output.is_dir() {
        bail!(Refusal(format!("--output must name a file, and {} is a directory", output.display())));
    }
    if let Some(file) = files.iter().find(|file| !settings.force && file.symlink_metadata().is_ok()) {
        bail!(Refusal(format!("{} exists; pass --force to replace it", file.display())));
    }
    let _unserved = lock_out_servers(output)?;
    let unwritable = || format!("cannot write {}", output.display());
    let folder = output.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut staged = NamedTempFile::new_in(folder).with_context(unwritable)?;

    let (log, bar) = open(&settings.storage, "Restoring").await?;
    let (restored, state) = backup::restore(&log, settings.when.point()).await?;
    block_in_place(|| {
        io::copy(&mut File::open(&restored)?, staged.as_file_mut()).with_context(unwritable)?;
        log.files.quick_check(&restored).context("the restored database cannot be used")?;
        staged.as_file().sync_all().with_context(unwritable)?;
        files[1..].iter().filter(|file| file.exists()).try_for_each(fs::remove_file).with_context(unwritable)?;
        if settings.force { staged.persist(output) } else { staged.persist_noclobber(output) }.with_context(unwritable)
    })?;
    drop(bar);
    print(&format!("Wrote {} as of {}.\n", output.display(), describe(state)))
}

/// Takes the lock that a server holds beside its live file, if one has ever served `database`.
fn lock_out_servers(database: &Path) -> Result<Option<File>> {
    match File::open(beside(database, ".lock")) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Ok(lock) if lock.try_lock().is_err() => bail!(Refusal(format!(
            "a server is using {}; to change what it serves, run `inspector backup rollback`",
            database.display()
        ))),
        lock => Ok(Some(lock?)),
    }
}

async fn verify(storage: &StorageSettings) -> Result<()> {
    let (log, bar) = open(storage, "Verifying").await?;
    let found = backup::verify(&log).await?;
    let checked =
        found.newest.and_then(|(file, state)| Ok((block_in_place(|| SqliteFiles::faults(&file))?, file, state)));
    drop(bar);
    let objects =
        |all: &[replica::Damage]| Vec::from_iter(all.iter().map(|one| format!("{}: {}", one.key, one.problem)));
    print(&format!("Read {} snapshots and {} slots.\n", found.snapshots, found.slots))?;
    print(&section("Damaged", objects(&found.damage)))?;
    print(&section("Damaged, and left behind by a snapshot, a rollback or an import", objects(&found.passed_over)))?;
    let (faults, file, state) = checked?;
    print(&section("SQLite finds fault with the newest state", faults.clone()))?;
    ensure!(faults.is_empty(), "the database at {} fails SQLite's checks", describe(state));
    print(&format!("\nThe newest state, {}, passes SQLite's integrity and foreign key checks.\n", describe(state)))?;
    verify_recordings(&log, &file).await?;
    ensure!(found.damage.is_empty(), "some earlier states cannot be restored, though a server can start");
    Ok(())
}

async fn verify_recordings(log: &Log, database: &Path) -> Result<()> {
    let expected = block_in_place(|| expected_recordings_unchecked(database))?;
    if expected.is_empty() {
        return Ok(());
    }
    let bar = progress::bar("Verifying recordings", Some(expected.len() as u64));
    let mut faults = Vec::new();
    for recording in &expected {
        let fault = recording.fault_in(&*log.bucket).await?;
        faults.extend(fault.map(|fault| format!("{:?}: {fault}", recording.source_path)));
        bar.inc(1);
    }
    drop(bar);
    print(&format!("Read {} recordings.\n", expected.len()))?;
    print(&section("Recordings that are lost or damaged", faults.clone()))?;
    ensure!(faults.is_empty(), "the bucket lacks recordings that it should hold");
    Ok(())
}

async fn snapshot(server: &ServerSettings) -> Result<()> {
    const SNAPSHOT: &str = "mutation { backupSnapshot { snapshot { key point { dbSeq } } mended } }";
    let client = server.connect()?;
    let bar = progress::bar("Taking a snapshot", None);
    let taken = client.call(SNAPSHOT, json!({})).await?["backupSnapshot"].take();
    drop(bar);
    let key = word(&taken["snapshot"]["key"]);
    let db_seq = count(&taken["snapshot"]["point"]["dbSeq"]);
    print(&format!("The bucket has a snapshot of db_seq {db_seq}, as {key}.\n"))?;
    print(&section("Damaged, and no longer needed for a start", taken["mended"].as_str().map(str::to_owned)))
}

async fn roll_back(settings: &Rollback) -> Result<()> {
    let (log, bar) = open(&settings.storage, "Rolling back").await?;
    let (point, dry_run) = (settings.when.point(), settings.dry_run);
    let done = backup::roll_back(&log, &settings.replica, point, dry_run, rollback::reconcile).await?;
    drop(bar);
    let to = describe(done.to);
    print(&match done.db_seq {
        Some(db_seq) => {
            format!("Rolled back to {to}, which is now db_seq {db_seq}. Restart any server on this bucket.\n")
        }
        None => format!("This would roll back to {to}. It was a dry run, so nothing was written.\n"),
    })?;
    print(&replaced::report(done.replaced, Some(done.to.db_seq)))
}
