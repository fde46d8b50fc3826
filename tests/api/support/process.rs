use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};

use super::{Client, OPERATOR_TOKEN};

/// The real executable, to be run in `folder` with nothing of this environment.
pub fn inspector(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_inspector"));
    command.current_dir(folder).env_clear().env("HOME", folder).env("AWS_EC2_METADATA_DISABLED", "true");
    command.env("INSPECTOR_LISTEN", "127.0.0.1:0").env("INSPECTOR_OPERATOR_TOKEN", OPERATOR_TOKEN);
    command
}

/// A shell that runs `script` with the folder and the variables of `inspector`, and stops at the first failure.
pub fn shell(script: &str, inspector: &Command) -> Command {
    let own_folder = Path::new(inspector.get_program()).parent().unwrap();
    let path = format!("{}:{}", own_folder.display(), std::env::var("PATH").unwrap_or_default());
    let mut shell = Command::new("/bin/sh");
    shell.args(["-euc", script]).current_dir(inspector.get_current_dir().unwrap()).env_clear().env("PATH", path);
    shell.envs(inspector.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell
}

/// A running `inspector serve`. Dropping it is `kill -9`.
pub struct Process {
    child: Child,
    pub url: String,
}

impl Process {
    /// Returns once it has printed its address.
    pub async fn serve(command: &mut Command) -> Self {
        Self::start(command.arg("serve")).await
    }

    /// For a command that has its arguments already.
    pub async fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let mut process = Self { child, url: String::new() };
        let address = |line: String| Some(line.split_whitespace().last()?.strip_suffix("/graphql")?.to_owned());
        let url = tokio::task::spawn_blocking(move || lines.filter_map(address).next());
        process.url = url.await.unwrap().expect("the server did not start");
        process
    }

    pub fn anonymous(&self) -> Client {
        Client::new(self.url.clone())
    }

    pub fn operator(&self) -> Client {
        self.anonymous().bearing(OPERATOR_TOKEN)
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub async fn terminate(mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        super::eventually("the server exits", async || self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
