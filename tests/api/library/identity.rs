use std::fs;

use super::*;

const RELINK: &str =
    "mutation($id: ID!, $path: String!) { mediaItemRelink(id: $id, path: $path) { mediaItem { id } } }";

#[tokio::test]
async fn identical_bytes_at_two_paths_are_two_items_that_are_listed_as_duplicates() {
    let app = idle().start().await;
    app.folder("a").await;
    for (path, bytes) in [("a/1.mp3", "same"), ("a/2.mp3", "same"), ("a/3.mp3", "other"), ("a/4.mp3", "gone")] {
        app.put_media(path, bytes);
    }
    app.scan().await;
    fs::remove_file(app.media("a/4.mp3")).unwrap();
    let problems = json!([{ "sourcePath": "a/4.mp3", "integrity": "MISSING" }]);
    assert_eq!(
        check(&app, "libraryVerify").await,
        json!({ "checked": 4, "ok": 0, "unhashed": 3, "problems": problems })
    );
    assert_eq!(
        check(&app, "libraryBackfillHashes").await,
        json!({ "checked": 4, "ok": 3, "unhashed": 0, "problems": problems })
    );
    let before = app.db_seq().await;
    assert_eq!(check(&app, "libraryBackfillHashes").await["checked"], 1);
    assert_eq!(app.db_seq().await, before);
    assert_eq!(
        app.operator().all_nodes("mediaDuplicates", "sha256 mediaItems { sourcePath }").await,
        json!([{ "sha256": sha256(b"same"), "mediaItems": [{ "sourcePath": "a/1.mp3" }, { "sourcePath": "a/2.mp3" }] }])
    );
}

#[tokio::test]
async fn a_search_by_hash_tells_apart_hashes_that_start_alike() {
    let hash = sha256(b"4163");
    assert_eq!(hash[..6], sha256(b"8864")[..6]);
    let app = idle().start().await;
    catalogue_only(&app, "a").await;
    app.put_media("a/1.mp3", "4163");
    app.put_media("a/2.mp3", "8864");
    app.scan().await;
    let query = "query($hash: String) { mediaItems(filter: { sha256: $hash }) { nodes { sourcePath } } }";
    let first = json!([{ "sourcePath": "a/1.mp3" }]);
    for (typed, expected) in
        [(&*hash, &first), (&hash.to_uppercase(), &first), (&hash[..6], &json!([])), ("aبصمة", &json!([]))]
    {
        let found = app.operator().ok(query, json!({ "hash": typed })).await;
        assert_eq!(found["mediaItems"]["nodes"], *expected, "{typed}");
    }
}

#[tokio::test]
async fn a_name_respelled_from_nfc_to_nfd_is_held_and_relinking_keeps_the_id() {
    let (composed, decomposed) = ("a/\u{622}ية.mp3", "a/\u{627}\u{653}ية.mp3");
    let app = idle().start().await;
    app.folder("a").await;
    app.put_media(composed, "x");
    let (id, _) = app.submit(composed).await;
    fs::rename(app.media(composed), app.media(decomposed)).unwrap();
    assert_eq!(app.scan().await["held"], json!([{ "path": decomposed, "reason": "NAME_VARIANT" }]));
    assert_eq!(refusal(&app, SUBMIT_PATH, json!({ "path": decomposed })).await, "NAME_VARIANT");

    app.operator().ok(RELINK, json!({ "id": id, "path": decomposed })).await;
    assert_eq!(
        app.node(&id, "MediaItem", "sourcePath currentPath").await,
        json!({ "sourcePath": composed, "currentPath": decomposed })
    );
    assert_eq!(app.scan().await["alreadyKnown"], 1);
}

#[tokio::test]
async fn a_renamed_file_is_hinted_at_relinked_only_by_its_hash_and_found_under_both_paths() {
    let app = idle().start().await;
    app.folder("a").await;
    app.put_media("a/old.mp3", "mine");
    app.put_media("a/twin.mp3", "mine");
    app.scan().await;
    check(&app, "libraryBackfillHashes").await;
    let id = app.media_items().await[0]["id"].take();
    let relink = async |path| refusal(&app, RELINK, json!({ "id": id, "path": path })).await;
    app.put_media("a/other.mp3", "else");
    assert_eq!(relink("a/other.mp3").await, "NOT_MISSING");
    fs::rename(app.media("a/old.mp3"), app.media("a/new.mp3")).unwrap();
    assert_eq!([relink("a/other.mp3").await, relink("a/twin.mp3").await], ["HASH_MISMATCH", "PATH_TAKEN"]);

    let (before, preview) = (
        app.db_seq().await,
        "mutation { libraryScan(dryRun: true) { pickedUp lookalikes { path mediaItem { id } } } }",
    );
    let hint = json!({ "pickedUp": 1, "lookalikes": [{ "path": "a/new.mp3", "mediaItem": { "id": id } }] });
    assert_eq!((app.operator().query(preview).await["libraryScan"].take(), app.db_seq().await), (hint, before));

    app.operator().ok(RELINK, json!({ "id": id, "path": "a/new.mp3" })).await;
    for search in ["OLD", "new"] {
        let query = "query($search: String) { mediaItems(filter: { search: $search }) { nodes { id } } }";
        assert_eq!(
            app.operator().ok(query, json!({ "search": search })).await["mediaItems"]["nodes"],
            json!([{ "id": id }])
        );
    }
}

#[tokio::test]
async fn bytes_changed_under_the_same_size_and_mtime_are_found_and_the_hash_stands_until_accepted() {
    let app = idle().start().await;
    app.put_media("001.mp3", "before");
    let (id, _) = app.submit("001.mp3").await;
    check(&app, "libraryBackfillHashes").await;
    let mtime = fs::metadata(app.media("001.mp3")).unwrap().modified().unwrap();
    app.put_media("001.mp3", "after!");
    fs::File::options().append(true).open(app.media("001.mp3")).unwrap().set_modified(mtime).unwrap();
    check(&app, "libraryVerify").await;
    let stored = async || app.node(&id, "MediaItem", "integrity sha256").await;
    assert_eq!(stored().await, json!({ "integrity": "CHANGED", "sha256": sha256(b"before") }));

    let accept = r#"mutation($id: ID!) { mediaItemAcceptBytes(id: $id, reason: "Tags were edited") { __typename } }"#;
    app.operator().ok(accept, json!({ "id": id })).await;
    assert_eq!(stored().await, json!({ "integrity": "OK", "sha256": sha256(b"after!") }));
    let logged = "SELECT actor_id || ': ' || reason FROM transitions WHERE event = 'media.bytes_accepted'";
    assert_eq!(app.stored(logged), ["operator: Tags were edited"]);
}

#[tokio::test]
async fn an_item_is_linked_to_a_delivery_and_a_chapter_from_1_to_114() {
    let app = idle().start().await;
    app.operator().add_vocabulary().await;
    let delivery = app.operator().add_delivery("husary_cdn", &app.operator().add_reciter("husary").await).await;
    app.put_media("001.mp3", "x");
    let (id, _) = app.submit("001.mp3").await;
    let link = "mutation($id: ID!, $to: ID, $chapter: Int) { mediaItemLink(id: $id, deliveryId: $to, chapter: $chapter) { __typename } }";
    for (to, chapter) in [(&delivery, 0), (&delivery, 115), (&Value::Null, 1)] {
        assert_eq!(refusal(&app, link, json!({ "id": id, "to": to, "chapter": chapter })).await, "INVALID");
    }
    let linked = "query($to: ID) { mediaItems(filter: { deliveryId: $to }) { nodes { chapter } } }";
    let chapters = async || app.operator().ok(linked, json!({ "to": delivery })).await["mediaItems"]["nodes"].take();
    app.operator().ok(link, json!({ "id": id, "to": delivery, "chapter": 114 })).await;
    assert_eq!(chapters().await, json!([{ "chapter": 114 }]));
    app.operator().ok(link, json!({ "id": id })).await;
    assert_eq!(chapters().await, json!([]));
}
