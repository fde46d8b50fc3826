use std::time::Duration;

use reqwest::Method;

use super::*;

impl Scene {
    async fn trashed() -> Self {
        let scene = Self::new().await;
        assert_eq!(scene.reason(&mutation("mediaItemTrash")).await, "RUN_UNFINISHED");
        scene.app.operator().work("bismillah").await;
        assert_eq!(scene.send(&mutation("mediaItemTrash")).await["mediaItem"]["trashedAt"], "2026-01-05T09:00:00Z");
        scene
    }

    fn run_key(&self) -> String {
        self.app.stored("SELECT id FROM media_runs").remove(0)
    }
}

/// The statuses of the audio and of the peaks.
async fn playback(app: &TestApp, run_key: &str) -> [u16; 2] {
    let get = async |path: String| app.operator().request(Method::GET, &path).send().await.unwrap().status().as_u16();
    [get(format!("/media/{run_key}")).await, get(format!("/media/{run_key}/peaks")).await]
}

#[tokio::test]
async fn a_trashed_recording_comes_back_with_its_sidecar_and_its_folder() {
    let scene = Scene::trashed().await;
    let bin = format!("_trash/{}", scene.app.stored("SELECT id FROM media_operations")[0]);
    let in_bin = files([(&format!("{bin}/001.wav"), "recording"), (&format!("{bin}/001.wav.yaml"), "sidecar")]);
    assert_eq!(scene.files(), in_bin);
    assert_eq!(scene.reason(&move_to(r#"destination: "b/001.wav""#)).await, "ITEM_TRASHED");

    let restored = scene.send(&mutation("mediaItemRestore")).await["mediaItem"].take();
    assert_eq!((&restored["trashedAt"], &restored["settingsFolder"]["path"]), (&json!(null), &json!("a")));
    assert_eq!(scene.files(), files([(ORIGIN, "recording"), ("a/001.wav.yaml", "sidecar")]));
    assert!(!scene.app.media(&bin).exists());
    assert_eq!(scene.reason(&mutation("mediaItemRestore")).await, "NOT_TRASHED");
    assert_eq!(scene.reason(&mutation("mediaItemPurge")).await, "NOT_TRASHED");
}

#[tokio::test]
async fn a_restore_to_a_taken_place_is_refused_and_the_recording_stays_trashed_and_plays() {
    let scene = Scene::trashed().await;
    scene.app.put_media(ORIGIN, wav(2));
    let refusal = scene.refusal(&mutation("mediaItemRestore")).await;
    assert_eq!(refusal["extensions"], json!({ "code": "CONFLICT", "reason": "DESTINATION_EXISTS", "path": ORIGIN }));
    assert!(scene.app.media_item(&scene.item).await["trashedAt"].is_string());
    assert_eq!(playback(&scene.app, &scene.run_key()).await, [200, 200]);
}

#[tokio::test]
async fn a_purge_that_cannot_delete_an_artifact_completes_once_the_fault_clears_and_keeps_the_result() {
    let scene = Scene::trashed().await;
    let run_key = scene.run_key();
    // Permissions would not stop root, but nobody can unlink a directory.
    let stuck = scene.app.media(&format!("artifacts/{run_key}/peaks.json"));
    fs::remove_file(&stuck).unwrap();
    fs::create_dir(&stuck).unwrap();

    let outcome = scene.send(&mutation("mediaItemPurge")).await;
    let waiting = |outcome: &Value| json!([outcome["operation"]["errorCode"], outcome["operation"]["nextAttemptAt"]]);
    assert_eq!(waiting(&outcome), json!(["partial_purge", "2026-01-05T09:05:00Z"]));
    assert!(outcome["warnings"][0].as_str().unwrap().contains("peaks.json was left in place"));
    assert_eq!(outcome["mediaItem"]["purgedAt"], json!(null));
    assert_eq!(scene.reason(&mutation("mediaItemRestore")).await, "IN_OPERATION");

    for due in ["09:10", "09:20", "09:40", "10:00", "10:00"] {
        let id = json!({ "id": outcome["operation"]["id"] });
        let retried = scene.app.operator().ok(&mutation("mediaOperationRetry"), id).await;
        assert_eq!(waiting(&retried["it"]), json!(["partial_purge", format!("2026-01-05T{due}:00Z")]));
    }

    fs::remove_dir(&stuck).unwrap();
    fs::write(&stuck, "{}").unwrap();
    scene.app.advance(Duration::from_secs(3600));
    let app = scene.sharing_root(scene.app.another()).start().await;
    eventually("the purge completes", async || settled(&app, &scene.item).await == json!(["COMPLETED", null, null]))
        .await;

    assert_eq!(playback(&app, &run_key).await, [410, 410]);
    assert_eq!(scene.files(), files([]));
    assert_eq!(fs::read_dir(scene.app.media("artifacts")).unwrap().count(), 0);
    let run = app.node(&scene.run, "Run", "artifacts { path } result { segments { text } }").await;
    assert_eq!(run, json!({ "artifacts": [], "result": { "segments": [{ "text": "bismillah" }] } }));
}

#[tokio::test]
async fn a_recording_that_is_linked_to_a_delivery_is_not_purged() {
    let scene = Scene::trashed().await;
    let operator = scene.app.operator();
    operator.add_vocabulary().await;
    let delivery = operator.add_delivery("husary_murattal", &operator.add_reciter("husary").await).await;
    let link = "mutation($id: ID!, $to: ID) { mediaItemLink(id: $id, deliveryId: $to) { mediaItem { id } } }";
    scene.app.operator().ok(link, json!({ "id": scene.item, "to": delivery })).await;
    assert_eq!(scene.reason(&mutation("mediaItemPurge")).await, "ITEM_LINKED");

    scene.app.operator().ok(link, json!({ "id": scene.item })).await;
    assert_eq!(scene.send(&mutation("mediaItemPurge")).await["operation"]["state"], "COMPLETED");
    assert_eq!(scene.reason(&mutation("mediaItemRestore")).await, "ITEM_PURGED");
}
