//! A recording cannot make ffmpeg open anything else. The playlists point only at this test's own listener and file.

use std::{io::ErrorKind, net::TcpListener};

use super::studio::Studio;
use crate::support::TestApp;

fn hls_playlist(target: &str) -> String {
    format!("#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{target}\n#EXT-X-ENDLIST\n")
}

#[tokio::test]
#[ignore = "needs ffmpeg"]
async fn a_playlist_named_mp3_reaches_nothing() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/private.mp3", listener.local_addr().unwrap());
    let studio = Studio::new();
    studio.encode("private.mp3", "");
    let file = studio.path("private.mp3").display().to_string();

    // Left to itself, ffmpeg does follow such a playlist.
    studio.write("control.m3u8", hls_playlist(&file));
    assert!(!studio.reference("control.m3u8").is_empty());

    let app = TestApp::builder().flag("--decoder=ffmpeg").start().await;
    app.folder("in").await;
    for (name, target) in [("url", &url), ("file", &file)] {
        app.put_media(&format!("in/hls_{name}.mp3"), hls_playlist(target));
        app.put_media(&format!("in/concat_{name}.mp3"), format!("ffconcat version 1.0\nfile '{target}'\n"));
    }
    assert_eq!(app.scan().await["pickedUp"], 4);
    app.prepared().await;

    for item in app.media_items().await.as_array().unwrap() {
        assert_eq!(item["runs"]["nodes"][0]["errorCode"], "unsupported_format", "{item}");
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
