//! Kills a server at each of its calls to the bucket while it uploads, copies, evicts, purges and collects.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    time::Duration,
};

use anyhow::Result;
use inspector::internals::{App, Blob, Bucket, Condition, DirectoryBucket, Entry, Object, Put, collect_objects, evict};
use tokio_util::sync::CancellationToken;

use super::{cache::in_bucket, *};

/// Lets so many steps through. Each call is two steps, before and after it takes effect. None after them ever returns.
struct Fuse {
    bucket: Arc<dyn Bucket>,
    steps_left: AtomicI64,
    blown: CancellationToken,
}

impl Fuse {
    async fn step(&self) {
        if self.steps_left.fetch_sub(1, SeqCst) <= 0 {
            self.blown.cancel();
            std::future::pending().await
        }
    }

    async fn change<T>(&self, call: impl Future<Output = T>) -> T {
        self.step().await;
        let outcome = call.await;
        self.step().await;
        outcome
    }
}

#[async_trait::async_trait]
impl Bucket for Fuse {
    async fn get(&self, key: &str) -> Result<Option<Object>> {
        // This is the last call before a file is evicted.
        if key.starts_with("media/") {
            self.step().await;
        }
        self.bucket.get(key).await
    }

    async fn put(&self, key: &str, body: Blob, condition: Condition) -> Result<Put> {
        self.change(self.bucket.put(key, body, condition)).await
    }

    async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<Entry>> {
        self.bucket.list(prefix, after).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.change(self.bucket.delete(key)).await
    }
}

fn operator_of(app: &App) -> Client {
    Client::new(format!("http://{}", app.address())).bearing(OPERATOR_TOKEN)
}

/// Notes each recording that the server has promised to keep, as an id and its bytes.
async fn work(app: &App, builder: &Builder, root: &std::path::Path, promised: &mut Vec<(Value, Vec<u8>)>) {
    let operator = operator_of(app);
    let library = app.library().unwrap();
    for (id, bytes) in [(FIRST, wav(1)), (SECOND, wav(2))] {
        let (status, mut answer) = upload(&operator, &format!("{id}/a.wav"), bytes.clone()).await;
        assert_eq!(status, 201);
        promised.push((answer["mediaItem"]["id"].take(), bytes));
    }

    fs::write(root.join("theirs.wav"), wav(3)).unwrap();
    let theirs = operator.ok(SUBMIT_PATH, json!({ "path": "theirs.wav" })).await["it"]["mediaItem"]["id"].take();
    let pending = "{ library { bucketCopy { pendingCount } } }";
    eventually("it is copied", async || operator.query(pending).await["library"]["bucketCopy"]["pendingCount"] == 0)
        .await;
    // A query can see a commit whose push is still on its way.
    app.db().unwrap().write_durably(|_| Ok(())).await.unwrap();
    promised.push((theirs, wav(3)));
    evict(&library).await.unwrap();

    let id = promised[1].0.clone();
    operator
        .query(&format!(
            "mutation {{ runsCancel(filter: {{}}) {{ __typename }} mediaItemTrash(id: {id}) {{ __typename }} }}"
        ))
        .await;
    promised.remove(1);
    operator.query(&format!("mutation {{ mediaItemPurge(id: {id}) {{ __typename }} }}")).await;
    collect_objects(&library).await.unwrap();
    builder.clock.advance(Duration::from_secs(8 * 86_400));
    assert_eq!(collect_objects(&library).await.unwrap(), 1);
}

/// Returns whether the work was cut short.
async fn crash_after(steps: i64, bucket: Arc<dyn Bucket>) -> bool {
    let builder = in_bucket().flag("--prepare-jobs=0").flag("--retain=7d");
    let fuse = Arc::new(Fuse { bucket: bucket.clone(), steps_left: i64::MAX.into(), blown: CancellationToken::new() });
    let (app, disk) = builder.clone().flag("--media-cache-size=0").start_on(fuse.clone()).await;
    fuse.steps_left.store(steps, SeqCst);
    let mut promised = Vec::new();
    let was_cut_short =
        fuse.blown.run_until_cancelled(work(&app, &builder, &disk.path().join("media"), &mut promised)).await.is_none();
    drop((app, disk));

    let (app, disk) = builder.clone().start_on(bucket).await;
    let operator = operator_of(&app);
    // Whatever the crash left for the collector must not include a recording that was promised.
    for _ in 0..2 {
        collect_objects(&app.library().unwrap()).await.unwrap();
        builder.clock.advance(Duration::from_secs(8 * 86_400));
    }
    for (id, bytes) in promised {
        // A trashing that the crash cut short may still be moving it.
        eventually(&format!("{id} is back after {steps} steps"), async || {
            assert_eq!(
                operator.query("mutation { libraryRestore { lost { id } } }").await["libraryRestore"]["lost"],
                json!([])
            );
            let item = operator.query(&format!("{{ node(id: {id}) {{ ... on MediaItem {{ currentPath }} }} }}")).await;
            fs::read(disk.path().join("media").join(item["node"]["currentPath"].as_str().unwrap())).ok().as_ref()
                == Some(&bytes)
        })
        .await;
    }
    was_cut_short
}

pub async fn keeps_every_acknowledged_recording(mut new_bucket: impl AsyncFnMut() -> Arc<dyn Bucket>) {
    let mut steps = 0;
    while crash_after(steps, new_bucket().await).await {
        steps += 1;
    }
    assert!(steps > 25, "only {steps} steps were tried");
}

#[tokio::test]
async fn a_crash_at_any_step_loses_no_acknowledged_recording_on_a_directory() {
    let folder = tempfile::TempDir::new().unwrap();
    let mut count = 0;
    keeps_every_acknowledged_recording(async || {
        count += 1;
        let root = folder.path().join(count.to_string());
        fs::create_dir(&root).unwrap();
        Arc::new(DirectoryBucket::open(&root).unwrap()) as Arc<dyn Bucket>
    })
    .await;
}
