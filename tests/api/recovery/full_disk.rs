//! A limit on the size of the server's files stands in for a full disk, since it needs no privileges.

use std::process::Command;

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

use super::*;

#[tokio::test]
async fn a_full_disk_fails_the_write_loses_nothing_and_needs_no_restart() {
    let folder = TempDir::new().unwrap();
    let acknowledged = Mutex::new(Vec::new());
    let plain = inspector(folder.path());
    let mut command = Command::new("/bin/sh");
    command.current_dir(&folder).env_clear().envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    // With the signal ignored, a write past the limit fails as one to a full disk does.
    command.args(["-c", r#"trap '' XFSZ; exec "$0" "$@" --log=off --mirror-interval=0"#]).arg(plain.get_program());
    let server = Process::serve(&mut command).await;
    let unlimited = getrlimit(Resource::Fsize);
    let limit = |current| prlimit(Some(server.pid()), Resource::Fsize, Rlimit { current, ..unlimited }).unwrap();

    limit(Some(300_000));
    server.operator().write_until_refused("filling", 4, &acknowledged).await;
    let mut acknowledged = acknowledged.into_inner();
    assert!(!acknowledged.is_empty());
    let refusal = server.operator().try_add_reciter("refused").await.error();
    assert_eq!(refusal["extensions"], json!({ "code": "UNAVAILABLE", "reason": "DISK_FAILED" }));
    assert_eq!(server.anonymous().health().await.body["last_error"], refusal["message"]);
    assert_eq!(server.operator().reciter_slugs().await.len(), acknowledged.len());

    limit(unlimited.current);
    server.operator().add_reciter("afterwards").await;
    assert!(!server.anonymous().health().await.body["last_error"].to_string().contains("The server's disk"));
    acknowledged.push("afterwards".into());
    acknowledged.sort();
    assert!(server.terminate().await.success());

    let bucket = folder.path().join("inspector-data/bucket");
    let empty_disk = TempDir::new().unwrap();
    assert_eq!(SqliteFile::of(&fs::read(bucket.join("db/inspector.db")).unwrap()).column(RECITERS), acknowledged);
    let server = Process::serve(inspector(empty_disk.path()).env("INSPECTOR_BUCKET", bucket)).await;
    assert_eq!(server.operator().reciter_slugs().await, acknowledged);
}
