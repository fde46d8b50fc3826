//! Reaching an S3 store: its address, a proxy, credentials, and large uploads.

mod store;

use std::{
    net::SocketAddr,
    os::unix::fs::FileExt,
    path::Path,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use inspector::internals::{Blob, Bucket, Condition, ETag, Put, S3Bucket, S3Endpoint};
use tempfile::{NamedTempFile, TempDir};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use self::store::Store;
use crate::support::*;

fn bucket_in(store: &Store) -> S3Bucket {
    S3Bucket::at(&S3Endpoint { url: store.url(), access_key: "key".into(), secret_key: "secret".into() }, "site", "")
}

fn file_of(size: u64) -> Blob {
    let file = NamedTempFile::new().unwrap();
    file.as_file().write_all_at(b"!", size - 1).unwrap();
    Blob::from_file(file.into_temp_path()).unwrap()
}

fn without_keys(disk: &Path, endpoint: &str) -> Command {
    let mut command = inspector(disk);
    command.env("INSPECTOR_BUCKET", "s3://site").env("AWS_ENDPOINT_URL", endpoint);
    command
}

fn with_keys(disk: &Path, endpoint: &str) -> Command {
    let mut command = without_keys(disk, endpoint);
    command.env("AWS_ACCESS_KEY_ID", "key").env("AWS_SECRET_ACCESS_KEY", "secret");
    command
}

#[tokio::test]
async fn an_endpoint_may_have_a_path_however_it_is_given() {
    let store = Store::start().await;
    let disks = [(); 3].map(|()| TempDir::new().unwrap());
    let mut for_s3_alone = with_keys(disks[2].path(), &format!("{}/elsewhere", store.url()));
    for_s3_alone.env("AWS_ENDPOINT_URL_S3", store.url());
    let plain = with_keys(disks[0].path(), &store.url());
    let with_slash = with_keys(disks[1].path(), &format!("{}/", store.url()));
    for (earlier, mut command) in [plain, with_slash, for_s3_alone].into_iter().enumerate() {
        let server = Process::serve(&mut command).await;
        assert_eq!(server.operator().reciter_slugs().await.len(), earlier);
        server.operator().add_reciter(&format!("reciter_{earlier}")).await;
    }
}

#[tokio::test]
async fn a_store_that_takes_one_write_a_second_to_a_key_stops_no_start_and_no_takeover() {
    let store = Store::start().await;
    store.contents.lock().throttles_writes = true;
    let disks = [(); 2].map(|()| TempDir::new().unwrap());
    let first = Process::serve(&mut with_keys(disks[0].path(), &store.url())).await;
    first.operator().add_reciter("husary").await;
    let second = Process::serve(&mut with_keys(disks[1].path(), &store.url())).await;
    second.operator().add_reciter("minshawi").await;
    assert_eq!(second.operator().reciter_slugs().await, ["husary", "minshawi"]);
    assert!(store.contents.lock().throttled_count > 0, "no write came soon enough to be throttled");
}

#[tokio::test]
async fn a_store_that_ignores_conditions_on_parts_never_has_an_object_overwritten() {
    let store = Store::start().await;
    store.contents.lock().ignores_multipart_conditions = true;
    store.contents.lock().store("db/inspector.db".into(), "another program's".into());
    let stale = Condition::IfMatch(ETag("\"stale\"".into()));
    assert_eq!(bucket_in(&store).put("db/inspector.db", file_of(70 << 20), stale.clone()).await.unwrap(), Put::Refused);

    let bucket = bucket_in(&store).with_largest_single_put(10);
    for condition in [stale, Condition::IfAbsent] {
        assert_eq!(bucket.put("db/inspector.db", file_of(100), condition).await.unwrap(), Put::Refused);
    }
    assert_ne!(bucket.put("db/new", file_of(100), Condition::IfAbsent).await.unwrap(), Put::Refused);
    let contents = store.contents.lock();
    assert_eq!(contents.objects["db/inspector.db"].0, "another program's");
    assert_eq!(Vec::from_iter(contents.objects.keys()), ["db/inspector.db", "db/new"]);
    assert_eq!(contents.completed.len(), 1, "only the one trial goes up in parts");
}

#[tokio::test]
async fn a_store_that_keeps_them_gets_large_files_in_parts() {
    let store = Store::start().await;
    let bucket = bucket_in(&store).with_largest_single_put(10);
    assert_ne!(bucket.put("db/new", file_of(100), Condition::IfAbsent).await.unwrap(), Put::Refused);
    assert_eq!(bucket.put("db/new", file_of(200), Condition::IfAbsent).await.unwrap(), Put::Refused);
    let contents = store.contents.lock();
    assert_eq!(contents.completed, ["db/new"]);
    assert_eq!((contents.objects.len(), contents.objects["db/new"].0.len()), (1, 100));
}

#[tokio::test]
async fn a_file_arrives_byte_for_byte_wherever_its_chunks_and_parts_end() {
    let store = Store::start().await;
    // Its length is prime, so no two chunks or parts are alike.
    let pattern = Vec::from_iter(0..251_u8);
    for size in [0, 1, 512 << 10, (512 << 10) + 1, (64 << 20) + 1, 80 << 20] {
        let bytes = &pattern.repeat(size / pattern.len() + 1)[..size];
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let key = format!("media/{size}");
        bucket_in(&store).put(&key, Blob::from_file(file.into_temp_path()).unwrap(), Condition::Always).await.unwrap();
        assert!(store.contents.lock().objects[&key].0 == bytes, "{size} bytes");
    }
    assert_eq!(store.contents.lock().completed, ["media/67108865", "media/83886080"]);
}

#[tokio::test]
async fn a_part_that_fails_twice_is_sent_again() {
    let store = Store::start().await;
    store.contents.lock().second_part_failures = 2;
    bucket_in(&store).put("media/large", file_of(70 << 20), Condition::Always).await.unwrap();
    let contents = store.contents.lock();
    assert_eq!((contents.second_part_failures, contents.objects["media/large"].0.len()), (0, 70 << 20));
}

#[tokio::test]
async fn a_part_that_keeps_failing_or_a_file_that_has_shrunk_leaves_nothing_in_the_store() {
    let store = Store::start().await;
    for size in [100, 70 << 20] {
        let file = NamedTempFile::new().unwrap();
        file.as_file().set_len(size - 1).unwrap();
        let shrunk = Blob::borrowing(file.path(), size).unwrap();
        bucket_in(&store).put("media/shrunk", shrunk, Condition::Always).await.unwrap_err();
    }
    store.contents.lock().second_part_failures = usize::MAX;
    let failure = bucket_in(&store).put("media/large", file_of(70 << 20), Condition::Always).await.unwrap_err();
    assert!(failure.to_string().contains("InternalError"), "{failure:#}");
    let contents = store.contents.lock();
    assert_eq!((contents.objects.len(), contents.parts.len()), (0, 0));
}

#[tokio::test]
async fn a_store_that_is_slow_to_answer_is_not_taken_for_a_stalled_upload() {
    let store = Store::start().await;
    store.contents.lock().put_delay = Duration::from_secs(8);
    bucket_in(&store).put("media/slow", file_of(1 << 20), Condition::Always).await.unwrap();
    assert_eq!(store.contents.lock().objects["media/slow"].0.len(), 1 << 20);
}

/// A proxy that tunnels to `target` alone. Returns its address and its count of tunnels.
async fn proxy_to(target: SocketAddr) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let tunnels = Arc::new(AtomicUsize::new(0));
    let counted = tunnels.clone();
    tokio::spawn(async move {
        loop {
            let mut client = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await.unwrap() > 0 {}
            if head.starts_with(&format!("CONNECT {target} ")) {
                counted.fetch_add(1, SeqCst);
                tokio::spawn(async move {
                    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(target).await?).await
                });
            }
        }
    });
    (url, tunnels)
}

#[tokio::test]
async fn the_store_is_reached_through_https_proxy_unless_no_proxy_names_it() {
    let store = Store::start().await;
    let front = TlsFront::before(store.address).await;
    for (exempt, is_tunnelled) in [("127.0.0.1", false), ("", true)] {
        let (proxy, tunnels) = proxy_to(front.address).await;
        let disk = TempDir::new().unwrap();
        let mut command = with_keys(disk.path(), &format!("{}/namespace", front.url()));
        let _server =
            Process::serve(front.trusted_by(&mut command).env("HTTPS_PROXY", proxy).env("NO_PROXY", exempt)).await;
        assert_eq!(tunnels.load(SeqCst) > 0, is_tunnelled);
    }
}

#[tokio::test]
async fn credential_process_supplies_the_keys_and_its_failure_is_quoted() {
    let store = Store::start().await;
    let disk = TempDir::new().unwrap();
    std::fs::create_dir(disk.path().join(".aws")).unwrap();
    std::fs::write(disk.path().join(".aws/config"), "[default]\ncredential_process = /bin/sh keys.sh\n").unwrap();
    let command = |script: &str| {
        std::fs::write(disk.path().join("keys.sh"), script).unwrap();
        let mut command = without_keys(disk.path(), &store.url());
        command.env("PATH", "/usr/bin:/bin");
        command
    };
    let failed = command("echo the vault is sealed >&2; exit 1").arg("serve").output().unwrap();
    let message = String::from_utf8(failed.stderr).unwrap();
    assert!(message.contains("the vault is sealed") && message.lines().count() == 1, "{message}");

    let keys = json!({ "Version": 1, "AccessKeyId": "key", "SecretAccessKey": "secret" });
    Process::serve(&mut command(&format!("echo '{keys}'"))).await.operator().add_reciter("husary").await;
}
