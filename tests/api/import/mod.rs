//! `inspector import`, run as the real command on copies of `tests/stores`.

mod files;
mod stores;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::support::*;

/// A folder that has the stores in `stores/`, and gets a bucket in the default place.
struct Site(TempDir);

struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl Site {
    fn new() -> Self {
        let site = Self(TempDir::new().unwrap());
        let originals = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
        for original in files_in(&originals.join("stores")) {
            let copy = site.0.path().join(original.strip_prefix(&originals).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(original, copy).unwrap();
        }
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Replaces the first `old` in one of the stores' files.
    fn edit(&self, file: &str, old: &str, new: &str) {
        let path = self.path("stores").join(file);
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains(old), "{file} lacks {old}");
        fs::write(path, text.replacen(old, new, 1)).unwrap();
    }

    fn command(&self) -> Command {
        inspector(self.0.path())
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        let output = self.command().args(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    /// What a successful import prints.
    fn import(&self, flags: &[&str]) -> String {
        let ran = self.run(&[&["import"], flags].concat());
        assert_eq!(ran.code, 0, "{}{}", ran.out, ran.err);
        ran.out
    }

    /// The message of an import that must be refused and leave the bucket as it was.
    fn refused(&self, flags: &[&str]) -> String {
        let before = self.bucket();
        let ran = self.run(&[&["import"], flags].concat());
        assert_eq!(ran.code, 2, "{}{}", ran.out, ran.err);
        assert!(self.bucket() == before, "the refusal changed the bucket");
        ran.err
    }

    fn bucket(&self) -> Vec<(Vec<u8>, PathBuf)> {
        files_in(&self.path("inspector-data/bucket")).into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect()
    }

    fn mirror(&self) -> SqliteFile {
        SqliteFile::of(&fs::read(self.path("inspector-data/bucket/db/inspector.db")).unwrap())
    }

    /// Every imported row, with the time of the import spelled `NOW`.
    fn rows(&self) -> String {
        let mirror = self.mirror();
        let now = mirror.column("SELECT last_seen FROM users").remove(0);
        let tables = mirror.tables().into_iter().filter(|table| table != "db_meta" && !table.starts_with("__"));
        let rows = |table: String| mirror.rows(&table).into_iter().map(move |row| format!("{table} {row}\n"));
        tables.flat_map(rows).collect::<String>().replace(&now, "NOW")
    }
}

#[tokio::test]
async fn force_supersedes_a_running_server_and_what_it_replaced_can_be_restored() {
    let site = Site::new();
    let server = Process::serve(&mut site.command()).await;
    server.operator().add_reciter("replaced").await;
    assert!(site.run(&["import", "--from=stores"]).err.contains("already holds a database; pass --force"));
    assert_eq!(site.run(&["import", "--from=stores", "--dry-run"]).code, 2);
    site.import(&["--from=stores", "--dry-run", "--force"]);
    server.operator().add_reciter("undisturbed").await;

    assert!(site.import(&["--from=stores", "--force"]).contains("at db_seq 3. Restart any server"));
    assert_ne!(server.operator().try_add_reciter("too_late").await.code(), "ok");
    drop(server);
    assert_eq!(Process::serve(&mut site.command()).await.operator().reciter_slugs().await, ["first_reciter"]);
    assert_eq!(site.run(&["backup", "restore", "--seq=2", "--output=before.db"]).code, 0);
    let before = SqliteFile::of(&fs::read(site.path("before.db")).unwrap());
    assert_eq!(before.column("SELECT reciter_id FROM reciters ORDER BY 1"), ["replaced", "undisturbed"]);
}

#[tokio::test]
async fn force_revives_no_revoked_token_and_reuses_no_log_seq() {
    let site = Site::new();
    let server = Process::serve(&mut site.command()).await;
    let made =
        server.operator().query(r#"mutation { tokenCreate(input: { name: "N" }) { secret token { id } } }"#).await;
    assert_eq!(site.run(&["backup", "restore", "--output=old.db"]).code, 0);
    let revoke = "mutation($id: ID!) { tokenRevoke(id: $id) { __typename } }";
    server.operator().ok(revoke, made["tokenCreate"]["token"].clone()).await;
    server.operator().add_reciter("replaced").await;
    let last = server.operator().query("{ logSeq }").await["logSeq"].as_i64().unwrap();
    drop(server);

    site.import(&["--from=old.db", "--force"]);
    let server = Process::serve(&mut site.command()).await;
    let holder = server.operator().bearing(made["tokenCreate"]["secret"].as_str().unwrap());
    assert_eq!(holder.send("{ dbSeq }", json!({})).await.code(), "UNAUTHENTICATED");
    server.operator().add_reciter("later").await;
    assert_eq!(server.operator().query("{ logSeq }").await["logSeq"], last + 1);
}

#[test]
fn a_source_that_holds_no_site_is_refused() {
    let site = Site::new();
    fs::write(site.path("empty.db"), "").unwrap();
    fs::write(site.path("blank.db"), SqliteFile::of(&[]).with("CREATE TABLE t (a); DROP TABLE t").bytes()).unwrap();
    fs::write(site.path("other.db"), SqliteFile::of(&[]).with("CREATE TABLE t (a)").bytes()).unwrap();
    fs::write(site.path("cut.db"), &SqliteFile::version_25().bytes()[..50_000]).unwrap();
    fs::create_dir_all(site.path("unrelated/activity")).unwrap();
    fs::write(site.path("unrelated/activity/state.json"), r#"{"lastRun":"today"}"#).unwrap();
    let cases = [
        ("--from=unrelated", "hold no role, catalogue entry or event"),
        ("--dry-run", "bucket does not exist"),
        ("--from=nowhere", "nowhere does not exist"),
        ("--from=.", "holds no JSON store"),
        ("--from=stores/catalog", "holds no JSON store"),
        ("--from=stores/catalog/reciter_catalog.json", "give the folder"),
        ("--from=empty.db", "not a SQLite file"),
        ("--from=blank.db", "it has no tables"),
        ("--from=other.db", "schema version 0"),
        ("--from=cut.db", "cut.db cannot be imported"),
    ];
    for (flag, expected) in cases {
        let message = site.refused(&[flag]);
        assert!(message.contains(expected), "{flag}: {message}");
    }
    assert!(!site.path("inspector-data").exists());
}
