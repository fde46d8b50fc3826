//! Loads an edge, such as `Delivery.reciter`, for many rows in one statement, so that a list does not run one for each
//! row. [`Execution`] decides when the keys have all been gathered.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    fmt::Debug,
    hash::Hash,
    pin::pin,
    sync::Arc,
    task::{self, Poll, Waker},
};

use async_graphql::Context;
use dataloader::{BatchFn, cached::Loader};
use parking_lot::Mutex;

use super::Execution;
use crate::{
    base::{Error, Result, engine::field_id_of},
    domain::db::Read,
    graphql::runtime::{read, transactions::LentTransaction},
};

pub trait Key: Eq + Hash + Clone + Debug + Send + Sync + 'static {}

impl<K: Eq + Hash + Clone + Debug + Send + Sync + 'static> Key for K {}

pub trait Loaded: Clone + Send + Sync + 'static {}

impl<V: Clone + Send + Sync + 'static> Loaded for V {}

/// A domain function that finds many rows by their keys. It must be a named function: its type is what
/// tells one edge from another.
pub trait Fetch<K, V>: Fn(&mut Read, &[K]) -> Result<HashMap<K, V>> + Send + Sync + 'static {}

impl<K, V, F: Fn(&mut Read, &[K]) -> Result<HashMap<K, V>> + Send + Sync + 'static> Fetch<K, V> for F {}

/// One failure is shared by all the keys of its batch.
type Found<V> = Result<Option<V>, Arc<Error>>;

/// It collects the keys that rows ask for, and keeps what it has loaded until the transaction ends.
type Edge<K, V> = Loader<K, Found<V>, Fetcher<K, V>, foldhash::HashMap<K, Found<V>>>;

/// One transaction's loaders. It has few, so a list is quicker than a map.
type LoadersByType = Vec<(TypeId, Arc<dyn Any + Send + Sync>)>;

/// The loaders of the attempt that is running. It holds `None` between attempts.
#[derive(Default)]
pub struct EdgeLoaders(Mutex<Option<LoadersByType>>);

impl EdgeLoaders {
    pub fn open(&self) {
        *self.0.lock() = Some(Vec::new());
    }

    pub fn close(&self) {
        *self.0.lock() = None;
    }

    fn of<K: Key, V: Loaded, F: Fetch<K, V> + Copy>(
        &self,
        fetch: F,
        transaction: &LentTransaction,
    ) -> Option<Arc<Edge<K, V>>> {
        const { assert!(size_of::<F>() == 0, "an edge's function cannot capture anything") };
        let mut edges = self.0.lock();
        let edges = edges.as_mut()?;
        if let Some((_, known)) = edges.iter().find(|(id, _)| *id == TypeId::of::<F>()) {
            return known.clone().downcast().ok();
        }
        let edge = new_edge(Fetcher { transaction: transaction.clone(), fetch: Box::new(fetch) });
        edges.push((TypeId::of::<F>(), edge.clone()));
        Some(edge)
    }
}

fn new_edge<K: Key, V: Loaded>(fetcher: Fetcher<K, V>) -> Arc<Edge<K, V>> {
    // One yield comes between noting a key and loading, which is where the execution decides whether to load yet.
    Arc::new(Loader::with_cache(fetcher, Default::default()).with_max_batch_size(usize::MAX).with_yield_count(1))
}

struct Fetcher<K, V> {
    transaction: LentTransaction,
    fetch: Box<dyn Fetch<K, V>>,
}

impl<K: Key, V: Loaded> BatchFn<K, Found<V>> for Fetcher<K, V> {
    async fn load(&mut self, keys: &[K]) -> HashMap<K, Found<V>> {
        let mut found = self.transaction.with(|read| (self.fetch)(read, keys)).map_err(Arc::new);
        let mut answer = |key| found.as_mut().map(|found| found.remove(key)).map_err(|error| error.clone());
        keys.iter().map(|key| (key.clone(), answer(key))).collect()
    }
}

/// Runs a loader's future as far as the execution allows. `None` means that the keys are noted and not loaded yet.
fn run_loader<T>(ctx: &Context, execution: &Execution, loading: impl Future<Output = T>) -> Option<T> {
    let mut loading = pin!(tokio::task::unconstrained(loading));
    let mut poll = || match loading.as_mut().poll(&mut task::Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    };
    poll().or_else(|| execution.may_load_edge(field_id_of(ctx)).then(poll).flatten())
}

fn load_one<K: Key, V: Loaded>(
    ctx: &Context,
    execution: &Execution,
    edge: &Edge<K, V>,
    key: K,
) -> Option<Result<Option<V>>> {
    let found = run_loader(ctx, execution, edge.try_load(key))?;
    Some(found.map_err(Error::internal).and_then(|found| found.map_err(Arc::unwrap_or_clone)))
}

/// Loads `key` through `fetch`, in one call for all the keys that this level of the response asks for.
pub async fn batch<K: Key, V: Loaded>(ctx: &Context<'_>, fetch: impl Fetch<K, V> + Copy, key: K) -> Result<Option<V>> {
    let execution = Execution::of(ctx)?;
    let Some(edge) = execution.transactions.edges.of(fetch, &execution.transactions.transaction) else {
        // Boxed, to keep this rare path out of the future of every field.
        return Box::pin(load_alone(ctx, &fetch, key)).await;
    };
    match load_one(ctx, execution, &edge, key) {
        Some(found) => found,
        None => std::future::pending().await,
    }
}

/// For a mutation's own resolver, which runs outside any attempt.
async fn load_alone<K: Key, V: Loaded>(ctx: &Context<'_>, fetch: &dyn Fetch<K, V>, key: K) -> Result<Option<V>> {
    read(ctx, |read| Ok(fetch(read, std::slice::from_ref(&key))?.remove(&key))).await
}

/// [`batch`], for an edge that a foreign key guarantees.
pub async fn batch_required<K: Key, V: Loaded, F: Fetch<K, V> + Copy>(
    ctx: &Context<'_>,
    fetch: F,
    key: K,
) -> Result<V> {
    let missed = || Error::internal(format!("{} missed a row", std::any::type_name::<F>()));
    batch(ctx, fetch, key).await?.ok_or_else(missed)
}

/// [`batch`], for a row that needs several keys. Those that are not found are left out.
pub async fn batch_many<K: Key, V: Loaded>(
    ctx: &Context<'_>,
    fetch: impl Fetch<K, V> + Copy,
    keys: Vec<K>,
) -> Result<HashMap<K, V>> {
    let execution = Execution::of(ctx)?;
    let Some(edge) = execution.transactions.edges.of(fetch, &execution.transactions.transaction) else {
        return read(ctx, |read| fetch(read, &keys)).await;
    };
    // Key by key, since the loader's call for many yields even when it has them all.
    let mut found = HashMap::with_capacity(keys.len());
    let lacking: Vec<_> = keys.iter().filter(|key| note_key(&edge, key)).collect();
    if let Some(first) = lacking.first()
        && load_one(ctx, execution, &edge, K::clone(first)).is_none()
    {
        return std::future::pending().await;
    }
    for key in keys {
        let value = load_one(ctx, execution, &edge, key.clone()).transpose()?.flatten();
        found.extend(value.map(|value| (key, value)));
    }
    Ok(found)
}

/// Returns whether the key has still to be loaded.
fn note_key<K: Key, V: Loaded>(edge: &Edge<K, V>, key: &K) -> bool {
    let loading = pin!(tokio::task::unconstrained(edge.try_load(key.clone())));
    loading.poll(&mut task::Context::from_waker(Waker::noop())).is_pending()
}
