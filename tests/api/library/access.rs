use super::*;

#[tokio::test]
async fn the_library_is_for_maintainers_its_settings_for_owners_and_leases_for_workers_too() {
    let app = idle().start().await;
    app.folder("a").await;
    app.put_media("a/001.mp3", "x");
    let (item, _) = app.submit("a/001.mp3").await;
    let (maintainer, worker) = (app.maintainer("amina").await, app.worker("bilal").await);
    let reader =
        app.token(json!({ "name": "reader", "userId": app.user_id("amina").await, "scope": "READ_ONLY" })).await;
    let callers = [app.user("dawud").await, worker, reader, maintainer, app.owner("fatima").await];
    let (readers, maintainers, owners, workers) = ("--+++", "---++", "----+", "-+-++");
    for (request, allowed) in [
        ("{ mediaItems { totalCount } }", readers),
        ("{ mediaDuplicates { totalCount } }", readers),
        ("{ runs { totalCount } }", readers),
        ("{ projects { totalCount } }", readers),
        ("{ folders { path } }", readers),
        ("{ library { packs { name } } }", readers),
        (r#"{ folderPreflight(json: "{\"media_folders\": []}") { blocked } }"#, readers),
        (r#"mutation { folderImport(json: "{\"media_folders\": []}") { itemCount } }"#, maintainers),
        (r#"mutation { folderRegister(path: "a") { __typename } }"#, maintainers),
        (r#"mutation { mediaSubmitPath(path: "a/001.mp3") { created } }"#, maintainers),
        ("mutation { mediaItemsAssign(ids: []) { __typename } }", maintainers),
        ("mutation { libraryScan { pickedUp } }", maintainers),
        ("mutation { libraryVerify { checked } }", maintainers),
        ("mutation { mediaItemsRun(filter: {}) { queuedCount } }", maintainers),
        ("mutation { runsRequeue(filter: {}) { changedCount } }", maintainers),
        ("mutation { runsCancel(filter: { status: READY }) { changedCount } }", maintainers),
        ("mutation { mediaDuplicatesResolve { resolvedCount } }", maintainers),
        (r#"mutation { mediaDirectoryMove(path: "a", destination: "b", dryRun: true) { plannedCount } }"#, maintainers),
        ("mutation { libraryUpdate(patch: {}) { __typename } }", owners),
        ("mutation { libraryAdoptRoot { __typename } }", owners),
        ("mutation { runLease { __typename } }", workers),
        ("mutation { runLease(filter: { chapter: 1 }) { __typename } }", workers),
    ] {
        assert_eq!(app.anonymous().send(request, json!({})).await.code(), "UNAUTHENTICATED", "{request}");
        for (caller, sign) in callers.iter().zip(allowed.chars()) {
            assert_eq!(
                caller.send(request, json!({})).await.code(),
                if sign == '+' { "ok" } else { "FORBIDDEN" },
                "{request}"
            );
        }
    }
    for (caller, sign) in callers.iter().zip(readers.chars()) {
        let found = caller.ok("query($id: ID!) { node(id: $id) { id } }", json!({ "id": item })).await;
        assert_eq!(found["node"].is_object(), sign == '+');
    }
}

#[tokio::test]
async fn a_preview_is_not_reused_once_a_sidecar_has_changed() {
    let app = with_packs(idle()).await;
    app.put_media("001.mp3", "x");
    let (id, _) = app.submit("001.mp3").await;
    for pack in ["hafs", "warsh"] {
        app.put_media("001.yaml", format!("domain_pack: {pack}"));
        assert_eq!(app.node(&id, "MediaItem", "effectiveConfig { name }").await["effectiveConfig"]["name"], pack);
    }
}
