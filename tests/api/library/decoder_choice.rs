//! Which decoder a server starts with, and what its log says of a recording that fails.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use tempfile::TempDir;

use super::*;

/// Submits a sound recording to a server whose `PATH` is `folder`. Returns the run's status and the server's log.
async fn prepare_with_programs_in(folder: &Path) -> (Value, String) {
    let log = folder.join("log");
    let collection = folder.join("collection");
    fs::create_dir(&collection).unwrap();
    fs::write(collection.join("fatiha.wav"), wav(1)).unwrap();
    let mut command = inspector(folder);
    command.env("PATH", folder).env("INSPECTOR_MEDIA_ROOT", collection).stderr(File::create(&log).unwrap());
    let server = Process::serve(&mut command).await;
    let operator = server.operator();
    operator.ok(SUBMIT_PATH, json!({ "path": "fatiha.wav" })).await;
    let status = async || operator.query("{ runs { nodes { status } } }").await["runs"]["nodes"][0]["status"].take();
    eventually("the run is prepared", async || matches!(status().await.as_str(), Some("READY" | "FAILED"))).await;
    (status().await, fs::read_to_string(log).unwrap())
}

#[tokio::test]
async fn without_ffmpeg_the_built_in_decoder_is_used() {
    let folder = TempDir::new().unwrap();
    let (status, log) = prepare_with_programs_in(folder.path()).await;
    assert_eq!(status, "READY", "{log}");
}

#[tokio::test]
async fn an_ffmpeg_on_the_path_is_used_with_no_fallback_and_the_log_names_what_it_failed_on() {
    let folder = TempDir::new().unwrap();
    let ffmpeg = folder.path().join("ffmpeg");
    fs::write(&ffmpeg, "#!/bin/sh\nexit 1\n").unwrap();
    fs::set_permissions(ffmpeg, fs::Permissions::from_mode(0o755)).unwrap();
    let (status, log) = prepare_with_programs_in(folder.path()).await;
    assert_eq!(status, "FAILED");
    assert!(log.lines().any(|line| line.contains("a run failed") && line.contains("fatiha.wav")), "{log}");
}
