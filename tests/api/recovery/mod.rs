//! Keeping history in the bucket, and getting it back.

mod changed_bucket;
mod clock;
mod commands;
mod damage;
mod full_disk;
mod history;
mod mending;
mod metrics;
mod python;
pub mod runbooks;
mod starting;
mod supervision;

use std::{fs, process::Output, time::Duration};

use inspector::internals::Chore;
use tempfile::TempDir;

use crate::support::*;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const RECITERS: &str = "SELECT reciter_id FROM reciters ORDER BY 1";
const SLOTS: &str = "db/log/0000/";
const SNAPSHOTS: &str = "db/log/0009/";
const CONFLICTS: &str = "db/conflicts/";

fn slot(number: u64) -> String {
    format!("{SLOTS}{number:016x}-{number:016x}.ltx")
}

fn snapshot_at(number: u64) -> String {
    format!("{SNAPSHOTS}{:016x}-{number:016x}.ltx", 1)
}

type Harm = fn(&FakeBucket, &str);

/// The last command that a message tells the operator to run.
fn advice(message: &str) -> &str {
    message.rsplit_once("`inspector ").unwrap().1.split('`').next().unwrap()
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Ran {
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.out
    }

    fn fails(self, code: i32, saying: &str) -> Self {
        assert!(self.code == code && self.err.contains(saying), "expected {code} and {saying:?}: {self:?}");
        self
    }
}

/// The real executable, in a folder of its own, on a copy of a test's bucket. What it changes is copied back.
pub struct Shell<'a> {
    bucket: &'a FakeBucket,
    folder: TempDir,
}

impl<'a> Shell<'a> {
    pub fn on(bucket: &'a FakeBucket) -> Self {
        Self { bucket, folder: TempDir::new().unwrap() }
    }

    pub async fn run(&self, arguments: &str) -> Ran {
        use inspector::internals::{Bucket, DirectoryBucket};
        let root = TempDir::new().unwrap();
        let scratch = TempDir::new().unwrap();
        let before = self.bucket.contents();
        for (key, bytes) in &before {
            fs::create_dir_all(root.path().join(key).parent().unwrap()).unwrap();
            fs::write(root.path().join(key), bytes).unwrap();
        }
        let mut command = inspector(self.folder.path());
        command.env("INSPECTOR_BUCKET", root.path()).env("TMPDIR", scratch.path()).args(arguments.split(' '));
        let ran = command.output().unwrap().into();
        assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0, "it left a copy of the database behind");
        before.iter().filter(|(key, _)| !root.path().join(key).exists()).for_each(|(key, _)| self.bucket.remove(key));
        for entry in DirectoryBucket::at(root.path()).list("", None).await.unwrap() {
            let object = (entry.key.clone(), fs::read(root.path().join(&entry.key)).unwrap());
            if !before.contains(&object) {
                self.bucket.store(&object.0, object.1);
            }
        }
        ran
    }

    /// Runs a command that must leave the bucket as it was.
    async fn reading(&self, arguments: &str) -> Ran {
        let before = self.bucket.contents();
        let ran = self.run(arguments).await;
        assert!(self.bucket.contents() == before, "`{arguments}` changed the bucket");
        ran
    }

    fn file(&self, name: &str) -> SqliteFile {
        SqliteFile::of(&fs::read(self.folder.path().join(name)).unwrap())
    }

    async fn reciters_at(&self, point: &str) -> Vec<String> {
        self.reading(format!("backup restore --force --output=then.db {point}").trim()).await.ok();
        self.file("then.db").column(RECITERS)
    }
}

impl FakeBucket {
    /// Changes a byte inside an object's first page.
    fn alter(&self, key: &str) {
        let mut bytes = self.object(key).unwrap();
        bytes[200] ^= 1;
        self.store(key, bytes);
    }

    /// Does what the Python service does: edits the mirror, counts the commit, and uploads it and its own
    /// sidecar whatever is there.
    fn python_writes(&self, sql: &str) {
        let count = "UPDATE db_meta SET value = value + 1 WHERE key = 'db_seq'";
        let file = self.mirror().with(&format!("{sql}; {count}"));
        let seq = file.column("SELECT value FROM db_meta WHERE key = 'db_seq'").remove(0);
        self.store("db/inspector.db", file.bytes());
        let sidecar = format!(r#"{{"seq":{seq},"nonce":"9f2c41d07ab3","ts":"2026-01-05T09:00:07.141823Z"}}"#);
        self.store("db/inspector.seq", sidecar.into());
    }

    /// The reciters in each mirror that was set aside.
    fn set_aside(&self) -> Vec<Vec<String>> {
        self.keys(CONFLICTS).iter().map(|key| SqliteFile::of(&self.object(key).unwrap()).column(RECITERS)).collect()
    }
}

impl TestApp {
    /// Lets a day pass, and waits for the snapshot and the daily copy that are then due.
    async fn snapshot_tomorrow(&self) {
        let newest = self.bucket.keys(SNAPSHOTS).pop();
        self.advance(DAY);
        eventually("a new snapshot", async || self.bucket.keys(SNAPSHOTS).pop() != newest).await;
        let copy = format!("db/inspector-{}.db", self.another().clock.now().civil().date());
        eventually("the daily copy", async || self.bucket.object(&copy).is_some()).await;
    }
}
