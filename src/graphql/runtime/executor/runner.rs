//! Takes an operation through its attempts to an answer.

use std::{
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{self, Poll},
    time::{Duration, Instant},
};

use async_graphql::{Data, Value};
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};

use super::{
    AttemptReads, Execution, QueryRoot,
    attempt::{Attempt, Halt},
    output::Output,
};
use crate::{
    base::{
        Client, Error, Result, Share,
        engine::{Environment, MutationRoot, ObjectWriter, RequestScope, Resolved, SubscriptionRoot, Written},
    },
    graphql::runtime::{
        Answer, Operation, QueryLimits,
        documents::{FieldId, ROOT, Shape},
        scheduler::Scheduler,
        transactions::Transactions,
    },
};

/// How long a mutation's payload or a subscription's event may take to write.
const PAYLOAD_TIME: Duration = Duration::from_secs(30);
/// How long a query that has given way to a checkpoint waits before it starts again.
const CHECKPOINT_PAUSE: Duration = Duration::from_millis(50);

/// The root resolvers, and what they run with.
pub struct Roots {
    pub query: QueryRoot,
    pub mutation: Box<dyn MutationRoot>,
    pub subscription: Box<dyn SubscriptionRoot>,
    pub environment: Environment,
    pub scheduler: Scheduler,
    pub limits: QueryLimits,
}

/// The values of one field. It writes their objects as it is polled, so it can move to a thread and back.
pub type FieldStream = BoxStream<'static, Resolved>;

/// Dropping it halts the attempt that is running on a thread.
pub struct Runner {
    roots: Arc<Roots>,
    execution: Arc<Execution>,
    scope: RequestScope,
    client: Client,
    has_large_arguments: bool,
    is_abandoned: Arc<AtomicBool>,
    /// What the last completed attempt read.
    pub reads: Option<AttemptReads>,
    /// Why a payload could not be written. The payloads after it are not tried, or each could cost as much again.
    payload_refusal: Option<Error>,
    _request_memory: Share,
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
    }
}

/// Called when the runner has to wait because its client has used up its share.
type OnQueued<'a> = &'a (dyn Fn() + Sync);

impl Runner {
    pub fn new(
        roots: &Arc<Roots>,
        operation: Operation,
        transactions: Transactions,
        client: Client,
        memory: Share,
    ) -> Self {
        let has_large_arguments = operation.has_large_arguments();
        let Operation { plan, variables, memory: _request_memory, .. } = operation;
        let execution = Execution::new(plan, transactions, Output::new(memory, &roots.limits));
        let mut data = Data::default();
        data.insert(execution.clone());
        let used = execution.plan.variable_uses.iter().map(|(name, _)| name);
        let scope = roots.environment.scope(used, variables, execution.clone(), data);
        Self {
            roots: roots.clone(),
            execution,
            scope,
            client,
            has_large_arguments,
            is_abandoned: Arc::default(),
            reads: None,
            payload_refusal: None,
            _request_memory,
        }
    }

    pub fn transactions(&self) -> &Transactions {
        &self.execution.transactions
    }

    pub async fn query(&mut self, deadline: Instant, on_queued: OnQueued<'_>) -> Result<Answer> {
        let start = self.begin_answer();
        let roots = self.roots.clone();
        let execution = self.execution.clone();
        let scope = self.scope.clone();
        let whole_query = stream::poll_fn(move |cx| {
            execution.write_object(cx, &scope.root(), &roots.query).map(|written| Some(written.into()))
        });
        let (_, Poll::Ready(Some(resolved))) = self.attempts(whole_query.boxed(), deadline, on_queued).await? else {
            return Err(Error::internal("a query was left unfinished"));
        };
        Ok(self.finish_answer(start, resolved))
    }

    /// Runs the fields one after another. The caller must wait for the bucket before it sends the answer.
    pub async fn mutation(&mut self) -> Answer {
        let start = self.begin_root_object();
        let plan = self.execution.plan.clone();
        for id in plan.root_fields().iter().copied() {
            let roots = self.roots.clone();
            let plan = plan.clone();
            let scope = self.scope.clone();
            let field = async move {
                match &plan.fields[id].shape {
                    Shape::TypeName(name) => Resolved::Value(Value::from(name.as_str())),
                    _ => roots.mutation.run(&scope.root(), &plan.fields[id].call).await,
                }
            };
            let mut source = Some(stream::once(field).boxed());
            if self.write_root_field(id, &mut source, |error| error.with("applied", true)).await == Some(Written::Null)
            {
                return self.finish_answer(start, Resolved::NullFromBelow);
            }
        }
        self.finish_root_object(start)
    }

    /// A subscription's one field, or `None` if that is skipped.
    pub fn events(&self) -> Option<FieldStream> {
        let id = *self.execution.plan.root_fields().first()?;
        let roots = self.roots.clone();
        let plan = self.execution.plan.clone();
        let scope = self.scope.clone();
        Some(Box::pin(asynk_strim::stream_fn(move |mut yielder| async move {
            let root = scope.root();
            let mut events = roots.subscription.events(&root, &plan.fields[id].call);
            while let Some(event) = events.next().await {
                yielder.yield_item(event).await;
            }
        })))
    }

    /// Waits for the next of [`Self::events`]. One without data is the last.
    pub async fn next_event(&mut self, events: &mut Option<FieldStream>) -> Option<Answer> {
        let id = *self.execution.plan.root_fields().first()?;
        let start = self.begin_root_object();
        match self.write_root_field(id, events, |error| error).await? {
            Written::Whole => Some(self.finish_root_object(start)),
            Written::Null => {
                *events = None;
                Some(self.finish_answer(start, Resolved::NullFromBelow))
            }
        }
    }

    /// Returns where `data` starts.
    fn begin_answer(&self) -> usize {
        let mut output = self.execution.output();
        output.begin_answer();
        output.begin_field(&self.execution.plan.fields[ROOT])
    }

    fn finish_answer(&self, start: usize, data: Resolved) -> Answer {
        let mut output = self.execution.output();
        self.execution.finish_field(&mut output, &self.scope.root(), &self.execution.plan.fields[ROOT], start, data);
        output.finish_answer()
    }

    fn begin_root_object(&self) -> usize {
        let start = self.begin_answer();
        self.execution.output().open_object();
        start
    }

    fn finish_root_object(&self, start: usize) -> Answer {
        self.execution.output().close(b'}');
        self.finish_answer(start, Written::Whole.into())
    }

    /// Writes the next value of a mutation's or a subscription's field. `None` if there is no more.
    async fn write_root_field(
        &mut self,
        id: FieldId,
        source: &mut Option<FieldStream>,
        describe: fn(Error) -> Error,
    ) -> Option<Written> {
        let execution = self.execution.clone();
        let field = &execution.plan.fields[id];
        let start = execution.output().begin_field(field);
        let resolved = self.next_value(source).await.unwrap_or_else(|refusal| {
            self.payload_refusal = Some(refusal.clone());
            Some(Resolved::Failed(describe(refusal)))
        });
        Some(execution.finish_field(&mut execution.output(), &self.scope.root(), field, start, resolved?))
    }

    /// Polls a root resolver like any future, except that what it reads and writes is done in attempts.
    async fn next_value(&mut self, source: &mut Option<FieldStream>) -> Result<Option<Resolved>> {
        while let Some(mut polled) = source.take() {
            let until_it_wants_an_attempt = poll_fn(|cx| match polled.poll_next_unpin(cx) {
                Poll::Pending if !self.execution.take_attempt_request() => Poll::Pending,
                progress => Poll::Ready(progress),
            });
            let mut progress = until_it_wants_an_attempt.await;
            if progress.is_pending() {
                self.payload_refusal.clone().map_or(Ok(()), Err)?;
                (polled, progress) =
                    self.attempts(polled, Instant::now() + PAYLOAD_TIME, &|| {}).await.map_err(as_payload_refusal)?;
            }
            *source = Some(polled);
            if let Poll::Ready(value) = progress {
                return Ok(value);
            }
        }
        Ok(None)
    }

    /// Polls `source` in one attempt after another, until one is not halted.
    async fn attempts(
        &mut self,
        mut source: FieldStream,
        deadline: Instant,
        on_queued: OnQueued<'_>,
    ) -> Result<(FieldStream, Poll<Option<Resolved>>)> {
        let roots = self.roots.clone();
        let plan = self.execution.plan.clone();
        let mark = self.execution.output().mark();
        let mut needs_thread = self.has_large_arguments
            || plan.was_slow.load(Ordering::Relaxed)
            || !roots.scheduler.may_use_worker(&self.client, Instant::now());
        loop {
            let outcome = if needs_thread {
                Box::pin(self.attempt_on_thread(source, deadline, on_queued)).await?
            } else {
                self.attempt_on_worker(source, deadline).await?
            };
            let is_slow = outcome.time > roots.scheduler.slice / 4 || outcome.halt == Some(Halt::NeedsThread);
            // On a worker, a quick query that the system has put aside for a moment would also seem slow.
            if needs_thread || outcome.halt.is_some() {
                plan.was_slow.store(is_slow, Ordering::Relaxed);
            }
            let Some(halt) = outcome.halt else {
                self.reads = outcome.reads;
                return Ok((outcome.source, outcome.progress));
            };
            source = outcome.source;
            self.execution.output().rewind(mark);
            self.execution.output().release_spare_memory();
            needs_thread = true;
            match halt {
                Halt::NeedsThread => {}
                Halt::Yielded => tokio::time::sleep(CHECKPOINT_PAUSE).await,
                Halt::NeedsMemory(bytes) => Box::pin(self.wait_for_memory(bytes, deadline, on_queued)).await?,
                Halt::TooLarge => return Err(roots.limits.too_large()),
                Halt::TooCostly => return Err(roots.limits.too_costly()),
                Halt::TimedOut => return Err(roots.limits.timed_out()),
            }
        }
    }

    async fn attempt_on_worker(&self, source: FieldStream, deadline: Instant) -> Result<AttemptOutcome> {
        let scheduler = &self.roots.scheduler;
        let work = self.prepare_attempt(source, Some(scheduler.slice), deadline).await?;
        let outcome = work();
        scheduler.record_worker_time(&self.client, outcome.time);
        Ok(outcome)
    }

    async fn attempt_on_thread(
        &self,
        source: FieldStream,
        deadline: Instant,
        on_queued: OnQueued<'_>,
    ) -> Result<AttemptOutcome> {
        let scheduler = &self.roots.scheduler;
        let thread_permit = match scheduler.try_thread_permit(&self.client) {
            Some(thread_permit) => thread_permit,
            None => {
                on_queued();
                self.roots.limits.before(deadline, scheduler.thread_permit(&self.client)).await?
            }
        };
        // The transaction begins only now, so that a queue holds no connections.
        let work = self.prepare_attempt(source, None, deadline).await?;
        scheduler.on_thread(thread_permit, work).await
    }

    async fn prepare_attempt(
        &self,
        mut source: FieldStream,
        slice: Option<Duration>,
        deadline: Instant,
    ) -> Result<impl FnOnce() -> AttemptOutcome + Send + use<>> {
        let reading = self.transactions().begin().await?;
        let execution = self.execution.clone();
        let is_abandoned = self.is_abandoned.clone();
        Ok(move || {
            let began = Instant::now();
            let attempt =
                Attempt::new(slice.map(|slice| began + slice), deadline, is_abandoned, reading.must_give_way());
            let waker = attempt.waker();
            let poll = || source.poll_next_unpin(&mut task::Context::from_waker(&waker));
            let (progress, reads) = execution.attempt(attempt.clone(), reading, poll);
            let halt = attempt.halted().filter(|_| progress.is_pending());
            AttemptOutcome { source, progress, halt, reads, time: began.elapsed() }
        })
    }

    /// Waits for several times what the last attempt lacked, so that an answer is begun only a few times.
    async fn wait_for_memory(&self, lacked: usize, deadline: Instant, on_queued: OnQueued<'_>) -> Result<()> {
        on_queued();
        let wanted = self.roots.limits.max_answer_bytes().min(4 * lacked);
        let mut memory = self.execution.output().memory.take();
        let waited = self.roots.limits.wait_for_memory(deadline, &mut memory, wanted).await;
        self.execution.output().memory = memory;
        waited
    }
}

/// `--query-timeout` has no say over a payload, so its refusal would mislead.
fn as_payload_refusal(refusal: Error) -> Error {
    if refusal.detail("limit").is_none_or(|flag| flag != "--query-timeout") {
        return refusal;
    }
    Error::unavailable(format!("The selected fields took over {} seconds. Select fewer.", PAYLOAD_TIME.as_secs()))
}

struct AttemptOutcome {
    source: FieldStream,
    progress: Poll<Option<Resolved>>,
    halt: Option<Halt>,
    reads: Option<AttemptReads>,
    time: Duration,
}
