use std::{fs, time::Duration};

use inspector::internals::reclaim;

use super::*;

const HOUR: Duration = Duration::from_secs(3600);
const REQUEUE: &str = "mutation($id: ID!) { runRequeue(id: $id) { __typename } }";
const CANCEL: &str = "mutation($id: ID!) { runCancel(id: $id) { __typename } }";
const RENEW: &str = "mutation($runId: ID!, $token: String!) { runRenewLease(id: $runId, token: $token) { expiresAt } }";

/// Submits a short recording, and returns its run once that is ready.
async fn ready(app: &TestApp, path: &str) -> Value {
    app.put_media(path, wav(1));
    let (_, run) = app.submit(path).await;
    app.prepared().await;
    run
}

async fn audio_path(app: &TestApp, run: &Value) -> String {
    app.node(run, "Run", "artifacts { path }").await["artifacts"][0]["path"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn three_seconds_of_stereo_become_48_000_mono_frames_with_peaks_and_byte_ranges() {
    let app = TestApp::start().await;
    let source = wav_of(44_100, 2, 3 * 44_100, 40);
    app.put_media("001.wav", &source);
    let (_, id) = app.submit("001.wav").await;
    app.prepared().await;
    let run = app.node(&id, "Run", "status audioUrl peaksUrl inputSha256 mediaItem { sha256 durationSeconds }").await;
    assert_eq!(json!([run["status"], run["inputSha256"]]), json!(["READY", sha256(&source)]));
    assert_eq!(run["mediaItem"], json!({ "sha256": sha256(&source), "durationSeconds": 3.0 }));

    let (worker, url) = (app.worker("amina").await, &run["audioUrl"]);
    let whole = fetch(&worker, url, &[]).await;
    assert_eq!(whole.headers()["content-type"], "audio/wav");
    let whole = whole.bytes().await.unwrap();
    let audio = hound::WavReader::new(&whole[..]).unwrap();
    assert_eq!(
        (audio.duration(), audio.spec().channels, audio.spec().sample_rate, audio.spec().bits_per_sample),
        (48_000, 1, 16_000, 16)
    );

    let size = whole.len();
    for (range, status, part) in [
        ("bytes=0-3", 206, 0..4),
        ("bytes=96000-", 206, 96_000..size),
        ("bytes=-10", 206, size - 10..size),
        ("bytes=5-99999999999999999999999", 206, 5..size),
        (&format!("bytes={size}-"), 416, 0..0),
        ("bytes=0-1,4-5", 200, 0..size),
        ("bytes=9-2", 200, 0..size),
        ("lines=1-2", 200, 0..size),
    ] {
        let response = fetch(&worker, url, &[("range", range)]).await;
        assert_eq!(response.status(), status, "{range}");
        if status == 206 {
            assert_eq!(response.headers()["content-range"], format!("bytes {}-{}/{size}", part.start, part.end - 1));
        }
        assert!(response.bytes().await.unwrap() == whole[part], "{range}");
    }
    let head = worker.request(Method::HEAD, url.as_str().unwrap()).send().await.unwrap();
    assert_eq!(head.headers()["content-length"], size.to_string());

    let peaks = fetch(&worker, &run["peaksUrl"], &[]).await;
    let etag = peaks.headers()["etag"].to_str().unwrap().to_owned();
    assert_eq!(peaks.headers()["cache-control"], "private, no-cache");
    assert_eq!(peaks.json::<Value>().await.unwrap()["peaks"].as_array().unwrap().len(), 2000);
    assert_eq!(fetch(&worker, &run["peaksUrl"], &[("if-none-match", &etag)]).await.status(), 304);
    assert_eq!(fetch(&app.anonymous(), url, &[]).await.status(), 401);
    assert_eq!(fetch(&app.user("bilal").await, url, &[]).await.status(), 403);
    assert_eq!(fetch(&worker, &json!("/media/unknown"), &[]).await.status(), 404);
}

#[tokio::test]
async fn a_bad_file_fails_only_its_own_run_which_can_be_requeued() {
    let app = idle().start().await;
    app.folder("a").await;
    for (path, bytes) in
        [("a/1.mp3", vec![]), ("a/2.mp3", b"<html>Not found</html>".to_vec()), ("a/3.wav", wav(3)), ("a/4.mp3", wav(4))]
    {
        app.put_media(path, bytes);
    }
    app.scan().await;
    fs::remove_file(app.media("a/3.wav")).unwrap();
    let app = app.shut_down().await.flag("--prepare-jobs=2").start().await;
    app.prepared().await;
    let outcomes = || app.stored("SELECT coalesce(error_code, status) FROM media_runs ORDER BY seq");
    assert_eq!(outcomes(), ["empty_audio", "unsupported_format", "source_missing", "ready"]);
    assert_eq!(files_in(&app.media("artifacts")).len(), 2);

    let runs = app.operator().all_nodes("runs", "id").await;
    app.put_media("a/3.wav", wav(3));
    app.operator().ok(REQUEUE, runs[2].clone()).await;
    app.prepared().await;
    assert_eq!(outcomes()[2], "ready");
    assert_eq!(refusal(&app, REQUEUE, runs[3].clone()).await, "RUN_NOT_FAILED");
    assert_eq!(refusal(&app, CANCEL, runs[0].clone()).await, "RUN_FINISHED");
}

#[tokio::test]
async fn preparation_that_a_crash_interrupted_starts_again() {
    let app = idle().start().await;
    app.put_media("001.wav", wav(1));
    app.submit("001.wav").await;
    app.put_media("artifacts/.tmp-left-behind", "x");
    let crashed = app.bucket.database().with("UPDATE media_runs SET status = 'preparing'");
    let root = format!("--media-root={}", app.media("").display());
    let restarted = TestApp::builder().adopting(&crashed).flag(&root).start().await;
    restarted.prepared().await;
    assert_eq!(restarted.stored("SELECT status FROM media_runs"), ["ready"]);
    assert!(!app.media("artifacts/.tmp-left-behind").exists());
}

#[tokio::test]
async fn when_an_expired_lease_is_taken_again_only_the_second_answer_counts() {
    let app = with_packs(TestApp::builder()).await;
    let run = ready(&app, "001.wav").await;
    let (slow, quick) = (app.worker("amina").await, app.worker("bilal").await);
    let first = slow.lease().await;
    app.advance(5 * HOUR);
    let renewed = slow.ok(RENEW, json!({ "runId": first["runId"], "token": first["token"] })).await;
    assert_eq!(renewed["runRenewLease"]["expiresAt"], "2026-01-05T20:00:00Z");
    app.advance(5 * HOUR);
    assert_eq!(quick.lease().await, Value::Null);
    app.advance(HOUR);
    let second = quick.lease().await;
    assert_eq!(json!([second["runId"], second["attempt"]]), json!([run, 2]));

    let reason =
        async |worker, variables| app.refused(worker, COMPLETE, variables).await["extensions"]["reason"].take();
    assert_eq!(reason(&slow, answer(&first, "late")).await, "LEASE_LOST");
    let mut too_long = answer(&second, "");
    too_long["segments"][0]["end"] = json!(0.2);
    assert_eq!(app.refused(&quick, COMPLETE, too_long).await["extensions"]["field"], "segments");
    quick.ok(COMPLETE, answer(&second, "a <d> b")).await;
    let before = app.db_seq().await;
    quick.ok(COMPLETE, answer(&second, "a <d> b")).await;
    assert_eq!(app.db_seq().await, before);
    assert_eq!(reason(&quick, answer(&second, "other")).await, "RESULT_DIFFERS");
    assert_eq!(reason(&slow, answer(&first, "a <d> b")).await, "LEASE_LOST");
    assert_eq!(
        app.node(&run, "Run", "result { segments { rawText text trace { id span } } }").await["result"]["segments"],
        json!([{ "rawText": "a <d> b", "text": "a D b", "trace": [{ "id": "d", "span": [2, 3] }] }])
    );
}

#[tokio::test]
async fn a_run_fails_after_five_leases_or_when_its_worker_says_so_and_cancelling_ends_a_lease() {
    let app = TestApp::start().await;
    let (run, worker) = (ready(&app, "001.wav").await, app.worker("amina").await);
    for attempt in [json!(1), json!(2), json!(3), json!(4), json!(5), Value::Null] {
        assert_eq!(worker.lease().await["attempt"], attempt);
        app.advance(6 * HOUR);
    }
    let lease_after_failing_with = async |code| {
        assert_eq!(app.node(&run, "Run", "errorCode").await["errorCode"], json!(code));
        app.operator().ok(REQUEUE, json!({ "id": run })).await;
        app.prepared().await;
        worker.lease().await
    };
    let lease = lease_after_failing_with("attempts_exhausted").await;
    let fail = r#"mutation($id: ID!, $token: String!) { runFail(id: $id, token: $token, message: "Out of memory") { status } }"#;
    worker.ok(fail, json!({ "id": run, "token": lease["token"] })).await;
    let lease = lease_after_failing_with("worker_failed").await;
    app.operator().ok(CANCEL, json!({ "id": run })).await;
    assert_eq!(app.refused(&worker, COMPLETE, answer(&lease, "")).await["extensions"]["reason"], "LEASE_LOST");
}

#[tokio::test]
async fn a_run_whose_audio_has_gone_is_prepared_again_before_it_is_leased() {
    let app = TestApp::start().await;
    let run = ready(&app, "001.wav").await;
    let before = app.stored("SELECT id FROM media_artifacts");
    fs::remove_file(app.media(&audio_path(&app, &run).await)).unwrap();
    assert_eq!(app.operator().lease().await, Value::Null);
    app.prepared().await;
    assert_eq!(fetch(&app.operator(), &app.operator().lease().await["audioUrl"], &[]).await.status(), 200);
    assert!(app.stored("SELECT id FROM media_artifacts").iter().all(|id| !before.contains(id)));
}

#[tokio::test]
async fn reclaim_deletes_idle_audio_but_never_a_file_that_is_an_items_current_path() {
    let app = TestApp::builder().flag("--reclaim-after=30d").start().await;
    let (idle, guarded, waiting) = (ready(&app, "1.wav").await, ready(&app, "2.wav").await, ready(&app, "3.wav").await);
    let lease = app.operator().work("").await;
    app.operator().work("").await;
    import(&app, json!({ "media_folders": [], "items": [{ "source_path": audio_path(&app, &guarded).await }] })).await;
    app.advance(29 * 24 * HOUR);
    assert_eq!(reclaim(&app.library()).await.unwrap(), 0);
    app.advance(24 * HOUR);
    assert_eq!(reclaim(&app.library()).await.unwrap(), 1);

    for (run, is_kept) in [(&idle, false), (&guarded, true), (&waiting, true)] {
        assert_eq!(app.media(&audio_path(&app, run).await).exists(), is_kept);
    }
    let run = app.node(&idle, "Run", "audioUrl artifacts { reclaimedBytes }").await;
    assert_eq!(run, json!({ "audioUrl": null, "artifacts": [{ "reclaimedBytes": 3244 }, { "reclaimedBytes": null }] }));
    assert_eq!(fetch(&app.operator(), &lease["audioUrl"], &[]).await.status(), 410);
    assert_eq!(fetch(&app.operator(), &lease["peaksUrl"], &[]).await.status(), 200);
}
