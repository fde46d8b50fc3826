//! The programs in `interop/reference`, which judge us by graphql-js.

use std::process::Command;

use super::output_of;
use crate::releases::Release;

fn program(name: &str) -> Command {
    let mut command = Command::new("node");
    command.current_dir(env!("CARGO_MANIFEST_DIR")).arg(format!("interop/reference/dist/{name}.js"));
    command
}

#[test]
#[ignore = "needs Node and the packages of interop/reference"]
fn the_schema_breaks_no_client_of_a_release() {
    for release in Release::all() {
        output_of(program("breaking-changes").arg(release.path("schema.graphql")).arg("schema.graphql"));
    }
}

#[test]
#[ignore = "needs Node and the packages of interop/reference"]
fn random_and_damaged_requests_get_the_answers_that_graphql_js_gives() {
    output_of(program("differential").args([env!("CARGO_BIN_EXE_inspector"), "--seed=1", "--count=1000"]));
}
