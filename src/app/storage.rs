//! The data directory, the database's path and the bucket's place.

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::World;
use crate::{
    base::Refusal,
    bucket::{Bucket, DirectoryBucket, Location},
    domain::db::SqliteFiles,
    replica::{Log, Retry, wal::beside},
};

const THROWAWAY: &str = ":memory:";

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Storage")]
pub struct StorageSettings {
    /// The folder for the local database and, by default, everything else
    #[arg(long, env = "INSPECTOR_DATA_DIR", default_value = "./inspector-data", value_name = "DIR")]
    pub data_dir: PathBuf,

    /// The local database, which is a cache of the bucket; `:memory:` keeps nothing and uses no bucket
    /// [default: <DATA_DIR>/inspector.db]
    #[arg(long, env = "INSPECTOR_DB_PATH", value_name = "FILE")]
    pub db_path: Option<PathBuf>,

    /// Where every write is kept: a directory, or s3://name[/prefix] with the standard AWS_* variables
    /// [default: <DATA_DIR>/bucket]
    #[arg(long, env = "INSPECTOR_BUCKET", value_name = "DIR|URL")]
    pub bucket: Option<Location>,

    /// How long a start or a command keeps trying a call to the bucket that fails
    #[arg(long, env = "INSPECTOR_RETRY_FOR", default_value = "30s", value_parser = humantime::parse_duration, value_name = "DURATION")]
    pub retry_for: Duration,
}

impl StorageSettings {
    pub fn bucket(&self) -> Location {
        self.bucket.clone().unwrap_or_else(|| Location::Directory(self.data_dir.join("bucket")))
    }

    pub fn is_throwaway(&self) -> bool {
        self.db_path.as_deref() == Some(Path::new(THROWAWAY))
    }

    /// The log, for a command that only reads it. It takes no lock and creates nothing: a directory that
    /// is absent reads as an empty bucket. Its scratch folder is private, in `TMPDIR`, and goes with it.
    pub async fn log_to_read(&self, world: &World) -> Result<Log> {
        if self.is_throwaway() {
            return Err(Refusal(format!("a {THROWAWAY} database has no bucket; leave out --db-path")).into());
        }
        let bucket = match (&world.bucket, self.bucket()) {
            (Some(bucket), _) => bucket.clone(),
            (None, Location::Directory(root)) if !root.exists() => Arc::new(DirectoryBucket::at(&root)),
            (None, location) => location.open().await?,
        };
        let scratch =
            tempfile::Builder::new().prefix("inspector-").permissions(Permissions::from_mode(0o700)).tempdir();
        let scratch = scratch.context("cannot create a temporary folder; set TMPDIR")?;
        Ok(log(bucket, scratch.path(), self.retry_for, world).owning(scratch))
    }

    /// As [`Self::log_to_read`], but a directory bucket is created if need be.
    pub async fn log_to_write(&self, world: &World) -> Result<Log> {
        let log = self.log_to_read(world).await?;
        if let (None, Location::Directory(root)) = (&world.bucket, self.bucket()) {
            create_private(&root)?;
        }
        Ok(log)
    }
}

fn log(bucket: Arc<dyn Bucket>, scratch: &Path, retry_for: Duration, world: &World) -> Log {
    let log = Log::new(bucket, Arc::new(SqliteFiles), scratch.to_owned(), world.clock.clone(), world.random.fork());
    log.retrying(Retry::For(retry_for))
}

/// The local files, locked against other servers for as long as this lives.
pub struct Storage {
    data_dir: PathBuf,
    db_path: PathBuf,
    bucket: Location,
    scratch: PathBuf,
    retry_for: Duration,
    _locks: [File; 2],
    throwaway: Option<TempDir>,
}

impl Storage {
    pub fn lock(settings: &StorageSettings) -> Result<Self> {
        let data_dir = settings.data_dir.clone();
        let data_lock = lock(&data_dir.join("lock"), &data_dir)?;
        let scratch = data_dir.join(".inspector-scratch");
        if scratch.exists() {
            fs::remove_dir_all(&scratch).with_context(|| format!("cannot empty {}", scratch.display()))?;
        }
        create_private(&scratch)?;

        let throwaway = settings.is_throwaway().then(|| TempDir::new_in(&scratch)).transpose()?;
        let (db_path, bucket) = match &throwaway {
            Some(folder) => (folder.path().join("inspector.db"), Location::Directory(folder.path().join("bucket"))),
            None => (settings.db_path.clone().unwrap_or_else(|| data_dir.join("inspector.db")), settings.bucket()),
        };
        let db_path = std::path::absolute(db_path)?;
        if db_path.is_dir() {
            bail!("--db-path must name a file, and {} is a directory", db_path.display());
        }
        let db_lock = lock(&beside(&db_path, ".lock"), &db_path)?;
        Ok(Self {
            data_dir,
            db_path,
            bucket,
            scratch,
            retry_for: settings.retry_for,
            _locks: [data_lock, db_lock],
            throwaway,
        })
    }

    pub fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    pub fn db_path(&self) -> &Path {
        &self.db_path
    }

    /// A throwaway database's recordings go with it.
    pub fn default_media_root(&self) -> PathBuf {
        self.throwaway.as_ref().map_or(self.data_dir.as_path(), TempDir::path).join("media")
    }

    /// `None` for a throwaway database.
    pub fn bucket(&self) -> Option<&Location> {
        self.throwaway.is_none().then_some(&self.bucket)
    }

    /// Unless it `may_write`, nothing is created in a directory bucket.
    pub async fn open_log(&self, world: &World, may_write: bool) -> Result<Log> {
        let bucket = match (&world.bucket, &self.bucket) {
            (Some(bucket), _) => bucket.clone(),
            (None, Location::Directory(root)) if !may_write => Arc::new(DirectoryBucket::at(root)),
            (None, location) => {
                if let Location::Directory(root) = location {
                    create_private(root)?;
                }
                location.open().await?
            }
        };
        Ok(log(bucket, &self.scratch, self.retry_for, world))
    }
}

fn create_private(folder: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("cannot create the directory {}", folder.display()))
}

/// Locks the file at `path`, which stands for `guarded`.
fn lock(path: &Path, guarded: &Path) -> Result<File> {
    path.parent().map(create_private).transpose()?;
    let file = File::options().create(true).append(true).mode(0o600).open(path);
    let file = file.with_context(|| format!("cannot write to {}", path.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            bail!("{} is locked by another Inspector; stop that one, or use another path", guarded.display())
        }
        Err(TryLockError::Error(cause)) => Err(cause).with_context(|| format!("cannot lock {}", path.display())),
    }
}
