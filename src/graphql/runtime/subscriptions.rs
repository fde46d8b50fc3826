//! Runs subscriptions. Each pulls one event at a time from the log, in a read transaction of its own, so a slow
//! client holds no memory and no connection, and every event passes the checks that a query would.
//!
//! Thousands of streams cannot each look at the log after every write. One task does that instead, and wakes the
//! streams whose [`Topic`] has news. A topic only decides when a stream looks, never what it may see. Each stream also
//! looks every two seconds if the log has grown, so a topic that is too narrow makes an event late but loses none.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use async_graphql::Context;
use foldhash::HashMap;
use futures_util::{Stream, stream};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    Answer,
    executor::{Execution, FieldStream, Runner},
};
use crate::{
    base::{Error, Result, SafeInt},
    domain::{
        access::Caller,
        db::{Db, Read},
    },
};

/// How often an idle stream looks at its credential, which can expire without any commit.
const RECHECK_INTERVAL: Duration = Duration::from_secs(2);

/// The name of something that a stream waits for news of.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Topic(pub String);

/// Knows which streams a commit concerns.
pub trait TopicFinder: Send {
    /// The topics that may have news since the last call, for any viewer. The log then ended at `log_seq`.
    fn topics_after(&mut self, read: &mut Read, log_seq: i64) -> Result<Vec<Topic>>;
}

/// What the `seq` of a stream's events counts.
#[derive(Clone, Copy)]
pub enum Sequence {
    LogRows,
    /// The rows of another table. The function gives the last `seq` that a transaction sees.
    Rows(fn(&mut Read) -> Result<i64>),
}

/// The answers of one subscription.
pub struct Events {
    runner: Runner,
    source: Option<FieldStream>,
}

impl Events {
    pub(super) fn new(runner: Runner) -> Self {
        Self { source: runner.events(), runner }
    }

    pub async fn next(&mut self) -> Option<Answer> {
        let answer = self.runner.next_event(&mut self.source).await?;
        // An event's objects are read as they are now, which may be ahead of its row and of the bucket.
        let db_seq = self.runner.reads.as_ref().map_or(0, |reads| reads.dependencies.db_seq);
        if !self.runner.transactions().db.wait_until_durable(db_seq).await {
            // The transport closes the connection, and tells the client to connect again.
            return std::future::pending().await;
        }
        Some(answer)
    }
}

/// Each topic that a stream is waiting for. The streams own the channels.
#[derive(Default)]
pub struct Listeners(Mutex<HashMap<Topic, Weak<watch::Sender<()>>>>);

struct Listener {
    listeners: Arc<Listeners>,
    topic: Topic,
    channel: Arc<watch::Sender<()>>,
    news: watch::Receiver<()>,
}

impl Listeners {
    fn listen(self: &Arc<Self>, topic: Topic) -> Listener {
        let mut by_topic = self.0.lock();
        let channel = by_topic.get(&topic).and_then(Weak::upgrade).unwrap_or_default();
        by_topic.insert(topic.clone(), Arc::downgrade(&channel));
        Listener { listeners: self.clone(), topic, news: channel.subscribe(), channel }
    }

    fn wake(&self, topics: &[Topic]) {
        let by_topic = self.0.lock();
        for channel in topics.iter().filter_map(|topic| by_topic.get(topic)?.upgrade()) {
            channel.send_replace(());
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut by_topic = self.listeners.0.lock();
        // Let go of under the lock, so that of two last listeners one sees that the other has gone.
        drop(std::mem::take(&mut self.channel));
        if by_topic.get(&self.topic).is_some_and(|channel| channel.strong_count() == 0) {
            by_topic.remove(&self.topic);
        }
    }
}

/// The one task that waits for each commit to reach the bucket, and then wakes the streams that it concerns.
pub struct SubscriptionWaker {
    listeners: Arc<Listeners>,
    stopped: CancellationToken,
    _task: AbortOnDropHandle<()>,
}

impl SubscriptionWaker {
    pub fn start(db: Db, finder: Box<dyn TopicFinder>) -> Self {
        let listeners = Arc::<Listeners>::default();
        let stopped = CancellationToken::new();
        let task = tokio::spawn(wake_after_each_commit(db, finder, listeners.clone(), stopped.clone()));
        Self { listeners, stopped, _task: AbortOnDropHandle::new(task) }
    }

    pub fn listeners(&self) -> Arc<Listeners> {
        self.listeners.clone()
    }

    pub fn stopped(&self) -> CancellationToken {
        self.stopped.child_token()
    }
}

async fn wake_after_each_commit(
    db: Db,
    finder: Box<dyn TopicFinder>,
    listeners: Arc<Listeners>,
    stopped: CancellationToken,
) {
    let finder = Arc::new(Mutex::new(finder));
    let mut durable_seq = db.durable_seq();
    let mut log_end = db.durable_log_end();
    while db.wait_until_durable(durable_seq + 1).await {
        durable_seq = db.durable_seq();
        let after = std::mem::replace(&mut log_end, db.durable_log_end());
        if listeners.0.lock().is_empty() {
            continue;
        }
        let finder = finder.clone();
        let topics = async {
            let mut reading = db.read().await?;
            let find = move || finder.lock().topics_after(&mut reading, after);
            tokio::task::spawn_blocking(find).await.map_err(Error::internal)?
        };
        match topics.await {
            Ok(topics) => listeners.wake(&topics),
            Err(cause) => tracing::warn!(%cause, "cannot tell which subscriptions a write concerns"),
        }
    }
    stopped.cancel();
}

/// `first_after` finds the viewer's first event after a `seq`, and refuses a viewer who may have none.
pub fn event_stream<T>(
    ctx: &Context<'_>,
    topic: Topic,
    sequence: Sequence,
    after: Option<SafeInt>,
    first_after: impl Fn(&mut Read, i64) -> Result<Option<T>>,
    seq_of: fn(&T) -> SafeInt,
) -> impl Stream<Item = Result<T>> {
    let listener = ctx.data_opt::<Arc<Listeners>>().map(|listeners| listeners.listen(topic));
    let reader = EventReader { sequence, first_after, seq_of, position: after.map(|seq| seq.0), listener };
    stream::try_unfold(reader, move |mut reader| async move { Ok(Some((reader.next(ctx).await?, reader))) })
}

struct EventReader<F, T> {
    sequence: Sequence,
    first_after: F,
    seq_of: fn(&T) -> SafeInt,
    /// Every row up to this one has been dealt with.
    position: Option<i64>,
    listener: Option<Listener>,
}

impl<T, F: Fn(&mut Read, i64) -> Result<Option<T>>> EventReader<F, T> {
    async fn next(&mut self, ctx: &Context<'_>) -> Result<T> {
        let execution = Execution::of(ctx)?;
        let db = &execution.transactions.db;
        let can_expire = !matches!(execution.transactions.caller, Caller::Anonymous | Caller::Operator);
        let news = &mut self.listener.as_mut().ok_or_else(|| Error::internal("the schema has no listeners"))?.news;
        loop {
            news.mark_unchanged();
            let log_end = db.durable_log_end();
            // An attempt may be repeated, so the look changes nothing.
            let look = |read: &mut Read| {
                let end = match self.sequence {
                    Sequence::LogRows => log_end,
                    Sequence::Rows(last_seq) => last_seq(read)?,
                };
                let position = self.position.unwrap_or(end);
                Ok(((self.first_after)(read, position)?, position, end))
            };
            let (event, position, end) = execution.read_in_attempt(look).await?;
            if let Some(event) = event.filter(|event| (self.seq_of)(event).0 <= end) {
                self.position = Some((self.seq_of)(&event).0);
                return Ok(event);
            }
            self.position = Some(position.max(end));
            while tokio::time::timeout(RECHECK_INTERVAL, news.changed()).await.is_err()
                && !can_expire
                && db.durable_log_end() == log_end
            {}
        }
    }
}
