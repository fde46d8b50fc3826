//! Moving, trashing, restoring and purging recordings.

mod crashes;
mod moves;
mod recovery_table;
mod trash;

use std::{collections::BTreeMap, fs, path::Path};

use crate::support::{Builder, TestApp, Value, eventually, json, wav};

const OUTCOME: &str = "warnings operation { id state errorCode attemptCount nextAttemptAt }
    mediaItem { sourcePath currentPath trashedAt purgedAt membership settingsFolder { path } }";
const ORIGIN: &str = "a/001.wav";
const DESTINATION: &str = "b/001.wav";
const SIDECAR: &str = "title: Al-Fatiha";

fn move_to(arguments: &str) -> String {
    format!("mutation($id: ID!) {{ it: mediaItemMove(id: $id, {arguments}) {{ settingsFolderChanged {OUTCOME} }} }}")
}

fn mutation(field: &str) -> String {
    format!("mutation($id: ID!) {{ it: {field}(id: $id) {{ {OUTCOME} }} }}")
}

/// A library with one prepared recording at [`ORIGIN`], in the folder `a`, with the sidecar `001.yaml`.
struct Scene {
    app: TestApp,
    item: Value,
    run: Value,
}

impl Scene {
    async fn new() -> Self {
        let app = TestApp::start().await;
        app.folder("a").await;
        app.put_media(ORIGIN, wav(1));
        app.put_media("a/001.yaml", SIDECAR);
        let (item, run) = app.submit(ORIGIN).await;
        app.prepared().await;
        Self { app, item, run }
    }

    async fn send(&self, mutation: &str) -> Value {
        self.app.operator().ok(mutation, json!({ "id": self.item })).await["it"].take()
    }

    async fn refusal(&self, mutation: &str) -> Value {
        let before = self.files();
        let error = self.app.refused(&self.app.operator(), mutation, json!({ "id": self.item })).await;
        assert_eq!(self.files(), before);
        error
    }

    async fn reason(&self, mutation: &str) -> Value {
        self.refusal(mutation).await["extensions"]["reason"].take()
    }

    fn files(&self) -> Files {
        files_under(&self.app.media(""))
    }

    /// Points another server at this one's media root.
    fn sharing_root(&self, builder: Builder) -> Builder {
        builder.flag(&format!("--media-root={}", self.app.media("").display()))
    }
}

/// What each file holds, by its path.
type Files = BTreeMap<String, &'static str>;

fn files<const N: usize>(expected: [(&str, &'static str); N]) -> Files {
    expected.map(|(path, held)| (path.to_owned(), held)).into()
}

/// Leaves out the marker and the artifacts.
fn files_under(root: &Path) -> Files {
    let (mut found, mut waiting) = (Files::new(), vec![root.to_owned()]);
    while let Some(path) = waiting.pop() {
        let name = path.strip_prefix(root).unwrap().to_str().unwrap().to_owned();
        if name == ".media-root" || name == "artifacts" {
        } else if path.symlink_metadata().unwrap().is_dir() {
            waiting.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            let held = match fs::read(&path).unwrap_or_default() {
                bytes if bytes == wav(1) => "recording",
                bytes if bytes == SIDECAR.as_bytes() => "sidecar",
                _ => "other",
            };
            found.insert(name, held);
        }
    }
    found
}

fn moved() -> Files {
    files([(DESTINATION, "recording"), ("b/001.wav.yaml", "sidecar")])
}

/// Waits until the item's last operation has finished or awaits a retry: its state and code, and the item's path.
async fn settled(app: &TestApp, item: &Value) -> Value {
    let look = async || {
        let item = app.node(item, "MediaItem", "currentPath operations(last: 1) { nodes { state errorCode } }").await;
        let last = &item["operations"]["nodes"][0];
        json!([last["state"], last["errorCode"], item["currentPath"]])
    };
    let is_settled = |state: &Value| ["COMPLETED", "FAILED", "AWAITING_RETRY"].iter().any(|settled| state == settled);
    eventually("the operation settles", async || is_settled(&look().await[0])).await;
    look().await
}
