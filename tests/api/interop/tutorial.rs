//! The commands of `docs/tutorial.md`, taken from its text.

use std::process::Command;

use tempfile::TempDir;

use super::output_of;
use crate::support::*;

fn blocks(language: &str) -> Vec<&'static str> {
    let opening = format!("```{language}\n");
    let starts = include_str!("../../../docs/tutorial.md").split(opening.as_str()).skip(1);
    starts.map(|rest| rest.split_once("```").unwrap().0).collect()
}

#[tokio::test]
#[ignore = "needs curl and jq"]
async fn the_commands_print_what_the_tutorial_shows() {
    let commands = blocks("sh");
    assert_eq!(commands[0], "cargo run -- serve --demo\n");
    let checkout = TempDir::new().unwrap();
    let build = checkout.path().join("target/debug");
    std::fs::create_dir_all(&build).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_inspector"), build.join("inspector")).unwrap();
    let mut serve = inspector(checkout.path());
    let server = Process::serve(serve.env_remove("INSPECTOR_OPERATOR_TOKEN").env("INSPECTOR_DEMO", "true")).await;

    let script = commands[1..].concat().replace("http://127.0.0.1:8000", &server.url);
    let mut shell = Command::new("/bin/sh");
    shell.args(["-euc", &script]).current_dir(checkout.path()).env_clear();
    shell.env("PATH", std::env::var("PATH").unwrap()).env("INSPECTOR_URL", &server.url);
    assert_eq!(output_of(&mut shell).trim(), blocks("json").concat().trim());
}
