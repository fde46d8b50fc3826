//! Each process's unreliable way to the bucket. Sabotage happens here and in its settings, so the log code has no
//! switch for it.

use std::{
    io::{self, Cursor},
    sync::Arc,
};

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures_util::stream;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::io::StreamReader;

use super::{
    faults::{Dice, Outages, Sabotage},
    ledger::{Event, Violation},
    site::{Shared, Site},
};
use crate::{
    bucket::{Blob, Bucket, Condition, ETag, Entry, Object, Put},
    replica::{
        Changes,
        log::{LOG, SLOTS, SNAPSHOTS, encode_slot},
        ltx::{Header, SIZE_WITHOUT_PAGES},
    },
};

#[derive(Clone)]
pub struct Link {
    site: Shared,
    sabotage: Option<Sabotage>,
    seed: u64,
    born: Instant,
    pub outages: Arc<Outages>,
    state: Arc<Mutex<LinkState>>,
}

#[derive(Default)]
struct LinkState {
    is_read_only: bool,
    just_fenced: bool,
    last_refused: Option<String>,
}

impl Link {
    pub fn new(site: &Shared, seed: u64) -> Self {
        let sabotage = site.lock().sabotage;
        Self {
            site: site.clone(),
            sabotage,
            seed,
            born: Instant::now(),
            outages: Arc::default(),
            state: Arc::default(),
        }
    }

    pub fn make_read_only(&self) {
        self.state.lock().is_read_only = true;
    }

    fn draws_fault(&self, dice: &mut Dice, percent: u64) -> bool {
        dice.chance(percent) && !self.site.lock().is_calm
    }

    async fn travel(&self, dice: &mut Dice, risk: u64) {
        sleep(dice.millis(20)).await;
        if self.draws_fault(dice, risk) {
            self.outages.pause.begin(dice.millis(7000));
        }
        if let Some(until) = self.outages.pause.end() {
            sleep_until(until + dice.millis(20)).await;
        }
    }

    /// A request is a task of its own: once sent, it arrives even if its sender has given up or crashed.
    async fn call<T: Send + 'static>(
        &self,
        (name, key): (&str, &str),
        (pauses, errors): (u64, u64),
        effect: impl FnOnce(&Self, &mut Site, &str) -> T + Send + 'static,
    ) -> Result<T> {
        let mut dice = Dice::of((self.seed, name, key, self.born.elapsed()));
        if matches!(name, "put" | "delete") && self.state.lock().is_read_only {
            self.site.lock().ledger.violations.push(Violation::FollowerWrote(key.into()));
        }
        let link = self.clone();
        let key = key.to_owned();
        tokio::spawn(async move {
            link.travel(&mut dice, pauses).await;
            ensure!(link.outages.bucket.end().is_none(), "the bucket cannot be reached");
            ensure!(!link.draws_fault(&mut dice, errors), "the request failed");
            let reply = effect(&link, &mut link.site.lock(), &key);
            link.travel(&mut dice, pauses / 2).await;
            ensure!(!link.draws_fault(&mut dice, errors), "the reply was lost");
            Ok(reply)
        })
        .await?
    }

    pub fn does(&self, sabotage: Sabotage) -> bool {
        self.sabotage == Some(sabotage)
    }
}

fn is_fence(key: &str, bytes: &Bytes) -> bool {
    key.starts_with(SLOTS) && bytes.len() as u64 == SIZE_WITHOUT_PAGES
}

fn as_anothers_fence(slot: &Bytes) -> Bytes {
    let header = Header::decode(slot.first_chunk().unwrap()).unwrap();
    let (fence, _) = encode_slot(&Header { fence: true, nonce: !header.nonce, ..header }, &Changes::default()).unwrap();
    bytes_of(&fence).unwrap()
}

fn bytes_of(blob: &Blob) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    blob.reader()?.read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

#[async_trait::async_trait]
impl Bucket for Link {
    async fn get(&self, key: &str) -> Result<Option<Object>> {
        let found = self.call(("get", key), (0, 1), |link, site, key| {
            let disguised = link.state.lock().last_refused.take_if(|refused| refused == key).is_some();
            let (mut bytes, etag) = site.objects.get(key).cloned()?;
            if link.does(Sabotage::ShowRefusedSlots) && link.state.lock().is_read_only {
                bytes = site.refused.get(key).cloned().unwrap_or(bytes);
            }
            Some((if disguised && !is_fence(key, &bytes) { as_anothers_fence(&bytes) } else { bytes }, etag))
        });
        let Some((bytes, etag)) = found.await? else { return Ok(None) };
        let mut dice = Dice::of((self.seed, "body", key, self.born.elapsed()));
        if !self.draws_fault(&mut dice, 2) {
            return Ok(Some(Object { etag, body: Box::pin(Cursor::new(bytes)) }));
        }
        self.site.lock().ledger.count(Event::BodyCutOff);
        let start = bytes.slice(..dice.below(bytes.len() as u64 + 1) as usize);
        let chunks = stream::iter([Ok(start), Err(io::Error::from(io::ErrorKind::ConnectionReset))]);
        Ok(Some(Object { etag, body: Box::pin(StreamReader::new(chunks)) }))
    }

    async fn put(&self, key: &str, body: Blob, condition: Condition) -> Result<Put> {
        let bytes = bytes_of(&body)?;
        // Faults are aimed at the calls that safety rests on.
        let risks = match (is_fence(key, &bytes), key.starts_with(SLOTS)) {
            (true, _) => (15, 8),
            (false, true) => (3, 8),
            (false, false) => (1, 1),
        };
        self.call(("put", key), risks, move |link, site, key| {
            let current = site.objects.get(key).map(|(_, etag)| etag.clone());
            let etag = ETag(Dice::of(&bytes).number().to_string());
            if condition == Condition::Always || condition == Condition::unchanged(current) {
                link.state.lock().just_fenced |= is_fence(key, &bytes);
                if key.starts_with(LOG) {
                    site.history.record(&bytes);
                }
                site.objects.insert(key.into(), (bytes, etag.clone()));
            } else if !(key.starts_with(SLOTS) && link.does(Sabotage::TakeRefusalsForOurs)) {
                if key.starts_with(SLOTS) && !is_fence(key, &bytes) && link.does(Sabotage::TakeRefusalsForForeign) {
                    link.state.lock().last_refused = Some(key.into());
                }
                site.refused.insert(key.into(), bytes);
                return Put::Refused;
            }
            Put::Stored(etag)
        })
        .await
    }

    async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<Entry>> {
        let after = after.unwrap_or_default().to_owned();
        self.call(("list", prefix), (1, 1), move |link, site, prefix| {
            let follows_fence = prefix == SNAPSHOTS && std::mem::take(&mut link.state.lock().just_fenced);
            let is_skipped = follows_fence && link.does(Sabotage::SkipTheListingAfterTheFence);
            if is_skipped || (prefix == LOG && link.does(Sabotage::TrustAFreeSlot)) {
                return Vec::new();
            }
            let listed = site.objects.iter().filter(|(key, _)| key.starts_with(prefix) && **key > after);
            listed.map(|(key, (bytes, _))| Entry { key: key.clone(), size: bytes.len() as u64 }).collect()
        })
        .await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.call(("delete", key), (0, 1), |link, site, key| {
            if site.objects.remove(key).is_some() {
                site.note_pruned(key);
                if key.starts_with(SLOTS) && link.does(Sabotage::PruneFences) {
                    site.objects.retain(|other, (bytes, _)| !(is_fence(other, bytes) && **other < *key));
                }
            }
        })
        .await
    }
}
