//! One server's own ways to the bucket and to another server, which a test can cut.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use anyhow::{Result, ensure};
use inspector::internals::{Blob, Bucket, Condition, Entry, Object, Put};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

use crate::support::*;

pub struct BucketLink {
    bucket: Arc<FakeBucket>,
    pub is_down: AtomicBool,
    pub gets: AtomicU64,
    pub snapshot_downloads: AtomicU64,
    /// Puts and deletes.
    pub changes: AtomicU64,
}

impl BucketLink {
    pub fn to(bucket: &Arc<FakeBucket>) -> Arc<Self> {
        Arc::new(Self {
            bucket: bucket.clone(),
            is_down: false.into(),
            gets: 0.into(),
            snapshot_downloads: 0.into(),
            changes: 0.into(),
        })
    }

    fn reach(&self) -> Result<&FakeBucket> {
        ensure!(!self.is_down.load(SeqCst), "the link is down");
        Ok(&self.bucket)
    }

    /// Returns once a poll that began after this call has been followed by another.
    pub async fn wait_for_polls(&self) {
        let wanted = self.gets.load(SeqCst) + 4;
        eventually("it polls", async || self.gets.load(SeqCst) >= wanted).await;
    }
}

#[async_trait::async_trait]
impl Bucket for BucketLink {
    async fn get(&self, key: &str) -> Result<Option<Object>> {
        self.gets.fetch_add(1, SeqCst);
        self.snapshot_downloads.fetch_add(key.starts_with("db/log/0009/").into(), SeqCst);
        self.reach()?.get(key).await
    }

    async fn peek(&self, key: &str, length: u64) -> Result<Option<Vec<u8>>> {
        self.reach()?.peek(key, length).await
    }

    async fn put(&self, key: &str, body: Blob, condition: Condition) -> Result<Put> {
        self.changes.fetch_add(1, SeqCst);
        self.reach()?.put(key, body, condition).await
    }

    async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<Entry>> {
        self.reach()?.list(prefix, after).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.changes.fetch_add(1, SeqCst);
        self.reach()?.delete(key).await
    }
}

/// An address that can be handed out before its server has started, and that stays ours after the server has gone.
pub struct Relay {
    pub url: String,
    target: watch::Sender<Option<SocketAddr>>,
    _accepting: JoinSet<()>,
}

impl Relay {
    pub async fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (target, targets) = watch::channel(None);
        let mut accepting = JoinSet::new();
        accepting.spawn(async move {
            loop {
                tokio::spawn(carry(listener.accept().await.unwrap().0, targets.clone()));
            }
        });
        Self { url, target, _accepting: accepting }
    }

    pub async fn to(app: &TestApp) -> Self {
        let relay = Self::new().await;
        relay.lead_to(app);
        relay
    }

    pub fn lead_to(&self, app: &TestApp) {
        self.target.send_replace(Some(app.app.address()));
    }

    /// Drops every connection, and each new one at once.
    pub fn cut(&self) {
        self.target.send_replace(None);
    }
}

async fn carry(mut near: TcpStream, mut targets: watch::Receiver<Option<SocketAddr>>) {
    let Some(target) = *targets.borrow_and_update() else { return };
    let Ok(mut far) = TcpStream::connect(target).await else { return };
    for stream in [&near, &far] {
        stream.set_nodelay(true).unwrap();
    }
    tokio::select! {
        biased;
        _ = targets.changed() => {}
        _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
    }
}
