//! Both decoders beside ffmpeg itself, and files that ffmpeg made on their way from a scan to a result.

mod decoders;
mod playlists;
mod studio;

use std::{fs, process::Command};

use super::output_of;
use crate::support::{Client, TestApp, Value, json};

/// A second of tone, half a second of silence and 0.7 s of tone.
const TWO_PHRASES: &str = "aevalsrc='0.5*sin(2*PI*440*t)*not(between(t,1,1.5))':s=44100:d=2.2";
const RUNS: &str = "{ runs { nodes { id status errorCode errorMessage durationSeconds
    result { segments { start end } } mediaItem { id sourcePath currentPath } } } }";

/// Runs in the folder `in`. `arguments` are split at spaces.
fn ffmpeg(app: &TestApp, arguments: &str) {
    let mut command = Command::new("ffmpeg");
    output_of(command.current_dir(app.media("in")).args(["-nostdin", "-v", "error", "-y"]).args(arguments.split(' ')));
}

fn seconds_by_ffmpeg(app: &TestApp, path: &str) -> f64 {
    ffmpeg(app, &format!("-i ../{path} -ac 1 -ar 16000 -f s16le ../raw"));
    fs::metadata(app.media("raw")).unwrap().len() as f64 / 32_000.0
}

/// Lets the example worker take every run, and returns them all.
async fn worked(app: &TestApp, worker: &Client) -> Vec<Value> {
    app.prepared().await;
    let mut command = Command::new("python3");
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/worker/split_at_silences.py")).arg(&worker.url);
    command.env("INSPECTOR_TOKEN", worker.token.as_ref().unwrap()).env("no_proxy", "*");
    tokio::task::spawn_blocking(move || output_of(&mut command)).await.unwrap();
    app.operator().query(RUNS).await["runs"]["nodes"].as_array().unwrap().clone()
}

fn assert_two_phrases(app: &TestApp, run: &Value) {
    assert_eq!(run["status"], "COMPLETED", "{run}");
    let near = |found: &Value, expected: f64| (found.as_f64().unwrap() - expected).abs() <= 0.05;
    let expected = seconds_by_ffmpeg(app, run["mediaItem"]["currentPath"].as_str().unwrap());
    assert!(near(&run["durationSeconds"], expected), "ffmpeg has {expected}: {run}");
    let [first, second] = &run["result"]["segments"].as_array().unwrap()[..] else { panic!("{run}") };
    assert!(near(&first["start"], 0.0) && near(&first["end"], 1.0) && near(&second["start"], 1.5), "{run}");
}

#[tokio::test]
#[ignore = "needs ffmpeg and python3"]
async fn each_common_format_goes_from_a_scan_to_a_result_and_is_then_moved_and_rerun() {
    let app = TestApp::builder().flag("--decoder=builtin").start().await;
    let worker = app.worker("aligner").await;
    app.folder("in").await;
    ffmpeg(&app, &format!("-f lavfi -i {TWO_PHRASES} -ac 2 a.mp3 a.flac -c:a libvorbis a.ogg a.m4a -ac 2 a.wav"));
    assert_eq!(app.scan().await["pickedUp"], 5);

    let move_and_rerun = "mutation($id: ID!, $to: String!, $run: ID!) {
        mediaItemMove(id: $id, destination: $to) { warnings } mediaItemRerun(id: $id, latestRunId: $run) { created } }";
    for run in worked(&app, &worker).await {
        assert_two_phrases(&app, &run);
        let to = run["mediaItem"]["sourcePath"].as_str().unwrap().replace("in/", "منقول/");
        app.operator().ok(move_and_rerun, json!({ "id": run["mediaItem"]["id"], "to": to, "run": run["id"] })).await;
    }
    assert_eq!(fs::read_dir(app.media("in")).unwrap().count(), 0);

    let runs = worked(&app, &worker).await;
    assert_eq!(runs.len(), 10);
    runs.iter().for_each(|run| assert_two_phrases(&app, run));
}

#[tokio::test]
#[ignore = "needs ffmpeg and python3"]
async fn files_as_people_have_them_work_and_bad_ones_fail_alone() {
    let app = TestApp::builder().flag("--decoder=ffmpeg").start().await;
    let worker = app.worker("aligner").await;
    app.folder("in").await;
    ffmpeg(
        &app,
        &format!("-f lavfi -i {TWO_PHRASES} -q:a 4 vbr.mp3 -ar 16000 narrow.m4a whole.flac -c:a libopus a.opus"),
    );
    ffmpeg(&app, "-i vbr.mp3 -f lavfi -i color=s=64x64:d=0.04 -c:a copy -c:v png -metadata title=الفاتحة cover.mp3");
    let read = |name: &str| fs::read(app.media(&format!("in/{name}"))).unwrap();
    app.put_media("in/junk.mp3", [b"<html>".repeat(100), read("vbr.mp3")].concat());
    app.put_media("in/flac-inside.mp3", read("whole.flac"));
    app.put_media("in/tagged.flac", [read("whole.flac"), b"TAG".to_vec(), vec![0; 125]].concat());
    app.put_media("in/empty.mp3", "");
    app.put_media("in/page.mp3", "<html>Not found</html>");
    for (cut, whole) in [("cut.mp3", "vbr.mp3"), ("cut.m4a", "narrow.m4a"), ("cut.flac", "whole.flac")] {
        app.put_media(&format!("in/{cut}"), &read(whole)[..read(whole).len() * 2 / 3]);
    }
    assert_eq!(app.scan().await["pickedUp"], 13);

    for run in worked(&app, &worker).await {
        let (code, words) = match run["mediaItem"]["sourcePath"].as_str().unwrap() {
            "in/page.mp3" => ("unsupported_format", "not audio"),
            "in/empty.mp3" => ("empty_audio", "no audio"),
            cut if cut.starts_with("in/cut.") => ("decode_failed", "cut short"),
            _ => {
                assert_two_phrases(&app, &run);
                continue;
            }
        };
        assert!(run["errorCode"] == code && run["errorMessage"].as_str().unwrap().contains(words), "{run}");
    }
}
