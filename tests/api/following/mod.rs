//! Followers, standbys, and what a writer does once it has been taken over.

mod forwarding;
mod handover;
mod network;
mod reading;
mod standby;

use std::sync::{Arc, atomic::Ordering::SeqCst};

use inspector::internals::ltx;
use reqwest::Method;

use self::network::BucketLink;
pub use self::network::Relay;
use crate::support::*;

const SLOTS: &str = "db/log/0000/";
const NONE: [&str; 0] = [];
/// It makes a follower poll three times a second. One that a busy machine holds up refuses requests for a moment.
const SHORT_LAG: &str = "--max-lag=2s";

impl Builder {
    /// A follower that looks for the writer at these addresses.
    pub fn passing_on_to(self, relays: &[&Relay]) -> Self {
        let urls: Vec<_> = relays.iter().map(|relay| relay.url.as_str()).collect();
        self.flag("--follow").flag(&format!("--writer-url={}", urls.join(",")))
    }

    /// Returns once it has found the writer.
    pub async fn start_in_touch(self) -> TestApp {
        let follower = self.start().await;
        follower.until_health("writer_reachable", true).await;
        follower
    }
}

impl TestApp {
    /// Waits until `/healthz` has this value.
    async fn until_health(&self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        eventually(&format!("{key} is {value}"), async || self.anonymous().health().await.body[key] == value).await;
    }

    /// Waits until `/healthz` has these words under `key`.
    async fn until_health_says(&self, key: &str, words: &str) {
        eventually(words, async || self.anonymous().health().await.body[key].to_string().contains(words)).await;
    }

    /// Waits until it answers with exactly these reciters. The answer may be one that it has kept.
    async fn until_it_shows(&self, slugs: &[&str]) {
        let nodes: Vec<_> = slugs.iter().map(|slug| json!({ "slug": slug })).collect();
        let client = self.operator();
        eventually(&format!("it shows {slugs:?}"), async || {
            let reply = client.send("{ reciters { nodes { slug } } }", json!({})).await;
            reply.body["data"]["reciters"]["nodes"] == json!(nodes)
        })
        .await;
    }

    async fn metrics(&self) -> String {
        self.anonymous().request(Method::GET, "/metrics").send().await.unwrap().text().await.unwrap()
    }

    /// A client with a new token, and the mutation that revokes it.
    async fn revocable_client(&self) -> (Client, String) {
        let create =
            r#"mutation($user: ID) { tokenCreate(input: { name: "t", userId: $user }) { secret token { id } } }"#;
        let made =
            self.operator().ok(create, json!({ "user": self.user_id("amina").await })).await["tokenCreate"].take();
        let revoke = format!("mutation {{ tokenRevoke(id: {}) {{ __typename }} }}", made["token"]["id"]);
        (self.anonymous().bearing(made["secret"].as_str().unwrap()), revoke)
    }
}

impl Client {
    /// The same caller, at another server.
    fn at(&self, app: &TestApp) -> Self {
        let mut client = app.anonymous();
        client.token = self.token.clone();
        client
    }

    async fn status(&self) -> u16 {
        self.send("{ viewer { id } }", json!({})).await.status
    }
}

/// Appends the slot that a newer release would: its migration `sql`, and the record of that.
fn migrate_as_a_newer_release(bucket: &FakeBucket, sql: &str) {
    let record = "INSERT INTO __diesel_schema_migrations (version) VALUES ('29990101000000');
                  UPDATE db_meta SET value = value + 1 WHERE key IN ('db_seq', 'log_seq')";
    let before = bucket.database().bytes();
    let after = bucket.database().with(&format!("{record}; {sql}")).bytes();
    let last_slot = bucket.object(&bucket.keys(SLOTS).pop().unwrap()).unwrap();
    let (last, link) = ltx::decode(&last_slot[..], |_, _| Ok(())).unwrap();
    let slot = last.last_slot + 1;
    let pages: &[[u8; 4096]] = after.as_chunks().0;
    let header = ltx::Header {
        first_slot: slot,
        last_slot: slot,
        page_count: pages.len() as u32,
        db_seq: last.db_seq + 1,
        fence: false,
        link,
        ..last
    };
    let mut object = Vec::new();
    let mut encoder = ltx::Encoder::new(&mut object, &header).unwrap();
    for (index, page) in pages.iter().enumerate() {
        if before.as_chunks().0.get(index) != Some(page) {
            encoder.page(index as u32 + 1, page).unwrap();
        }
    }
    encoder.finish().unwrap();
    bucket.store(&format!("{SLOTS}{slot:016x}-{slot:016x}.ltx"), object);
}
