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
