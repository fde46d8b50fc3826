//! The media library, from ingest to a worker's result.

mod access;
mod acquiring;
mod cache;
mod collecting;
mod commands;
mod config;
pub mod crashes;
mod decoder_choice;
mod directories;
mod disks;
mod export;
mod folders;
mod identity;
mod interrupted;
mod moved;
mod openers;
mod queue;
mod renames;
mod runs;
mod scanning;

use axum::Router;
use reqwest::Method;
use tokio::{net::TcpListener, task::JoinSet};

use crate::support::*;

const UPDATE_FOLDER: &str =
    "mutation($id: ID!, $patch: FolderPatch!) { folderUpdate(id: $id, patch: $patch) { __typename } }";
const UPDATE_LIBRARY: &str = "mutation($patch: LibraryPatch!) { libraryUpdate(patch: $patch) { __typename } }";
const ASSIGN: &str =
    "mutation($ids: [ID!]!, $folder: ID) { mediaItemsAssign(ids: $ids, settingsFolderId: $folder) { __typename } }";
const IMPORT: &str = "mutation($json: String!) { folderImport(json: $json) { folderCount itemCount runCount } }";
const RERUN: &str =
    "mutation($id: ID!, $run: ID!) { it: mediaItemRerun(id: $id, latestRunId: $run) { created run { id } } }";
const FIRST: &str = "11111111-1111-4111-8111-111111111111";
const SECOND: &str = "22222222-2222-4222-8222-222222222222";
const SUBMIT_URL: &str =
    "mutation($input: MediaUrlInput!) { it: mediaSubmitUrl(input: $input) { mediaItem { id } run { id } } }";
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

async fn upload(client: &Client, path: &str, body: impl Into<reqwest::Body>) -> (u16, Value) {
    let response = client.request(Method::PUT, &format!("/media/uploads/{path}")).body(body).send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

/// A server on loopback, which stops when the set is dropped. Returns its `host:port`.
async fn host(routes: Router) -> (String, JoinSet<()>) {
    let (listener, mut task) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), JoinSet::new());
    let address = listener.local_addr().unwrap().to_string();
    task.spawn(async { axum::serve(listener, routes).await.unwrap() });
    (address, task)
}

/// The exit code and the standard output of a command that is a client of `app`.
async fn run(app: &TestApp, arguments: &[&str]) -> (i32, String) {
    let mut command = inspector(app.disk.path());
    command.args(arguments).env("INSPECTOR_URL", app.anonymous().url);
    let output = tokio::process::Command::from(command).output().await.unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

/// The payload of one mutation field, as the operator gets it.
async fn act(app: &TestApp, field: &str) -> Value {
    app.operator().query(&format!("mutation {{ it: {field} }}")).await["it"].take()
}

/// Why the operator is refused one mutation field, given without its selection.
async fn why_not(app: &TestApp, field: &str) -> String {
    refusal(app, &format!("mutation {{ {field} {{ __typename }} }}"), json!({})).await
}

/// A registered folder whose recordings are hashed, and get no runs.
async fn catalogue_only(app: &TestApp, path: &str) -> Value {
    let id = app.folder(path).await;
    app.operator().ok(UPDATE_FOLDER, json!({ "id": id, "patch": { "autoRun": false } })).await;
    id
}

/// Adds a delivery, with all that it needs, and returns its id.
async fn delivery(app: &TestApp, slug: &str, category: &str) -> Value {
    let operator = app.operator();
    if operator.reciter_slugs().await.is_empty() {
        operator.add_vocabulary().await;
    }
    let mut input = delivery_input(slug, &operator.add_reciter(&format!("{slug}_reciter")).await);
    input["input"]["audioCategory"] = category.into();
    operator.ok(ADD_DELIVERY, input).await["deliveryAdd"]["delivery"]["id"].take()
}

/// Each item as `sourcePath > currentPath INTEGRITY`, by source path.
async fn places(app: &TestApp) -> Vec<String> {
    let items = app.operator().all_nodes("mediaItems", "sourcePath currentPath integrity").await;
    let text = |value: &Value| value.as_str().unwrap_or("nowhere").to_owned();
    let place = |item: &Value| {
        format!("{} > {} {}", text(&item["sourcePath"]), text(&item["currentPath"]), text(&item["integrity"]))
    };
    items.as_array().unwrap().iter().map(place).collect()
}

fn rename(app: &TestApp, from: &str, to: &str) {
    std::fs::rename(app.media(from), app.media(to)).unwrap();
}
