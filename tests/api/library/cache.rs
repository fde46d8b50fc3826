//! With `--media-in-bucket`, the media root is a cache.

use std::{
    fs,
    sync::{Arc, atomic::Ordering::SeqCst},
};

use inspector::internals::evict;
use tokio::sync::Notify;

use super::*;

pub fn in_bucket() -> Builder {
    TestApp::builder().flag("--media-in-bucket")
}

pub async fn copied(app: &TestApp) {
    let pending = "{ library { bucketCopy { pendingCount } } }";
    eventually("all is copied", async || {
        app.operator().query(pending).await["library"]["bucketCopy"]["pendingCount"] == 0
    })
    .await;
    app.db().write_durably(|_| Ok(())).await.unwrap();
}

async fn audio(app: &TestApp, url: &Value) -> (u16, Vec<u8>) {
    let response = fetch(&app.operator(), url, &[]).await;
    (response.status().as_u16(), response.bytes().await.unwrap().into())
}

/// A completed run of `a/1.wav`, which has a sidecar, on a server whose disk has since been emptied. Also its lease.
async fn after_a_deploy(builder: Builder) -> (TestApp, Value) {
    let app = builder.start().await;
    app.folder("a").await;
    app.put_media("a/1.wav", wav(1));
    app.put_media("a/1.yaml", "title: One");
    app.scan().await;
    app.prepared().await;
    let lease = app.operator().work("").await;
    copied(&app).await;
    (app.restart_on_empty_disk().await, lease)
}

#[tokio::test]
async fn equal_bytes_are_stored_once_and_an_upload_is_answered_only_once_they_are() {
    let app = in_bucket().start().await;
    app.bucket.script("media/", Fault::Fail);
    let (status, refused) = upload(&app.operator(), &format!("{FIRST}/1.wav"), wav(1)).await;
    assert_eq!((status, &refused["errors"][0]["extensions"]["code"]), (503, &json!("UNAVAILABLE")));
    assert_eq!((app.media_items().await, files_in(&app.media("incoming"))), (json!([]), vec![]));

    for id in [FIRST, SECOND] {
        assert_eq!(upload(&app.operator(), &format!("{id}/1.wav"), wav(1)).await.0, 201);
    }
    let [key] = &app.bucket.keys("media/")[..] else { panic!("not one object") };
    assert!(key.starts_with(&format!("media/{}", sha256(&wav(1)))) && app.bucket.object(key) == Some(wav(1)));
    assert_eq!(
        app.operator().all_nodes("mediaItems", "inBucket").await,
        json!([{ "inBucket": true }, { "inBucket": true }])
    );
}

#[tokio::test]
async fn an_upload_that_is_written_out_in_several_steps_is_whole_on_the_disk_and_in_the_bucket() {
    let app = in_bucket().flag("--prepare-jobs=0").start().await;
    let bytes = Vec::from_iter(0..251).repeat(160_000);
    assert_eq!(upload(&app.operator(), &format!("{FIRST}/1.wav"), bytes.clone()).await.0, 201);
    let [key] = &app.bucket.keys("media/")[..] else { panic!("not one object") };
    assert!(app.bucket.object(key).as_ref() == Some(&bytes));
    assert!(fs::read(app.media(&format!("incoming/{FIRST}/1.wav"))).unwrap() == bytes);
}

#[tokio::test]
async fn a_download_is_acquired_once_the_bucket_has_it_and_waits_while_that_fails() {
    let (address, _host) = host(Router::new().route("/a", axum::routing::get(async || wav(1)))).await;
    let app = in_bucket().flag(&format!("--allow-private-hosts={address}")).start().await;
    app.bucket.script("media/", Fault::Fail);
    app.operator()
        .ok(SUBMIT_URL, json!({ "input": { "submissionId": FIRST, "url": format!("http://{address}/a") } }))
        .await;
    app.prepared().await;
    let item = &app.operator().all_nodes("mediaItems", "inBucket runs { nodes { status } }").await[0];
    assert_eq!(*item, json!({ "inBucket": true, "runs": { "nodes": [{ "status": "READY" }] } }));
}

#[tokio::test]
async fn files_from_before_the_flag_are_copied_without_delaying_a_write_and_the_progress_shows() {
    let app = idle().start().await;
    app.folder("a").await;
    app.put_media("a/1.mp3", "first");
    app.put_media("a/gone.mp3", "second");
    app.scan().await;
    fs::remove_file(app.media("a/gone.mp3")).unwrap();
    assert_eq!(
        app.operator().query("{ library { bucketCopy { storedCount } } }").await["library"]["bucketCopy"],
        Value::Null
    );
    assert_eq!(why_not(&app, "libraryRestore").await, "NOT_IN_BUCKET");
    assert!(app.bucket.keys("media/").is_empty());

    let gate = Arc::new(Notify::new());
    app.bucket.script("media/", Fault::Hold(gate.clone()));
    let app = app.shut_down().await.flag("--media-in-bucket").start().await;
    eventually("the copy is on its way", async || app.bucket.script_is_done()).await;
    app.operator().add_reciter("husary").await;
    let progress = async || {
        let query = "{ library { bucketCopy { storedCount pendingCount pendingBytes blockedCount } } }";
        app.operator().query(query).await["library"]["bucketCopy"].take()
    };
    assert_eq!(progress().await["pendingCount"], 2);
    gate.notify_one();
    let done = json!({ "storedCount": 1, "pendingCount": 1, "pendingBytes": 6, "blockedCount": 1 });
    eventually("the copy has ended", async || progress().await == done).await;
    let lacking = app.operator().query("{ mediaItems(filter: { inBucket: false }) { nodes { currentPath } } }").await;
    assert_eq!(lacking["mediaItems"]["nodes"], json!([{ "currentPath": "a/gone.mp3" }]));
    let metrics = fetch(&app.operator(), &json!("/metrics"), &[]).await.text().await.unwrap();
    assert!(metrics.contains("media_stored_items 1\n") && metrics.contains("media_pending_bytes 6\n"), "{metrics}");
    assert!(run(&app, &["media", "status"]).await.1.contains("1 stored, 1 to copy (6 B), 1 of those blocked"));
}

#[tokio::test]
async fn an_old_audio_url_plays_on_an_empty_disk_and_nothing_is_taken_for_missing() {
    let (app, lease) = after_a_deploy(in_bucket()).await;
    let before = app.db_seq().await;
    assert_eq!(
        act(&app, "libraryScan { missing rootMissing held { path } }").await,
        json!({ "missing": 0, "rootMissing": false, "held": [] })
    );
    assert_eq!(check(&app, "libraryVerify").await["problems"], json!([]));
    assert!(!app.media("a").exists());

    let (played, peaks) = tokio::join!(audio(&app, &lease["audioUrl"]), audio(&app, &lease["peaksUrl"]));
    assert_eq!((played.0, peaks.0), (200, 200));
    assert!(played.1.ends_with(&wav(1)[44..]));
    assert_eq!(fs::read(app.media("a/1.wav.yaml")).unwrap(), b"title: One");
    assert_eq!(app.db_seq().await, before);
}

#[tokio::test]
async fn a_rerun_on_an_empty_disk_has_its_sidecar_and_a_ready_run_is_leased() {
    let (app, _) = after_a_deploy(in_bucket()).await;
    app.submit("a/1.wav").await;
    app.prepared().await;
    let app = app.restart_on_empty_disk().await;
    let lease = app.operator().lease().await;
    assert_eq!((&lease["sidecar"]["title"], audio(&app, &lease["audioUrl"]).await.0), (&json!("One"), 200));
}

#[tokio::test]
async fn moves_and_the_trash_work_on_an_empty_disk_and_change_no_object() {
    let (app, _) = after_a_deploy(in_bucket()).await;
    let id = app.media_items().await[0]["id"].take();
    let objects = app.bucket.keys("media/");
    app.bucket.take_puts("");
    for field in [
        format!("mediaItemTrash(id: {id})"),
        format!("mediaItemRestore(id: {id})"),
        format!(r#"mediaItemMove(id: {id}, destination: "b/2.wav")"#),
    ] {
        let outcome = act(&app, &format!("{field} {{ operation {{ state }} warnings }}")).await;
        assert_eq!(outcome, json!({ "operation": { "state": "COMPLETED" }, "warnings": [] }), "{field}");
    }
    assert_eq!(
        (files_in(&app.media("a")), files_in(&app.media("b"))),
        (vec![], vec![app.media("b/2.wav"), app.media("b/2.wav.yaml")])
    );
    assert_eq!((app.bucket.keys("media/"), app.bucket.take_puts("media/")), (objects, vec![]));
}

#[tokio::test]
async fn a_past_run_plays_its_own_bytes_after_the_file_has_been_replaced() {
    let (app, lease) = after_a_deploy(in_bucket()).await;
    app.put_media("a/1.wav", wav(2));
    let id = app.media_items().await[0]["id"].take();
    act(&app, &format!(r#"mediaItemAcceptBytes(id: {id}, reason: "A better recording") {{ __typename }}"#)).await;
    assert!(audio(&app, &lease["audioUrl"]).await.1.ends_with(&wav(1)[44..]));
}

#[tokio::test]
async fn a_damaged_or_cut_off_object_never_becomes_a_file() {
    let (app, lease) = after_a_deploy(in_bucket()).await;
    let key = app.bucket.keys("media/").remove(0);
    app.bucket.cut_off_next_get(&key);
    assert_eq!(audio(&app, &lease["audioUrl"]).await.0, 503);
    app.bucket.store(&key, wav(2));
    assert_eq!(audio(&app, &lease["audioUrl"]).await.0, 410);
    assert_eq!(
        run(&app, &["media", "restore"]).await,
        (1, "lost \"a/1.wav\"\n0 fetched, 0 already there, 1 lost.\n".into())
    );
    assert!(!app.media("a/1.wav").exists());

    app.bucket.store(&key, wav(1));
    assert_eq!(run(&app, &["media", "restore"]).await, (0, "1 fetched, 0 already there, 0 lost.\n".into()));
}

#[tokio::test]
async fn a_copy_on_an_emptied_disk_is_its_own_item_but_a_rename_on_the_first_disk_is_followed() {
    let app = in_bucket().start().await;
    catalogue_only(&app, "a").await;
    app.put_media("a/1.wav", wav(1));
    app.scan().await;
    copied(&app).await;
    rename(&app, "a/1.wav", "a/2.wav");
    app.put_media("a/2.yaml", "title: Added later");
    assert_eq!(act(&app, "libraryScan { relinked }").await["relinked"], 1);
    app.scan().await;

    let app = app.restart_on_empty_disk().await;
    app.put_media("a/copy.wav", wav(1));
    assert_eq!(app.scan().await["pickedUp"], 1);
    copied(&app).await;
    let restored = act(&app, "libraryRestore { fetchedCount presentCount }").await;
    assert_eq!(restored, json!({ "fetchedCount": 1, "presentCount": 1 }));
    assert_eq!(places(&app).await, ["a/1.wav > a/2.wav OK", "a/copy.wav > a/copy.wav OK"]);
    assert_eq!(fs::read(app.media("a/2.wav.yaml")).unwrap(), b"title: Added later");
}

#[tokio::test]
async fn eviction_takes_what_the_library_fetched_or_made_and_never_a_persons_file() {
    let (app, lease) = after_a_deploy(in_bucket()).await;
    app.put_media("a/theirs.wav", wav(2));
    app.scan().await;
    upload(&app.operator(), &format!("{FIRST}/3.wav"), wav(3)).await;
    app.prepared().await;
    copied(&app).await;
    audio(&app, &lease["audioUrl"]).await;
    let recordings = |app: &TestApp| {
        let files =
            files_in(&app.media("")).into_iter().filter(|path| path.extension().is_some_and(|suffix| suffix == "wav"));
        let mut names = Vec::from_iter(files.map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()));
        names.sort();
        names
    };
    assert_eq!(recordings(&app).len(), 6);

    let app = app.shut_down().await.flag("--media-cache-size=0").start().await;
    let kept = ["normalized.wav", "normalized.wav", "theirs.wav"];
    eventually("only what workers wait for is left", async || recordings(&app) == kept).await;
    assert_eq!(audio(&app, &lease["audioUrl"]).await.0, 200);

    eventually("that has gone again", async || evict(&app.library()).await.is_ok() && recordings(&app) == kept).await;
    app.put_media("a/1.wav", wav(1));
    assert_eq!(evict(&app.library()).await.unwrap(), 0, "a person has put the same bytes there");
}

#[tokio::test]
async fn nothing_is_evicted_that_the_bucket_has_lost_or_while_it_is_down() {
    let app = in_bucket().flag("--prepare-jobs=0").start().await;
    upload(&app.operator(), &format!("{FIRST}/1.wav"), wav(1)).await;
    app.bucket.remove(&app.bucket.keys("media/")[0]);
    let app = app.shut_down().await.flag("--media-cache-size=0").start().await;
    assert_eq!(evict(&app.library()).await.unwrap(), 0);
    app.bucket.down.store(true, SeqCst);
    evict(&app.library()).await.ok();
    assert_eq!(files_in(&app.media("incoming")).len(), 1);
}

#[tokio::test]
async fn a_root_that_has_lost_its_mount_is_not_taken_for_an_emptied_cache() {
    let app = in_bucket().start().await;
    upload(&app.operator(), &format!("{FIRST}/1.wav"), wav(1)).await;
    app.prepared().await;
    fs::rename(app.media(""), app.path("unmounted")).unwrap();
    fs::create_dir(app.media("")).unwrap();
    let app = app.shut_down().await.start().await;
    assert_eq!(why_not(&app, "libraryRestore").await, "ROOT_UNAVAILABLE");
    assert_eq!(app.media("").read_dir().unwrap().count(), 0);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn nor_is_a_root_on_another_file_system_when_the_data_directory_is_new_too() {
    let volume = tempfile::tempdir_in("/dev/shm").unwrap();
    let app = in_bucket().flag(&format!("--media-root={}", volume.path().display())).start().await;
    upload(&app.operator(), &format!("{FIRST}/1.wav"), wav(1)).await;
    app.prepared().await;
    let mount_point = tempfile::tempdir().unwrap();
    let app = app.another().flag(&format!("--media-root={}", mount_point.path().display())).start().await;
    assert_eq!(why_not(&app, "libraryRestore").await, "ROOT_UNAVAILABLE");
    assert_eq!(mount_point.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn without_the_flag_a_completed_run_whose_audio_has_gone_says_so() {
    let app = TestApp::start().await;
    upload(&app.operator(), &format!("{FIRST}/1.wav"), wav(1)).await;
    app.prepared().await;
    let lease = app.operator().work("").await;
    fs::remove_dir_all(app.media("artifacts")).unwrap();
    let (status, body) = audio(&app, &lease["audioUrl"]).await;
    assert!(status == 410 && String::from_utf8(body).unwrap().contains("gone from the disk"));
}
