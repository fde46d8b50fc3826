use std::{process::Command, sync::Arc};

use inspector::internals::{Blob, Bucket, Condition, Put};
use parking_lot::Mutex;
use rustix::process::Signal;
use tempfile::{NamedTempFile, TempDir};

use super::{Minio, output_of};
use crate::support::*;

#[tokio::test]
#[ignore = "needs MinIO"]
async fn s3_keeps_the_contract() {
    crate::buckets::keeps_the_contract(Minio::new().await.bucket).await;
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn a_large_upload_is_conditional_whole_and_in_parts() {
    keeps_conditions_on_large_files(Minio::new().await.bucket).await;
    keeps_conditions_on_large_files(Minio::new().await.in_parts()).await;
}

pub async fn keeps_conditions_on_large_files(bucket: Arc<dyn Bucket>) {
    let scratch = TempDir::new().unwrap();
    let large = |last: u8| {
        let file = NamedTempFile::new().unwrap();
        std::os::unix::fs::FileExt::write_all_at(file.as_file(), &[last], 70 << 20).unwrap();
        Blob::from_file(file.into_temp_path()).unwrap()
    };
    let Put::Stored(etag) = bucket.put("large", large(1), Condition::IfAbsent).await.unwrap() else {
        panic!("refused")
    };
    assert_eq!(bucket.put("large", large(2), Condition::IfAbsent).await.unwrap(), Put::Refused);
    assert_ne!(bucket.put("large", large(3), Condition::IfMatch(etag.clone())).await.unwrap(), Put::Refused);
    assert_eq!(bucket.put("large", large(4), Condition::IfMatch(etag)).await.unwrap(), Put::Refused);
    let (stored, _) = bucket.fetch("large", scratch.path()).await.unwrap().unwrap();
    assert_eq!(stored.digest().unwrap(), large(3).digest().unwrap());
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn a_wrong_bucket_or_key_stops_the_start_in_one_sentence() {
    let (minio, disk) = (Minio::new().await, TempDir::new().unwrap());
    for (name, value, expected) in [
        ("INSPECTOR_BUCKET", "s3://absent", "NoSuchBucket"),
        ("AWS_SECRET_ACCESS_KEY", "wrong", "SignatureDoesNotMatch"),
    ] {
        let output = minio.aim(&mut inspector(disk.path())).env(name, value).arg("serve").output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(message.contains(expected) && message.lines().count() == 1, "{message}");
        assert_eq!(output.status.code(), Some(1));
    }
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn a_second_server_takes_over_from_a_busy_one_and_from_a_paused_one() {
    takes_over_from_busy_and_paused(&Minio::new().await).await;
}

pub async fn takes_over_from_busy_and_paused(minio: &Minio) {
    let acknowledged = Mutex::new(Vec::new());
    let mut running = minio.serve().await;
    for (prefix, pause) in [("busy", false), ("paused", true)] {
        let (operator, before) = (running.0.operator(), acknowledged.lock().len());
        let ((), next) = tokio::join!(operator.write_until_refused(prefix, 8, &acknowledged), async {
            eventually("it is busy", async || acknowledged.lock().len() > before + 50).await;
            if pause {
                running.0.signal(Signal::STOP);
            }
            let next = minio.serve().await;
            next.0.operator().add_reciter(&format!("after_{prefix}")).await;
            acknowledged.lock().push(format!("after_{prefix}"));
            running.0.signal(Signal::CONT);
            next
        });
        // After a long pause its calls time out, so it refuses writes a moment before it learns of the takeover.
        eventually("the old one steps down", async || running.0.anonymous().health().await.status == 503).await;
        running = next;
    }
    drop(running);
    minio.serve().await.0.operator().assert_has_reciters(&acknowledged.into_inner()).await;
}

#[tokio::test]
#[ignore = "needs MinIO, Litestream and sqlite3"]
async fn litestream_rebuilds_the_same_database_and_sqlite3_opens_the_mirror() {
    let minio = Minio::new().await;
    crate::executable::survives_kill_9(|command| minio.aim(command)).await;
    let (server, _disk) = minio.serve().await;
    server.operator().add_reciter("last").await;
    let count = server.operator().reciter_slugs().await.len();
    assert!(server.terminate().await.success());

    let mirror = minio.mirror().await;
    assert!(minio.restored_by_litestream().bytes() == mirror.bytes(), "Litestream's file differs from ours");
    let checked = output_of(
        Command::new("sqlite3").arg(mirror.path()).arg("PRAGMA integrity_check; SELECT count(*) FROM reciters"),
    );
    assert_eq!(checked, format!("ok\n{count}\n"));
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn a_crash_at_any_step_loses_no_acknowledged_recording() {
    crate::library::crashes::keeps_every_acknowledged_recording(async || Minio::new().await.bucket).await;
}
