//! A server starts on a journal and a disk as a crash, or someone's meddling, has left them.

use self::Held::*;
use super::*;

const TEMPORARY: &str = "b/.op-1.tmp";

#[derive(Clone, Copy)]
enum Held {
    Nothing,
    Good,
    Bad,
    /// A second name for this file.
    Link(&'static str),
}

/// Journals a move as far as `state`, with the item at `pointer` and these at its origin, temporary and destination.
fn leave_behind(scene: &Scene, state: &str, pointer: &str, disk: [Held; 3]) -> Builder {
    fs::create_dir_all(scene.app.media("b")).unwrap();
    for name in [DESTINATION, "b/001.wav.yaml"] {
        fs::remove_file(scene.app.media(name)).ok();
    }
    scene.app.put_media("a/001.yaml", SIDECAR);
    for (path, held) in [ORIGIN, TEMPORARY, DESTINATION].into_iter().zip(disk) {
        match held {
            Nothing => drop(fs::remove_file(scene.app.media(path))),
            Good => scene.app.put_media(path, wav(1)),
            Bad => scene.app.put_media(path, &wav(1)[..100]),
            Link(other) => fs::hard_link(scene.app.media(other), scene.app.media(path)).unwrap(),
        }
    }
    let database = scene.app.bucket.database().with(&format!(
        "INSERT INTO media_operations
            (id, media_id, operation_type, state, origin_path, destination_path, origin_digest, claimed_by, created_at)
         SELECT '1', id, 'move', '{state}', '{ORIGIN}', '{DESTINATION}', sha256, 'dead', created_at FROM media_items;
         INSERT INTO media_operation_files VALUES ('1', 'a/001.yaml', 'sidecar', 'pending', NULL);
         UPDATE media_items SET current_path = '{pointer}';"
    ));
    scene.sharing_root(TestApp::builder().adopting(&database))
}

/// The operation's state and code with the item's path, and what is at the origin, temporary and destination.
async fn recovered(state: &str, pointer: &str, disk: [Held; 3]) -> (Value, [&'static str; 3]) {
    let scene = Scene::new().await;
    let app = leave_behind(&scene, state, pointer, disk).start().await;
    let (outcome, files) = (settled(&app, &scene.item).await, scene.files());
    let sidecar = if outcome[0] == "COMPLETED" { "b/001.wav.yaml" } else { "a/001.yaml" };
    assert_eq!(files.get(sidecar), Some(&"sidecar"));
    (outcome, [ORIGIN, TEMPORARY, DESTINATION].map(|path| files.get(path).copied().unwrap_or("")))
}

fn finished() -> (Value, [&'static str; 3]) {
    (json!(["COMPLETED", null, DESTINATION]), ["", "", "recording"])
}

fn failed(code: &str) -> Value {
    json!(["FAILED", code, ORIGIN])
}

#[tokio::test]
async fn a_move_across_devices_that_dies_after_any_step_leaves_one_good_copy_at_the_current_path() {
    let scene = Scene::new().await;
    let published = [Good, Good, Link(TEMPORARY)];
    for (step, state, pointer, disk) in [
        ("planned", "planned", ORIGIN, [Good, Nothing, Nothing]),
        ("half copied", "planned", ORIGIN, [Good, Bad, Nothing]),
        ("copied", "planned", ORIGIN, [Good, Good, Nothing]),
        ("published", "planned", ORIGIN, published),
        ("publishing journalled", "fs_applied", ORIGIN, published),
        ("switched", "db_applied", DESTINATION, published),
        ("origin removed", "db_applied", DESTINATION, [Nothing, Good, Link(TEMPORARY)]),
        ("temporary removed", "db_applied", DESTINATION, [Nothing, Nothing, Good]),
    ] {
        let app = leave_behind(&scene, state, pointer, disk).start().await;
        assert_eq!((settled(&app, &scene.item).await, scene.files()), (finished().0, moved()), "{step}");
    }
}

#[tokio::test]
async fn without_the_root_an_operation_is_left_untouched() {
    let scene = Scene::new().await;
    let mount_point = tempfile::tempdir().unwrap();
    let builder = leave_behind(&scene, "fs_applied", ORIGIN, [Good, Nothing, Good]);
    let app = builder.flag(&format!("--media-root={}", mount_point.path().display())).start().await;
    let id = app.node(&scene.item, "MediaItem", "operations { nodes { id } }").await["operations"]["nodes"][0].take();
    let refusal = app.refused(&app.operator(), &mutation("mediaOperationRetry"), id).await;
    assert_eq!(refusal["extensions"]["reason"], "ROOT_UNAVAILABLE");
    assert_eq!(app.stored("SELECT state || ' ' || attempt_count FROM media_operations"), ["fs_applied 0"]);
}

#[tokio::test]
async fn an_item_that_points_at_neither_end_has_superseded_its_move() {
    let outcome = recovered("planned", "c/001.wav", [Good, Good, Nothing]).await;
    assert_eq!(outcome, (json!(["FAILED", "superseded", "c/001.wav"]), ["recording", "", ""]));
}

#[tokio::test]
async fn a_switch_to_a_good_destination_is_finished_but_an_origin_that_changed_is_kept() {
    assert_eq!(recovered("db_applied", DESTINATION, [Good, Nothing, Good]).await, finished());
    let outcome = recovered("db_applied", DESTINATION, [Bad, Nothing, Good]).await;
    assert_eq!(outcome, (finished().0, ["other", "", "recording"]));
}

#[tokio::test]
async fn a_switch_to_a_missing_or_bad_destination_keeps_the_origin() {
    let dangling = json!(["FAILED", "pointer_dangling", DESTINATION]);
    for (destination, left) in [(Nothing, ""), (Bad, "other")] {
        let outcome = recovered("db_applied", DESTINATION, [Good, Nothing, destination]).await;
        assert_eq!(outcome, (dangling.clone(), ["recording", "", left]));
    }
}

#[tokio::test]
async fn a_plan_with_only_the_origin_starts_over_unless_the_origin_changed() {
    assert_eq!(recovered("planned", ORIGIN, [Good, Bad, Nothing]).await, finished());
    assert_eq!(
        recovered("planned", ORIGIN, [Bad, Nothing, Nothing]).await,
        (failed("digest_mismatch"), ["other", "", ""])
    );
}

#[tokio::test]
async fn a_plan_whose_destination_is_the_origin_under_another_name_is_finished() {
    assert_eq!(recovered("planned", ORIGIN, [Good, Nothing, Link(ORIGIN)]).await, finished());
}

#[tokio::test]
async fn a_plan_whose_destination_is_someone_elses_keeps_both() {
    let outcome = recovered("planned", ORIGIN, [Good, Good, Good]).await;
    assert_eq!(outcome, (failed("destination_exists"), ["recording", "", "recording"]));
}

#[tokio::test]
async fn a_plan_with_only_the_destination_is_finished_if_that_is_good() {
    assert_eq!(recovered("planned", ORIGIN, [Nothing, Nothing, Good]).await, finished());
    assert_eq!(
        recovered("planned", ORIGIN, [Nothing, Nothing, Bad]).await,
        (failed("ambiguous_state"), ["", "", "other"])
    );
}

#[tokio::test]
async fn a_plan_with_neither_end_waits_and_keeps_a_good_temporary_file() {
    let waiting = json!(["AWAITING_RETRY", "origin_missing", ORIGIN]);
    assert_eq!(recovered("planned", ORIGIN, [Nothing, Good, Nothing]).await, (waiting.clone(), ["", "recording", ""]));
    assert_eq!(recovered("planned", ORIGIN, [Nothing, Bad, Nothing]).await, (waiting, ["", "", ""]));
}

#[tokio::test]
async fn a_published_destination_is_switched_to_only_if_it_is_good() {
    assert_eq!(recovered("fs_applied", ORIGIN, [Good, Nothing, Good]).await, finished());
    let outcome = recovered("fs_applied", ORIGIN, [Good, Nothing, Bad]).await;
    assert_eq!(outcome, (failed("digest_mismatch"), ["recording", "", "other"]));
}

#[tokio::test]
async fn a_lost_destination_is_published_again_from_a_good_temporary_file() {
    assert_eq!(recovered("fs_applied", ORIGIN, [Nothing, Good, Nothing]).await, finished());
    let outcome = recovered("fs_applied", ORIGIN, [Good, Bad, Nothing]).await;
    assert_eq!(outcome, (failed("temp_corrupt"), ["recording", "", ""]));
}

#[tokio::test]
async fn a_lost_destination_without_a_temporary_file_starts_again_from_a_good_origin() {
    assert_eq!(recovered("fs_applied", ORIGIN, [Nothing; 3]).await, (failed("both_absent"), [""; 3]));

    let scene = Scene::new().await;
    let app = leave_behind(&scene, "fs_applied", ORIGIN, [Good, Nothing, Nothing]).start().await;
    assert_eq!(settled(&app, &scene.item).await, json!(["AWAITING_RETRY", "destination_lost", ORIGIN]));
    let id = app.node(&scene.item, "MediaItem", "operations { nodes { id } }").await["operations"]["nodes"][0].take();
    app.operator().ok(&mutation("mediaOperationRetry"), id).await;
    assert_eq!((settled(&app, &scene.item).await, scene.files()), (finished().0, moved()));
}

#[tokio::test]
async fn a_switch_that_was_undone_has_been_superseded() {
    let outcome = recovered("db_applied", ORIGIN, [Good, Nothing, Good]).await;
    assert_eq!(outcome, (failed("superseded"), ["recording", "", "recording"]));
}
