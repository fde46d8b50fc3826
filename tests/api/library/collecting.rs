//! When an object under `media/` is deleted, and by whom.

use std::{sync::Arc, time::Duration};

use inspector::internals::{DirectoryBucket, collect_objects};

use super::{
    cache::{copied, in_bucket},
    *,
};

const DAY: Duration = Duration::from_secs(86_400);

async fn uploaded(ids: &[&str]) -> (TestApp, Vec<Value>) {
    let app = in_bucket().flag("--retain=7d").flag("--fence-check-interval=1h").flag("--prepare-jobs=0").start().await;
    let mut items = Vec::new();
    for id in ids {
        items.push(upload(&app.operator(), &format!("{id}/1.wav"), wav(1)).await.1["mediaItem"]["id"].take());
    }
    (app, items)
}

async fn purge(app: &TestApp, id: &Value) {
    act(app, "runsCancel(filter: {}) { __typename }").await;
    for field in ["mediaItemTrash", "mediaItemPurge"] {
        assert_eq!(
            act(app, &format!("{field}(id: {id}) {{ operation {{ state }} }}")).await["operation"]["state"],
            "COMPLETED"
        );
    }
}

/// How many objects are left after a pass, so many days, and another pass.
async fn left_after(app: &TestApp, days: u32) -> usize {
    collect_objects(&app.library()).await.unwrap();
    app.advance(DAY * days);
    collect_objects(&app.library()).await.unwrap();
    app.bucket.keys("media/").len()
}

#[tokio::test]
async fn an_object_goes_once_its_last_item_has_been_purged_for_as_long_as_the_log_is_kept() {
    let (app, items) = uploaded(&[FIRST, SECOND]).await;
    purge(&app, &items[0]).await;
    assert_eq!(left_after(&app, 8).await, 1);
    purge(&app, &items[1]).await;
    assert_eq!([left_after(&app, 6).await, left_after(&app, 2).await], [1, 0]);
    assert_eq!(app.stored("SELECT count(*) FROM media_objects"), ["0"]);
}

#[tokio::test]
async fn bytes_that_are_uploaded_again_start_their_time_anew() {
    let (app, items) = uploaded(&[FIRST]).await;
    purge(&app, &items[0]).await;
    assert_eq!(left_after(&app, 6).await, 1);
    let again = upload(&app.operator(), &format!("{SECOND}/1.wav"), wav(1)).await.1;
    purge(&app, &again["mediaItem"]["id"]).await;
    assert_eq!(left_after(&app, 6).await, 1);
}

#[tokio::test]
async fn an_orphan_is_collected_and_a_strangers_object_is_not() {
    let (app, _) = uploaded(&[FIRST]).await;
    app.bucket.script("media/", Fault::LoseReply);
    assert_eq!(upload(&app.operator(), &format!("{SECOND}/2.wav"), wav(2)).await.0, 503);
    app.bucket.store("media/notes.txt", Vec::new());
    assert_eq!([left_after(&app, 6).await, left_after(&app, 2).await], [3, 2]);
    assert!(app.bucket.object("media/notes.txt").is_some());
}

#[tokio::test]
async fn a_superseded_server_cannot_delete_what_its_successor_has_taken_up_again() {
    let (old, items) = uploaded(&[FIRST]).await;
    purge(&old, &items[0]).await;
    collect_objects(&old.library()).await.unwrap();
    let paused = old.library();
    let new = old.another().start().await;
    assert_eq!(upload(&new.operator(), &format!("{SECOND}/1.wav"), wav(1)).await.0, 201);
    old.advance(DAY * 8);
    assert!(collect_objects(&paused).await.is_err());
    assert_eq!(new.bucket.keys("media/").len(), 1);
}

#[tokio::test]
async fn a_delete_that_arrives_late_misses_the_same_bytes_stored_since() {
    let (app, items) = uploaded(&[FIRST]).await;
    let doomed = app.bucket.keys("media/").remove(0);
    purge(&app, &items[0]).await;
    assert_eq!(left_after(&app, 8).await, 0);
    upload(&app.operator(), &format!("{SECOND}/1.wav"), wav(1)).await;
    app.bucket.remove(&doomed);
    assert_eq!(app.bucket.keys("media/").len(), 1);
}

#[tokio::test]
async fn an_object_that_someone_deleted_is_copied_again_from_the_disk() {
    let (app, _) = uploaded(&[FIRST]).await;
    app.bucket.remove(&app.bucket.keys("media/")[0]);
    collect_objects(&app.library()).await.unwrap();
    copied(&app).await;
    assert_eq!(app.bucket.object(&app.bucket.keys("media/")[0]), Some(wav(1)));
}

#[tokio::test]
async fn backup_verify_names_a_recording_that_is_damaged_or_absent() {
    let folder = tempfile::TempDir::new().unwrap();
    let bucket = folder.path().join("inspector-data/bucket");
    std::fs::create_dir_all(&bucket).unwrap();
    let (app, _disk) = in_bucket().start_on(Arc::new(DirectoryBucket::open(&bucket).unwrap())).await;
    let operator = Client::new(format!("http://{}", app.address())).bearing(OPERATOR_TOKEN);
    upload(&operator, &format!("{FIRST}/1.wav"), wav(1)).await;
    app.shut_down().await.unwrap();
    let verify = || {
        let output = inspector(folder.path()).args(["backup", "verify"]).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    assert!(matches!(verify(), (0, report) if report.contains("Read 1 recordings.")));
    let object = files_in(&bucket.join("media")).remove(0);
    std::fs::write(&object, wav(2)).unwrap();
    assert!(
        matches!(verify(), (1, report) if report.contains("/1.wav\": media/") && report.contains("has other bytes"))
    );
    std::fs::remove_file(&object).unwrap();
    assert!(matches!(verify(), (1, report) if report.contains("is absent")));
}
