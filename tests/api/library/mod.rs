//! The media library, from ingest to a worker's result.

mod access;
mod acquiring;
mod commands;
mod config;
mod folders;
mod identity;
mod moved;
mod openers;
mod runs;
mod scanning;

use reqwest::Method;

use crate::support::*;

const UPDATE_FOLDER: &str =
    "mutation($id: ID!, $patch: FolderPatch!) { folderUpdate(id: $id, patch: $patch) { __typename } }";
const UPDATE_LIBRARY: &str = "mutation($patch: LibraryPatch!) { libraryUpdate(patch: $patch) { __typename } }";
const ASSIGN: &str =
    "mutation($ids: [ID!]!, $folder: ID) { mediaItemsAssign(ids: $ids, settingsFolderId: $folder) { __typename } }";
const IMPORT: &str = "mutation($json: String!) { folderImport(json: $json) { folderCount itemCount runCount } }";
const RERUN: &str =
    "mutation($id: ID!, $run: ID!) { it: mediaItemRerun(id: $id, latestRunId: $run) { created run { id } } }";
const CHECKED: &str = "checked ok unhashed problems { sourcePath integrity }";

/// A server that leaves every run queued, so that nothing changes behind a test's back.
fn idle() -> Builder {
    TestApp::builder().flag("--prepare-jobs=0")
}

fn rule(id: &str) -> Value {
    json!({ "id": id, "match": format!("<{id}>"), "replace": id.to_uppercase() })
}

/// A server whose default pack is `default`, and which also has `hafs` and `warsh`.
async fn with_packs(builder: Builder) -> TestApp {
    let disk = std::sync::Arc::new(tempfile::TempDir::new().unwrap());
    let packs = disk.path().join("packs");
    for (name, term, rules) in
        [("default", "basmala", vec![rule("d")]), ("hafs", "sakt", vec![rule("h")]), ("warsh", "naql", vec![])]
    {
        std::fs::create_dir_all(packs.join(name)).unwrap();
        let manifest = format!("name: {name}\nvocabulary: [{term}]\ncorrections: {}\n", json!(rules));
        std::fs::write(packs.join(name).join("manifest.yaml"), manifest).unwrap();
    }
    let builder = builder.disk(&disk).flag(&format!("--domain-packs-dir={}", packs.display()));
    builder.flag(&format!("--domain-pack-path={}", packs.join("default").display())).start().await
}

async fn import(app: &TestApp, legacy: Value) -> Value {
    app.operator().ok(IMPORT, json!({ "json": legacy.to_string() })).await["folderImport"].take()
}

async fn check(app: &TestApp, mutation: &str) -> Value {
    app.operator().query(&format!("mutation {{ it: {mutation} {{ {CHECKED} }} }}")).await["it"].take()
}

/// The `reason` of a request that the operator is refused, or else its code.
async fn refusal(app: &TestApp, query: &str, variables: Value) -> String {
    let error = &app.refused(&app.operator(), query, variables).await["extensions"];
    error["reason"].as_str().or(error["code"].as_str()).unwrap().to_owned()
}

async fn fetch(client: &Client, url: &Value, headers: &[(&str, &str)]) -> reqwest::Response {
    let request = client.request(Method::GET, url.as_str().unwrap());
    headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).send().await.unwrap()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
}

/// Every file beneath `directory`.
fn files_in(directory: &std::path::Path) -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect();
    files.sort();
    files
}
