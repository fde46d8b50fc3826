//! The entry points that HTTP and WebSockets call: identify the caller, prepare the operation, then run it.

use std::{net::IpAddr, sync::Arc, time::Instant};

use async_graphql::Request;
use tokio_util::sync::CancellationToken;

use super::{
    Answer, MutationGuards, Operation, QueryLimits, Rejection, Schema,
    answers::{AnswerBody, AnswerCache, CacheKey, Leader, Lookup, QueryResult, ViewerKey},
    documents::Planner,
    executor::{QueryRoot, Roots, Runner},
    scheduler::{Scheduler, try_reserve},
    subscriptions::{Events, SubscriptionWaker},
    transactions::Transactions,
};
use crate::{
    base::{Client, Result, Share, engine::Environment},
    domain::{
        access::{self, Caller},
        db::Db,
        viewer::OPERATOR,
    },
};

/// Who a request is from. Their credential was live when it arrived, and each transaction checks it again.
pub struct Requester {
    pub caller: Caller,
    pub client: Client,
    viewer_key: ViewerKey,
}

pub struct Api {
    db: Db,
    roots: Arc<Roots>,
    planner: Arc<Planner>,
    answers: AnswerCache,
    waker: SubscriptionWaker,
}

impl Api {
    pub fn new(schema: Schema, db: Db, limits: QueryLimits) -> Self {
        let Schema { types, query, mutation, subscription, topic_finder, mut data } = schema;
        let waker = SubscriptionWaker::start(db.clone(), topic_finder);
        data.insert(waker.listeners());
        data.insert(limits.clone());
        let planner = Planner::new(types, limits.clone());
        let answers = AnswerCache::new(db.clone(), limits.answer_cache);
        let roots = Roots {
            query: QueryRoot::new(query, types),
            mutation,
            subscription,
            environment: Environment::new(data),
            scheduler: Scheduler::new(&limits),
            limits,
        };
        Self { db, roots: Arc::new(roots), planner, answers, waker }
    }

    /// Refuses a credential that is not live.
    pub async fn identify(&self, caller: Caller, address: IpAddr) -> Result<Requester> {
        let (client, viewer_key) = match caller {
            Caller::Anonymous => (Client::Address(address), ViewerKey::Anonymous),
            Caller::Operator => (Client::Person(OPERATOR.into()), ViewerKey::Operator),
            _ => {
                let mut reading = self.db.read().await?;
                access::identify(&mut reading, &caller)?;
                let viewer = reading.viewer().clone();
                let person = viewer.actor().map(|actor| Client::Person(actor.subject.as_str().into()));
                (person.unwrap_or(Client::Address(address)), ViewerKey::Person(viewer))
            }
        };
        Ok(Requester { caller, client, viewer_key })
    }

    /// Parses, bounds and validates a request.
    pub async fn prepare(&self, request: Request, requester: &Requester) -> Result<Operation, Rejection> {
        self.planner.prepare(request, &self.roots.scheduler, &requester.client).await
    }

    /// Puts the document in a request that names a persisted one, so that another server can run it.
    pub fn expand(&self, request: &mut Request) -> Result<(), Rejection> {
        self.planner.expand(request)
    }

    /// Takes an answer of `size` bytes that another server made, once its client's share of memory has room.
    pub async fn relay(
        &self,
        client: &Client,
        size: usize,
        json: impl Future<Output = Result<Vec<u8>>>,
    ) -> Result<Answer> {
        let limits = &self.roots.limits;
        let mut memory = self.roots.scheduler.answer_memory(client);
        if try_reserve(&mut memory, size).is_err() {
            limits.wait_for_memory(limits.deadline_from(Instant::now()), &mut memory, size).await?;
        }
        Ok(Answer::new(AnswerBody::new(json.await?, Vec::new()), memory))
    }

    /// Runs a query in one read transaction. Dropping the future stops it. `Err` refuses the request as a whole.
    pub async fn query(&self, mut operation: Operation, requester: Requester, may_reuse: bool) -> Result<Answer> {
        let Requester { caller, client, viewer_key } = requester;
        let limits = &self.roots.limits;
        let deadline = limits.deadline_from(Instant::now());
        let mut memory = self.roots.scheduler.answer_memory(&client);
        let key =
            CacheKey { plan: operation.plan.id, variables: std::mem::take(&mut operation.variables_key), viewer_key };

        let mut leader = None;
        while may_reuse && leader.is_none() {
            match limits.before(deadline, self.answers.find(&key, &client)).await? {
                Lookup::Miss(new_leader) => leader = Some(new_leader),
                Lookup::Hit(body) if try_reserve(&mut memory, body.size).is_ok() => {
                    return Ok(Answer::new(body, memory));
                }
                Lookup::Hit(body) => {
                    // The body is let go of first, since nothing would count it during the wait.
                    let size = body.size;
                    drop(body);
                    limits.wait_for_memory(deadline, &mut memory, size).await?;
                }
            }
        }

        let mut runner = self.runner(operation, caller, client, MutationGuards::default(), memory);
        let answer = Box::pin(runner.query(deadline, &|| leader.iter().for_each(Leader::queued))).await?;
        if let (Some(leader), Some(reads)) = (leader, runner.reads.take())
            // An answer that was made under a role which has changed meanwhile does not belong under this key.
            && !matches!(&key.viewer_key, ViewerKey::Person(viewer) if *viewer != reads.viewer)
        {
            let dependencies = reads.is_reusable.then_some(reads.dependencies);
            leader.finish(QueryResult { body: answer.body.clone(), dependencies });
        }
        Ok(answer)
    }

    /// Runs a mutation's fields in one transaction each, and then waits for the bucket.
    pub async fn mutate(&self, operation: Operation, requester: Requester, guards: MutationGuards) -> Result<Answer> {
        let memory = self.roots.scheduler.answer_memory(&requester.client);
        let mut runner = self.runner(operation, requester.caller, requester.client, guards, memory);
        let _right_of_way = runner.transactions().db.take_right_of_way();
        let answer = runner.mutation().await;
        runner.transactions().confirm().await?;
        Ok(answer)
    }

    pub fn subscribe(&self, operation: Operation, requester: Requester) -> Events {
        let memory = self.roots.scheduler.answer_memory(&requester.client);
        Events::new(self.runner(operation, requester.caller, requester.client, MutationGuards::default(), memory))
    }

    /// Cancelled once this server has stopped for good, as when another takes over.
    pub fn stopped(&self) -> CancellationToken {
        self.waker.stopped()
    }

    fn runner(
        &self,
        operation: Operation,
        caller: Caller,
        client: Client,
        guards: MutationGuards,
        memory: Share,
    ) -> Runner {
        Runner::new(&self.roots, operation, Transactions::new(self.db.clone(), caller, guards), client, memory)
    }
}
