//! The programs in `interop/browser`. Each starts the executable and drives headless Chromium at it.

use std::process::Command;

use super::output_of;

fn run(program: &str) {
    let program = format!("{}/interop/browser/dist/{program}.js", env!("CARGO_MANIFEST_DIR"));
    output_of(Command::new("node").arg(program).arg(env!("CARGO_BIN_EXE_inspector")));
}

#[test]
#[ignore = "needs Node.js and Chromium"]
fn graphiql_runs_a_query_a_mutation_and_a_subscription() {
    run("graphiql");
}

#[test]
#[ignore = "needs Node.js and Chromium"]
fn a_person_signs_in_at_a_real_provider() {
    run("sign-in");
}

#[test]
#[ignore = "needs Node.js, Chromium and OpenSSL"]
fn a_person_declines_and_then_signs_in_inside_a_frame() {
    run("frame");
}

#[test]
#[ignore = "needs Node.js and Chromium"]
fn the_live_log_keeps_every_row_through_restarts() {
    run("live-log");
}

#[test]
#[ignore = "needs Node.js and Chromium"]
fn the_bar_tells_the_truth_about_tokens_and_keeps_nothing_of_the_last_caller() {
    run("tokens");
}

#[test]
#[ignore = "needs Node.js and Chromium"]
fn two_windows_keep_each_others_tabs() {
    run("windows");
}

#[test]
#[ignore = "needs Node.js and Chromium"]
fn scripts_that_hang_leave_the_bar_and_the_command_to_serve_them() {
    run("slow-assets");
}

#[test]
#[ignore = "needs Node.js and Chromium"]
fn it_works_under_a_path_and_signs_out_while_the_server_is_down() {
    run("sub-path");
}
