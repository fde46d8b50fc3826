//! What every test builds on.

mod app;
mod bucket;
mod client;
mod fixtures;
mod media;
mod process;
mod sqlite;
mod tls;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

pub use app::{Builder, OPERATOR_TOKEN, TestApp};
pub use bucket::{Contents, FakeBucket, Fault};
pub use client::Client;
pub use fixtures::*;
pub use media::*;
pub use process::{Process, inspector, shell};
pub use serde_json::{Value, json};
pub use sqlite::SqliteFile;
pub use tls::TlsFront;

/// Pins a JSON value in the top-level `snapshots/`.
macro_rules! snapshot {
    ($name:literal, $value:expr) => {
        $crate::support::snapshot_text!($name, serde_json::to_string_pretty(&$value).unwrap())
    };
}
pub(crate) use snapshot;

macro_rules! snapshot_text {
    ($name:literal, $text:expr) => {{
        let text = $text;
        insta::with_settings!(
            { snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots"), omit_expression => true },
            { insta::assert_snapshot!($name, text) }
        )
    }};
}
pub(crate) use snapshot_text;

/// Waits for background work to reach a state. The deadline only stops a broken test from hanging.
pub async fn eventually(what: &str, mut reached: impl AsyncFnMut() -> bool) {
    let deadline = tokio::time::Instant::now() + Duration::from_secs(60);
    while !reached().await {
        assert!(tokio::time::Instant::now() < deadline, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// The text under `field` in each of a list's objects.
pub fn texts(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().to_owned()).collect()
}

/// Every file beneath `folder`, in order.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect();
    files.sort();
    files
}
