//! A week of the live site's work, on a sample database of version 35.

use std::{collections::BTreeMap, time::Duration};

use super::sample_reports::generated;
use crate::{
    reports,
    review::{CHECKLIST, NEW_RECITER, REASON, releases},
    support::*,
};

/// Stands for a value that came from the sample, which is no part of this repository.
const INHERITED: &str = "<inherited>";

/// The cells of each row as SQL literals, by its rowid.
fn rows_by_id(file: &SqliteFile, table: &str, columns: &[String]) -> BTreeMap<i64, Vec<String>> {
    let cells = Vec::from_iter(columns.iter().map(|column| format!("quote(\"{column}\")"))).join(", ");
    let rows = file.column(&format!("SELECT json_array(rowid, json_array({cells})) FROM {table}"));
    rows.iter().map(|row| serde_json::from_str::<(i64, Vec<String>)>(row).unwrap()).collect()
}

/// Under each table, the rows that are new (`+`) or gone (`-`), and the new values in those that changed (`~`).
fn differences(before: &SqliteFile, after: &SqliteFile) -> String {
    let mut inherited = before.column(
        "SELECT quote(slug) FROM deliveries UNION SELECT quote(hf_user_id) FROM users WHERE hf_user_id != 'system'",
    );
    inherited.extend(after.column(
        "SELECT quote(derived) FROM catalog_meta
         UNION SELECT quote(catalog_snapshot) FROM gh_release_recitations WHERE slug != 'newcomer_mp3quran'",
    ));
    let shown = |cell: &String| if inherited.contains(cell) { INHERITED.to_owned() } else { cell.replace('\n', "\\n") };

    let mut sections = Vec::new();
    for table in before.tables().iter().filter(|table| *table != "db_meta") {
        let columns = before.column(&format!("SELECT name FROM pragma_table_info('{table}')"));
        let mut old_rows = rows_by_id(before, table, &columns);
        let mut lines = Vec::new();
        for (id, row) in rows_by_id(after, table, &columns) {
            match old_rows.remove(&id) {
                None => lines.push(format!("+ {}", Vec::from_iter(row.iter().map(shown)).join(" "))),
                Some(old) if old != row => {
                    let changed = (0..row.len()).filter(|index| old[*index] != row[*index]);
                    let cells = changed.map(|index| format!("{}={}", columns[index], shown(&row[index])));
                    lines.push(format!("~ row {id}: {}", Vec::from_iter(cells).join(" ")));
                }
                Some(_) => {}
            }
        }
        lines.extend(old_rows.keys().map(|id| format!("- row {id}")));
        if !lines.is_empty() {
            sections.push(format!("{table}: {}\n{}", columns.join(" "), lines.join("\n")));
        }
    }
    sections.join("\n\n")
}

#[tokio::test]
#[ignore = "needs the sample data"]
async fn visitors_see_what_the_python_service_shows_them() {
    let file = generated(["--version", "35"], "inspector-v35.db");
    let app = TestApp::builder().adopting(&file).start().await;
    let public = "SELECT slug FROM deliveries LEFT JOIN delivery_states USING (slug)
        WHERE channel != 'everyayah' AND visibility IS NOT 'discarded'";
    let seen =
        app.anonymous().query("{ deliveries { totalCount } reciters { totalCount } reports { totalCount } }").await;
    let counts = [
        ("deliveries", format!("SELECT count(*) FROM ({public})")),
        ("reciters", format!("SELECT count(DISTINCT reciter_id) FROM deliveries WHERE slug IN ({public})")),
        (
            "reports",
            format!(
                "SELECT count(*) FROM ts_reports WHERE slug IN ({public}) AND hidden_at IS NULL AND category NOT IN ('tajweed', 'phonemes')"
            ),
        ),
    ];
    for (list, sql) in counts {
        assert_eq!([seen[list]["totalCount"].to_string()], file.column(&sql)[..], "{list}");
    }
}

#[tokio::test]
#[ignore = "needs the sample data"]
async fn a_weeks_work_changes_these_rows_and_no_others() {
    let file = generated(["--version", "35"], "inspector-v35.db");
    let app = TestApp::builder().at("2026-10-12T09:00:00Z").adopting(&file).start().await;
    let amina = app.user("amina").await;
    let bilal = app.maintainer("bilal").await;
    let omar = app.owner("omar").await;
    let pipeline = app.token(json!({ "name": "jobs", "scope": "PIPELINE", "userId": app.user_id("omar").await })).await;
    let step = async |client: &Client, id: &Value, mutation: &str, arguments: &str| {
        app.advance(Duration::from_hours(8));
        client.perform(id, mutation, arguments).await;
    };

    let riwayah = "hafs_an_asim";
    let intake = amina.submit_intake(&NEW_RECITER.replace("hafs", riwayah)).await;
    let ingest = format!(
        r#"input: {{ reciterSlug: "newcomer", delivery: {{ slug: "newcomer_mp3quran", riwayah: "{riwayah}", style: "murattal",
            source: "mp3quran", channel: "mp3quran", audioCategory: BY_SURAH, chapterCount: 0 }} }}"#
    );
    step(&pipeline, &intake, "intakeIngest", &ingest).await;
    let id = amina.look("newcomer_mp3quran", "id").await["id"].take();
    let commented = format!(r#"{CHECKLIST} commentChecks: "Heard it all""#);
    let steps = [
        (&pipeline, "deliveryUpdate", "patch: { chapterCount: 114, totalDurationSec: 90000 }"),
        (&pipeline, "deliveryCompleteAlignment", ""),
        (&amina, "deliveryClaim", ""),
        (&amina, "deliveryMarkReady", CHECKLIST),
        (&pipeline, "deliveryRecordJob", r#"jobId: "early""#),
        (&bilal, "deliverySendBack", REASON),
        (&amina, "deliveryMarkReady", &commented),
        (&pipeline, "deliveryCompleteJob", r#"jobId: "early""#),
        (&pipeline, "deliveryCompleteJob", r#"jobId: "late""#),
        (&bilal, "deliverySetQuality", "status: ALMOST_CLEAN"),
        (&pipeline, "deliveryRecordDatasetPublish", r#"input: { jobId: "dataset", revision: "c0ffee" }"#),
        (&bilal, "deliveryUpdate", "patch: { recordingYear: 1999 }"),
    ];
    for (client, mutation, arguments) in steps {
        step(client, &id, mutation, arguments).await;
    }

    let preview =
        pipeline.query("{ releasePreview { nextVersion candidates { delivery { id } } } }").await["releasePreview"]
            .take();
    let members: Vec<_> = preview["candidates"].as_array().unwrap().iter().map(|row| &row["delivery"]["id"]).collect();
    pipeline.query(&releases::cut(preview["nextVersion"].as_str().unwrap(), &members)).await;

    let report = json!({
        "deliveryId": id, "verseKey": "2:45", "category": "SILENCE", "subtype": "PAUSE_MISSED",
        "target": { "kind": "BOUNDARY", "readingId": "r1", "targetId": "7" },
    });
    let filed = amina.ok(reports::FILE, json!({ "input": report })).await;
    step(&pipeline, &id, "deliveryCompleteJob", r#"jobId: "mended", affectedChapters: [2]"#).await;
    pipeline.ok(reports::RESOLVE, json!({ "id": filed["reportFile"]["report"]["id"] })).await;

    let inherited = members.iter().find(|member| ***member != id).unwrap();
    assert_eq!(bilal.attempt(inherited, "deliveryUnpublish", REASON).await, "FORBIDDEN", "a stored denial was ignored");
    step(&omar, inherited, "deliveryDiscardContent", REASON).await;
    step(&pipeline, inherited, "deliveryRecordCleanup", "").await;

    let after = app.bucket.database();
    assert_eq!(after.column("SELECT user_version FROM pragma_user_version"), ["35"]);
    assert_eq!(after.column("SELECT count(*) FROM pragma_foreign_key_check"), ["0"]);
    let listed = "SELECT json_array(value ->> 'source', value ->> 'channel', value ->> 'delivery_count')
        FROM catalog_meta, json_each(derived, '$.source_channels')";
    let counted = "SELECT json_array(source, channel, count(*)) FROM deliveries GROUP BY source, channel";
    assert_eq!(after.column(listed), after.column(counted));
    snapshot_text!("rows", differences(&file, &after));
}
