//! `--from FILE.db`.

use std::fs;

use diesel::{Connection, SqliteConnection, connection::SimpleConnection};

use super::Site;
use crate::support::*;

#[tokio::test]
async fn a_file_is_taken_whole_with_its_write_ahead_log_and_left_as_it_was() {
    let site = Site::new();
    let file = SqliteFile::version_25().with(
        r#"CREATE TABLE "their ""own""" (a); INSERT INTO "their ""own""" VALUES (x'00ff');
           INSERT INTO reciters (reciter_id, name_en) VALUES ('early', 'Early');
           INSERT INTO catalog_aliases (kind, old, new, ts) VALUES ('unheard of', 'a', 'b', '2026-01-01T00:00:00Z');
           PRAGMA foreign_keys = OFF; INSERT INTO guide_views VALUES ('a', 'nobody', '2026-01-01T00:00:00Z');
           UPDATE db_meta SET value = '41'"#,
    );
    let mut writer = SqliteConnection::establish(file.path().to_str().unwrap()).unwrap();
    let late = "PRAGMA journal_mode = WAL; INSERT INTO reciters (reciter_id, name_en) VALUES ('late', 'Late')";
    writer.batch_execute(late).unwrap();
    let parts = ["", "-wal"].map(|suffix| (suffix, fs::read(format!("{}{suffix}", file.path().display())).unwrap()));
    for (suffix, bytes) in &parts {
        fs::write(site.path(&format!("old.db{suffix}")), bytes).unwrap();
    }

    snapshot_text!("file_report", site.import(&["--from=old.db"]));
    for (suffix, bytes) in &parts {
        assert!(fs::read(site.path(&format!("old.db{suffix}"))).unwrap() == *bytes);
    }
    assert_eq!(site.mirror().column(r#"SELECT hex(a) FROM "their ""own""""#), ["00FF"]);
    assert_eq!(Process::serve(&mut site.command()).await.operator().reciter_slugs().await, ["early", "late"]);
}
