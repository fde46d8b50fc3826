//! A follower as its routes see it: whether it may answer, and the way to the writer.

mod forward;
mod writer_link;

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use tokio::sync::{Notify, watch};
use url::Url;

pub use forward::{Credentials, DURABLE_SEQ, FORWARDED, Forwardable, Relayed};

use self::writer_link::WriterLink;
use crate::replica::{Freshness, WriterContact};

/// How long the answer to a write waits for this follower to have that write.
const LONGEST_WAIT_FOR_OWN_WRITE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FollowerKind {
    Follower,
    Standby,
    /// It was started as the writer. It fails its health check, so that a balancer drains it.
    Superseded,
}

/// The state that queries see.
#[derive(Clone)]
pub struct Position {
    pub db_seq: u64,
    /// The nonce of the process that wrote the last slot.
    pub writer: Option<String>,
    pub freshness: Freshness,
    /// Why the last poll failed, or why a standby could not take over.
    pub last_error: Option<String>,
}

pub struct Following {
    pub kind: FollowerKind,
    pub nonce: String,
    position: watch::Sender<Position>,
    link: Option<WriterLink>,
    poll_wanted: Notify,
    /// The last slot that the writer has told of.
    expected_slot: AtomicU64,
    /// A client has been told of this commit, although we did not have it yet.
    promised_seq: AtomicU64,
}

impl Following {
    pub fn new(kind: FollowerKind, nonce: String, max_lag: Duration, writer_urls: &[Url]) -> anyhow::Result<Self> {
        let position = Position { db_seq: 0, writer: None, freshness: Freshness::unknown(max_lag), last_error: None };
        Ok(Self {
            kind,
            nonce,
            position: watch::Sender::new(position),
            link: (!writer_urls.is_empty()).then(|| WriterLink::new(writer_urls)).transpose()?,
            poll_wanted: Notify::new(),
            expected_slot: AtomicU64::new(0),
            promised_seq: AtomicU64::new(0),
        })
    }

    pub fn position(&self) -> watch::Ref<'_, Position> {
        self.position.borrow()
    }

    /// Call it once queries see that state.
    pub fn publish(&self, position: Position) {
        self.position.send_replace(position);
    }

    /// Resolves when there is reason to poll the bucket now.
    pub async fn poll_wanted(&self) {
        self.poll_wanted.notified().await;
    }

    pub fn expected_slot(&self) -> u64 {
        self.expected_slot.load(Ordering::Relaxed)
    }

    pub fn contact(&self) -> WriterContact {
        self.link.as_ref().map(WriterLink::contact).unwrap_or_default()
    }

    pub fn forwards(&self) -> bool {
        self.link.is_some()
    }

    /// `None` if it has no `--writer-url`.
    pub fn has_writer(&self) -> Option<bool> {
        self.link.as_ref().map(WriterLink::has_writer)
    }

    /// Why it must not answer, if it must not.
    pub fn why_behind(&self) -> Option<String> {
        let position = self.position();
        if !position.freshness.is_fresh() {
            let max_lag = humantime::format_duration(position.freshness.max_lag);
            return Some(format!("it cannot tell that it is within --max-lag ({max_lag}) of the bucket"));
        }
        let lacks_write = position.db_seq < self.promised_seq.load(Ordering::Relaxed);
        lacks_write.then(|| "it has passed on a write that it has yet to find in the bucket".into())
    }

    /// Resolves once it has gone too long without hearing from the bucket.
    pub async fn until_stale(&self) {
        loop {
            let time_left = self.position().freshness.time_left();
            if time_left.is_zero() {
                return;
            }
            tokio::time::sleep(time_left).await;
        }
    }

    /// Waits until queries see `db_seq`. If that takes too long they are refused until they do, so that either way a
    /// client never reads a state without its own write.
    async fn wait_for_db_seq(&self, db_seq: u64) {
        if self.position().db_seq >= db_seq {
            return;
        }
        self.poll_wanted.notify_one();
        let mut positions = self.position.subscribe();
        let reached = positions.wait_for(|position| position.db_seq >= db_seq);
        if tokio::time::timeout(LONGEST_WAIT_FOR_OWN_WRITE, reached).await.is_err() {
            self.promised_seq.fetch_max(db_seq, Ordering::Relaxed);
        }
    }
}
