//! Locks that are made by name, and last only while someone holds or awaits them.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use tokio::sync::{Mutex, OwnedMutexGuard};

pub type Turn = OwnedMutexGuard<()>;

#[derive(Default)]
pub struct Turns(parking_lot::Mutex<HashMap<String, Weak<Mutex<()>>>>);

impl Turns {
    pub async fn take(&self, name: &str) -> Turn {
        self.lock_named(name).lock_owned().await
    }

    pub fn try_take(&self, name: &str) -> Option<Turn> {
        self.lock_named(name).try_lock_owned().ok()
    }

    fn lock_named(&self, name: &str) -> Arc<Mutex<()>> {
        let mut all = self.0.lock();
        all.retain(|_, lock| lock.strong_count() > 0);
        let lock = all.get(name).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(name.into(), Arc::downgrade(&lock));
        lock
    }
}
