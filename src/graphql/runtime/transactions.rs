//! A resolver's way to the database: [`read`] and [`write`].

use std::{any::Any, sync::Arc};

use async_graphql::Context;
use parking_lot::Mutex;

use super::{
    MutationGuards,
    executor::{EdgeLoaders, Execution},
};
use crate::{
    base::{Error, Result, engine::field_id_of},
    domain::{
        access::{self, Caller},
        db::{Db, Read, Reading, Receipt, Tx},
    },
};

/// A nullable field that can fail.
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
pub(crate) use or_refuse;

/// One request's transactions.
pub struct Transactions {
    pub db: Db,
    pub caller: Caller,
    pub transaction: LentTransaction,
    pub edges: EdgeLoaders,
    /// Who the last write ran as. Its payload is read as them, even if it revoked their own token.
    writer: Mutex<Option<access::Identified>>,
    receipt: Mutex<Receipt>,
    guards: MutationGuards,
}

/// The read transaction of the attempt that is running, if one is.
#[derive(Clone, Default)]
pub struct LentTransaction(Arc<Mutex<Option<Reading>>>);

impl LentTransaction {
    pub fn with<T>(&self, query: impl FnOnce(&mut Read) -> Result<T>) -> Result<T> {
        query(self.0.lock().as_mut().ok_or_else(|| Error::internal("no attempt is running"))?)
    }
}

impl Transactions {
    pub fn new(db: Db, caller: Caller, guards: MutationGuards) -> Self {
        let transaction = LentTransaction::default();
        Self {
            db,
            caller,
            transaction,
            edges: EdgeLoaders::default(),
            writer: Mutex::default(),
            receipt: Mutex::default(),
            guards,
        }
    }

    /// Begins a read transaction as the caller.
    pub async fn begin(&self) -> Result<Reading> {
        let mut reading = self.db.read().await?;
        match &*self.writer.lock() {
            Some(writer) => writer.resume(&mut reading),
            None => access::identify(&mut reading, &self.caller)?,
        }
        if !matches!(self.caller, Caller::Anonymous | Caller::Operator) {
            // A person is looked up for each request, and their answers are cached under the viewer that is found.
            reading.forget_dependencies();
        }
        Ok(reading)
    }

    /// Resolvers read in this transaction until it is taken back.
    pub fn lend(&self, reading: Reading) {
        *self.transaction.0.lock() = Some(reading);
        self.edges.open();
    }

    pub fn take_back(&self) -> Option<Reading> {
        self.edges.close();
        self.transaction.0.lock().take()
    }

    /// Waits until the bucket holds all that the request's mutations wrote or saw.
    pub async fn confirm(&self) -> Result<()> {
        let receipt = *self.receipt.lock();
        self.db.confirm(receipt).await
    }
}

/// Reads in the transaction of the query, payload or event. A mutation's own resolver gets one for this call alone.
pub async fn read<T>(ctx: &Context<'_>, query: impl FnOnce(&mut Read) -> Result<T>) -> Result<T> {
    let transactions = &Execution::of(ctx)?.transactions;
    if let Some(reading) = &mut *transactions.transaction.0.lock() {
        return query(reading);
    }
    // Boxed, to keep this rare path out of every resolver's future.
    let mut reading = Box::pin(transactions.begin()).await?;
    query(&mut reading)
}

/// Makes the response also wait until the bucket holds the transactions that a field opened by itself.
pub fn add_receipt(ctx: &Context<'_>, receipt: Receipt) {
    if let Ok(execution) = Execution::of(ctx) {
        execution.transactions.receipt.lock().extend(receipt);
    }
}

/// The request's credential, for work that opens transactions of its own.
pub fn caller(ctx: &Context<'_>) -> Result<Caller> {
    Ok(Execution::of(ctx)?.transactions.caller.clone())
}

/// For what is known of the database outside any transaction.
pub fn db<'a>(ctx: &Context<'a>) -> Result<&'a Db> {
    Ok(&Execution::of(ctx)?.transactions.db)
}

/// The key in the answer of the field that is being resolved.
fn response_key<'a>(ctx: &Context<'a>) -> Result<&'a str> {
    Ok(Execution::of(ctx)?.plan.fields[field_id_of(ctx)].call.key())
}

/// For a field that looks at the disk before it writes. Its first run may have changed what it would find there, so a
/// repeat must be told so before it looks.
pub async fn refuse_repeat(ctx: &Context<'_>) -> Result<()> {
    let field = response_key(ctx)?;
    if let Some(key) = Execution::of(ctx)?.transactions.guards.key()
        && read(ctx, |read| key.is_spent(read, field)).await?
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
    let transactions = &Execution::of(ctx)?.transactions;
    let caller = transactions.caller.clone();
    let check_idempotency_key = transactions.guards.admit(response_key(ctx)?)?;
    let transaction = move |tx: &mut Tx| {
        let writer = access::identify_writer(tx, &caller)?;
        check_idempotency_key(tx)?;
        Ok((writer, mutation(tx)?))
    };
    let (outcome, written) = transactions.db.write(transaction).await;
    transactions.receipt.lock().extend(written);
    let (writer, value) = outcome?;
    *transactions.writer.lock() = Some(writer);
    Ok(value)
}
