//! The gate is shown a database that has been spoiled in one way at a time.

use std::{fs, path::Path};

use diesel::connection::SimpleConnection;
use tempfile::NamedTempFile;

use super::*;
use crate::base::{Clock, Code, Error, Random};

fn open(file: &NamedTempFile) -> Offline {
    Offline::open(file.path(), Clock::system(), Random::seeded(1)).unwrap()
}

fn built() -> (stores::Stores, Offline, NamedTempFile) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores");
    let keys = DOCUMENTS.into_iter().chain(["audit/2025-05.jsonl", "audit/2025-06.jsonl"]);
    let files = keys.map(|key| (key.to_owned(), fs::read(folder.join(key)).unwrap())).collect();
    let stores = stores::read(&files, false, Clock::system().now(), &mut Report::default()).unwrap();
    let file = NamedTempFile::new().unwrap();
    let mut database = open(&file);
    database.write(|tx| build::fill(tx, &stores)).unwrap();
    (stores, database, file)
}

/// The gate's differences once `sql` has run, which is then undone.
fn differences_after(database: &mut Offline, stores: &stores::Stores, sql: &str) -> Vec<String> {
    let mut report = Report::default();
    let undone = database.write::<()>(|tx| {
        tx.conn().batch_execute(&format!("PRAGMA defer_foreign_keys = ON; {sql}"))?;
        tx.leniently(|read| gate::check(read, stores, &mut report))?;
        Err(Error::forbidden("undo"))
    });
    assert_eq!(undone.clone().unwrap_err().code, Code::Forbidden, "{sql}: {undone:?}");
    report.differences
}

#[test]
fn a_change_to_any_imported_column_is_a_difference() {
    let columns = [
        ("riwayahs", "slug short name"),
        ("styles", "slug short name"),
        ("sources", "slug name url audio_categories"),
        ("channels", "slug short name host_patterns gh_release_eligible"),
        ("recording_contexts", "slug name"),
        ("reciters", "reciter_id name_en name_ar country notes"),
        ("deliveries", "slug reciter_id riwayah style source channel recording_context recording_year variant_label"),
        ("deliveries", "audio_category chapter_count codec container sample_rate_hz channels bitrate_mode"),
        ("deliveries", "bitrate_kbps_nominal total_duration_sec added_at added_by_hf_id source_url"),
        ("catalog_aliases", "kind old new ts"),
        ("catalog_meta", "schema_version generated_at derived"),
        ("users", "hf_user_id login_cache first_seen"),
        ("role_assignments", "hf_user_id role granted_at granted_by revoked_at revoked_by"),
        ("delivery_states", "slug state state_since visibility_reason last_save_at timestamps_job_ids"),
        ("delivery_states", "revision_in_progress"),
        ("claims", "slug assignee_id assignee_login_snapshot claimed_at released_at marked_ready_at"),
        ("requests", "id kind slug requester_id submitted_at status resolved_at resolved_by_id resolution_reason"),
        ("requests", "auto_claim comments payload"),
        ("transitions", "id ts slug event from_state to_state actor_id actor_login_snapshot actor_role_snapshot"),
        ("transitions", "reason result payload content_hash"),
        ("activity_tombstones", "audit_content_hash"),
    ];
    let (stores, mut database, _file) = built();
    assert_eq!(differences_after(&mut database, &stores, "SELECT 1"), [""; 0]);
    for (table, names) in columns {
        let mut changes: Vec<_> =
            names.split(' ').map(|name| format!("UPDATE {table} SET {name} = rowid - 1")).collect();
        changes.extend((table != "catalog_meta").then(|| format!("DELETE FROM {table} WHERE rowid = 1")));
        for sql in changes {
            assert!(!differences_after(&mut database, &stores, &sql).is_empty(), "{sql} went unnoticed");
        }
    }
}

#[test]
fn every_difference_is_named() {
    let (stores, mut database, _file) = built();
    let sql = "INSERT INTO styles VALUES ('extra', 'extra', 'Extra');
               UPDATE role_assignments SET role = 'maintainer' WHERE hf_user_id = 'owner';
               UPDATE delivery_states SET visibility = 'public' WHERE slug = 'hidden';
               UPDATE claims SET marked_ready_at = NULL;
               UPDATE transitions SET seq = 6 WHERE seq = 5;";
    assert_eq!(
        differences_after(&mut database, &stores, sql),
        [
            r#"styles["extra"]: It is in the database, but not in the stores."#,
            r#"active roles["owner"]: `role` is "owner" in the stores, but "maintainer" in the database."#,
            r#"role grants["owner 1"]: `role` is "owner" in the stores, but "maintainer" in the database."#,
            r#"states["hidden"]: `visibility` is "discarded" in the stores, but "public" in the database."#,
            r#"states["marked"]: `marked_ready` is true in the stores, but false in the database."#,
            r#"log rows["6"]: It is in the database, but not in the stores."#,
            r#"log rows["5"]: It is in the stores, but not in the database."#,
        ]
    );
}

#[test]
fn a_row_that_a_copy_of_a_file_lost_or_changed_is_a_difference() {
    let (_, database, original) = built();
    drop(database);
    let file = NamedTempFile::new().unwrap();
    fs::copy(&original, &file).unwrap();
    let mut copy = open(&file);
    assert_eq!(from_database(original.path(), &mut copy).unwrap().differences, [""; 0]);
    let spoil = "DELETE FROM transitions WHERE seq < 3; UPDATE reciters SET notes = NULL";
    copy.write(|tx| Ok(tx.conn().batch_execute(spoil)?)).unwrap();
    assert_eq!(
        from_database(original.path(), &mut copy).unwrap().differences,
        ["reciters: 1 of its 1 rows are missing or changed.", "transitions: 2 of its 5 rows are missing or changed."]
    );
}
