//! Edges, loaded for many rows in one statement.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    fmt::Debug,
    hash::Hash,
    sync::{Arc, OnceLock},
};

use async_graphql::Context;
use dataloader::{BatchFn, non_cached::Loader};
use parking_lot::Mutex;

use super::{Reads, Session};
use crate::{
    base::{Error, Result},
    domain::db::Read,
};

pub trait Key: Eq + Hash + Clone + Debug + Send + Sync + 'static {}

impl<K: Eq + Hash + Clone + Debug + Send + Sync + 'static> Key for K {}

pub trait Loaded: Clone + Send + Sync + 'static {}

impl<V: Clone + Send + Sync + 'static> Loaded for V {}

/// A domain function that finds many rows by their keys. It must be a named function: its type is what
/// tells one edge from another.
pub trait Fetch<K, V>: Fn(&mut Read, &[K]) -> Result<HashMap<K, V>> + Send + Sync + 'static {}

impl<K, V, F: Fn(&mut Read, &[K]) -> Result<HashMap<K, V>> + Send + Sync + 'static> Fetch<K, V> for F {}

/// A request's edges. It has few, so a list is quicker than a map.
#[derive(Default)]
pub struct Edges(Mutex<Vec<(TypeId, Arc<dyn Any + Send + Sync>)>>);

/// Uncached, so that a payload is never stale.
type Batches<K, V> = Loader<K, Result<Option<V>>, Fetcher<K, V>>;

struct Edge<K: Key, V: Loaded> {
    fetch: Arc<dyn Fetch<K, V>>,
    ahead: Mutex<HashMap<K, V>>,
    loader: OnceLock<Batches<K, V>>,
}

impl Edges {
    fn of<K: Key, V: Loaded, F: Fetch<K, V>>(&self, fetch: F) -> Result<Arc<Edge<K, V>>> {
        const { assert!(size_of::<F>() == 0, "an edge's function cannot capture anything") };
        let mut edges = self.0.lock();
        if let Some((_, known)) = edges.iter().find(|(id, _)| *id == TypeId::of::<F>()) {
            return known.clone().downcast().map_err(|_| Error::internal("an edge of another type"));
        }
        let edge = Arc::new(Edge { fetch: Arc::new(fetch), ahead: Mutex::default(), loader: OnceLock::new() });
        edges.push((TypeId::of::<F>(), edge.clone()));
        Ok(edge)
    }
}

impl<K: Key, V: Loaded> Edge<K, V> {
    async fn load(&self, reads: &Arc<Reads>, key: K) -> Result<Option<V>> {
        if let Some(value) = self.ahead.lock().get(&key) {
            return Ok(Some(value.clone()));
        }
        let loader = self.loader.get_or_init(|| {
            let fetcher = Fetcher { reads: reads.clone(), fetch: self.fetch.clone() };
            Loader::new(fetcher).with_max_batch_size(usize::MAX).with_yield_count(1)
        });
        // Boxed, to keep its size out of the future of every field of the type.
        Box::pin(loader.try_load(key)).await.map_err(Error::internal)?
    }
}

struct Fetcher<K, V> {
    reads: Arc<Reads>,
    fetch: Arc<dyn Fetch<K, V>>,
}

impl<K: Key, V: Loaded> BatchFn<K, Result<Option<V>>> for Fetcher<K, V> {
    async fn load(&mut self, keys: &[K]) -> HashMap<K, Result<Option<V>>> {
        let mut found = self.reads.run(|read| (self.fetch)(read, keys)).await;
        let mut answer = |key| found.as_mut().map(|found| found.remove(key)).map_err(|error| error.clone());
        keys.iter().map(|key| (key.clone(), answer(key))).collect()
    }
}

/// Loads `key` through `fetch`, in one call for all the keys that this level of the response asks for.
pub async fn batch<K: Key, V: Loaded>(ctx: &Context<'_>, fetch: impl Fetch<K, V>, key: K) -> Result<Option<V>> {
    let session = Session::of(ctx)?;
    session.edges.of(fetch)?.load(&session.reads, key).await.map_err(|error| error.at(ctx))
}

/// [`batch`], for an edge that a foreign key guarantees.
pub async fn batch_required<K: Key, V: Loaded, F: Fetch<K, V>>(ctx: &Context<'_>, fetch: F, key: K) -> Result<V> {
    let missed = || Error::internal(format!("{} missed a row", std::any::type_name::<F>()));
    batch(ctx, fetch, key).await?.ok_or_else(missed)
}

/// Loads the edge `field` for all of `rows` now, if the query selects it on them. [`batch`] then answers
/// at once, so each row is written out in one go instead of all waiting together. What is loaded is
/// kept for the request, so this is for root fields of `Query`, where nothing is written meanwhile.
pub fn look_ahead<T, K: Key, V: Loaded>(
    ctx: &Context<'_>,
    read: &mut Read,
    rows: &[T],
    (field, fetch, key): (&str, impl Fetch<K, V>, fn(&T) -> K),
) -> Result<()> {
    let selection = ctx.look_ahead();
    if selection.field(field).exists()
        || selection.field("nodes").field(field).exists()
        || selection.field("edges").field("node").field(field).exists()
    {
        let found = fetch(read, &rows.iter().map(key).collect::<Vec<_>>())?;
        Session::of(ctx)?.edges.of(fetch)?.ahead.lock().extend(found);
    }
    Ok(())
}
