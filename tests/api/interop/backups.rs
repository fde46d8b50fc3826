use inspector::internals::{Condition, Timestamp};
use parking_lot::Mutex;
use tempfile::TempDir;

use super::Minio;
use crate::{
    recovery::{
        Ran,
        runbooks::{WITHOUT_INSPECTOR, manual::Runbook},
    },
    support::*,
};

impl Minio {
    async fn backup(&self, folder: &TempDir, arguments: &[&str]) -> Ran {
        let mut command = inspector(folder.path());
        self.aim(&mut command).arg("backup").args(arguments);
        tokio::task::spawn_blocking(move || command.output().unwrap().into()).await.unwrap()
    }

    async fn keys(&self, prefix: &str) -> Vec<String> {
        self.bucket.list(prefix, None).await.unwrap().into_iter().map(|entry| entry.key).collect()
    }

    /// The reciters in the newest state, on every byte of which we and Litestream must agree.
    async fn reciters_by_both(&self, folder: &TempDir) -> Vec<String> {
        self.backup(folder, &["restore", "--force", "--output=ours.db"]).await.ok();
        let theirs = self.restored_by_litestream();
        assert!(std::fs::read(folder.path().join("ours.db")).unwrap() == theirs.bytes(), "Litestream's file differs");
        theirs.column("SELECT reciter_id FROM reciters ORDER BY 1")
    }
}

#[tokio::test]
#[ignore = "needs MinIO and Litestream"]
async fn a_mistake_is_undone_under_a_busy_server_and_after_pruning_litestream_agrees() {
    let (minio, folder, mistakes) = (Minio::new().await, TempDir::new().unwrap(), Mutex::new(Vec::new()));
    let (server, _disk) = minio.serve().await;
    server.operator().add_reciter("kept").await;
    let operator = server.operator();
    tokio::join!(operator.write_until_refused("mistake", 4, &mistakes), async {
        eventually("it is busy", async || mistakes.lock().len() > 20).await;
        minio.backup(&folder, &["rollback", "--seq=1"]).await.ok();
    });
    assert_eq!(server.anonymous().health().await.status, 503);
    assert_eq!(minio.reciters_by_both(&folder).await, ["kept"]);

    // In this process, so that days can pass.
    let builder = TestApp::builder().at(&Timestamp::from(jiff::Timestamp::now()).to_string());
    let (app, _disk) = builder.clone().flag("--retain=1h").start_on(minio.bucket.clone()).await;
    let operator = Client::new(format!("http://{}", app.address())).bearing(OPERATOR_TOKEN);
    operator.add_reciter("later").await;
    builder.clock.advance(std::time::Duration::from_secs(24 * 60 * 60));
    // Three fences, and the slot of the one snapshot that is left.
    eventually("it prunes", async || minio.keys("db/log/0000/").await.len() == 4).await;
    assert_eq!(minio.keys("db/log/0009/").await.len(), 1);
    operator.add_reciter("latest").await;
    assert_eq!(minio.reciters_by_both(&folder).await, ["kept", "later", "latest"]);
    minio.backup(&folder, &["verify"]).await.ok();
    assert!(minio.backup(&folder, &["list"]).await.ok().contains("Daily copies"));
}

#[tokio::test]
#[ignore = "needs MinIO and Litestream"]
async fn litestream_follows_a_rollback_above_a_damaged_log() {
    let (minio, folder) = (Minio::new().await, TempDir::new().unwrap());
    let (server, _disk) = minio.serve().await;
    for slug in ["kept", "damaged", "beyond"] {
        server.operator().add_reciter(slug).await;
    }
    drop(server);
    let key = &minio.keys("db/log/0000/").await[2];
    minio.bucket.put(key, Vec::new().into(), Condition::Always).await.unwrap();
    let verified = minio.backup(&folder, &["verify"]).await;
    assert!(verified.code == 1 && verified.err.contains(key) && verified.err.contains("--seq 1"), "{verified:?}");
    minio.backup(&folder, &["rollback", "--seq=1"]).await.ok();
    minio.serve().await.0.operator().add_reciter("later").await;
    assert_eq!(minio.reciters_by_both(&folder).await, ["kept", "later"]);
}

#[tokio::test]
#[ignore = "needs MinIO and Litestream"]
async fn the_runbook_for_restoring_without_inspector() {
    let minio = Minio::new().await;
    let folder = TempDir::new().unwrap();
    let acknowledged = Mutex::new(Vec::new());
    let (server, _disk) = minio.serve().await;
    let operator = server.operator();
    let (_, expected) = tokio::join!(operator.write_until_refused("flowing", 2, &acknowledged), async {
        eventually("it is busy", async || acknowledged.lock().len() > 20).await;
        let expected = acknowledged.lock().clone();
        let mut runbook = Runbook::named(WITHOUT_INSPECTOR);
        let mut restore = shell(runbook.next_block(), minio.aim(&mut inspector(folder.path())));
        tokio::task::spawn_blocking(move || Ran::from(restore.output().unwrap()).ok()).await.unwrap();
        drop(server);
        expected
    });
    let restored = SqliteFile::of(&std::fs::read(folder.path().join("inspector.db")).unwrap());
    let restored = restored.column("SELECT reciter_id FROM reciters");
    assert!(expected.iter().all(|slug| restored.contains(slug)));
}
