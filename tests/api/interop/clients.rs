//! Client libraries that know nothing of this server.

use std::{path::Path, process::Command};

use tempfile::TempDir;

use super::output_of;
use crate::support::*;

fn in_project(folder: &str, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    command
}

#[tokio::test]
#[ignore = "needs Node and the packages of interop/audit"]
async fn the_graphql_http_audit_passes() {
    let disk = TempDir::new().unwrap();
    let server = Process::serve(&mut inspector(disk.path())).await;
    let report =
        output_of(in_project("interop/audit", "node").args(["dist/audit.js", &format!("{}/graphql", server.url)]));
    let passed = |level| report.lines().filter(|line| line.starts_with(&format!("ok {level} "))).count();
    assert_eq!(["MUST", "SHOULD", "MAY"].map(passed), [13, 23, 25], "{report}");
    assert!(report.lines().all(|line| line.starts_with("ok ")), "{report}");
}

#[tokio::test]
#[ignore = "needs Node and the packages of examples/typed-client"]
async fn a_client_generated_by_introspection_queries_mutates_and_subscribes() {
    let disk = TempDir::new().unwrap();
    let server = Process::serve(&mut inspector(disk.path())).await;
    server.operator().add_reciter("husary").await;
    let mut client = in_project("examples/typed-client", "npm");
    client.args(["start", "--silent"]).env("INSPECTOR_URL", &server.url).env("INSPECTOR_TOKEN", OPERATOR_TOKEN);
    assert_eq!(
        output_of(&mut client),
        "query: 1 reciters\nmutation: added example_2\nsubscription: catalog.added example_2\n"
    );
    assert_eq!(server.operator().reciter_slugs().await, ["example_2", "husary"]);
}
