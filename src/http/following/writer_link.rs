//! Finds the writer among the `--writer-url`s, and keeps in touch with it.
//!
//! The log says who writes: every slot carries its writer's nonce. The writer is whichever address answers with the
//! nonce of the last slot. So no address needs to be told of a takeover, and another site's server is never chosen.

use std::{collections::HashSet, convert::Infallible, sync::atomic::Ordering, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use url::Url;

use super::Following;
use crate::{
    http::log_head::{self, LogHead},
    replica::WriterContact,
};

/// How long an address has to answer, besides the time for which it may hold its answer back.
const PATIENCE: Duration = Duration::from_secs(2);
const SEARCH_INTERVAL: Duration = Duration::from_millis(100);
/// Well below a server's `--idle-timeout`. A write on a connection that is just being closed has an unknown outcome.
const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(5);
/// A request that arrives during a takeover waits this long for the new writer to be found.
const WAIT_FOR_WRITER: Duration = Duration::from_secs(1);

pub struct WriterLink {
    pub http: reqwest::Client,
    /// Each without a slash at its end.
    addresses: Vec<String>,
    writer: watch::Sender<Option<String>>,
    contact: Mutex<WriterContact>,
}

impl WriterLink {
    pub fn new(urls: &[Url]) -> anyhow::Result<Self> {
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .tls_built_in_root_certs(urls.iter().any(|url| url.scheme() == "https"))
            .connect_timeout(PATIENCE)
            .pool_idle_timeout(IDLE_CONNECTION_LIFE)
            .build()?;
        let address = |url: &Url| url.as_str().trim_end_matches('/').trim_end_matches("/graphql").to_owned();
        let addresses = urls.iter().map(address).collect();
        Ok(Self { http, addresses, writer: watch::Sender::new(None), contact: Mutex::default() })
    }

    pub fn contact(&self) -> WriterContact {
        self.contact.lock().clone()
    }

    pub fn has_writer(&self) -> bool {
        self.writer.borrow().is_some()
    }

    /// The writer's address.
    pub async fn writer(&self) -> Option<String> {
        let mut writer = self.writer.subscribe();
        timeout(WAIT_FOR_WRITER, writer.wait_for(Option::is_some)).await.ok()?.ok()?.clone()
    }

    /// Resolves once `address` has not been the writer's for `grace`.
    pub async fn lost_for(&self, address: &str, grace: Duration) {
        let mut writer = self.writer.subscribe();
        loop {
            drop(writer.wait_for(|writer| writer.as_deref() != Some(address)).await);
            if timeout(grace, writer.wait_for(|writer| writer.as_deref() == Some(address))).await.is_err() {
                return;
            }
        }
    }

    async fn ask(&self, address: &str, after: Option<u64>) -> Option<LogHead> {
        let wait = after.map_or(Duration::ZERO, |_| log_head::LONGEST_WAIT);
        let request = self.http.get(format!("{address}{}", log_head::ROUTE)).query(&[("after", after)]);
        request.timeout(PATIENCE + wait).send().await.ok()?.error_for_status().ok()?.json().await.ok()
    }

    fn note_failure(&self) {
        self.contact.lock().unreachable_since.get_or_insert_with(Instant::now);
    }
}

impl Following {
    pub async fn track_writer(&self) -> Infallible {
        let Some(link) = &self.link else { return std::future::pending().await };
        loop {
            let (address, mut head) = self.search(link).await;
            tracing::info!(address, "found the writer");
            *link.contact.lock() = WriterContact { last_reached: Some(head.nonce.clone()), unreachable_since: None };
            link.writer.send_replace(Some(address.to_owned()));
            loop {
                if self.expected_slot.swap(head.slot, Ordering::Relaxed) != head.slot {
                    self.poll_wanted.notify_one();
                }
                match link.ask(address, Some(head.slot)).await {
                    Some(next) if next.nonce == head.nonce && self.is_writer(&next) => head = next,
                    _ => break,
                }
            }
            tracing::warn!(address, "the writer no longer answers as the writer");
            link.writer.send_replace(None);
            link.note_failure();
            // It may have written a last slot, or have been fenced.
            self.poll_wanted.notify_one();
        }
    }

    fn is_writer(&self, head: &LogHead) -> bool {
        self.position().writer.as_ref() == Some(&head.nonce)
    }

    /// Asks each address again and again, so that one that hangs delays no other.
    async fn search<'a>(&self, link: &'a WriterLink) -> (&'a str, LogHead) {
        let ask = |address: &'a str, delay| async move {
            sleep(delay).await;
            (address, link.ask(address, None).await)
        };
        let mut asked: FuturesUnordered<_> =
            link.addresses.iter().map(|address| ask(address, Duration::ZERO)).collect();
        let mut strangers = HashSet::new();
        while let Some((address, answer)) = asked.next().await {
            match answer {
                Some(head) if self.is_writer(&head) => return (address, head),
                // Its fence may be in the bucket, and not yet applied here.
                Some(head) if strangers.insert(head.nonce.clone()) => self.poll_wanted.notify_one(),
                _ => {}
            }
            link.note_failure();
            asked.push(ask(address, SEARCH_INTERVAL));
        }
        std::future::pending().await
    }
}
