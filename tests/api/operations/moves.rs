use super::*;

#[tokio::test]
async fn a_move_takes_the_sidecar_along_and_changes_only_the_place_and_the_folder() {
    let scene = Scene::new().await;
    scene.app.folder("ب").await;
    let mut expected = scene.app.media_item(&scene.item).await;

    let outcome = scene.send(&move_to(r#"destination: "ب/new dir/الفاتحة 100% #1.wav""#)).await;
    assert_eq!(outcome["operation"]["state"], "COMPLETED");
    assert_eq!((&outcome["settingsFolderChanged"], &outcome["warnings"]), (&json!(true), &json!([])));
    let path = "ب/new dir/الفاتحة 100% #1.wav";
    assert_eq!(scene.files(), files([(path, "recording"), (&format!("{path}.yaml"), "sidecar")]));
    (expected["currentPath"], expected["settingsFolder"]) = (json!(path), json!({ "path": "ب" }));
    assert_eq!(scene.app.media_item(&scene.item).await, expected);

    scene.send(&move_to(r#"destination: "a/001.wav""#)).await;
    assert_eq!(scene.files(), files([(ORIGIN, "recording"), ("a/001.wav.yaml", "sidecar")]));
}

#[tokio::test]
async fn a_chosen_folder_follows_a_move_only_when_asked_to() {
    let scene = Scene::new().await;
    scene.app.folder("b").await;
    scene.send("mutation($id: ID!) { it: mediaItemsAssign(ids: [$id]) { mediaItems { id } } }").await;
    let folder = |outcome: Value| {
        let item = &outcome["mediaItem"];
        json!([item["membership"], item["settingsFolder"]["path"], outcome["settingsFolderChanged"]])
    };
    assert_eq!(folder(scene.send(&move_to(r#"destination: "b/1.wav""#)).await), json!(["EXPLICIT", null, false]));
    assert_eq!(
        folder(scene.send(&move_to(r#"destination: "b/2.wav", rehome: true"#)).await),
        json!(["PATH", "b", true])
    );
}

#[tokio::test]
async fn a_move_replaces_nothing_and_stays_inside_the_root() {
    let scene = Scene::new().await;
    let outside = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(&outside, scene.app.media("link")).unwrap();
    scene.app.put_media("b/stranger.wav", wav(2));
    scene.app.put_media("b/known.wav", wav(3));
    scene.app.submit("b/known.wav").await;
    scene.app.prepared().await;
    fs::remove_file(scene.app.media("b/known.wav")).unwrap();

    for (to, reason) in [
        ("b/stranger.wav", "DESTINATION_EXISTS"),
        ("b/stranger.wav/x.wav", "DESTINATION_EXISTS"),
        ("b", "DESTINATION_EXISTS"),
        (".", "DESTINATION_EXISTS"),
        ("link/x.wav", "DESTINATION_EXISTS"),
        ("b/known.wav", "PATH_TAKEN"),
        (ORIGIN, "PATH_TAKEN"),
    ] {
        assert_eq!(scene.reason(&move_to(&format!("destination: {to:?}"))).await, reason, "{to}");
    }
    for to in ["../x.wav", "/x.wav", "_trash/x.wav", "artifacts/x.wav", "new/", ""] {
        assert_eq!(
            scene.refusal(&move_to(&format!("destination: {to:?}"))).await["extensions"]["field"],
            "destination",
            "{to}"
        );
    }
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);

    fs::remove_file(scene.app.media(ORIGIN)).unwrap();
    assert_eq!(scene.reason(&move_to(r#"destination: "b/x.wav""#)).await, "FILE_MISSING");
}

#[tokio::test]
async fn a_move_waits_for_preparation_but_for_no_worker() {
    let app = TestApp::builder().flag("--prepare-jobs=0").start().await;
    app.put_media(ORIGIN, wav(1));
    let (item, run) = app.submit(ORIGIN).await;
    assert_eq!(Scene { app, item, run }.reason(&move_to(r#"destination: "b/001.wav""#)).await, "RUN_UNFINISHED");

    let scene = Scene::new().await;
    assert_eq!(scene.app.operator().lease().await["runId"], scene.run);
    scene.send(&move_to(r#"destination: "b/001.wav""#)).await;
    assert_eq!(scene.files(), moved());
}

#[tokio::test]
async fn a_sidecar_that_cannot_follow_is_a_warning_and_stays() {
    for (other, warning) in [
        ("a/001.flac", "a/001.yaml was left in place: it could belong to another recording."),
        ("b/001.wav.yaml", "a/001.yaml was left in place: b/001.wav.yaml is in the way."),
    ] {
        let scene = Scene::new().await;
        scene.app.put_media(other, "theirs");
        let outcome = scene.send(&move_to(r#"destination: "b/001.wav""#)).await;
        assert_eq!((&outcome["operation"]["state"], &outcome["warnings"]), (&json!("COMPLETED"), &json!([warning])));
        assert_eq!(scene.files(), files([(DESTINATION, "recording"), ("a/001.yaml", "sidecar"), (other, "other")]));
    }
}

#[tokio::test]
async fn a_sidecar_that_already_has_its_new_name_is_kept() {
    let scene = Scene::new().await;
    scene.send(&move_to(r#"destination: "a/001""#)).await;
    assert_eq!(scene.files(), files([("a/001", "recording"), ("a/001.yaml", "sidecar")]));
}

#[tokio::test]
async fn a_recording_with_the_name_of_a_sidecar_is_not_taken_along() {
    let scene = Scene::new().await;
    scene.app.put_media("c/002.wav", wav(2));
    let (other, _) = scene.app.submit("c/002.wav").await;
    scene.app.prepared().await;
    scene.app.operator().ok(&move_to(r#"destination: "a/001.wav.yaml""#), json!({ "id": other })).await;

    scene.send(&move_to(r#"destination: "b/001.wav""#)).await;
    let expected = files([(DESTINATION, "recording"), ("a/001.wav.yaml", "other"), ("a/001.yaml", "sidecar")]);
    assert_eq!(scene.files(), expected);
}

#[tokio::test]
async fn maintainers_move_and_only_owners_purge() {
    let scene = Scene::new().await;
    let (app, id) = (&scene.app, json!({ "id": scene.item }));
    app.operator().work("done").await;
    let (contributor, maintainer) = (app.user("amina").await, app.maintainer("bilal").await);
    for field in ["mediaItemTrash", "mediaItemRestore", "mediaOperationRetry"] {
        assert_eq!(contributor.send(&mutation(field), id.clone()).await.code(), "FORBIDDEN");
    }
    assert_eq!(contributor.send(&move_to(r#"destination: "b/001.wav""#), id.clone()).await.code(), "FORBIDDEN");
    maintainer.ok(&move_to(r#"destination: "b/001.wav""#), id.clone()).await;
    maintainer.ok(&mutation("mediaItemTrash"), id.clone()).await;
    assert_eq!(maintainer.send(&mutation("mediaItemPurge"), id).await.code(), "FORBIDDEN");
}
