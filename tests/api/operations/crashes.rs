//! Moves that are held up, or cut short, at each of their pushes.

use std::sync::Arc;

use tokio::{sync::Notify, task::JoinHandle};

use super::*;
use crate::support::Fault;

const SLOTS: &str = "db/log/0000/";

/// A move to [`DESTINATION`] whose pushes reach the bucket one at a time.
struct HeldMove<'a> {
    scene: &'a Scene,
    gate: Arc<Notify>,
    request: JoinHandle<()>,
}

impl<'a> HeldMove<'a> {
    /// Returns when the plan is on its way to the bucket.
    async fn start(scene: &'a Scene) -> Self {
        let gate = Arc::new(Notify::new());
        scene.app.bucket.script(SLOTS, Fault::Hold(gate.clone()));
        let (client, id) = (scene.app.operator(), json!({ "id": scene.item }));
        let request =
            tokio::spawn(async move { drop(client.try_send(&move_to(r#"destination: "b/001.wav""#), id).await) });
        eventually("the plan is pushed", async || scene.app.bucket.script_is_done()).await;
        Self { scene, gate, request }
    }

    /// Lets pushes through until the bucket holds `state`, and returns when the push after that is being held.
    async fn run_to(&mut self, state: &str) {
        let app = &self.scene.app;
        let claimed = "SELECT state FROM media_operations WHERE claimed_by IS NOT NULL";
        while app.stored(claimed) != [state] {
            let gate = Arc::new(Notify::new());
            app.bucket.script(SLOTS, Fault::Hold(gate.clone()));
            std::mem::replace(&mut self.gate, gate).notify_one();
            eventually("the next push", async || app.bucket.script_is_done()).await;
        }
    }

    async fn finish(self) {
        self.gate.notify_one();
        self.request.await.unwrap();
    }
}

#[tokio::test]
async fn no_file_is_touched_before_the_bucket_holds_the_plan() {
    let scene = Scene::new().await;
    let before = scene.files();
    let held = HeldMove::start(&scene).await;
    let successor = scene.sharing_root(scene.app.another()).start().await;
    held.finish().await;
    assert_eq!(scene.files(), before);
    assert_eq!(
        successor.node(&scene.item, "MediaItem", "operations { totalCount }").await["operations"]["totalCount"],
        0
    );
}

#[tokio::test]
async fn the_origin_outlives_a_switch_that_never_reached_the_bucket_and_recovery_finishes() {
    let scene = Scene::new().await;
    let mut held = HeldMove::start(&scene).await;
    held.run_to("fs_applied").await;
    assert_eq!(scene.app.stored("SELECT current_path FROM media_items"), [ORIGIN]);
    assert_eq!(scene.files(), files([(ORIGIN, "recording"), ("a/001.yaml", "sidecar"), (DESTINATION, "recording")]));

    let successor = scene.sharing_root(scene.app.another()).start().await;
    assert_eq!(settled(&successor, &scene.item).await, json!(["COMPLETED", null, DESTINATION]));
    assert_eq!(scene.files(), moved());
}

#[tokio::test]
async fn a_move_that_loses_its_server_before_its_first_or_last_step_is_pushed_is_finished_by_the_next() {
    for state in ["planned", "db_applied"] {
        let scene = Scene::new().await;
        let mut held = HeldMove::start(&scene).await;
        held.run_to(state).await;
        let successor = scene.sharing_root(scene.app.another()).start().await;
        assert_eq!(settled(&successor, &scene.item).await, json!(["COMPLETED", null, DESTINATION]), "{state}");
        assert_eq!(scene.files(), moved(), "{state}");
    }
}

#[tokio::test]
async fn an_identical_file_that_arrives_at_the_destination_fails_the_move_and_both_remain() {
    let scene = Scene::new().await;
    let held = HeldMove::start(&scene).await;
    scene.app.put_media(DESTINATION, wav(1));
    held.finish().await;
    assert_eq!(settled(&scene.app, &scene.item).await, json!(["FAILED", "destination_exists", ORIGIN]));
    assert_eq!(scene.files(), files([(ORIGIN, "recording"), ("a/001.yaml", "sidecar"), (DESTINATION, "recording")]));
}

#[tokio::test]
async fn a_move_that_awaits_a_retry_is_cancelled_and_the_recording_is_free_again() {
    let scene = Scene::new().await;
    let held = HeldMove::start(&scene).await;
    scene.app.put_media("b", "a file where the directory should go");
    held.finish().await;
    assert_eq!(settled(&scene.app, &scene.item).await, json!(["AWAITING_RETRY", "io_error", ORIGIN]));
    assert_eq!(scene.reason(&mutation("mediaItemTrash")).await, "IN_OPERATION");

    let item = scene.app.node(&scene.item, "MediaItem", "operations { nodes { id } }").await;
    for _ in 0..2 {
        scene.app.operator().ok(&mutation("mediaOperationCancel"), item["operations"]["nodes"][0].clone()).await;
        assert_eq!(settled(&scene.app, &scene.item).await, json!(["FAILED", "cancelled", ORIGIN]));
    }
    assert_eq!(scene.send(&move_to(r#"destination: "c/001.wav""#)).await["operation"]["state"], "COMPLETED");
}
