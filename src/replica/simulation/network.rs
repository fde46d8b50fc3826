//! One bucket, and each process's unreliable way to it. Sabotage happens here, so the log code has no switch for it.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    io::Cursor,
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, ensure};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use crate::{
    bucket::{Blob, Bucket, Condition, ETag, Entry, Object, Put},
    replica::{
        log::{SLOTS, SNAPSHOTS},
        ltx::SIZE_WITHOUT_PAGES,
    },
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sabotage {
    /// Pruning a slot takes the fences below it too.
    PruneFences,
    /// The listing of snapshots that follows a fence comes back empty, as if it had not been made.
    SkipTheListingAfterTheFence,
    /// A slot that is refused is taken to be our own.
    TakeRefusalsForOurs,
    /// A slot that is refused is taken to be another's.
    TakeRefusalsForForeign,
}

#[derive(Default)]
pub struct Store {
    pub objects: BTreeMap<String, (Bytes, ETag)>,
    pub slots_pruned: usize,
}

/// Numbers that depend on what they were made from, and on nothing that tasks race for.
pub struct Dice(u64);

impl Dice {
    pub fn of(what: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        what.hash(&mut hasher);
        Self(hasher.finish())
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        *self = Self::of(self.0);
        self.0 % bound
    }

    pub fn chance(&mut self, percent: u64) -> bool {
        self.below(100) < percent
    }

    pub fn millis(&mut self, most: u64) -> Duration {
        Duration::from_millis(1 + self.below(most))
    }
}

#[derive(Clone)]
pub struct Link {
    store: Arc<Mutex<Store>>,
    sabotage: Option<Sabotage>,
    /// `None` for a link without faults.
    seed: Option<u64>,
    born: Instant,
    state: Arc<Mutex<LinkState>>,
}

#[derive(Default)]
struct LinkState {
    paused_until: Option<Instant>,
    just_fenced: bool,
    last_refused: Option<String>,
}

impl Link {
    pub fn new(store: &Arc<Mutex<Store>>, seed: Option<u64>, sabotage: Option<Sabotage>) -> Self {
        Self { store: store.clone(), sabotage, seed, born: Instant::now(), state: Arc::default() }
    }

    /// Holds back every request and reply.
    pub fn pause(&self, length: Duration) {
        self.state.lock().paused_until = Some(Instant::now() + length);
    }

    async fn travel(&self, dice: &mut Dice, risk: u64) {
        sleep(dice.millis(20)).await;
        if dice.chance(risk) {
            self.pause(dice.millis(7000));
        }
        let paused_until = self.state.lock().paused_until;
        if let Some(until) = paused_until {
            sleep_until(until + dice.millis(20)).await;
        }
    }

    /// A request is a task of its own: once sent, it arrives even if its sender has given up or crashed.
    async fn call<T: Send + 'static>(
        &self,
        (name, key): (&str, &str),
        (pauses, errors): (u64, u64),
        effect: impl FnOnce(&Self, &mut Store, &str) -> T + Send + 'static,
    ) -> Result<T> {
        let Some(seed) = self.seed else { return Ok(effect(self, &mut self.store.lock(), key)) };
        let (mut dice, link, key) = (Dice::of((seed, name, key, self.born.elapsed())), self.clone(), key.to_owned());
        tokio::spawn(async move {
            link.travel(&mut dice, pauses).await;
            ensure!(!dice.chance(errors), "the request failed");
            let reply = effect(&link, &mut link.store.lock(), &key);
            link.travel(&mut dice, pauses / 2).await;
            ensure!(!dice.chance(errors), "the reply was lost");
            Ok(reply)
        })
        .await?
    }

    fn does(&self, sabotage: Sabotage) -> bool {
        self.sabotage == Some(sabotage)
    }
}

fn is_fence(key: &str, bytes: &Bytes) -> bool {
    key.starts_with(SLOTS) && bytes.len() as u64 == SIZE_WITHOUT_PAGES
}

#[async_trait::async_trait]
impl Bucket for Link {
    async fn get(&self, key: &str) -> Result<Option<Object>> {
        let found = self.call(("get", key), (0, 1), |link, store, key| {
            let disguised = link.state.lock().last_refused.take_if(|refused| refused == key).is_some();
            let (bytes, etag) = store.objects.get(key).cloned()?;
            Some((if disguised && !is_fence(key, &bytes) { bytes.slice(1..) } else { bytes }, etag))
        });
        Ok(found.await?.map(|(bytes, etag)| Object { etag, body: Box::pin(Cursor::new(bytes)) }))
    }

    async fn put(&self, key: &str, body: Blob, condition: Condition) -> Result<Put> {
        let mut bytes = Vec::new();
        body.reader()?.read_to_end(&mut bytes)?;
        let bytes = Bytes::from(bytes);
        // Faults are aimed at the calls that safety rests on.
        let risks = match (is_fence(key, &bytes), key.starts_with(SLOTS)) {
            (true, _) => (15, 8),
            (false, true) => (3, 8),
            (false, false) => (1, 1),
        };
        self.call(("put", key), risks, move |link, store, key| {
            let (current, etag) = (store.objects.get(key).map(|(_, etag)| etag.clone()), Dice::of(&bytes).0);
            let etag = ETag(etag.to_string());
            if condition == Condition::Always || condition == Condition::unchanged(current) {
                link.state.lock().just_fenced |= is_fence(key, &bytes);
                store.objects.insert(key.into(), (bytes, etag.clone()));
            } else if !(key.starts_with(SLOTS) && link.does(Sabotage::TakeRefusalsForOurs)) {
                if key.starts_with(SLOTS) && !is_fence(key, &bytes) && link.does(Sabotage::TakeRefusalsForForeign) {
                    link.state.lock().last_refused = Some(key.into());
                }
                return Put::Refused;
            }
            Put::Stored(etag)
        })
        .await
    }

    async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<Entry>> {
        let after = after.unwrap_or_default().to_owned();
        self.call(("list", prefix), (1, 1), move |link, store, prefix| {
            let follows_fence = prefix == SNAPSHOTS && std::mem::take(&mut link.state.lock().just_fenced);
            if follows_fence && link.does(Sabotage::SkipTheListingAfterTheFence) {
                return Vec::new();
            }
            let listed = store.objects.iter().filter(|(key, _)| key.starts_with(prefix) && **key > after);
            listed.map(|(key, (bytes, _))| Entry { key: key.clone(), size: bytes.len() as u64 }).collect()
        })
        .await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.call(("delete", key), (0, 1), |link, store, key| {
            if store.objects.remove(key).is_some() && key.starts_with(SLOTS) {
                store.slots_pruned += 1;
                if link.does(Sabotage::PruneFences) {
                    store.objects.retain(|other, (bytes, _)| !(is_fence(other, bytes) && **other < *key));
                }
            }
        })
        .await
    }
}
