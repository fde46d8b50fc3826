//! A shell script stands in for ffmpeg, to misbehave as the real one seldom does.

use std::{cell::Cell, fs};

use tempfile::TempDir;

use super::*;

fn stand_in(script: &str) -> (Ffmpeg, TempDir) {
    let folder = TempDir::new().unwrap();
    // A file that this process had open for writing could not be run while another test's child still held it.
    let install = "printf '#!/bin/sh\\n%s\\n' \"$0\" > ffmpeg && chmod +x ffmpeg";
    assert!(Command::new("/bin/sh").args(["-c", install, script]).current_dir(&folder).status().unwrap().success());
    (Ffmpeg::find(folder.path().as_os_str()).unwrap(), folder)
}

fn failure(ffmpeg: &Ffmpeg, cancelled: &dyn Fn() -> bool) -> PrepareError {
    ffmpeg.decode(tempfile::tempfile().unwrap(), &mut |_, _| Ok(()), cancelled).unwrap_err()
}

#[test]
fn an_ffmpeg_that_hangs_is_stopped_by_either_limit() {
    let (ffmpeg, _folder) = stand_in("exec sleep 1000");
    let stalled = Ffmpeg { program: ffmpeg.program.clone(), longest_stall: POLL, ..ffmpeg };
    let slow = Ffmpeg { longest_run: POLL, ..ffmpeg };
    for ffmpeg in [stalled, slow] {
        assert!(failure(&ffmpeg, &|| false).message.contains("took too long"));
    }
}

#[test]
fn cancelling_ends_the_process_although_it_writes_nothing() {
    let (ffmpeg, folder) = stand_in("echo $$ > \"$0.pid\"; exec sleep 1000");
    let process = Cell::new(None);
    let has_started = || {
        let written = fs::read_to_string(folder.path().join("ffmpeg.pid")).unwrap_or_default();
        process.set(written.trim().parse().ok().and_then(rustix::process::Pid::from_raw));
        process.get().is_some()
    };
    assert_eq!(failure(&ffmpeg, &has_started).failure, Failure::Cancelled);
    assert!(rustix::process::test_kill_process(process.get().unwrap()).is_err());
}

#[test]
fn an_ffmpeg_that_dies_is_not_blamed_on_the_file() {
    let (ffmpeg, _folder) = stand_in("kill -9 $$");
    assert!(failure(&ffmpeg, &|| false).message.starts_with("ffmpeg stopped (signal: 9"));
}

#[test]
fn a_length_counts_only_if_it_is_the_audios_and_no_estimate() {
    let stated = |more: &str| {
        let head = "[info]   Duration: 01:02:03.50, start: 0.0\n[info]   Stream #0:0: Audio: mp3\n";
        Log::read(format!("{head}{more}").as_bytes()).wholeness().stated_seconds
    };
    assert_eq!(stated("[info]     Duration: 09:00:00.00\n"), Some(3723.5));
    assert_eq!(stated("[info]   Stream #0:1: Video: png (attached pic)\n"), Some(3723.5));
    assert_eq!(stated("[info]   Stream #0:1: Video: h264\n"), None);
    assert_eq!(stated("[mp3 @ 0x55] [warning] Estimating duration from bitrate, this may be inaccurate\n"), None);
}
