//! One request's way to the database: [`read`], [`batch`] and [`write`].

mod loaders;

use std::{any::Any, sync::Arc};

use async_graphql::Context;
use parking_lot::Mutex;

pub use loaders::{batch, batch_required, look_ahead};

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

/// The value of a `Result`, in a resolver that returns an [`Outcome`].
macro_rules! or_refuse {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(refusal) => return Some(Err(refusal)),
        }
    };
}
pub(super) use or_refuse;

pub struct Session {
    reads: Arc<Reads>,
    edges: loaders::Edges,
    receipt: Mutex<Receipt>,
    terms: WriteTerms,
}

/// The request's read transaction. A write ends it, so that the payload's edges see the write.
struct Reads {
    db: Db,
    caller: Caller,
    open: Mutex<Option<Reading>>,
    /// Held while waiting for a connection, so that a request never asks for two.
    opening: tokio::sync::Mutex<()>,
    /// Who the last write ran as. Its payload is read as them, even if it revoked their own token.
    writer: Mutex<Option<access::Identified>>,
}

impl Reads {
    async fn run<T>(&self, query: impl FnOnce(&mut Read) -> Result<T>) -> Result<T> {
        loop {
            if let Some(reading) = &mut *self.open.lock() {
                return query(reading);
            }
            // Boxed, to keep this rare path out of every resolver's future.
            Box::pin(self.ensure_open()).await?;
        }
    }

    async fn ensure_open(&self) -> Result<()> {
        let _alone = self.opening.lock().await;
        if self.open.lock().is_none() {
            let reading = self.begin().await?;
            *self.open.lock() = Some(reading);
        }
        Ok(())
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
        let _alone = self.opening.lock().await;
        *self.open.lock() = None;
    }
}

impl Session {
    pub fn new(db: Db, caller: Caller) -> Self {
        let reads = Arc::new(Reads {
            db,
            caller,
            open: Mutex::default(),
            opening: Default::default(),
            writer: Mutex::default(),
        });
        Self { reads, edges: Default::default(), receipt: Mutex::default(), terms: WriteTerms::default() }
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
    Session::of(ctx)?.reads.run(query).await.map_err(|error| error.at(ctx))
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
