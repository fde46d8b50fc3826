use super::*;

const CREATE: &str = "mutation($input: ProjectInput!) { projectCreate(input: $input) { project { id } } }";
const JOIN: &str = "mutation($id: ID!, $project: ID!) { folderJoinProject(id: $id, projectId: $project) { warnings } }";
const LISTS: &str = "vocabulary corrections { id }";

/// Makes a project of this input and puts the folder in it. Returns its id and the warnings.
async fn join(app: &TestApp, folder: &Value, input: Value) -> (Value, Value) {
    let project = app.operator().ok(CREATE, json!({ "input": input })).await["projectCreate"]["project"]["id"].take();
    let mut joined = app.operator().ok(JOIN, json!({ "id": folder, "project": project })).await;
    (project, joined["folderJoinProject"]["warnings"].take())
}

fn lists(config: &Value) -> Value {
    json!([config["vocabulary"], texts(&config["corrections"], "id")])
}

#[tokio::test]
async fn each_list_comes_whole_from_the_first_layer_that_has_it_in_previews_and_runs_alike() {
    let app = with_packs(idle()).await;
    let global = json!({ "vocabulary": ["takbir", " basmala", "", "takbir"], "corrections": [rule("g")] });
    app.operator().ok(UPDATE_LIBRARY, json!({ "patch": global })).await;
    let (madd, p) = (json!(["madd"]), json!([rule("p")]));
    let table = [
        (None, None, None, json!([["basmala", "takbir"], ["d", "g"]]), ["GLOBAL", "GLOBAL"]),
        (None, Some(json!({})), Some("hafs"), json!([["sakt"], ["h"]]), ["FOLDER", "FOLDER"]),
        (None, Some(json!({ "vocabulary": madd })), Some("hafs"), json!([["madd"], ["h"]]), ["PROJECT", "FOLDER"]),
        (None, Some(json!({ "vocabulary": [] })), None, json!([[], ["d", "g"]]), ["PROJECT", "GLOBAL"]),
        (None, Some(json!({ "corrections": p })), None, json!([["basmala", "takbir"], ["p"]]), ["GLOBAL", "PROJECT"]),
        (
            Some("warsh"),
            Some(json!({ "vocabulary": madd, "corrections": p })),
            Some("hafs"),
            json!([["naql"], []]),
            ["EXPLICIT", "EXPLICIT"],
        ),
    ];
    for (row, (pack, project, folder_pack, expected, sources)) in table.into_iter().enumerate() {
        let (folder, path) = (app.folder(&row.to_string()).await, format!("{row}/001.mp3"));
        app.operator().ok(UPDATE_FOLDER, json!({ "id": folder, "patch": { "domainPack": folder_pack } })).await;
        if let Some(mut project) = project {
            project["name"] = json!(path);
            join(&app, &folder, project).await;
        }
        app.put_media(&path, "x");
        let made =
            app.operator().ok(SUBMIT_PATH, json!({ "path": path, "options": { "pack": pack } })).await["it"].take();
        let fields = format!("effectiveConfig(pack: {}) {{ {LISTS} vocabularySource correctionsSource }}", json!(pack));
        let preview = app.node(&made["mediaItem"]["id"], "MediaItem", &fields).await["effectiveConfig"].take();
        let fields = format!(
            "frozenConfig {{ {LISTS} configResolutionVersion }} provenance {{ vocabularySource correctionsSource }}"
        );
        let run = app.node(&made["run"]["id"], "Run", &fields).await;
        assert_eq!([&lists(&preview), &lists(&run["frozenConfig"])], [&expected; 2], "row {row}");
        for told in [&preview, &run["provenance"]] {
            assert_eq!(json!([told["vocabularySource"], told["correctionsSource"]]), json!(sources), "row {row}");
        }
        assert_eq!(run["frozenConfig"]["configResolutionVersion"], 2);
    }
}

#[tokio::test]
async fn a_packed_folder_that_joins_a_project_is_warned_and_null_inherits_where_an_empty_list_wins() {
    let app = with_packs(idle()).await;
    let folder = app.folder("a").await;
    app.operator().ok(UPDATE_FOLDER, json!({ "id": folder, "patch": { "domainPack": "hafs" } })).await;
    let (project, warnings) = join(&app, &folder, json!({ "name": "Studio", "vocabulary": [] })).await;
    let warning = r#"The lists of the project "Studio" take precedence over those of this folder's pack "hafs". It masks the pack's vocabulary."#;
    assert_eq!(warnings, json!([warning]));
    app.put_media("a/001.mp3", "x");
    let frozen = async || {
        lists(
            &app.node(&app.submit("a/001.mp3").await.1, "Run", &format!("frozenConfig {{ {LISTS} }}")).await["frozenConfig"],
        )
    };
    assert_eq!(frozen().await, json!([[], ["h"]]));

    let update = "mutation($id: ID!, $patch: ProjectPatch!) { projectUpdate(id: $id, patch: $patch) { __typename } }";
    for (patch, expected) in
        [(json!({ "corrections": [] }), json!([[], []])), (json!({ "vocabulary": null }), json!([["sakt"], []]))]
    {
        app.operator().ok(update, json!({ "id": project, "patch": patch })).await;
        assert_eq!(frozen().await, expected);
    }
    assert_eq!(refusal(&app, CREATE, json!({ "input": { "name": " Studio " } })).await, "NAME_TAKEN");
    let delete = "mutation($id: ID!) { projectDelete(id: $id) { freedCount } }";
    assert_eq!(app.operator().ok(delete, json!({ "id": project })).await["projectDelete"]["freedCount"], 1);
    assert_eq!(frozen().await, json!([["sakt"], ["h"]]));
}

#[tokio::test]
async fn a_later_global_term_reaches_only_runs_without_a_version_and_no_snapshot_changes() {
    let app = with_packs(TestApp::builder()).await;
    app.put_media("new.wav", wav(1));
    app.put_media("old.wav", wav(2));
    app.submit("new.wav").await;
    let snapshots = [
        json!({ "config_resolution_version": 3 }),
        json!("{broken"),
        json!({ "name": "old", "vocabulary": ["idgham"] }),
        Value::Null,
    ];
    let runs = snapshots.map(|snapshot| json!({ "domain_pack": snapshot }));
    import(&app, json!({ "media_folders": [], "items": [{ "source_path": "old.wav", "runs": runs }] })).await;
    let before = app.stored("SELECT domain_pack FROM media_runs ORDER BY seq");
    app.operator().ok(UPDATE_LIBRARY, json!({ "patch": { "vocabulary": ["takbir"] } })).await;
    app.prepared().await;
    eventually("all are ready", async || app.stored("SELECT DISTINCT status FROM media_runs") == ["ready"]).await;
    for vocabulary in [json!(["basmala"]), json!(["idgham", "takbir"]), json!(["basmala", "takbir"])] {
        assert_eq!(app.operator().lease().await["config"]["vocabulary"], vocabulary);
    }
    assert_eq!(app.stored("SELECT error_code FROM media_runs WHERE status = 'failed'"), ["snapshot_unreadable"; 2]);
    assert_eq!(app.stored("SELECT domain_pack FROM media_runs ORDER BY seq"), before);
}

#[tokio::test]
async fn an_unknown_pack_or_rules_that_clash_with_the_default_pack_refuse_and_nothing_is_substituted() {
    let app = with_packs(idle()).await;
    assert_eq!(refusal(&app, UPDATE_LIBRARY, json!({ "patch": { "corrections": [rule("d")] } })).await, "RULES_CLASH");
    app.operator().ok(UPDATE_LIBRARY, json!({ "patch": { "corrections": [rule("g")] } })).await;
    std::fs::write(
        app.path("packs/default/manifest.yaml"),
        json!({ "name": "default", "corrections": [rule("g")] }).to_string(),
    )
    .unwrap();
    app.put_media("a/001.mp3", "x");
    assert_eq!(refusal(&app, SUBMIT_PATH, json!({ "path": "a/001.mp3" })).await, "RULES_CLASH");

    let folder = app.folder("a").await;
    assert_eq!(
        refusal(&app, UPDATE_FOLDER, json!({ "id": folder, "patch": { "domainPack": "qalun" } })).await,
        "INVALID"
    );
    app.operator().ok(UPDATE_FOLDER, json!({ "id": folder, "patch": { "domainPack": "hafs" } })).await;
    std::fs::remove_dir_all(app.path("packs/hafs")).unwrap();
    assert_eq!(refusal(&app, SUBMIT_PATH, json!({ "path": "a/001.mp3" })).await, "UNKNOWN_PACK");
    assert_eq!(app.scan().await["held"], json!([{ "path": "a/001.mp3", "reason": "CONFIGURATION" }]));
}

#[tokio::test]
async fn a_rerun_that_is_sent_twice_adds_one_run() {
    let app = idle().start().await;
    app.put_media("001.mp3", "x");
    let (id, first) = app.submit("001.mp3").await;
    let rerun = async || app.operator().ok(RERUN, json!({ "id": id, "run": first })).await["it"].take();
    let (once, twice) = (rerun().await, rerun().await);
    assert_eq!(json!([once["created"], twice["created"], twice["run"]]), json!([true, false, once["run"]]));
    app.submit("001.mp3").await;
    assert_eq!(refusal(&app, RERUN, json!({ "id": id, "run": once["run"]["id"] })).await, "NOT_LATEST_RUN");
    assert_eq!(app.stored("SELECT count(*) FROM media_runs"), ["3"]);
}
