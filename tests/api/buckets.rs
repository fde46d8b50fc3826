//! The contract that every bucket keeps. `interop` runs it on MinIO too.

use std::{io::Read, sync::Arc};

use futures_util::future::join_all;
use inspector::internals::{Bucket, Condition, DirectoryBucket, Put};
use tempfile::TempDir;
use tokio::time::error::Elapsed;

use crate::support::FakeBucket;

pub async fn keeps_the_contract(bucket: Arc<dyn Bucket>) {
    let scratch = TempDir::new().unwrap();
    let put = async |key: &str, text: &str, condition| {
        bucket.put(key, text.as_bytes().to_vec().into(), condition).await.unwrap()
    };
    let get = async |key| {
        let (blob, etag) = bucket.fetch(key, scratch.path()).await.unwrap()?;
        let mut text = String::new();
        blob.reader().unwrap().read_to_string(&mut text).unwrap();
        Some((text, etag))
    };
    assert_eq!(get("db/a").await, None);
    let Put::Stored(first) = put("db/a", "one", Condition::IfAbsent).await else { panic!("refused") };
    assert_eq!(put("db/a", "two", Condition::IfAbsent).await, Put::Refused);
    assert_eq!(get("db/a").await, Some(("one".into(), first.clone())));
    assert_ne!(put("db/a", "two", Condition::IfMatch(first.clone())).await, Put::Refused);
    assert_eq!(put("db/a", "three", Condition::IfMatch(first)).await, Put::Refused);

    let large = "x".repeat(3 << 20);
    put("db/a", &large, Condition::Always).await;
    assert!(get("db/a").await.unwrap().0 == large);

    assert_eq!(bucket.peek("db/a", 3).await.unwrap().unwrap(), b"xxx");
    assert_eq!(bucket.peek("absent", 3).await.unwrap(), None);

    // A store may refuse before it has read the body, and hang up.
    let other = "y".repeat(8 << 20);
    for text in ["small", &other, "small", &other, &other, "small"] {
        assert_eq!(put("db/a", text, Condition::IfAbsent).await, Put::Refused);
    }

    let wins = async |racer: u8| {
        let key = "db/log/raced";
        let text = racer.to_string();
        match bucket.put(key, text.as_bytes().to_vec().into(), Condition::IfAbsent).await {
            // SeaweedFS can keep a racer waiting for its lock until the call times out. The outcome is then unknown,
            // so it does as the log does: it sends again, and looks whose bytes are there.
            Err(cause) if cause.is::<Elapsed>() => {
                put(key, &text, Condition::IfAbsent).await != Put::Refused || get(key).await.unwrap().0 == text
            }
            outcome => outcome.unwrap() != Put::Refused,
        }
    };
    let race = join_all((0..8).map(wins)).await;
    assert_eq!(race.iter().filter(|has_won| **has_won).count(), 1);

    put("db/log/b", "", Condition::Always).await;
    put("other", "", Condition::Always).await;
    assert_eq!(bucket.peek("other", 3).await.unwrap().unwrap(), b"");
    let list = async |prefix, after| -> Vec<_> {
        bucket
            .list(prefix, after)
            .await
            .unwrap()
            .into_iter()
            .map(|entry| format!("{} {}", entry.key, entry.size))
            .collect()
    };
    assert_eq!(list("", None).await, ["db/a 3145728", "db/log/b 0", "db/log/raced 1", "other 0"]);
    assert_eq!(list("db/lo", Some("db/log/b")).await, ["db/log/raced 1"]);
    for _ in 0..2 {
        bucket.delete("other").await.unwrap();
    }
    assert_eq!(list("o", None).await, [] as [&str; 0]);
}

#[tokio::test]
async fn a_directory_keeps_the_contract() {
    let root = TempDir::new().unwrap();
    keeps_the_contract(Arc::new(DirectoryBucket::open(root.path()).unwrap())).await;
}

#[tokio::test]
async fn the_tests_own_bucket_keeps_the_contract() {
    keeps_the_contract(Arc::new(FakeBucket::default())).await;
}

#[tokio::test]
async fn a_vanished_directory_is_not_made_again() {
    let root = TempDir::new().unwrap().keep();
    let bucket = DirectoryBucket::open(&root).unwrap();
    std::fs::remove_dir(&root).unwrap();
    assert!(bucket.put("db/a", vec![1].into(), Condition::IfAbsent).await.is_err());
    assert!(!root.exists());
}
