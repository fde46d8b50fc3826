//! `inspector import`. All the work is done on a scratch file, which reaches the bucket only in the last step.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::BoolishValueParser;
use tokio::{io::AsyncReadExt, task::block_in_place};

use super::{print, progress, replaced};
use crate::{
    app::{StorageSettings, World},
    base::Refusal,
    bucket::{Bucket, Location},
    domain::{
        db::{Offline, SqliteFiles},
        import::{self, Count, Files, Outcome, Report},
        rollback::{self, Consequences},
    },
    replica::{self, Identity, Log, Replaced, ReplicaSettings, Stamp, wal::beside},
};

const LONGEST_LINE: usize = 600;

#[derive(clap::Args)]
pub struct ImportSettings {
    /// The folder or s3://name[/prefix] that holds the JSON stores, or a SQLite file [default: the bucket itself]
    #[arg(long, env = "INSPECTOR_FROM", value_name = "DIR|URL|FILE.db")]
    from: Option<Location>,

    /// Read, build and compare, but write nothing to the bucket
    #[arg(long, env = "INSPECTOR_DRY_RUN", value_parser = BoolishValueParser::new())]
    dry_run: bool,

    /// Replace the database that the bucket has. `backup rollback` can bring it back
    #[arg(long, env = "INSPECTOR_FORCE", value_parser = BoolishValueParser::new())]
    force: bool,

    /// Leave out states and requests whose delivery is not in the catalogue, rather than refuse them
    #[arg(long, env = "INSPECTOR_ALLOW_ORPHANS", value_parser = BoolishValueParser::new())]
    allow_orphans: bool,

    #[command(flatten)]
    storage: StorageSettings,

    #[command(flatten)]
    replica: ReplicaSettings,
}

pub async fn run(settings: ImportSettings) -> Result<()> {
    let world = World::real();
    let log = settings.storage.log_to_read(&world).await?;
    settings.refuse_to_replace(&log).await?;
    let from = settings.from.clone().unwrap_or(settings.storage.bucket());
    let database = log.scratch.join("import.db");
    File::create_new(&database)?;
    let original = copy_of_database(&from, &log.scratch).await?;
    let report = match &original {
        Some(original) => block_in_place(|| adopt(&log, original, &database))
            .map_err(|cause| Refusal(format!("{from} cannot be imported: {cause:#}")))?,
        None => {
            let (files, skipped) = fetch_stores(&from).await?;
            let mut report = block_in_place(|| convert(&log, files, settings.allow_orphans, &database))?;
            report.notes.extend(skipped.iter().map(|key| format!("{key} is not named YYYY-MM.jsonl, and is skipped.")));
            report
        }
    };
    print(&describe(&report))?;
    ensure!(report.differences.is_empty(), "the database does not match its source, so nothing was written");
    let origin = original.and_then(|original| block_in_place(|| log.files.identify(&original).ok()));
    if settings.dry_run {
        let replaced = replica::would_replace(&log, &database, rollback::reconcile).await?;
        print("The database matches its source. This was a dry run, so nothing was written.\n")?;
        return print_replaced(replaced, origin);
    }

    let log_to_write = settings.storage.log_to_write(&world).await?;
    // A server may have started on the bucket while we worked.
    settings.refuse_to_replace(&log_to_write).await?;
    let publishing = progress::bar("Publishing", None);
    let published = replica::publish(&log_to_write, &settings.replica, &database, rollback::reconcile).await?;
    drop(publishing);
    let next = match published.replaced.is_some() {
        true => "Restart any server on that bucket. `inspector backup list` shows what can be brought back.",
        false => "Start `inspector serve` on that bucket.",
    };
    print(&format!("Imported into {} at db_seq {}. {next}\n", settings.storage.bucket(), published.db_seq))?;
    print_replaced(published.replaced, origin)
}

/// `origin` is what the imported file says of its own place in a log.
fn print_replaced(replaced: Option<Replaced<Consequences>>, origin: Option<Identity>) -> Result<()> {
    let Some(replaced) = replaced else { return Ok(()) };
    let shared_db_seq = origin.filter(|origin| origin.log_id == replaced.log_id).and_then(|origin| origin.log_seq);
    print(&replaced::report(replaced, shared_db_seq))
}

impl ImportSettings {
    async fn refuse_to_replace(&self, log: &Log) -> Result<()> {
        if !self.force && replica::holds_database(log).await? {
            bail!(Refusal(format!("{} already holds a database; pass --force to replace it", self.storage.bucket())));
        }
        Ok(())
    }
}

/// A copy in `scratch` if `from` names a file, since SQLite may rewrite what it opens.
async fn copy_of_database(from: &Location, scratch: &Path) -> Result<Option<PathBuf>> {
    let copy = scratch.join("original.db");
    match from {
        Location::Directory(path) if !path.exists() => {
            bail!(Refusal(format!("{from} does not exist; give --from the JSON stores' folder, or a SQLite file")))
        }
        Location::Directory(path) if path.is_file() => {
            // SQLite keeps its other files beside the real one, not beside a link to it.
            let path = path.canonicalize()?;
            for suffix in ["", "-wal", "-journal"].into_iter().filter(|suffix| beside(&path, suffix).exists()) {
                let source = beside(&path, suffix);
                let mut target = File::create_new(beside(&copy, suffix))?;
                block_in_place(|| std::io::copy(&mut File::open(&source)?, &mut target))
                    .with_context(|| format!("cannot copy {}", source.display()))?;
            }
        }
        Location::S3 { name, prefix } if prefix.ends_with(".db") => {
            let (folder, key) = prefix.rsplit_once('/').unwrap_or(("", prefix));
            let bucket = Location::S3 { name: name.clone(), prefix: folder.into() }.open().await?;
            let (blob, _) =
                bucket.fetch(key, scratch).await?.ok_or_else(|| Refusal(format!("{from} does not exist")))?;
            fs::rename(blob.into_file(scratch)?, &copy)?;
        }
        _ => return Ok(None),
    }
    Ok(Some(copy))
}

fn adopt(log: &Log, original: &Path, database: &Path) -> Result<Report> {
    let mut signature = [0; 16];
    let is_sqlite = File::open(original)?.read_exact(&mut signature).is_ok() && signature == *b"SQLite format 3\0";
    ensure!(is_sqlite, "it is not a SQLite file; for the JSON stores, give the folder that holds catalog/ and audit/");
    let _working = progress::bar("Checking and comparing", None);
    // Publishing stamps it again, with the identity of the bucket's log.
    log.files.admit(Some(original), database, &Stamp { log_id: String::new(), seed_digest: None, lowest_db_seq: 0 })?;
    let mut report =
        import::from_database(original, &mut Offline::open(database, log.clock.clone(), log.random.clone())?)?;
    report.notes.extend(SqliteFiles::faults(database)?.iter().map(|fault| format!("{fault}. They are kept.")));
    Ok(report)
}

/// The files of the stores, and the keys in the audit log's folder that are not among them.
async fn fetch_stores(from: &Location) -> Result<(Files, Vec<String>)> {
    let bucket: Arc<dyn Bucket> = from.open().await?;
    let listed = bucket.list(import::AUDIT_FOLDER, None).await?.into_iter().map(|entry| entry.key);
    let (months, mut skipped): (Vec<_>, Vec<_>) = listed.partition(|key| import::is_audit_file(key));
    skipped.retain(|key| !key.ends_with("/_meta.json") && !key.ends_with('/'));
    let keys: Vec<_> = import::DOCUMENTS.map(String::from).into_iter().chain(months).collect();
    let mut files = Files::new();
    let reading = progress::bar("Reading", Some(keys.len() as u64));
    for key in reading.wrap_iter(keys.into_iter()) {
        if let Some(mut object) = bucket.get(&key).await? {
            let mut bytes = Vec::new();
            object.body.read_to_end(&mut bytes).await.with_context(|| format!("cannot read {key} in {from}"))?;
            files.insert(key, bytes);
        }
    }
    if files.is_empty() {
        let example = "catalog/reciter_catalog.json";
        bail!(Refusal(format!(
            "{from} holds no JSON store, such as {example}; give --from their folder, or a SQLite file"
        )));
    }
    Ok((files, skipped))
}

fn convert(log: &Log, files: Files, allow_orphans: bool, database: &Path) -> Result<Report> {
    let _working = progress::bar("Building and comparing", None);
    let mut target = Offline::open(database, log.clock.clone(), log.random.clone())?;
    match import::from_stores(files, allow_orphans, &mut target)? {
        Outcome::Built(report) => Ok(report),
        Outcome::Faulty(faults) => {
            let count = if faults.len() == 1 { "a fault".into() } else { format!("{} faults", faults.len()) };
            bail!(Refusal(format!(
                "the stores have {count}, so nothing was written:\n{}",
                indented(&faults).trim_end()
            )))
        }
    }
}

fn describe(report: &Report) -> String {
    let width = report.counts.iter().map(|count| printable(&count.what).chars().count()).max().unwrap_or_default();
    let mut text = format!("{:width$}  {:>9}  {:>9}\n", "", "Source", "Database");
    for Count { what, in_source, in_database } in &report.counts {
        text += &format!("{:width$}  {in_source:>9}  {in_database:>9}\n", printable(what));
    }
    for (heading, lines) in [("Notes", &report.notes), ("Differences", &report.differences)] {
        if !lines.is_empty() {
            text += &format!("\n{heading}\n{}", indented(lines));
        }
    }
    text + "\n"
}

fn indented(lines: &[String]) -> String {
    lines.iter().map(|line| format!("  {}\n", printable(line))).collect()
}

/// Text that quotes a store, as one line of bounded length that a terminal only shows.
fn printable(text: &str) -> String {
    let escaped = |letter: char| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() };
    let cut = text.chars().nth(LONGEST_LINE).map(|_| '…');
    text.chars().take(LONGEST_LINE).chain(cut).map(escaped).collect()
}
