//! The activity rail and the reports screen on the sample site, in each layout, against plain SQL.

use std::process::Command;

use super::{output_of, sample, sample_database};
use crate::{activity::RAIL, reports, support::*};

pub fn generated(flags: [&str; 2], name: &str) -> SqliteFile {
    let folder = tempfile::TempDir::new().unwrap();
    output_of(
        Command::new("python3").arg("-B").arg(sample("make_fixtures.py")).args(flags).arg("--out").arg(folder.path()),
    );
    SqliteFile::of(&std::fs::read(folder.path().join(name)).unwrap())
}

async fn statements(app: &TestApp, query: &str, variables: Value) -> u64 {
    app.warm_statements(&app.anonymous(), query, &variables).await
}

#[tokio::test]
#[ignore = "needs the sample data"]
async fn the_activity_rail_agrees_with_plain_sql() {
    let file = sample_database();
    let app = TestApp::builder().adopting(&file).start().await;
    let cards = |column: &str| {
        file.column(&format!(
            "SELECT {column} FROM transitions JOIN deliveries USING (slug) LEFT JOIN delivery_states USING (slug)
             WHERE event IN ('catalog.added', 'reciter.requested', 'reciter.alignment_completed', 'reciter.claimed', 'reciter.published')
               AND result = 'ok' AND visibility IS NOT 'discarded'
               AND content_hash NOT IN (SELECT audit_content_hash FROM activity_tombstones) ORDER BY seq DESC"
        ))
    };
    let expected = cards("content_hash");
    assert!(expected.len() > 1000);
    let mut seen = Vec::new();
    let mut variables = json!({ "since": "2020-01-01T00:00:00Z" });
    let full_page = statements(&app, RAIL, variables.clone()).await;
    loop {
        let page = app.anonymous().ok(RAIL, variables.clone()).await["activity"].take();
        assert_eq!(page["totalCount"], expected.len());
        seen.extend(texts(&page["nodes"], "auditId"));
        variables["after"] = page["pageInfo"]["endCursor"].clone();
        if page["pageInfo"]["hasNextPage"] == false {
            break;
        }
    }
    assert_eq!(seen, expected);
    assert_eq!(statements(&app, RAIL, json!({ "since": cards("ts")[0] })).await, full_page);
    assert_eq!(
        app.operator().query("{ activityTombstones { totalCount } }").await["activityTombstones"]["totalCount"],
        10
    );
}

#[tokio::test]
#[ignore = "needs the sample data"]
async fn the_reports_screen_agrees_with_plain_sql_in_every_layout() {
    for (file, layout, shown) in [
        (sample_database(), "FIRST", "TRUE"),
        (generated(["--reports", "late"], "inspector-v25.db"), "LATE", "TRUE"),
        (generated(["--version", "35"], "inspector-v35.db"), "REBUILT", "hidden_at IS NULL"),
    ] {
        let app = TestApp::builder().adopting(&file).start().await;
        let adopted = app.bucket.mirror();
        for table in file.tables().iter().filter(|table| *table != "db_meta") {
            assert!(adopted.rows(table) == file.rows(table), "{layout}: {table} differs");
        }
        let all = app.operator().all_nodes("reports", "target { key } snapshot { phones } selectedRuleTags").await;
        let keys: Vec<_> =
            all.as_array().unwrap().iter().map(|report| report["target"]["key"].as_str().unwrap()).collect();
        assert_eq!(keys, file.column(&format!("SELECT target_key FROM ts_reports WHERE {shown} ORDER BY id")));

        // Verses on public deliveries, each with one of its anonymous reporters, from the quietest to the busiest.
        let shown = match layout {
            "REBUILT" => format!(
                "{shown} AND category NOT IN ('tajweed', 'phonemes')
                 AND slug NOT IN (SELECT slug FROM deliveries WHERE channel = 'everyayah')"
            ),
            _ => shown.to_owned(),
        };
        let places = file.column(&format!(
            "SELECT json_object('slug', slug, 'verseKey', verse_key, 'anonToken', max(anon_token))
             FROM ts_reports JOIN delivery_states USING (slug) WHERE {shown} AND visibility = 'public'
             GROUP BY slug, verse_key HAVING count(anon_token) ORDER BY count(*)"
        ));
        let [quiet, busy] = [&places[0], places.last().unwrap()].map(|place| place.parse::<Value>().unwrap());
        let [slug, verse, token] = ["slug", "verseKey", "anonToken"].map(|name| busy[name].as_str().unwrap());
        let screen = app.anonymous().ok(reports::SCREEN, busy.clone()).await;
        let shown = shown.replace(
            "category NOT IN ('tajweed', 'phonemes')",
            &format!("(category NOT IN ('tajweed', 'phonemes') OR anon_token = '{token}')"),
        );
        let theirs = format!("FROM ts_reports WHERE {shown} AND slug = '{slug}'");
        assert_eq!(screen["reportLayout"], layout);
        assert_eq!(
            screen["reportedVerses"].as_array().unwrap().iter().map(Value::to_string).collect::<Vec<_>>(),
            file.column(&format!(
                "SELECT json_object('verseKey', verse_key, 'openCount', sum(status = 'open'), 'resolvedCount', sum(status = 'resolved'))
                 {theirs} GROUP BY verse_key ORDER BY chapter, substr(verse_key, instr(verse_key, ':') + 1) + 0"
            ))
        );
        for (list, rest) in [
            ("here", format!("verse_key = '{verse}' ORDER BY created_at")),
            ("mine", format!("anon_token = '{token}' ORDER BY created_at DESC")),
        ] {
            let times = file.column(&format!("SELECT created_at {theirs} AND {rest}"));
            assert_eq!(
                (texts(&screen[list]["nodes"], "createdAt"), &screen[list]["totalCount"]),
                (times.clone(), &json!(times.len()))
            );
        }
        assert_eq!(
            statements(&app, reports::SCREEN, quiet).await,
            statements(&app, reports::SCREEN, busy.clone()).await
        );

        let mine = &screen["mine"]["nodes"][0]["id"];
        assert_eq!(
            app.anonymous().ok(reports::DELETE, json!({ "id": mine, "token": token })).await["reportDelete"]["deleted"],
            true
        );
        let open = app
            .operator()
            .query("{ reports(first: 1, filter: { status: OPEN }) { nodes { id delivery { id } } } }")
            .await;
        let open = &open["reports"]["nodes"][0];
        app.operator().ok(reports::RESOLVE, json!({ "id": open["id"] })).await;
        let target = match layout {
            "REBUILT" => json!({ "kind": "VERSE", "readingId": "r1", "targetId": "1:1" }),
            _ => json!({ "kind": "VERSE" }),
        };
        let input = json!({
            "deliveryId": open["delivery"]["id"], "verseKey": "1:1", "category": "AUDIO", "target": target, "comment": "A click",
        });
        assert_eq!(app.operator().ok(reports::FILE, json!({ "input": input })).await["reportFile"]["created"], true);
    }
}
