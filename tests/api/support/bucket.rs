use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    io::{self, Cursor, Read},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use anyhow::{Result, bail};
use inspector::internals::{Blob, Bucket, Condition, ETag, Entry, Object, Put, Rejected, ltx};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::io::StreamReader;

use super::SqliteFile;

/// What happens to one put.
#[derive(Clone)]
pub enum Fault {
    /// Nothing is stored, and an error comes back.
    Fail,
    /// It is stored, and an error comes back.
    LoseReply,
    /// Nothing is stored, and 412 comes back.
    RefuseFalsely,
    /// It waits to be notified, then goes ahead.
    Hold(Arc<Notify>),
    /// Nothing is stored, and 403 comes back.
    Reject,
    /// The task that made it panics.
    Panic,
}

/// Every object's key and bytes, in order.
pub type Contents = Vec<(String, Vec<u8>)>;

/// A bucket in memory, whose faults are scripted.
#[derive(Default)]
pub struct FakeBucket {
    objects: Mutex<BTreeMap<String, (Vec<u8>, ETag)>>,
    faults: Mutex<VecDeque<(String, Fault)>>,
    /// Every put that arrived, whatever became of it.
    puts: Mutex<Vec<(String, Vec<u8>)>>,
    gets_to_cut_off: Mutex<BTreeSet<String>>,
    keys_read: Mutex<BTreeSet<String>>,
    versions: AtomicU64,
    starts: AtomicU64,
    pub down: AtomicBool,
    pub calls_while_down: AtomicU64,
    pub ignores_conditions: AtomicBool,
    pub latency: Mutex<Duration>,
    /// What a listing takes besides.
    pub list_latency: Mutex<Duration>,
    /// What a get takes besides.
    pub get_latency: Mutex<Duration>,
}

impl FakeBucket {
    /// Scripts the next put under `prefix` that has no fault yet.
    pub fn script(&self, prefix: &str, fault: Fault) {
        self.faults.lock().push_back((prefix.into(), fault));
    }

    /// The next get of `key` breaks off half-way through the body.
    pub fn cut_off_next_get(&self, key: &str) {
        self.gets_to_cut_off.lock().insert(key.into());
    }

    /// Holds the next slot back until the result is notified.
    pub fn hold_next_slot(&self) -> Arc<Notify> {
        let release = Arc::new(Notify::new());
        self.script("db/log/0000/", Fault::Hold(release.clone()));
        release
    }

    pub fn script_is_done(&self) -> bool {
        self.faults.lock().is_empty() && self.gets_to_cut_off.lock().is_empty()
    }

    /// Whether a get has found this object since the last call for it.
    pub fn was_read(&self, key: &str) -> bool {
        self.keys_read.lock().remove(key)
    }

    pub fn contents(&self) -> Contents {
        self.objects.lock().iter().map(|(key, (bytes, _))| (key.clone(), bytes.clone())).collect()
    }

    /// All at once, as when a name comes to stand for another bucket.
    pub fn replace_contents(&self, contents: Contents) {
        *self.objects.lock() = contents.into_iter().map(|(key, bytes)| (key, (bytes, self.next_etag()))).collect();
    }

    /// Each server on one bucket draws its own ids.
    pub fn next_seed(&self) -> u64 {
        self.starts.fetch_add(1, SeqCst)
    }

    pub fn store(&self, key: &str, bytes: Vec<u8>) {
        self.objects.lock().insert(key.into(), (bytes, self.next_etag()));
    }

    pub fn remove(&self, key: &str) {
        self.objects.lock().remove(key);
    }

    pub fn object(&self, key: &str) -> Option<Vec<u8>> {
        self.objects.lock().get(key).map(|(bytes, _)| bytes.clone())
    }

    pub fn keys(&self, prefix: &str) -> Vec<String> {
        self.objects.lock().keys().filter(|key| key.starts_with(prefix)).cloned().collect()
    }

    /// The puts under `prefix` since the last call.
    pub fn take_puts(&self, prefix: &str) -> Vec<(String, Vec<u8>)> {
        self.puts.lock().drain(..).filter(|(key, _)| key.starts_with(prefix)).collect()
    }

    /// The database at the end of the log.
    pub fn database(&self) -> SqliteFile {
        let snapshot = self.keys("db/log/0009/").pop().unwrap();
        let number = |key: &str| key.rsplit('-').next().unwrap().to_owned();
        let slots = self.keys("db/log/0000/").into_iter().filter(|slot| number(slot) > number(&snapshot));
        let mut file = Vec::new();
        for key in [snapshot.clone()].into_iter().chain(slots) {
            let (header, _) = ltx::decode(&self.object(&key).unwrap()[..], |number, page| {
                let end = number as usize * page.len();
                file.resize(file.len().max(end), 0);
                file[end - page.len()..end].copy_from_slice(page);
                Ok(())
            })
            .unwrap();
            file.resize(header.page_count as usize * 4096, 0);
        }
        SqliteFile::of(&file)
    }

    pub fn mirror(&self) -> SqliteFile {
        SqliteFile::of(&self.object("db/inspector.db").unwrap())
    }

    fn next_etag(&self) -> ETag {
        ETag(self.versions.fetch_add(1, SeqCst).to_string())
    }

    async fn reach(&self) -> Result<()> {
        let latency = *self.latency.lock();
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        if self.down.load(SeqCst) {
            self.calls_while_down.fetch_add(1, SeqCst);
            bail!("the bucket is down");
        }
        Ok(())
    }

    fn store_if(&self, key: &str, bytes: Vec<u8>, condition: Condition) -> Put {
        let mut objects = self.objects.lock();
        let current = Condition::unchanged(objects.get(key).map(|(_, etag)| etag.clone()));
        if condition != Condition::Always && condition != current && !self.ignores_conditions.load(SeqCst) {
            return Put::Refused;
        }
        let etag = self.next_etag();
        objects.insert(key.into(), (bytes, etag.clone()));
        Put::Stored(etag)
    }
}

#[async_trait::async_trait]
impl Bucket for FakeBucket {
    async fn get(&self, key: &str) -> Result<Option<Object>> {
        self.reach().await?;
        let latency = *self.get_latency.lock();
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        let Some((mut bytes, etag)) = self.objects.lock().get(key).cloned() else { return Ok(None) };
        self.keys_read.lock().insert(key.into());
        if !self.gets_to_cut_off.lock().remove(key) {
            return Ok(Some(Object { etag, body: Box::pin(Cursor::new(bytes)) }));
        }
        bytes.truncate(bytes.len() / 2);
        let chunks = [Ok(Cursor::new(bytes)), Err(io::Error::from(io::ErrorKind::ConnectionReset))];
        Ok(Some(Object { etag, body: Box::pin(StreamReader::new(futures_util::stream::iter(chunks))) }))
    }

    async fn put(&self, key: &str, body: Blob, condition: Condition) -> Result<Put> {
        let mut bytes = Vec::new();
        body.reader()?.read_to_end(&mut bytes)?;
        self.puts.lock().push((key.into(), bytes.clone()));
        self.reach().await?;
        let fault = {
            let mut faults = self.faults.lock();
            faults.iter().position(|(prefix, _)| key.starts_with(prefix)).and_then(|index| faults.remove(index))
        };
        match fault.map(|(_, fault)| fault) {
            Some(Fault::Fail) => bail!("the put failed"),
            Some(Fault::RefuseFalsely) => return Ok(Put::Refused),
            Some(Fault::LoseReply) => {
                self.store_if(key, bytes, condition);
                bail!("the reply was lost")
            }
            Some(Fault::Hold(release)) => release.notified().await,
            Some(Fault::Reject) => bail!(Rejected("access is denied".into())),
            Some(Fault::Panic) => panic!("a fault in the code that puts"),
            None => {}
        }
        Ok(self.store_if(key, bytes, condition))
    }

    async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<Entry>> {
        self.reach().await?;
        let latency = *self.list_latency.lock();
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        let objects = self.objects.lock();
        let listed = objects.iter().filter(|(key, _)| key.starts_with(prefix) && Some(key.as_str()) > after);
        Ok(listed.map(|(key, (bytes, _))| Entry { key: key.clone(), size: bytes.len() as u64 }).collect())
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.reach().await?;
        self.remove(key);
        Ok(())
    }
}
