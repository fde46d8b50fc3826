//! Files that the Python service wrote.

use crate::support::*;

const CATALOGUE: &str = "
    INSERT INTO riwayahs VALUES ('hafs', 'hafs', 'Hafs'); INSERT INTO styles VALUES ('murattal', 'murattal', 'Murattal');
    INSERT INTO sources VALUES ('site', 'Site', NULL, ''); INSERT INTO channels VALUES ('cdn', 'cdn', 'CDN', '[broken', 0);
    INSERT INTO reciters (reciter_id, name_en) VALUES ('husary', 'Al-Husary');
    INSERT INTO deliveries (slug, reciter_id, riwayah, style, source, channel, audio_category, chapter_count, added_at, added_by_hf_id)
    SELECT value, 'husary', 'hafs', 'murattal', 'site', 'cdn', 'by_surah', 114, '2026-05-12T00:00:00Z', 'system_seed'
    FROM json_each('[\"aa\", \"bb\", \"cc\", \"dd\", \"ee\", \"ff\", \"gg\"]');
    UPDATE db_meta SET value = '41';";

#[tokio::test]
async fn a_new_database_is_version_25_with_the_inherited_tables_and_ours() {
    let app = TestApp::start().await;
    let ours = app.bucket.database();
    let inherited = SqliteFile::version_25().tables();
    assert_eq!(inherited.len(), 22);
    assert!(inherited.iter().all(|table| ours.tables().contains(table)));
    assert_eq!(ours.column("SELECT user_version FROM pragma_user_version"), ["25"]);
    assert_eq!(app.db_seq().await, 0);
}

#[tokio::test]
async fn both_report_layouts_are_adopted_with_every_table_row_and_index() {
    let late = "DROP INDEX ix_tsreport_slug; ALTER TABLE ts_reports ADD timing_onset TEXT; ALTER TABLE ts_reports ADD timing_offset TEXT;
                ALTER TABLE ts_reports ADD snap_onset_ms INTEGER; ALTER TABLE ts_reports ADD snap_offset_ms INTEGER;
                PRAGMA page_size = 1024; VACUUM; PRAGMA journal_mode = WAL;";
    let unused = "CREATE TABLE email_digest (id INTEGER PRIMARY KEY, body TEXT); INSERT INTO email_digest VALUES (7, 'سلام');
        INSERT INTO ts_reports (slug, verse_key, chapter, category, target_kind, target_key, anon_token, created_at, updated_at)
        VALUES ('aa', '2:45', 2, 'other', 'verse', 'verse:::::', 'token', 'then', 'then');";
    for layout in ["", late] {
        let file = SqliteFile::version_25().with(CATALOGUE).with(unused).with(layout);
        let app = TestApp::builder().adopting(&file).start().await;
        assert_eq!(app.db_seq().await, 41);
        let adopted = app.bucket.mirror();
        for table in file.tables().iter().filter(|table| *table != "db_meta") {
            assert_eq!(adopted.rows(table), file.rows(table), "{table}");
        }
        let indexes = "SELECT name FROM sqlite_schema WHERE name LIKE '%x_tsreport%' ORDER BY 1";
        assert_eq!(adopted.column(indexes), file.column(indexes));
        assert_eq!(app.bucket.keys("db/conflicts/"), [] as [&str; 0]);
    }
}

#[tokio::test]
async fn one_odd_row_spoils_no_other() {
    let file = SqliteFile::version_25().with(CATALOGUE).with(
        "UPDATE deliveries SET bitrate_mode = 'mostly_cbr', bitrate_kbps_nominal = 64, added_at = '2026-05-12T03:00:00.5+03:00' WHERE slug = 'aa';
         UPDATE deliveries SET added_at = 'last week' WHERE slug = 'bb';
         UPDATE deliveries SET reciter_id = 'vanished' WHERE slug = 'ff';
         UPDATE deliveries SET riwayah = 'vanished' WHERE slug = 'gg';
         INSERT INTO delivery_states (slug, state, state_since, timestamps_job_ids) VALUES
            ('cc', 'awaiting_timestamps', '2026-05-12T09:30:15.123456+00:00', ''), ('dd', 'completed', '2026-05-12T09:30:15', '[]'),
            ('ee', 'no_such_state', '2026-05-12T09:30:15Z', '[]');
         INSERT INTO catalog_aliases (kind, old, new, ts) VALUES ('slug', 'xx', 'yy', ''), ('slug', 'yy', 'xx', '');
         INSERT INTO transitions (id, ts, event, payload, content_hash) VALUES ('old', '2026-05-12T09:30:15+00:00', 'reciter.seeded', '', 'kept');",
    );
    let app = TestApp::builder().adopting(&file).start().await;
    let query = r#"{
        deliveries { nodes { slug state stateSince addedAt bitrateMode bitrateKbpsNominal reciter { slug } riwayah { name } } }
        two: deliveries(first: 2) { nodes { slug } pageInfo { hasNextPage } }
        sources { audioCategories } channels { hostPatterns } circle: delivery(slug: "xx") { slug }
        transitions { nodes { ts contentHash changes { field } actor { login } } } }"#;
    snapshot!("odd_rows", app.operator().query(query).await);
}

#[tokio::test]
async fn a_discarded_delivery_is_hidden_below_maintainer_in_lists_look_ups_and_counts() {
    let discard = "INSERT INTO delivery_states (slug, state, state_since, visibility, visibility_reason)
                   VALUES ('aa', 'catalogued', '2026-05-12T00:00:00Z', 'discarded', 'A duplicate')";
    let app = TestApp::builder().adopting(&SqliteFile::version_25().with(CATALOGUE).with(discard)).start().await;
    let query = r#"{ delivery(slug: "aa") { visibilityReason } deliveries { totalCount } sourceChannels { deliveryCount }
                     reciter(slug: "husary") { deliveries { slug } } }"#;
    for (client, count, reason) in [(app.anonymous(), 6, Value::Null), (app.operator(), 7, json!("A duplicate"))] {
        let seen = client.query(query).await;
        assert_eq!(seen["delivery"]["visibilityReason"], reason);
        assert_eq!([&seen["deliveries"]["totalCount"], &seen["sourceChannels"][0]["deliveryCount"]], [count; 2]);
        assert_eq!(texts(&seen["reciter"]["deliveries"], "slug").len(), count as usize);
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_served_stops_the_start_and_nothing_is_written() {
    let version_25 = |sql| SqliteFile::version_25().with(sql).bytes();
    let mut damaged = version_25(CATALOGUE);
    damaged[2 * 4096..6 * 4096].fill(0xAA);
    let cases = [
        (b"<html>Sign in to download</html>".repeat(100), "not a database"),
        (Vec::new(), "it is empty"),
        (damaged, "it is damaged"),
        (version_25("PRAGMA user_version = 24"), "schema version 24"),
        (
            version_25("ALTER TABLE claims DROP COLUMN mark_ready_checklist"),
            "lacks the column claims.mark_ready_checklist",
        ),
        (version_25("CREATE TABLE api_tokens (other TEXT)"), "a migration failed"),
        (
            version_25(
                "CREATE TABLE __diesel_schema_migrations (version TEXT, run_on TEXT); INSERT INTO __diesel_schema_migrations VALUES ('2999', '')",
            ),
            "run a newer release",
        ),
    ];
    for (bytes, expected) in cases {
        let builder = TestApp::builder().adopting(&SqliteFile::of(&bytes));
        let failure = builder.clone().failure().await;
        assert!(
            failure.starts_with("the bucket's db/inspector.db cannot be used: ") && !failure.contains('\n'),
            "{failure}"
        );
        assert!(failure.contains(expected), "{failure}");
        assert_eq!(builder.bucket.keys(""), ["db/inspector.db"]);
        assert_eq!(builder.bucket.object("db/inspector.db"), Some(bytes));
    }
}

#[tokio::test]
async fn legacy_stores_without_a_database_stop_the_start() {
    let builder = TestApp::builder();
    builder.bucket.store("catalog/reciter_catalog.json", b"{}".to_vec());
    assert!(builder.clone().failure().await.contains("`inspector import`"));
    assert_eq!(builder.bucket.keys("db/"), [] as [&str; 0]);
}

#[tokio::test]
async fn a_local_file_seeds_an_empty_bucket_and_is_otherwise_moved_aside() {
    let with_local_file = |builder: Builder| {
        let disk = std::sync::Arc::new(tempfile::TempDir::new().unwrap());
        std::fs::write(disk.path().join("inspector.db"), SqliteFile::version_25().with(CATALOGUE).bytes()).unwrap();
        builder.disk(&disk)
    };
    let seeded = with_local_file(TestApp::builder()).start().await;
    assert_eq!(seeded.stored("SELECT reciter_id FROM reciters"), ["husary"]);

    let other_site = TestApp::start().await.shut_down().await;
    let app = with_local_file(other_site).start().await;
    assert_eq!(app.operator().reciter_slugs().await, [] as [&str; 0]);
    let aside = |app: &TestApp| -> Vec<_> {
        let files = std::fs::read_dir(app.disk.path()).unwrap().map(|entry| entry.unwrap().path());
        files
            .filter(|path| path.to_string_lossy().contains(".aside-"))
            .map(|path| std::fs::read(path).unwrap())
            .collect()
    };
    assert_eq!(SqliteFile::of(&aside(&app)[0]).column("SELECT reciter_id FROM reciters"), ["husary"]);

    // A cache of this log is simply replaced.
    let app = app.shut_down().await.start().await;
    assert_eq!(aside(&app).len(), 1);
}
