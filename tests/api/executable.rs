//! The real `inspector` command.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use parking_lot::Mutex;
use reqwest::Method;
use tempfile::TempDir;

use crate::{reports::layouts::VERSION_35, support::*};

#[test]
fn schema_graphql_is_current() {
    let printed = inspector(TempDir::new().unwrap().path()).arg("schema").output().unwrap().stdout;
    let committed = include_bytes!("../../schema.graphql");
    assert!(printed == committed, "run `cargo run -- schema > schema.graphql`");
}

#[tokio::test]
async fn the_first_run_needs_no_set_up_and_keeps_its_files_private() {
    let folder = TempDir::new().unwrap();
    let serve = async || Process::serve(inspector(folder.path()).env_remove("INSPECTOR_OPERATOR_TOKEN")).await;
    let server = serve().await;
    let data = folder.path().join("inspector-data");
    let token = fs::read_to_string(data.join("operator-token")).unwrap();
    server.anonymous().bearing(token.trim()).add_reciter("husary").await;
    eventually("the first mirror", async || data.join("bucket/db/inspector.db").exists()).await;
    let mode = |name| fs::metadata(data.join(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [".", "operator-token", "inspector.db", "inspector.db-wal", "bucket/db/inspector.db"].map(mode),
        [0o700, 0o600, 0o600, 0o600, 0o600]
    );
    let root = server.anonymous().request(Method::GET, "/").send().await.unwrap();
    assert_eq!(root.headers()["location"], "/graphiql");
    let page = server.anonymous().request(Method::GET, "/graphiql").send().await.unwrap();
    assert!(page.text().await.unwrap().contains("graphiql"));

    assert!(server.terminate().await.success());
    let mirror = SqliteFile::of(&fs::read(data.join("bucket/db/inspector.db")).unwrap());
    assert_eq!(mirror.column("SELECT reciter_id FROM reciters"), ["husary"]);
    assert_eq!(serve().await.anonymous().bearing(token.trim()).reciter_slugs().await, ["husary"]);
}

/// Kills a server under load, then starts another with nothing but the bucket.
pub async fn survives_kill_9(with_bucket: impl Fn(&mut Command) -> &mut Command) {
    let acknowledged = Mutex::new(Vec::new());
    for round in 0..3 {
        let disk = TempDir::new().unwrap();
        let server = Process::serve(with_bucket(&mut inspector(disk.path()))).await;
        let operator = server.operator();
        let before = acknowledged.lock().clone();
        operator.assert_has_reciters(&before).await;
        let prefix = format!("round_{round}");
        tokio::join!(operator.write_until_refused(&prefix, 8, &acknowledged), async {
            eventually("it is under load", async || acknowledged.lock().len() > before.len() + 60).await;
            drop(server);
        });
    }
}

#[tokio::test]
async fn every_acknowledged_write_survives_kill_9_and_the_loss_of_the_disk() {
    let bucket = TempDir::new().unwrap();
    survives_kill_9(|command| command.env("INSPECTOR_BUCKET", bucket.path())).await;
}

#[tokio::test]
async fn a_start_that_cannot_succeed_ends_in_one_sentence() {
    let folder = TempDir::new().unwrap();
    let other = TempDir::new().unwrap();
    let running = Process::serve(&mut inspector(folder.path())).await;
    fs::write(other.path().join("file"), "not a database, nor a directory").unwrap();
    let busy = format!("--listen={}", running.url.trim_start_matches("http://"));
    let cases = [
        (&folder, "--graphiql", 1, "is locked by another Inspector"),
        (&other, busy.as_str(), 1, "cannot listen on"),
        (&other, "--bucket=file", 1, "cannot create the directory file"),
        (&other, "--bucket=s3://site", 1, "no S3 credentials were found"),
        (&other, "--db-path=file", 1, "file cannot be used"),
        (&other, "--operator-token=short", 2, "24 or more"),
    ];
    for (folder, flag, code, expected) in cases {
        let output =
            inspector(folder.path()).env("AWS_ENDPOINT_URL", &running.url).args(["serve", flag]).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(message.contains(expected) && message.lines().count() == 1, "{flag}: {message}");
        assert_eq!(output.status.code(), Some(code), "{flag}");
    }
    assert_eq!(fs::read_to_string(other.path().join("file")).unwrap(), "not a database, nor a directory");
    running.operator().add_reciter("undisturbed").await;
}

/// The log of a server that adopts `file` and takes a write.
async fn log_of_adopting(file: SqliteFile) -> String {
    let folder = TempDir::new().unwrap();
    let mirror = folder.path().join("inspector-data/bucket/db/inspector.db");
    fs::create_dir_all(mirror.parent().unwrap()).unwrap();
    fs::write(mirror, file.bytes()).unwrap();
    let log = folder.path().join("log");
    let server = Process::serve(inspector(folder.path()).stderr(fs::File::create(&log).unwrap())).await;
    server.operator().add_reciter("husary").await;
    fs::read_to_string(log).unwrap()
}

#[tokio::test]
async fn a_database_above_the_newest_known_version_opens_with_a_warning() {
    for (version, is_warned_of) in [(35, false), (36, true)] {
        let file = SqliteFile::version_25().with(VERSION_35).with(&format!("PRAGMA user_version = {version}"));
        let log = log_of_adopting(file).await;
        assert_eq!(log.contains(&format!("is at schema version {version}")), is_warned_of, "{log}");
    }
}

#[tokio::test]
async fn the_log_names_a_channel_that_starts_as_owners_only() {
    let channel = "INSERT INTO channels (slug, short, name) VALUES ('everyayah', 'ea', 'EveryAyah');";
    let log = log_of_adopting(SqliteFile::version_25().with(VERSION_35).with(channel)).await;
    assert!(log.lines().any(|line| line.contains("for owners only") && line.contains("everyayah")), "{log}");
}

#[tokio::test]
async fn a_throwaway_keeps_nothing_and_graphiql_can_be_removed() {
    let folder = TempDir::new().unwrap();
    for _ in 0..2 {
        let mut command = inspector(folder.path());
        let server =
            Process::serve(command.env("INSPECTOR_DB_PATH", ":memory:").env("INSPECTOR_GRAPHIQL", "false")).await;
        server.operator().add_reciter("husary").await;
        assert_eq!(server.anonymous().request(Method::GET, "/graphiql").send().await.unwrap().status(), 404);
    }
    assert!(!folder.path().join("inspector-data/bucket").exists());
}
