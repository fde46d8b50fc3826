//! Recordings on a test's disk, and the calls that bring them into the library.

use std::{fs, io::Cursor, path::PathBuf};

use super::{Client, TestApp, Value, eventually, json};

pub const SUBMIT_PATH: &str = "mutation($path: String!, $options: RunOptions) {
    it: mediaSubmitPath(path: $path, options: $options) { mediaItem { id } run { id } } }";

const ITEM: &str = "id sourcePath currentPath sha256 integrity membership settingsFolder { path } trashedAt purgedAt
    runs { nodes { id status errorCode audioUrl peaksUrl inputSha256 sidecar } }";

/// A WAV file of a sawtooth. Each `pitch` gives other bytes.
pub fn wav_of(rate: u32, channels: u16, frames: u32, pitch: u32) -> Vec<u8> {
    let spec =
        hound::WavSpec { channels, sample_rate: rate, bits_per_sample: 16, sample_format: hound::SampleFormat::Int };
    let mut bytes = Cursor::new(Vec::new());
    let mut writer = hound::WavWriter::new(&mut bytes, spec).unwrap();
    for sample in 0..frames * u32::from(channels) {
        writer.write_sample((sample / u32::from(channels) * pitch % 8000) as i16).unwrap();
    }
    writer.finalize().unwrap();
    bytes.into_inner()
}

/// A tenth of a second that needs no resampling.
pub fn wav(pitch: u32) -> Vec<u8> {
    wav_of(16_000, 1, 1600, pitch)
}

impl TestApp {
    /// A path under the default media root.
    pub fn media(&self, path: &str) -> PathBuf {
        self.path("media").join(path)
    }

    /// Writes a file under the media root, with the directories above it.
    pub fn put_media(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.media(path).parent().unwrap()).unwrap();
        fs::write(self.media(path), bytes).unwrap();
    }

    /// Makes the directory and registers it. Returns the folder's id.
    pub async fn folder(&self, path: &str) -> Value {
        fs::create_dir_all(self.media(path)).unwrap();
        let register = "mutation($path: String!) { folderRegister(path: $path) { folder { id } } }";
        self.operator().ok(register, json!({ "path": path })).await["folderRegister"]["folder"]["id"].take()
    }

    /// One pass's summary.
    pub async fn scan(&self) -> Value {
        let scan = "mutation { libraryScan { pickedUp alreadyKnown settling statErrors sidecarErrors hitEntryCap
            hitFileCap rootMissing held { path reason } } }";
        self.operator().query(scan).await["libraryScan"].take()
    }

    /// Returns the ids of the item and of the run.
    pub async fn submit(&self, path: &str) -> (Value, Value) {
        let mut made = self.operator().ok(SUBMIT_PATH, json!({ "path": path })).await["it"].take();
        (made["mediaItem"]["id"].take(), made["run"]["id"].take())
    }

    /// Waits until no run is queued or being prepared.
    pub async fn prepared(&self) {
        let busy = "{ a: runs(filter: { status: QUEUED }) { totalCount } b: runs(filter: { status: PREPARING }) { totalCount } }";
        let idle = json!({ "a": { "totalCount": 0 }, "b": { "totalCount": 0 } });
        let operator = self.operator();
        eventually("every run is prepared", async || operator.query(busy).await == idle).await;
        self.db().write_durably(|_| Ok(())).await.unwrap();
    }

    /// Every item with its runs, by source path.
    pub async fn media_items(&self) -> Value {
        let all = format!("{{ mediaItems {{ nodes {{ {ITEM} }} }} }}");
        self.operator().query(&all).await["mediaItems"]["nodes"].take()
    }

    pub async fn media_item(&self, id: &Value) -> Value {
        self.node(id, "MediaItem", ITEM).await
    }

    /// `fields` of the node of this type, as the operator sees them.
    pub async fn node(&self, id: &Value, kind: &str, fields: &str) -> Value {
        let query = format!("query($id: ID!) {{ node(id: $id) {{ ... on {kind} {{ {fields} }} }} }}");
        self.operator().ok(&query, json!({ "id": id })).await["node"].take()
    }

    /// A client with a token of the scope WORKER.
    pub async fn worker(&self, name: &str) -> Client {
        self.maintainer(name).await;
        self.token(json!({ "name": "worker", "userId": self.user_id(name).await, "scope": "WORKER" })).await
    }
}

pub const COMPLETE: &str = r#"mutation($id: ID!, $token: String!, $segments: [SegmentInput!]!) {
    runComplete(id: $id, token: $token, result: { workerName: "test", workerVersion: "1", segments: $segments }) { status } }"#;

/// The variables of [`COMPLETE`].
pub fn answer(lease: &Value, text: &str) -> Value {
    json!({ "id": lease["runId"], "token": lease["token"], "segments": [{ "start": 0, "end": 0.1, "text": text }] })
}

impl Client {
    /// Null if no run is ready.
    pub async fn lease(&self) -> Value {
        let lease =
            "mutation { runLease { lease { runId token expiresAt attempt audioUrl peaksUrl durationSeconds sidecar
            deliverySlug chapter config { name vocabulary nameSeeds corrections { id } configResolutionVersion } } } }";
        self.query(lease).await["runLease"]["lease"].take()
    }

    /// Leases the oldest ready run and completes it. Returns the lease.
    pub async fn work(&self, text: &str) -> Value {
        let lease = self.lease().await;
        self.ok(COMPLETE, answer(&lease, text)).await;
        lease
    }
}
