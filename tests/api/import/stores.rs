//! The legacy JSON stores.

use std::fs;

use super::{Site, files_in};
use crate::support::*;

const CATALOG: &str = "catalog/reciter_catalog.json";
const STATES: &str = "state/reciter_state.json";

#[tokio::test]
async fn the_buckets_own_stores_become_its_database_and_are_served() {
    let site = Site::new();
    fs::create_dir(site.path("inspector-data")).unwrap();
    fs::rename(site.path("stores"), site.path("inspector-data/bucket")).unwrap();
    fs::write(site.path("inspector-data/bucket/audit/2025-05 copy.jsonl"), "not read").unwrap();
    let before = site.bucket();
    assert!(site.import(&["--dry-run"]).ends_with("nothing was written.\n"));
    assert!(site.bucket() == before);

    snapshot_text!("report", site.import(&[]));
    snapshot_text!("rows", site.rows());
    assert!(site.refused(&[]).contains("pass --force"));

    let server = Process::serve(&mut site.command()).await;
    let log = server.operator().all_nodes("transitions", "slug contentHash").await;
    assert_eq!(log[2], json!({ "slug": null, "contentHash": "1dd3daafd963cb12" }));
    let feed = r#"{ activity(since: "2025-01-01T00:00:00Z") { nodes { auditId } } }"#;
    let cards = async || texts(&server.anonymous().query(feed).await["activity"]["nodes"], "auditId");
    let hidden = "fe131bfa2c9fd7cc".to_owned();
    assert!(!cards().await.contains(&hidden));
    let restore = "mutation($id: String!) { activityCardRestore(auditId: $id) { __typename } }";
    server.operator().ok(restore, json!({ "id": hidden })).await;
    assert!(cards().await.contains(&hidden));
}

/// The keys of every object in reverse order, but for an event's payload, which is stored as it is written.
fn reversed(value: Value) -> Value {
    let member = |(key, value): (String, Value)| (key.clone(), if key == "payload" { value } else { reversed(value) });
    match value {
        Value::Object(members) => Value::Object(members.into_iter().rev().map(member).collect()),
        Value::Array(items) => items.into_iter().map(reversed).collect(),
        other => other,
    }
}

fn rewritten(text: &str, write: fn(Value) -> String) -> String {
    serde_json::Deserializer::from_str(text).into_iter().map(|value| write(value.unwrap()) + "\n").collect()
}

#[test]
fn stores_import_the_same_however_they_were_saved() {
    fn escaped(letter: char) -> String {
        if letter.is_ascii() { letter.into() } else { format!("\\u{:04x}", u32::from(letter)) }
    }
    let savings: [fn(&str) -> String; 5] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| format!("\n \n{}", text.replace('\n', "\n\t\n").trim_end()),
        |text| rewritten(text, |value| reversed(value).to_string()),
        |text| rewritten(text, |value| format!("{value:#}").replace("  ", "\t")),
        |text| text.chars().map(escaped).collect(),
    ];
    let clean = Site::new();
    let expected = (clean.import(&["--from=stores"]), clean.rows());
    for (number, save) in savings.into_iter().enumerate() {
        let site = Site::new();
        for file in files_in(&site.path("stores")) {
            fs::write(&file, save(&fs::read_to_string(&file).unwrap())).unwrap();
        }
        assert_eq!((site.import(&["--from=stores"]), site.rows()), expected, "saving {number}");
    }
}

#[test]
fn every_broken_record_is_listed_with_its_place_and_cause() {
    let site = Site::new();
    let edits = [
        ("access/inspector_roles.json", r#""hf_user_id": "former""#, r#""hf_user_id": "owner""#),
        ("access/inspector_roles.json", r#""2025-05-03T09:00:00.000250Z""#, "null"),
        ("access/inspector_roles.json", r#""login": "owner""#, r#""login": " ""#),
        (CATALOG, r#""chapter_count": 114"#, r#""chapter_count": "many""#),
        (CATALOG, r#""mostly_cbr""#, r#""mixed""#),
        (CATALOG, r#""slug": "other""#, r#""slug": "mp3quran""#),
        (CATALOG, r#""country""#, r#""coun\u001btry""#),
        (CATALOG, r#""slug": "stamping""#, r#""slug": "Stamping!""#),
        (STATES, r#""assignee_since": "2025-05-10T09:00:00Z""#, r#""assignee_since": null"#),
        (STATES, r#""awaiting_alignment""#, r#""awaiting_alignment", "assignee_login": "x", "marked_ready": true"#),
        (STATES, r#""state": "completed""#, r#""state": "done""#),
        (STATES, r#""A copy of another.""#, "null"),
        ("requests/pending.json", "2012", "1500"),
        ("requests/pending.json", r#""by_slug": {"#, r#""by_slug": { "requested": [],"#),
        ("requests/completed.json", r#""role": "owner""#, r#""role": "king""#),
        ("requests/returned.json", r#""archived_at": "2025-05-07T09:00:00Z","#, ""),
        ("requests/discarded.json", r#""A copy of another.""#, r#""A copy of another.","#),
        ("audit/2025-05.jsonl", r#","result":"ok"}"#, ""),
        ("audit/2025-05.jsonl", r#""event":"reciter.requested","#, ""),
        ("audit/2025-06.jsonl", "2025-06-02T09:00:00Z", "yesterday"),
    ];
    for (file, old, new) in edits {
        site.edit(file, old, new);
    }
    fs::write(site.path("stores/activity/state.json"), "[]").unwrap();
    fs::write(site.path("stores/audit/2025-07.jsonl"), b"\xff\xfe{\0").unwrap();
    snapshot_text!("faults", site.refused(&["--from=stores"]));
    assert!(!site.path("inspector-data").exists());
}

#[test]
fn a_catalogue_that_cannot_be_read_does_not_make_everything_an_orphan() {
    let site = Site::new();
    site.edit(CATALOG, r#""aliases""#, r#""aliasses""#);
    let message = site.refused(&["--from=stores"]);
    assert!(message.contains("have a fault") && message.contains("unknown field `aliasses`"), "{message}");
}

#[test]
fn orphans_are_refused_unless_they_may_be_left_out() {
    let site = Site::new();
    site.edit(STATES, r#""slug": "marked""#, r#""slug": "gone""#);
    site.edit("requests/pending.json", r#""requested": {"#, r#""gone": {"#);
    let orphans = [r#"state/reciter_state.json:5: reciters["gone"]"#, r#"requests/pending.json:4: by_slug["gone"]"#];
    let refusal = site.refused(&["--from=stores"]);
    let report = site.import(&["--from=stores", "--allow-orphans"]);
    for orphan in orphans {
        assert!(refusal.contains(&format!("{orphan}: No delivery has this slug. Pass --allow-orphans")), "{refusal}");
        assert!(report.contains(&format!("{orphan}: No delivery has this slug. It is left out.")), "{report}");
    }
    let counts = "VALUES ((SELECT count(*) FROM delivery_states)), ((SELECT count(*) FROM requests))";
    assert_eq!(site.mirror().column(counts), ["4", "4"]);
}

#[test]
fn a_missing_log_is_noted_and_a_missing_catalogue_is_named() {
    let site = Site::new();
    fs::remove_dir_all(site.path("stores/audit")).unwrap();
    assert!(site.import(&["--from=stores", "--dry-run"]).contains("audit/YYYY-MM.jsonl is missing"));
    fs::remove_dir_all(site.path("stores/catalog")).unwrap();
    assert!(site.refused(&["--from=stores", "--allow-orphans"]).contains(&format!("{CATALOG}: It is missing")));
}

#[test]
fn a_link_to_nothing_is_not_taken_for_an_absent_store() {
    for name in [STATES, "audit/2019-01.jsonl", "audit"] {
        let site = Site::new();
        let link = site.path("stores").join(name);
        fs::rename(&link, site.path("elsewhere")).ok();
        std::os::unix::fs::symlink("gone", link).unwrap();
        let ran = site.run(&["import", "--from=stores"]);
        assert!(ran.code == 1 && ran.err.contains(&format!("{name} is a link to nothing")), "{}", ran.err);
        assert!(!site.path("inspector-data").exists());
    }
}
