//! One request's way to the database: [`read`], [`batch`] and [`write`].

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    fmt::Debug,
    hash::Hash,
    sync::Arc,
};

use async_graphql::Context;
use dataloader::{BatchFn, non_cached::Loader};
use parking_lot::Mutex;

use super::WriteTerms;
use crate::{
    base::{Error, Result},
    domain::{
        access::{self, Caller},
        db::{Db, Read, Reading, Receipt, Tx},
    },
};

/// A nullable field that can fail. `Result<Option<T>>` would null the parent instead, hiding
/// siblings that have committed.
pub type Outcome<T> = Option<Result<T>>;

pub struct Session {
    reads: Arc<Reads>,
    loaders: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    receipt: Mutex<Receipt>,
    terms: WriteTerms,
}

/// The request's read transaction. A write ends it, so that the payload's edges see the write.
struct Reads {
    db: Db,
    caller: Caller,
    open: tokio::sync::Mutex<Option<Reading>>,
    /// Who the last write ran as. Its payload is read as them, even if it revoked their own token.
    writer: Mutex<Option<access::Identified>>,
}

impl Reads {
    async fn run<T>(&self, query: impl FnOnce(&mut Read) -> Result<T>) -> Result<T> {
        let mut open = self.open.lock().await;
        match &mut *open {
            Some(reading) => query(reading),
            // Boxed, to keep this rare path out of every resolver's future.
            None => query(open.insert(Box::pin(self.begin()).await?)),
        }
    }

    async fn begin(&self) -> Result<Reading> {
        let mut reading = self.db.read().await?;
        match &*self.writer.lock() {
            Some(writer) => writer.resume(&mut reading),
            None => access::identify(&mut reading, &self.caller)?,
        }
        Ok(reading)
    }

    async fn end(&self) {
        *self.open.lock().await = None;
    }
}

impl Session {
    pub fn new(db: Db, caller: Caller) -> Self {
        let reads = Arc::new(Reads { db, caller, open: Default::default(), writer: Mutex::default() });
        Self { reads, loaders: Mutex::default(), receipt: Mutex::default(), terms: WriteTerms::default() }
    }

    pub fn on_terms(self, terms: WriteTerms) -> Self {
        Self { terms, ..self }
    }

    fn of<'a>(ctx: &Context<'a>) -> Result<&'a Self> {
        ctx.data_opt::<Arc<Self>>().map(Arc::as_ref).ok_or_else(|| Error::internal("the request has no session"))
    }

    /// Refuses a credential that is not live before anything runs.
    pub async fn authenticate(&self) -> Result<()> {
        self.reads.run(|_| Ok(())).await
    }

    pub async fn read<T>(&self, query: impl FnOnce(&mut Read) -> Result<T>) -> Result<T> {
        self.reads.run(query).await
    }

    /// The one place where a response waits for the bucket.
    pub async fn finish(&self) -> Result<()> {
        self.reads.end().await;
        let receipt = *self.receipt.lock();
        self.reads.db.confirm(receipt).await
    }
}

pub async fn read<T>(ctx: &Context<'_>, query: impl FnOnce(&mut Read) -> Result<T>) -> Result<T> {
    Session::of(ctx)?.reads.run(query).await
}

/// Ends the request's read transaction, so that long work holds no connection. A later read begins another.
pub async fn release(ctx: &Context<'_>) {
    if let Ok(session) = Session::of(ctx) {
        session.reads.end().await;
    }
}

/// The request's credential, for work that opens transactions of its own.
pub fn caller(ctx: &Context<'_>) -> Result<Caller> {
    Ok(Session::of(ctx)?.reads.caller.clone())
}

/// For what is known of the database outside any transaction.
pub fn db<'a>(ctx: &Context<'a>) -> Result<&'a Db> {
    Ok(&Session::of(ctx)?.reads.db)
}

/// For a field that looks at the disk before it writes. Its first run may have changed what it would find there, so a
/// repeat must be told so before it looks.
pub async fn refuse_repeat(ctx: &Context<'_>) -> Result<()> {
    let Session { reads, terms, .. } = Session::of(ctx)?;
    let field = ctx.item.node.response_key().node.as_str();
    if let Some(key) = terms.key()
        && reads.run(|read| key.is_spent(read, field)).await?
    {
        // The refusal comes from a write, so that it waits until the first run is durable.
        write_any(ctx, Box::new(|_| Ok(Box::new(())))).await?;
    }
    Ok(())
}

/// Runs one mutation field as one outer transaction.
pub async fn write<T: Send + 'static>(
    ctx: &Context<'_>,
    mutation: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
) -> Outcome<T> {
    // Type-erased, so that the machinery is compiled once rather than for each mutation.
    let erased = write_any(ctx, Box::new(|tx| Ok(Box::new(mutation(tx)?)))).await;
    Some(erased.and_then(|value| value.downcast().map(|value| *value).map_err(|_| Error::internal("a lost payload"))))
}

type AnyMutation = Box<dyn FnOnce(&mut Tx) -> Result<Box<dyn Any + Send>> + Send>;

async fn write_any(ctx: &Context<'_>, mutation: AnyMutation) -> Result<Box<dyn Any + Send>> {
    let Session { reads, receipt, terms, .. } = Session::of(ctx)?;
    reads.end().await;
    let caller = reads.caller.clone();
    let meet_terms = terms.admit(ctx)?;
    let transaction = move |tx: &mut Tx| {
        let writer = access::identify_writer(tx, &caller)?;
        meet_terms(tx)?;
        Ok((writer, mutation(tx)?))
    };
    let (outcome, written) = reads.db.write(transaction).await;
    receipt.lock().extend(written);
    let (writer, value) = outcome?;
    *reads.writer.lock() = Some(writer);
    Ok(value)
}

/// Loads `key` through `fetch`, in one call for all the keys that this level of the response asks for.
/// `fetch` must be a named function: its type is what tells one loader from another.
pub async fn batch<K, V, F>(ctx: &Context<'_>, fetch: F, key: K) -> Result<Option<V>>
where
    K: Eq + Hash + Clone + Debug + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
    F: Fn(&mut Read, &[K]) -> Result<HashMap<K, V>> + Send + Sync + 'static,
{
    const { assert!(size_of::<F>() == 0, "a loader's function cannot capture anything") };
    let session = Session::of(ctx)?;
    let loader = Arc::clone(session.loaders.lock().entry(TypeId::of::<F>()).or_insert_with(|| {
        let fetcher = Fetcher { reads: session.reads.clone(), fetch: Box::new(fetch) };
        Arc::new(Batches::new(fetcher).with_max_batch_size(usize::MAX).with_yield_count(1))
    }));
    let loader = loader.downcast_ref::<Batches<K, V>>().ok_or_else(|| Error::internal("a loader of another type"))?;
    loader.try_load(key).await.map_err(Error::internal)?
}

/// [`batch`], for an edge that a foreign key guarantees.
pub async fn batch_required<K, V, F>(ctx: &Context<'_>, fetch: F, key: K) -> Result<V>
where
    K: Eq + Hash + Clone + Debug + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
    F: Fn(&mut Read, &[K]) -> Result<HashMap<K, V>> + Send + Sync + 'static,
{
    batch(ctx, fetch, key).await?.ok_or_else(|| Error::internal(format!("{} missed a row", std::any::type_name::<F>())))
}

/// Uncached, so that a payload is never stale.
type Batches<K, V> = Loader<K, Result<Option<V>>, Fetcher<K, V>>;

type Fetch<K, V> = Box<dyn Fn(&mut Read, &[K]) -> Result<HashMap<K, V>> + Send + Sync>;

struct Fetcher<K, V> {
    reads: Arc<Reads>,
    fetch: Fetch<K, V>,
}

impl<K: Eq + Hash + Clone, V> BatchFn<K, Result<Option<V>>> for Fetcher<K, V> {
    async fn load(&mut self, keys: &[K]) -> HashMap<K, Result<Option<V>>> {
        let mut found = self.reads.run(|read| (self.fetch)(read, keys)).await;
        let mut answer = |key| found.as_mut().map(|found| found.remove(key)).map_err(|error| error.clone());
        keys.iter().map(|key| (key.clone(), answer(key))).collect()
    }
}
