use std::{fs, process::Command};

use inspector::internals::Condition;
use tempfile::TempDir;

use super::{Minio, output_of, sample, sample_database};
use crate::support::*;

/// The hash of each line of the audit log, worked out by other code than ours.
const HASHES: &str = r#"
import hashlib, json, pathlib, sys
for month in sorted(pathlib.Path(sys.argv[1]).glob("*.jsonl")):
    for line in map(json.loads, filter(bytes.strip, month.read_bytes().splitlines())):
        actor = (line.get("actor") or {}).get("hf_user_id")
        parts = [line["ts"], line["event"], line.get("slug") or "", actor or "", line.get("result") or "ok"]
        print(hashlib.sha1("|".join(parts).encode()).hexdigest()[:16])
"#;

#[tokio::test]
#[ignore = "needs MinIO, Python and the sample data"]
async fn they_import_with_no_flag_and_are_served_with_every_hash_and_tombstone() {
    let minio = Minio::new().await;
    let folder = TempDir::new().unwrap();
    let stores = sample("legacy-store");
    for file in fs::read_dir(&stores).unwrap().flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap()) {
        let path = file.unwrap().path();
        let key = path.strip_prefix(&stores).unwrap().to_str().unwrap();
        minio.bucket.put(key, fs::read(&path).unwrap().into(), Condition::Always).await.unwrap();
    }
    snapshot_text!(
        "report",
        output_of(minio.aim(&mut inspector(folder.path())).arg("import")).replace(&minio.name, "name")
    );

    let (server, _disk) = minio.serve().await;
    let log = server.operator().all_nodes("transitions", "contentHash").await;
    let expected = output_of(Command::new("python3").args(["-c", HASHES]).arg(stores.join("audit")));
    assert_eq!(texts(&log, "contentHash"), Vec::from_iter(expected.lines()));
    assert_eq!(expected.lines().count(), 2003);

    let activity: Value = serde_json::from_slice(&fs::read(stores.join("activity/state.json")).unwrap()).unwrap();
    let hidden = activity["deleted"].as_array().unwrap();
    let shown = async || {
        let mut count = 0;
        let mut after = Value::Null;
        let feed = r#"query($after: String) { activity(since: "2026-01-01T00:00:00Z", first: 500, after: $after) {
            nodes { auditId } pageInfo { hasNextPage endCursor } } }"#;
        loop {
            let mut page = server.anonymous().ok(feed, json!({ "after": after })).await["activity"].take();
            count += page["nodes"].as_array().unwrap().iter().filter(|card| hidden.contains(&card["auditId"])).count();
            if page["pageInfo"]["hasNextPage"] == false {
                return count;
            }
            after = page["pageInfo"]["endCursor"].take();
        }
    };
    assert_eq!(shown().await, 0);
    for id in hidden {
        let restore = "mutation($id: String!) { activityCardRestore(auditId: $id) { __typename } }";
        server.operator().ok(restore, json!({ "id": id })).await;
    }
    assert_eq!(shown().await, 4);
}

#[tokio::test]
#[ignore = "needs MinIO and the sample data"]
async fn the_database_is_imported_from_an_object_with_every_row() {
    let minio = Minio::new().await;
    let folder = TempDir::new().unwrap();
    let file = sample_database();
    minio.bucket.put("old/site.db", file.bytes().into(), Condition::Always).await.unwrap();
    let from = format!("--from=s3://{}/site/old/site.db", minio.name);
    let report = output_of(minio.aim(&mut inspector(folder.path())).args(["import", &from]));
    assert!(!report.contains("Notes"), "{report}");
    let mirror = minio.mirror().await;
    for table in file.tables().iter().filter(|table| *table != "db_meta") {
        assert!(mirror.rows(table) == file.rows(table), "{table} differs");
    }
}
