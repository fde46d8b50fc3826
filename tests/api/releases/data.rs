//! The bucket and the media root.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Parser;
use inspector::internals::{App, Clock, Settings, World};
use reqwest::Method;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::Release;
use crate::support::*;

const MIRROR: &str = "bucket/db/inspector.db";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    made_at: String,
    empty_folders: Vec<String>,
    tokens: BTreeMap<String, String>,
    keyed_write: Value,
    unfinished_run: Value,
    /// The SHA-256 of what each media route gave.
    downloads: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Table {
    columns: Vec<String>,
    rows: Vec<String>,
}

/// A copy of a release's data. Like any clone of the repository, it has lost its modification times.
struct Site {
    folder: TempDir,
    manifest: Manifest,
    /// It stands at the moment when the data was made, so that no key or lease in it has expired.
    clock: Clock,
}

/// Today's server on a [`Site`], with an empty disk.
struct Server {
    app: App,
    _disk: TempDir,
}

impl Site {
    fn copy_of(release: &Release) -> Self {
        let manifest: Manifest = release.json("manifest.json");
        let folder = TempDir::new().unwrap();
        for (name, bytes) in files_in(&release.path("site")) {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        for name in &manifest.empty_folders {
            fs::create_dir_all(folder.path().join(name)).unwrap();
        }
        Self { folder, clock: Clock::stopped_at(manifest.made_at.parse().unwrap()), manifest }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    async fn serve(&self) -> Server {
        let disk = TempDir::new().unwrap();
        let settings = Settings::parse_from([
            "serve".into(),
            "--listen=127.0.0.1:0".into(),
            format!("--operator-token={}", self.manifest.tokens["operator"]),
            format!("--data-dir={}", disk.path().display()),
            format!("--bucket={}", self.path("bucket").display()),
            format!("--media-root={}", self.path("media").display()),
            format!("--domain-packs-dir={}", self.path("packs").display()),
        ]);
        let world = World { clock: self.clock.clone(), ..World::real() };
        Server { app: App::start(settings, world).await.unwrap(), _disk: disk }
    }

    /// The holder of the token with this name.
    fn client(&self, server: &Server, name: &str) -> Client {
        let anonymous = Client::new(format!("http://{}", server.app.address()));
        if name == "anonymous" { anonymous } else { anonymous.bearing(&self.manifest.tokens[name]) }
    }

    /// The mirror that today's server leaves once it has opened the bucket and shut down.
    async fn database_after_a_start(&self) -> SqliteFile {
        self.serve().await.app.shut_down().await.unwrap();
        SqliteFile::of(&fs::read(self.path(MIRROR)).unwrap())
    }
}

/// Every file beneath `folder`, by its path from there.
fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            files.insert(path.strip_prefix(folder).unwrap().to_owned(), fs::read(&path).unwrap());
        }
    }
    files
}

/// Names the first value that differs, since the answers are too long to print.
fn assert_same(path: &str, released: &Value, today: &Value) {
    match (released, today) {
        (Value::Object(released), Value::Object(today)) if released.keys().eq(today.keys()) => {
            for (key, value) in released {
                assert_same(&format!("{path}.{key}"), value, &today[key]);
            }
        }
        (Value::Array(released), Value::Array(today)) if released.len() == today.len() => {
            for (index, value) in released.iter().enumerate() {
                assert_same(&format!("{path}.{index}"), value, &today[index]);
            }
        }
        // An intake can now be ingested without being accepted first.
        (Value::Bool(false), Value::Bool(true)) if path.ends_with(".viewerCanIngest") => {}
        _ => assert!(released == today, "{path} was {released}, and is now {today}"),
    }
}

/// These columns of every row, as SQL literals.
fn rows_of(database: &SqliteFile, table: &str, columns: &[String]) -> Vec<String> {
    // The table's name keeps SQLite from reading a column that has gone as a string.
    let literals: Vec<_> = columns.iter().map(|column| format!("quote(\"{table}\".\"{column}\")")).collect();
    database.column(&format!("SELECT {} FROM \"{table}\" ORDER BY 1", literals.join(" || ', ' || ")))
}

/// A migration may add tables and columns. It may add rows only where the server does its own bookkeeping.
fn assert_holds(database: &SqliteFile, tables: BTreeMap<String, Table>) {
    for (name, table) in tables {
        let rows = rows_of(database, &name, &table.columns);
        if ["db_meta", "sqlite_sequence", "__diesel_schema_migrations"].contains(&name.as_str()) {
            let is_counter = |row: &&String| row.starts_with("'db_seq'") || row.starts_with("'log_seq'");
            for row in table.rows.iter().filter(|row| !is_counter(row)) {
                assert!(rows.contains(row), "{name} has lost {row}, and holds {rows:#?}");
            }
        } else {
            assert_eq!(rows, table.rows, "in the table {name}");
        }
    }
}

#[tokio::test]
async fn each_caller_gets_the_answers_that_the_release_gave() {
    for release in Release::all() {
        let site = Site::copy_of(&release);
        let server = site.serve().await;
        for caller in ["anonymous", "contributor", "read-only", "operator"] {
            let reply = site.client(&server, caller).send(&release.text("query.graphql"), json!({})).await;
            assert!(reply.body["data"].is_object(), "{reply:?}");
            assert_same(caller, &release.json(&format!("answers/{caller}.json")), &reply.body["data"]);
        }
        assert_eq!(site.client(&server, "revoked").send("{ logSeq }", json!({})).await.status, 401);
    }
}

#[tokio::test]
async fn every_row_of_every_table_is_restored_from_the_log() {
    for release in Release::all() {
        let site = Site::copy_of(&release);
        let stale_mirror = SqliteFile::of(&fs::read(site.path(MIRROR)).unwrap());
        assert!(stale_mirror.rows("idempotency_keys").is_empty(), "the last write must be in the log alone");
        assert_holds(&site.database_after_a_start().await, release.json("tables.json"));
        assert!(!site.path("bucket/db/conflicts").exists(), "the release's mirror was taken for another's");
    }
}

#[tokio::test]
async fn the_mirror_alone_is_enough_to_start_from() {
    for release in Release::all() {
        let site = Site::copy_of(&release);
        let mirror = SqliteFile::of(&fs::read(site.path(MIRROR)).unwrap());
        fs::remove_dir_all(site.path("bucket")).unwrap();
        fs::create_dir_all(site.path("bucket/db")).unwrap();
        fs::write(site.path(MIRROR), mirror.bytes()).unwrap();

        let mut tables: BTreeMap<String, Table> = release.json("tables.json");
        // A log that is seeded anew has a new identity.
        tables.remove("db_meta");
        for (name, table) in &mut tables {
            table.rows = rows_of(&mirror, name, &table.columns);
        }
        assert!(!tables["reciters"].rows.is_empty());
        assert_holds(&site.database_after_a_start().await, tables);
    }
}

#[tokio::test]
async fn every_recording_is_found_served_and_left_as_it_was() {
    for release in Release::all() {
        let site = Site::copy_of(&release);
        let server = site.serve().await;
        let operator = site.client(&server, "operator");
        for (route, digest) in &site.manifest.downloads {
            let response = operator.request(Method::GET, route).send().await.unwrap();
            assert_eq!(&hex::encode(Sha256::digest(response.bytes().await.unwrap())), digest, "{route}");
        }
        let passes = "mutation { libraryVerify { problems { currentPath } } libraryScan { pickedUp held { path } rootMissing } }";
        let nothing_amiss = json!({
            "libraryVerify": { "problems": [] },
            "libraryScan": { "pickedUp": 0, "held": [], "rootMissing": false },
        });
        assert_eq!(operator.query(passes).await, nothing_amiss);

        let files = files_in(&site.path("media"));
        for (name, bytes) in files_in(&release.path("site/media")) {
            assert!(files.get(&name) == Some(&bytes), "{} has changed or gone", name.display());
        }
    }
}

#[tokio::test]
async fn work_that_the_release_began_can_be_finished() {
    for release in Release::all() {
        let site = Site::copy_of(&release);
        let server = site.serve().await;
        let operator = site.client(&server, "operator");

        let write = &site.manifest.keyed_write;
        let retry = operator.graphql(write["query"].as_str().unwrap(), json!({}));
        let retry = retry.header("idempotency-key", write["key"].as_str().unwrap());
        let answer: Value = retry.send().await.unwrap().json().await.unwrap();
        assert_eq!(answer["errors"][0]["extensions"]["reason"], "ALREADY_APPLIED", "{answer}");

        let run = &site.manifest.unfinished_run;
        let worker = site.client(&server, "worker");
        let completed = worker.ok(run["query"].as_str().unwrap(), run["variables"].clone()).await;
        assert_eq!(completed["runComplete"]["status"], "COMPLETED");

        let trash = operator.query("{ mediaItems(filter: { state: TRASHED }) { nodes { id sha256 } } }").await;
        let item = &trash["mediaItems"]["nodes"][0];
        let restore = "mutation($id: ID!) { mediaItemRestore(id: $id) { operation { state } } }";
        let restored = operator.ok(restore, json!({ "id": item["id"] })).await;
        assert_eq!(restored["mediaItemRestore"]["operation"]["state"], "COMPLETED");
        let bytes = fs::read(site.path("media/live/trashed.wav")).unwrap();
        assert_eq!(item["sha256"], hex::encode(Sha256::digest(bytes)));
    }
}

#[tokio::test]
async fn years_later_a_write_joins_the_old_log_and_both_survive_a_crash() {
    for release in Release::all() {
        let site = Site::copy_of(&release);
        site.clock.advance(Duration::from_secs(3 * 365 * 24 * 60 * 60));
        let server = site.serve().await;
        site.client(&server, "operator").add_reciter("written_later").await;
        drop(server);

        let released: Value = release.json("answers/operator.json");
        let mut expected = texts(&released["reciters"]["nodes"], "slug");
        expected.push("written_later".into());
        let server = site.serve().await;
        assert_eq!(site.client(&server, "read-only").reciter_slugs().await, expected);
    }
}

#[test]
fn the_backup_commands_read_the_bucket() {
    for release in Release::all() {
        let site = Site::copy_of(&release);
        for arguments in [&["list"][..], &["verify"], &["restore", "--output=restored.db"]] {
            let mut command = inspector(site.folder.path());
            let output = command.arg("backup").args(arguments).arg("--bucket=bucket").output().unwrap();
            assert!(output.status.success(), "{arguments:?}: {output:?}");
        }
        assert_holds(&SqliteFile::of(&fs::read(site.path("restored.db")).unwrap()), release.json("tables.json"));
    }
}
