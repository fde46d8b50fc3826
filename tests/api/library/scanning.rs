use std::{
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::symlink},
    time::{Duration, SystemTime},
};

use inspector::internals::{reclaim, watch};

use super::*;

#[tokio::test]
async fn scans_at_once_leave_each_file_one_item_and_one_run_and_a_rescan_pushes_nothing() {
    let app = idle().start().await;
    app.folder("a").await;
    app.put_media("a/001.mp3", "x");
    app.put_media("a/notes.txt", "x");
    assert_eq!(app.scan().await["pickedUp"], 1);
    app.put_media("a/الحصري/100% #2.MP3", "x");
    let (first, second) = tokio::join!(app.scan(), app.scan());
    assert_eq!(first["pickedUp"].as_i64().unwrap() + second["pickedUp"].as_i64().unwrap(), 1);
    let items = app.media_items().await;
    assert_eq!(texts(&items, "sourcePath"), ["a/001.mp3", "a/الحصري/100% #2.MP3"]);
    assert_eq!(app.stored("SELECT count(*) FROM media_runs GROUP BY media_item_id"), ["1", "1"]);

    let before = app.db_seq().await;
    assert_eq!(app.scan().await["alreadyKnown"], 2);
    assert_eq!(app.db_seq().await, before);
}

#[tokio::test]
async fn a_capped_pass_is_one_commit_and_the_next_goes_on_from_where_it_stopped() {
    let app = idle().start().await;
    app.folder("a").await;
    app.put_media("a/0.mp3", "x");
    app.put_media("a/0.yaml", "[not, a, mapping]");
    for number in 1..=502 {
        app.put_media(&format!("a/{}/{number}.mp3", number % 3 + 1), "x");
    }
    let before = app.db_seq().await;
    let counts =
        |pass: Value| json!([pass["pickedUp"], pass["alreadyKnown"], pass["sidecarErrors"], pass["hitFileCap"]]);
    assert_eq!(counts(app.scan().await), json!([500, 0, 1, true]));
    assert!(app.db_seq().await <= before + 2);
    assert_eq!(counts(app.scan().await), json!([2, 0, 0, false]));
    assert_eq!(counts(app.scan().await), json!([0, 502, 1, false]));
}

#[tokio::test]
async fn a_walk_stops_after_20_000_entries_and_still_reaches_what_lies_beyond() {
    let app = idle().start().await;
    app.folder("a").await;
    app.put_media("a/z/last.mp3", "x");
    for number in 0..20_000 {
        fs::hard_link(app.media("a/z/last.mp3"), app.media(&format!("a/{number}.txt"))).unwrap();
    }
    let counts = |pass: Value| json!([pass["pickedUp"], pass["hitEntryCap"]]);
    assert_eq!([counts(app.scan().await), counts(app.scan().await)], [json!([0, true]), json!([1, false])]);
}

#[tokio::test]
async fn a_file_that_grows_under_an_old_mtime_settles_until_it_has_rested() {
    let app = idle().at(&jiff::Timestamp::now().to_string()).start().await;
    app.folder("a").await;
    let unwatched = app.folder("b").await;
    app.operator().ok(UPDATE_FOLDER, json!({ "id": unwatched, "patch": { "watch": false } })).await;
    app.put_media("b/001.mp3", "x");
    app.put_media("a/001.mp3", "half");
    let file = fs::File::options().append(true).open(app.media("a/001.mp3")).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let pass = async || watch(&app.library()).await.map(|pass| (pass.picked_up, pass.settling)).unwrap();
    assert_eq!(pass().await, (0, 0), "watching is off by default");

    app.operator().ok(UPDATE_LIBRARY, json!({ "patch": { "watch": true } })).await;
    app.advance(Duration::from_secs(45));
    assert_eq!(pass().await, (0, 1));
    app.advance(Duration::from_secs(120));
    assert_eq!(pass().await, (1, 0));
    assert_eq!(texts(&app.media_items().await, "sourcePath"), ["a/001.mp3"]);
}

#[tokio::test]
async fn links_and_reserved_trees_yield_no_item_and_links_and_names_that_are_not_utf8_are_reported() {
    let app = idle().start().await;
    app.folder(".").await;
    app.put_media("a/real.mp3", "x");
    app.put_media("_trash/x/old.mp3", "x");
    fs::create_dir(app.path("outside")).unwrap();
    fs::write(app.path("outside/secret.mp3"), "x").unwrap();
    symlink(".", app.media("a/loop")).unwrap();
    symlink(app.path("outside"), app.media("a/out")).unwrap();
    symlink("real.mp3", app.media("a/alias.mp3")).unwrap();
    fs::write(app.media("a").join(OsStr::from_bytes(b"\xFF.mp3")), "x").unwrap();
    assert_eq!(
        app.scan().await["held"],
        json!([
            { "path": "a/alias.mp3", "reason": "LINK" },
            { "path": "a/loop", "reason": "LINK" },
            { "path": "a/out", "reason": "LINK" },
            { "path": "a/\u{FFFD}.mp3", "reason": "NAME_NOT_UTF8" },
        ])
    );
    assert_eq!(texts(&app.media_items().await, "sourcePath"), ["a/real.mp3"]);
    for path in ["a/out/secret.mp3", "a/loop/real.mp3", "a/alias.mp3", "../outside/secret.mp3", "_trash/x/old.mp3"] {
        assert_eq!(refusal(&app, SUBMIT_PATH, json!({ "path": path })).await, "INVALID", "{path}");
    }
}

#[tokio::test]
async fn an_empty_mount_point_in_place_of_the_root_changes_no_row_until_it_is_adopted() {
    let app = TestApp::builder().flag("--reclaim-after=1d").start().await;
    app.folder("a").await;
    app.put_media("a/001.wav", wav(1));
    app.scan().await;
    app.prepared().await;
    app.operator().work("").await;
    app.advance(Duration::from_secs(2 * 86_400));
    fs::rename(app.media(""), app.path("unmounted")).unwrap();
    fs::create_dir(app.media("")).unwrap();

    let before = app.db_seq().await;
    let app = app.shut_down().await.start().await;
    assert_eq!(app.scan().await["rootMissing"], true);
    for mutation in ["libraryVerify", "libraryBackfillHashes", "runLease"] {
        assert_eq!(
            refusal(&app, &format!("mutation {{ {mutation} {{ __typename }} }}"), json!({})).await,
            "ROOT_UNAVAILABLE"
        );
    }
    assert!(reclaim(&app.library()).await.is_err());
    assert_eq!((app.db_seq().await, files_in(&app.media(""))), (before, vec![]));

    let available =
        async || app.operator().query("{ library { rootAvailable } }").await["library"]["rootAvailable"].take();
    assert_eq!(available().await, false);
    app.operator().query("mutation { libraryAdoptRoot { __typename } }").await;
    assert_eq!(available().await, true);
    assert_eq!(check(&app, "libraryVerify").await["problems"][0]["integrity"], "MISSING");
}

#[tokio::test]
async fn recordings_with_ambiguous_or_faulty_sidecars_are_held_and_the_rest_ingest() {
    let app = idle().start().await;
    app.folder("a").await;
    let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..9 {
        bomb += &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 10].join(", "));
    }
    app.put_media("a/001.flac", "x");
    let sidecars = ["title: Whose?", &bomb, "domain_pack: unknown", "delivery: unknown", "title: Fine"];
    for (number, sidecar) in (1..).zip(sidecars) {
        app.put_media(&format!("a/00{number}.mp3"), "x");
        app.put_media(&format!("a/00{number}.yaml"), sidecar);
    }
    let pass = app.scan().await;
    assert_eq!(texts(&pass["held"], "path"), ["a/001.flac", "a/001.mp3", "a/002.mp3", "a/003.mp3", "a/004.mp3"]);
    assert_eq!(json!([pass["pickedUp"], pass["sidecarErrors"]]), json!([1, 5]));

    app.put_media("a/001.mp3.yaml", "");
    assert_eq!(app.scan().await["pickedUp"], 1);
}

#[tokio::test]
async fn a_sidecar_as_windows_saves_it_links_the_item_and_reaches_the_worker() {
    let app = with_packs(TestApp::builder()).await;
    app.operator().add_vocabulary().await;
    app.operator().add_delivery("husary_cdn", &app.operator().add_reciter("husary").await).await;
    app.put_media("a/001.wav", wav(1));
    app.put_media(
        "a/001.yaml",
        "\u{FEFF}speakers: [الحصري]\r\ndomain_pack: hafs\r\ndelivery: husary_cdn\r\nchapter: 1\r\nhall: B\r\n",
    );
    let (item, _) = app.submit("a/001.wav").await;
    assert_eq!(
        app.node(&item, "MediaItem", "chapter delivery { slug }").await,
        json!({ "chapter": 1, "delivery": { "slug": "husary_cdn" } })
    );
    app.put_media("a/001.yaml", "title: Too late for this run");
    app.prepared().await;
    let lease = app.worker("amina").await.lease().await;
    let seen =
        json!([lease["config"]["name"], lease["config"]["nameSeeds"], lease["deliverySlug"], lease["sidecar"]["hall"]]);
    assert_eq!(seen, json!(["hafs", ["الحصري"], "husary_cdn", "B"]));
}
