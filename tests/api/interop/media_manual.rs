//! The commands that open `docs/media.md`, as they are written.

use std::{fs, os::unix::fs::symlink};

use super::output_of;
use crate::support::*;

const MANUAL: &str = include_str!("../../../docs/media.md");

#[tokio::test]
#[ignore = "needs Python"]
async fn the_manual_goes_from_114_files_to_their_subtitles() {
    let folder = tempfile::TempDir::new().unwrap();
    fs::create_dir_all(folder.path().join("recordings/husary")).unwrap();
    for chapter in 1..=114 {
        fs::write(folder.path().join(format!("recordings/husary/{chapter:03}.mp3")), wav(chapter + 50)).unwrap();
    }
    symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/examples"), folder.path().join("examples")).unwrap();
    let flags = MANUAL.split_once("`inspector serve ").unwrap().1.split_once('`').unwrap().0;
    let server = Process::start(inspector(folder.path()).arg("serve").args(flags.split(' '))).await;

    let commands = MANUAL.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    let output = output_of(&mut shell(commands, inspector(folder.path()).env("INSPECTOR_URL", &server.url)));
    for line in ["114 picked up", "114 linked, 0 unrecognised.", "114 completed", "Lacking      none", "0 failed."] {
        assert!(output.contains(line), "{line}: {output}");
    }
    for chapter in 1..=114 {
        let subtitles = fs::read_to_string(folder.path().join(format!("subtitles/{chapter:03}.vtt"))).unwrap();
        assert_eq!(subtitles, "WEBVTT\n\n1\n00:00:00.000 --> 00:00:00.100\n\n");
    }
}
