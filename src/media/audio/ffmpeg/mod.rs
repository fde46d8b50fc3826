//! The decoder that runs ffmpeg, once for each recording.
//!
//! A recording may come from anyone, and ffmpeg by default follows what a file tells it to open. So it gets the open
//! file rather than a name, only containers that refer to nothing else, no protocol but `file`, and none of the
//! server's secrets. Two threads empty its pipes, which leaves the caller free to stop it at any time.

mod log;
mod output;
#[cfg(test)]
mod tests;

use std::{
    env,
    ffi::OsStr,
    fs::File,
    io::{self, Seek},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use self::log::Log;
use super::{
    Failure, PrepareError, Result, SAMPLE_RATE,
    decoder::{Decoder, Sink},
    wholeness::Wholeness,
};
use crate::media::formats;

const LONGEST_STALL: Duration = Duration::from_secs(2 * 60);
const LONGEST_RUN: Duration = Duration::from_secs(2 * 3600);
/// How often a caller that is waiting for ffmpeg asks whether to stop.
const POLL: Duration = Duration::from_millis(50);
const BLOCKS_AHEAD: usize = 4;
/// What a program may need in order to start.
const KEPT_VARIABLES: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

pub struct Ffmpeg {
    program: PathBuf,
    longest_stall: Duration,
    longest_run: Duration,
}

/// What comes from ffmpeg's two pipes.
enum Event {
    /// The next samples of each channel.
    Audio(Vec<Vec<f32>>),
    Unreadable(io::Error),
    Log(Log),
}

/// Ends the process however the decoding ends.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

impl Ffmpeg {
    /// Takes the value of `PATH`.
    pub fn find(path: &OsStr) -> Option<Self> {
        let is_program =
            |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
        let directories = env::split_paths(path).filter(|directory| directory.is_absolute());
        let program = directories.map(|directory| directory.join("ffmpeg")).find(is_program)?;
        Some(Self { program, longest_stall: LONGEST_STALL, longest_run: LONGEST_RUN })
    }

    fn command(&self, source: File) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().envs(KEPT_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command.args(["-nostdin", "-nostats", "-hide_banner", "-loglevel", "repeat+level+info"]);
        command.args(["-protocol_whitelist", "file", "-format_whitelist", &formats::allow_list()]);
        // Unlike `pipe:0` this can seek, which an MP4 file with its index at the end needs.
        command.args(["-threads", "1", "-i", "file:/dev/stdin"]);
        // The channels stay apart, so that the mixer can tell whether they cancel.
        command.args(["-vn", "-sn", "-dn", "-map_metadata", "-1", "-ar", &SAMPLE_RATE.to_string()]);
        command.args(output::FORMAT).arg("pipe:1");
        command.stdin(source).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Otherwise Ctrl-C would reach ffmpeg before the server, and fail a run that should be postponed.
        command.process_group(0);
        command
    }

    fn start(&self, mut source: File) -> io::Result<(Running, Receiver<Event>)> {
        source.rewind()?;
        let mut running = Running(self.command(source).spawn()?);
        let stdout = running.0.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stderr = running.0.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, events) = mpsc::sync_channel(BLOCKS_AHEAD);
        let log_sender = sender.clone();
        thread::Builder::new().spawn(move || {
            if let Err(cause) = output::read(stdout, |block| sender.send(Event::Audio(block)).is_ok()) {
                sender.send(Event::Unreadable(cause)).ok();
            }
        })?;
        thread::Builder::new().spawn(move || {
            log_sender.send(Event::Log(Log::read(stderr))).ok();
        })?;
        Ok((running, events))
    }
}

impl Decoder for Ffmpeg {
    fn decode(&self, source: File, sink: &mut Sink, cancelled: &dyn Fn() -> bool) -> Result<Wholeness> {
        let (mut running, events) = self.start(source).map_err(cannot_run)?;
        let began = Instant::now();
        let mut last_audio = began;
        let mut log = Log::default();
        loop {
            if cancelled() {
                return Err(PrepareError::cancelled());
            }
            if last_audio.elapsed() >= self.longest_stall || began.elapsed() >= self.longest_run {
                let message =
                    "ffmpeg took too long and was stopped. Check the file and its disk, then requeue the run.";
                return Err(PrepareError::new(Failure::DecodeFailed, message));
            }
            match events.recv_timeout(POLL) {
                Ok(Event::Audio(channels)) => {
                    sink(SAMPLE_RATE, &channels)?;
                    last_audio = Instant::now();
                }
                Ok(Event::Unreadable(cause)) => return Err(cannot_run(cause)),
                Ok(Event::Log(whole)) => log = whole,
                Err(RecvTimeoutError::Timeout) => {}
                // Both pipes are closed, so the process is about to end.
                Err(RecvTimeoutError::Disconnected) => match running.0.try_wait().map_err(cannot_run)? {
                    Some(status) if status.success() => return Ok(log.wholeness()),
                    Some(status) => return Err(log.failure(status)),
                    None => thread::sleep(Duration::from_millis(1)),
                },
            }
        }
    }
}

fn cannot_run(cause: io::Error) -> PrepareError {
    PrepareError::new(
        Failure::DecodeFailed,
        format!("ffmpeg could not be run: {cause}. Mend it, then requeue the run."),
    )
}
