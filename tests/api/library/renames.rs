//! Files that people rename, replace and delete behind the library's back.

use std::fs;

use inspector::internals::watch;

use super::*;

const SCAN: &str = "libraryScan { pickedUp alreadyKnown relinked missing changed held { path reason } }";

/// A library of hashed recordings in the folder `a`. Each file holds its own first name.
async fn holding(paths: &[&str]) -> TestApp {
    let app = idle().start().await;
    catalogue_only(&app, "a").await;
    paths.iter().for_each(|path| app.put_media(path, path));
    app.scan().await;
    app
}

/// The counts and held files of a pass, without those that are nil.
async fn scan(app: &TestApp) -> Value {
    let mut summary = act(app, SCAN).await;
    summary.as_object_mut().unwrap().retain(|_, value| *value != 0 && *value != json!([]));
    summary
}

async fn id_of(app: &TestApp, source_path: &str) -> Value {
    let items = app.media_items().await;
    items.as_array().unwrap().iter().find(|item| item["sourcePath"] == source_path).unwrap()["id"].clone()
}

#[tokio::test]
async fn a_renamed_directory_keeps_every_id_across_the_passes_of_a_scan_even_where_verses_repeat() {
    let app = idle().start().await;
    catalogue_only(&app, "a").await;
    for number in 0..600 {
        app.put_media(&format!("a/z/{number}.mp3"), (number % 590).to_string());
    }
    while app.scan().await["hitFileCap"] == true {}
    rename(&app, "a/z", "a/b");
    assert_eq!(scan(&app).await, json!({ "relinked": 600 }));
    let places = places(&app).await;
    assert_eq!(places.len(), 600);
    assert!(places.iter().all(|place| {
        let (source, current) = place.split_once(" > ").unwrap();
        current == format!("{} OK", source.replace("/z/", "/b/"))
    }));
    assert_eq!(app.stored("SELECT count(*) FROM transitions WHERE event = 'media.relinked'"), ["600"]);

    // With scattered hashes or ids, each commit of a large rename would push most of their indexes.
    assert_eq!(
        app.stored("SELECT count(DISTINCT content_hash) FROM transitions WHERE event = 'media.relinked'"),
        ["1"]
    );
    let ids = app.stored("SELECT id FROM transitions WHERE event = 'media.relinked' ORDER BY seq");
    let first = u64::from_str_radix(&ids[0]["req_".len()..], 16).unwrap();
    assert_eq!(ids, Vec::from_iter((first..first + 600).map(|number| format!("req_{number:012x}"))));

    let before = app.db_seq().await;
    assert_eq!(scan(&app).await, json!({ "alreadyKnown": 600 }));
    assert_eq!(app.db_seq().await, before);
}

#[tokio::test]
async fn a_rename_between_two_of_the_timers_passes_is_followed_too() {
    let app = holding(&["a/z/old/1.mp3"]).await;
    for number in 0..600 {
        app.put_media(&format!("a/b/{number}.mp3"), "x");
    }
    app.operator().ok(UPDATE_LIBRARY, json!({ "patch": { "watch": true } })).await;
    let pass = async || watch(&app.library()).await.map(|pass| (pass.picked_up, pass.relinked)).unwrap();
    assert_eq!(pass().await, (500, 0));
    rename(&app, "a/z/old", "a/z/new");
    assert_eq!(pass().await, (100, 1));
}

#[tokio::test]
async fn files_swap_names_and_a_new_file_takes_the_name_of_one_that_was_renamed() {
    let app = holding(&["a/1.mp3", "a/2.mp3", "a/three.mp3"]).await;
    for (from, to) in [("a/1.mp3", "a/x"), ("a/2.mp3", "a/1.mp3"), ("a/x", "a/2.mp3"), ("a/three.mp3", "a/4.mp3")] {
        rename(&app, from, to);
    }
    app.put_media("a/three.mp3", "another");
    assert_eq!(scan(&app).await, json!({ "relinked": 3, "pickedUp": 1 }));
    assert_eq!(
        places(&app).await,
        ["a/1.mp3 > a/2.mp3 OK", "a/2.mp3 > a/1.mp3 OK", "a/three.mp3 > a/4.mp3 OK", "a/three.mp3#2 > a/three.mp3 OK"]
    );
}

#[tokio::test]
async fn an_item_whose_file_another_was_renamed_over_is_retired() {
    let app = holding(&["a/1.mp3", "a/better.mp3"]).await;
    rename(&app, "a/better.mp3", "a/1.mp3");
    assert_eq!(scan(&app).await, json!({ "relinked": 1 }));
    assert_eq!(places(&app).await, ["a/1.mp3 > nowhere OK", "a/better.mp3 > a/1.mp3 OK"]);
}

#[tokio::test]
async fn a_good_file_in_place_of_a_trashed_one_is_a_new_item_and_the_old_can_come_back_elsewhere() {
    let app = holding(&["a/002.mp3"]).await;
    let old = id_of(&app, "a/002.mp3").await;
    act(&app, &format!("mediaItemTrash(id: {old}) {{ __typename }}")).await;
    app.put_media("a/002.mp3", "good");
    assert_eq!(scan(&app).await, json!({ "pickedUp": 1 }));
    assert_eq!(why_not(&app, &format!("mediaItemRestore(id: {old})")).await, "PATH_TAKEN");
    act(&app, &format!(r#"mediaItemRestore(id: {old}, destination: "a/old.mp3") {{ __typename }}"#)).await;
    assert_eq!(places(&app).await, ["a/002.mp3 > a/old.mp3 OK", "a/002.mp3#2 > a/002.mp3 OK"]);
}

#[tokio::test]
async fn two_copies_of_a_missing_file_are_held_until_someone_chooses() {
    let app = holding(&["a/1.mp3"]).await;
    fs::copy(app.media("a/1.mp3"), app.media("a/x.mp3")).unwrap();
    rename(&app, "a/1.mp3", "a/y.mp3");
    let held = json!([{ "path": "a/x.mp3", "reason": "AMBIGUOUS" }, { "path": "a/y.mp3", "reason": "AMBIGUOUS" }]);
    assert_eq!(scan(&app).await, json!({ "missing": 1, "held": held }));

    let id = id_of(&app, "a/1.mp3").await;
    act(&app, &format!(r#"mediaItemRelink(id: {id}, path: "a/y.mp3") {{ __typename }}"#)).await;
    assert_eq!(scan(&app).await, json!({ "pickedUp": 1, "alreadyKnown": 1 }));
}

#[tokio::test]
async fn a_scan_notices_files_that_go_change_and_come_back_and_a_dry_run_records_none_of_it() {
    let app = holding(&["a/1.mp3", "a/2.mp3"]).await;
    fs::remove_file(app.media("a/1.mp3")).unwrap();
    app.put_media("a/2.mp3", "other bytes");
    let before = app.db_seq().await;
    assert_eq!(act(&app, "libraryScan(dryRun: true) { missing changed }").await, json!({ "missing": 1, "changed": 1 }));
    assert_eq!(app.db_seq().await, before);
    assert_eq!(scan(&app).await, json!({ "missing": 1, "changed": 1, "alreadyKnown": 1 }));
    assert_eq!(places(&app).await, ["a/1.mp3 > a/1.mp3 MISSING", "a/2.mp3 > a/2.mp3 CHANGED"]);

    ["a/1.mp3", "a/2.mp3"].iter().for_each(|path| app.put_media(path, path));
    assert_eq!(scan(&app).await, json!({ "alreadyKnown": 2 }));
    assert_eq!(places(&app).await, ["a/1.mp3 > a/1.mp3 OK", "a/2.mp3 > a/2.mp3 OK"]);
}

#[tokio::test]
async fn a_run_that_failed_because_its_directory_was_renamed_goes_on_after_a_scan() {
    let app = idle().start().await;
    app.folder("a").await;
    app.put_media("a/old/1.wav", wav(1));
    app.scan().await;
    rename(&app, "a/old", "a/new");
    let app = app.shut_down().await.flag("--prepare-jobs=1").start().await;
    let run = async || {
        app.prepared().await;
        app.media_items().await[0]["runs"]["nodes"][0].take()
    };
    assert_eq!(run().await["errorCode"], "source_missing");
    assert_eq!(scan(&app).await, json!({ "relinked": 1 }));
    assert_eq!(run().await["status"], "READY");
}

#[tokio::test]
async fn only_an_item_without_its_file_is_retired_and_it_can_be_relinked_or_purged() {
    let app = holding(&["a/1.mp3", "a/2.mp3"]).await;
    act(&app, "mediaItemsRun(filter: {}) { __typename }").await;
    let first = id_of(&app, "a/1.mp3").await;
    let second = id_of(&app, "a/2.mp3").await;
    assert_eq!(why_not(&app, &format!("mediaItemRetire(id: {first})")).await, "NOT_MISSING");
    fs::remove_file(app.media("a/1.mp3")).unwrap();
    app.put_media("a/2.mp3", "a new recording");
    for id in [&first, &second, &second] {
        let retire = format!("mediaItemRetire(id: {id}) {{ mediaItem {{ retiredAt runs {{ nodes {{ status }} }} }} }}");
        let item = act(&app, &retire).await["mediaItem"].take();
        assert_eq!([&item["retiredAt"], &item["runs"]["nodes"][0]["status"]], ["2026-01-05T09:00:00Z", "CANCELLED"]);
    }
    assert_eq!(scan(&app).await, json!({ "pickedUp": 1 }));

    app.put_media("a/found.mp3", "a/1.mp3");
    act(&app, &format!(r#"mediaItemRelink(id: {first}, path: "a/found.mp3") {{ __typename }}"#)).await;
    let purged = act(&app, &format!("mediaItemPurge(id: {second}) {{ operation {{ state }} }}")).await;
    assert_eq!(purged["operation"]["state"], "COMPLETED");
    assert_eq!(places(&app).await, ["a/1.mp3 > a/found.mp3 OK", "a/2.mp3 > nowhere OK", "a/2.mp3#2 > a/2.mp3 OK"]);
    assert_eq!(fs::read(app.media("a/2.mp3")).unwrap(), b"a new recording");
}

#[tokio::test]
async fn duplicates_that_renames_became_are_resolved_together_or_by_name() {
    let app = holding(&["a/1.mp3", "a/2.mp3"]).await;
    for (from, to) in [("a/1.mp3", "a/one.mp3"), ("a/2.mp3", "a/two.mp3"), ("a/2.mp3", "a/deux.mp3")] {
        fs::copy(app.media(from), app.media(to)).unwrap();
    }
    app.scan().await;
    let original = id_of(&app, "a/2.mp3").await;
    let resolve = async |duplicate| {
        format!("mediaDuplicatesResolve(id: {original}, duplicateId: {})", id_of(&app, duplicate).await)
    };
    assert_eq!(why_not(&app, &resolve("a/two.mp3").await).await, "NOT_MISSING");
    ["a/1.mp3", "a/2.mp3"].iter().for_each(|path| fs::remove_file(app.media(path)).unwrap());
    app.scan().await;

    let evident = json!({ "resolvedCount": 1, "paths": ["a/one.mp3"] });
    assert_eq!(act(&app, "mediaDuplicatesResolve(dryRun: true) { resolvedCount paths }").await, evident);
    assert_eq!(act(&app, "mediaDuplicatesResolve { resolvedCount paths }").await, evident);
    assert_eq!(why_not(&app, &resolve("a/1.mp3").await).await, "HASH_MISMATCH");
    act(&app, &format!("{} {{ __typename }}", resolve("a/two.mp3").await)).await;
    assert_eq!(
        places(&app).await,
        [
            "a/1.mp3 > a/one.mp3 OK",
            "a/2.mp3 > a/two.mp3 OK",
            "a/deux.mp3 > a/deux.mp3 OK",
            "a/one.mp3 > nowhere OK",
            "a/two.mp3 > nowhere OK"
        ]
    );
}
