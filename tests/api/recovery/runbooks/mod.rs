//! Every runbook in the manual, run as it is written while clients write.

pub mod manual;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use inspector::internals::Timestamp;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use self::manual::Runbook;
use super::*;

const ROLLING_DEPLOY: &str = "Rolling deploys";
const UNDOING: &str = "Undoing a mistake";
const DAILY_COPY: &str = "Going back to a daily copy";
const DAMAGE_WITH_SERVER: &str = "A damaged log while a server runs";
const DAMAGE_WITH_DISK: &str = "A damaged log with no server";
const DAMAGE_WITH_MIRROR: &str = "A damaged log with no server and no disk";
const PUT_BACK: &str = "The bucket was put back, emptied or swapped";
const PYTHON: &str = "Moving from the Python service, and back";
/// Its test needs Litestream, and is under `interop`.
pub const WITHOUT_INSPECTOR: &str = "Restoring without Inspector";

/// A bucket, the host that the operator is on, and clients that write to whichever server was started last.
struct Site {
    folder: TempDir,
    host: PathBuf,
    variables: BTreeMap<&'static str, String>,
    server: Option<Process>,
    client: Arc<Mutex<Option<Client>>>,
    acknowledged: Arc<Mutex<Vec<String>>>,
    writers: JoinSet<()>,
}

impl Site {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let mut site = Self {
            variables: [("INSPECTOR_BUCKET", folder.path().join("bucket").display().to_string())].into(),
            host: PathBuf::new(),
            folder,
            server: None,
            client: Arc::default(),
            acknowledged: Arc::default(),
            writers: JoinSet::new(),
        };
        site.move_to_host("first");
        for writer in 0..2 {
            let client = site.client.clone();
            let acknowledged = site.acknowledged.clone();
            site.writers.spawn(async move {
                for number in 0.. {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                    let Some(client) = client.lock().clone() else { continue };
                    let slug = format!("writer_{writer}_{number}");
                    if client.try_send(ADD_RECITER, reciter_input(&slug)).await.is_ok_and(|reply| reply.code() == "ok")
                    {
                        acknowledged.lock().push(slug);
                    }
                }
            });
        }
        site
    }

    async fn busy() -> Self {
        let mut site = Self::new();
        site.serve("inspector serve").await;
        site
    }

    fn move_to_host(&mut self, name: &str) {
        self.host = self.folder.path().join(name);
        fs::create_dir(&self.host).unwrap();
    }

    fn in_bucket(&self, key: &str) -> PathBuf {
        self.folder.path().join("bucket").join(key)
    }

    fn shell(&self, script: &str) -> Command {
        let mut shell = shell(script, inspector(&self.host).envs(&self.variables));
        if let Some(server) = &self.server {
            shell.env("PID", server.pid().as_raw_nonzero().to_string()).env("INSPECTOR_URL", &server.url);
        }
        shell
    }

    async fn try_run(&self, script: &str) -> Ran {
        let mut shell = self.shell(script);
        tokio::task::spawn_blocking(move || shell.output().unwrap().into()).await.unwrap()
    }

    /// Runs a block that ends by stopping the server.
    async fn run_and_stop(&mut self, script: &str) -> String {
        assert!(script.contains("kill -TERM"), "{script}");
        let printed = self.try_run(script).await.ok();
        assert!(self.stop().terminate().await.success());
        printed
    }

    /// Clients let go of the server first, since its port may soon be another test's.
    fn stop(&mut self) -> Process {
        *self.client.lock() = None;
        self.server.take().unwrap()
    }

    /// Starts a server, and returns once it has acknowledged writes. Any earlier one is still `$PID`.
    async fn start_beside(&self, script: &str) -> Process {
        let server = Process::serve(&mut self.shell(&format!("exec {script}"))).await;
        *self.client.lock() = Some(server.operator());
        self.more_writes().await;
        server
    }

    async fn serve(&mut self, script: &str) {
        self.server = Some(self.start_beside(script).await);
    }

    async fn more_writes(&self) {
        let before = self.acknowledged.lock().len();
        eventually("writes are acknowledged", async || self.acknowledged.lock().len() >= before + 12).await;
    }

    fn acknowledged(&self) -> Vec<String> {
        self.acknowledged.lock().clone()
    }

    fn reciters_in(&self, file: impl AsRef<Path>) -> Vec<String> {
        SqliteFile::of(&fs::read(self.host.join(file)).unwrap()).column(RECITERS)
    }

    /// Changes a byte of the second write's slot.
    fn damage_the_log(&self) {
        let path = self.in_bucket(&slot(4));
        let mut bytes = fs::read(&path).unwrap();
        bytes[200] ^= 1;
        fs::write(path, bytes).unwrap();
    }

    /// Crashes the server. A new one with nothing but the bucket must have every acknowledged write, except those in
    /// `dropped`.
    async fn assert_nothing_lost(mut self, dropped: &[String]) {
        self.writers.shutdown().await;
        drop(self.stop());
        self.move_to_host("last");
        let server = Process::serve(inspector(&self.host).envs(&self.variables)).await;
        let mut expected = self.acknowledged();
        expected.retain(|slug| !dropped.contains(slug));
        server.operator().assert_has_reciters(&expected).await;
    }

    /// Runs the block that writes `dropped.db`. Returns what that has and the server has not, which must be as many
    /// as the last count in `printed`.
    async fn fetch_dropped(&mut self, script: &str, printed: &str) -> Vec<String> {
        let number_after = |words| printed.rsplit_once(words).unwrap().1.split([' ', '`']).next().unwrap().to_owned();
        self.variables.insert("LAST", number_after("rollback --seq "));
        self.try_run(script).await.ok();
        let served = self.server.as_ref().unwrap().operator().reciter_slugs().await;
        let mut dropped = self.reciters_in("dropped.db");
        dropped.retain(|slug| !served.contains(slug));
        assert_eq!(dropped.len().to_string(), number_after("It drops "), "{printed}");
        dropped
    }
}

#[test]
fn every_runbook_has_a_test() {
    let tested = [
        ROLLING_DEPLOY,
        UNDOING,
        DAILY_COPY,
        DAMAGE_WITH_SERVER,
        DAMAGE_WITH_DISK,
        DAMAGE_WITH_MIRROR,
        PUT_BACK,
        PYTHON,
        WITHOUT_INSPECTOR,
    ];
    assert_eq!(manual::runbooks().map(|(heading, _)| heading).collect::<Vec<_>>(), tested);
}

#[tokio::test]
async fn a_rolling_deploy() {
    let mut runbook = Runbook::named(ROLLING_DEPLOY);
    let mut site = Site::busy().await;
    site.move_to_host("second");
    let new = site.start_beside(runbook.next_block()).await;
    site.run_and_stop(runbook.next_block()).await;
    site.server = Some(new);
    site.assert_nothing_lost(&[]).await;
}

#[tokio::test]
async fn undoing_a_mistake() {
    let mut runbook = Runbook::named(UNDOING);
    let mut site = Site::busy().await;
    let good = site.acknowledged();
    tokio::time::sleep(Duration::from_millis(2)).await;
    site.variables.insert("WHEN", Timestamp::from(jiff::Timestamp::now()).to_string());
    site.more_writes().await;
    site.server.as_ref().unwrap().operator().add_reciter("mistake").await;

    assert!(site.try_run(runbook.next_block()).await.ok().contains("acknowledged commits"));
    assert!(!site.reciters_in("look.db").contains(&"mistake".into()));
    site.more_writes().await;
    let printed = site.run_and_stop(runbook.next_block()).await;
    site.serve(runbook.next_block()).await;
    let dropped = site.fetch_dropped(runbook.next_block(), &printed).await;
    assert!(dropped.contains(&"mistake".into()) && !good.iter().any(|slug| dropped.contains(slug)), "{dropped:?}");
    site.assert_nothing_lost(&dropped).await;
}

#[tokio::test]
async fn going_back_to_a_daily_copy() {
    let mut runbook = Runbook::named(DAILY_COPY);
    let mut site = Site::busy().await;
    let day = || {
        let mut names = fs::read_dir(site.in_bucket("db")).unwrap().map(|entry| entry.unwrap().file_name());
        names.find_map(|name| Some(name.to_str()?.strip_prefix("inspector-")?.strip_suffix(".db")?.to_owned()))
    };
    eventually("there is a daily copy", async || day().is_some()).await;
    let day = day().unwrap();
    site.variables.insert("DAY", day);
    site.server.as_ref().unwrap().operator().add_reciter("mistake").await;

    let printed = site.run_and_stop(runbook.next_block()).await;
    site.serve(runbook.next_block()).await;
    let dropped = site.fetch_dropped(runbook.next_block(), &printed).await;
    assert!(dropped.contains(&"mistake".into()));
    site.assert_nothing_lost(&dropped).await;
}

#[tokio::test]
async fn a_damaged_log_while_a_server_runs() {
    let mut runbook = Runbook::named(DAMAGE_WITH_SERVER);
    let site = Site::busy().await;
    site.damage_the_log();
    site.try_run("inspector backup verify").await.fails(1, "run `inspector backup snapshot`");
    let printed = site.try_run(runbook.next_block()).await.ok();
    assert!(printed.contains(&format!("no longer needed for a start\n  {}", slot(4))), "{printed}");
    site.more_writes().await;
    site.assert_nothing_lost(&[]).await;
}

#[tokio::test]
async fn a_damaged_log_after_a_crash() {
    let mut runbook = Runbook::named(DAMAGE_WITH_DISK);
    let mut site = Site::busy().await;
    site.damage_the_log();
    site.more_writes().await;
    drop(site.stop());
    site.try_run("inspector serve").await.fails(1, &slot(4));
    let printed = site.try_run(runbook.next_block()).await.ok();
    assert_eq!(printed.matches("It drops 0 acknowledged commits").count(), 2, "{printed}");
    site.serve(runbook.next_block()).await;
    site.assert_nothing_lost(&[]).await;
}

#[tokio::test]
async fn a_damaged_log_after_a_shutdown_that_took_the_disk() {
    let mut runbook = Runbook::named(DAMAGE_WITH_MIRROR);
    let mut site = Site::busy().await;
    site.damage_the_log();
    site.run_and_stop(r#"kill -TERM "$PID""#).await;
    site.move_to_host("second");
    site.try_run("inspector serve").await.fails(1, &slot(4));
    let printed = site.try_run(runbook.next_block()).await.ok();
    assert_eq!(printed.matches("It drops 0 acknowledged commits").count(), 2, "{printed}");
    site.serve(runbook.next_block()).await;
    site.assert_nothing_lost(&[]).await;
}

#[tokio::test]
async fn a_bucket_that_was_put_back() {
    let mut runbook = Runbook::named(PUT_BACK);
    let mut site = Site::busy().await;
    site.run_and_stop(r#"kill -TERM "$PID""#).await;
    site.try_run(r#"cp -R "$INSPECTOR_BUCKET" older"#).await.ok();
    site.serve("inspector serve --fence-check-interval 200ms").await;
    site.try_run(r#"mv "$INSPECTOR_BUCKET" newer; mv older "$INSPECTOR_BUCKET""#).await.ok();

    let anonymous = site.server.as_ref().unwrap().anonymous();
    eventually("it stops serving", async || anonymous.health().await.status == 503).await;
    let error = anonymous.health().await.body["error"].as_str().unwrap().to_owned();
    let kept = advice(&error).strip_prefix("import --force --from ").unwrap();
    site.variables.insert("KEPT", kept.trim_matches('\'').into());
    site.run_and_stop(runbook.next_block()).await;
    site.serve(runbook.next_block()).await;
    site.assert_nothing_lost(&[]).await;
}

#[tokio::test]
async fn moving_from_python_and_back() {
    let mut runbook = Runbook::named(PYTHON);
    let mut site = Site::new();
    let mirror = site.in_bucket("db/inspector.db");
    let python_writes = |site: &Site, file: SqliteFile, slug: &str| {
        let file = file.with(&format!(
            "INSERT INTO reciters (reciter_id, name_en) VALUES ('{slug}', 'Reciter');
             UPDATE db_meta SET value = value + 1 WHERE key = 'db_seq'"
        ));
        fs::write(&mirror, file.bytes()).unwrap();
        site.acknowledged.lock().push(slug.into());
    };
    fs::create_dir_all(site.in_bucket("db")).unwrap();
    python_writes(&site, SqliteFile::version_25(), "python_first");
    site.serve(runbook.next_block()).await;
    site.run_and_stop(runbook.next_block()).await;
    let handed_back = site.reciters_in(&mirror);
    assert!(site.acknowledged().iter().all(|slug| handed_back.contains(slug)));
    python_writes(&site, SqliteFile::of(&fs::read(&mirror).unwrap()), "python_again");
    site.serve(runbook.next_block()).await;
    site.assert_nothing_lost(&[]).await;
}
