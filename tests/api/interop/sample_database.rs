use super::{Minio, sample_database};
use crate::support::*;

#[tokio::test]
#[ignore = "needs MinIO and the sample data"]
async fn it_is_served_whole_and_keeps_every_write_through_kill_9() {
    let file = sample_database();
    let minio = Minio::holding(&file).await;
    let (server, _disk) = minio.serve().await;
    let deliveries = server.operator().all_nodes("deliveries", "slug state reciter { slug } riwayah { name }").await;
    assert_eq!(texts(&deliveries, "slug"), file.column("SELECT slug FROM deliveries ORDER BY slug"));
    let log = server.operator().all_nodes("transitions", "ts contentHash").await;
    assert_eq!(texts(&log, "ts"), file.column("SELECT ts FROM transitions ORDER BY seq"));
    assert_eq!(texts(&log, "contentHash"), file.column("SELECT content_hash FROM transitions ORDER BY seq"));
    assert_eq!((texts(&deliveries, "slug").len(), texts(&log, "ts").len()), (381, 5000));

    eventually("the first mirror", async || server.anonymous().health().await.body["mirror_seq"].is_u64()).await;
    let mirror = minio.mirror().await;
    assert_eq!(file.tables().len(), 33);
    for table in file.tables().iter().filter(|table| *table != "db_meta") {
        assert!(mirror.rows(table) == file.rows(table), "{table} differs");
    }

    let id = server.operator().add_reciter("edited").await;
    let edit = "mutation($id: ID!) { reciterUpdate(id: $id, patch: { notes: \"kept\" }) { __typename } }";
    server.operator().ok(edit, json!({ "id": id })).await;
    drop(server);
    crate::executable::survives_kill_9(|command| minio.aim(command)).await;
    assert_eq!(
        minio.restored_by_litestream().column("SELECT notes FROM reciters WHERE reciter_id = 'edited'"),
        ["kept"]
    );
}

#[test]
#[ignore = "needs the sample data"]
fn our_inherited_tables_have_its_columns_keys_and_indexes() {
    let theirs = sample_database();
    let ours = SqliteFile::version_25()
        .with(include_str!("../../../migrations/2026-12-26-123500_audiences/up.sql"))
        .with(include_str!("../../../migrations/2026-12-26-124000_releases/up.sql"))
        .with(include_str!("../../../migrations/2026-12-26-125000_notifications/up.sql"))
        .with("DROP TABLE owners_only_channels; DROP TABLE outdated_jobs");
    for table in ours.tables() {
        let shape = format!(
            "SELECT json_array(cid, name, type, \"notnull\", dflt_value, pk) FROM pragma_table_info('{table}')
             UNION SELECT json_array(\"from\", \"table\", \"to\", on_delete) FROM pragma_foreign_key_list('{table}')
             UNION SELECT json_array(i.name, i.\"unique\", i.partial, c.seqno, c.name, c.\"desc\")
                   FROM pragma_index_list('{table}') i, pragma_index_xinfo(i.name) c ORDER BY 1"
        );
        assert_eq!(ours.column(&shape), theirs.column(&shape), "{table}");
    }
}
