//! Reading the log.

use async_graphql::{InputObject, SimpleObject};
use diesel::prelude::*;
use serde_json::Value;

use super::{FieldChange, visible};
use crate::{
    base::{Entity, Json, Page, PageRequest, Result, SafeInt, StoredTime, Timestamp},
    domain::{
        capability::Capability,
        db::{
            Read, keyset,
            schema::transitions,
            sql::{among, julianday},
        },
    },
};

/// One row of the log. Maintainers and owners only.
#[derive(Debug, Clone, Queryable, Selectable, SimpleObject)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct Transition {
    /// Its place in the log. Later rows have higher numbers.
    pub seq: SafeInt,
    /// The stored id, such as `req_9f2c41d07ab3`.
    #[diesel(column_name = id)]
    pub event_id: String,
    /// The stored text, untouched, because contentHash covers it.
    pub ts: StoredTime,
    /// What happened, such as `catalog.edited`. The set is open.
    pub event: String,
    /// The slug of the delivery that it is about, if any.
    pub slug: Option<String>,
    /// The stored state before. Null outside the lifecycle; old rows may name a retired state.
    pub from_state: Option<String>,
    /// The stored state after.
    pub to_state: Option<String>,
    /// The stored actor_id.
    #[diesel(column_name = actor_id)]
    pub actor_subject: Option<String>,
    /// The actor's login at the time.
    #[diesel(column_name = actor_login_snapshot)]
    pub actor_login: Option<String>,
    /// The actor's role at the time, as stored.
    #[diesel(column_name = actor_role_snapshot)]
    pub actor_role: Option<String>,
    /// Why, in the actor's words.
    pub reason: Option<String>,
    /// `ok`, or in imported rows `error`.
    pub result: String,
    /// 16 hex digits of the SHA-1 of `ts|event|slug|actorSubject|result`, as stored.
    pub content_hash: Option<String>,
    #[graphql(skip)]
    pub(in crate::domain) payload: Json<Value>,
}

impl Entity for Transition {
    const TYPE: &str = "Transition";
    const NOUN: &str = "log row";
    type Key = i64;
}

impl Transition {
    pub fn details(&self) -> &Value {
        &self.payload.0
    }

    pub fn field_changes(&self) -> Vec<FieldChange> {
        FieldChange::all_in(&self.payload.0["patch"])
    }

    /// The reciter that a catalogue event names.
    pub fn reciter_slug(&self) -> Option<&str> {
        self.payload.0["reciter_id"].as_str().filter(|_| self.event.starts_with("catalog."))
    }
}

/// Narrows the log. Every part that is given must hold.
#[derive(Debug, Clone, Default, InputObject)]
pub struct TransitionFilter {
    /// Rows about the delivery with this slug.
    pub slug: Option<String>,
    /// Rows of any of these events.
    pub events: Option<Vec<String>>,
    /// Rows by this actor.
    pub actor_subject: Option<String>,
    /// The row with this stored id.
    pub event_id: Option<String>,
    /// Rows with this hash. Two rows can share one.
    pub content_hash: Option<String>,
    /// Rows with a higher `seq` than this.
    pub after_seq: Option<SafeInt>,
    /// Rows from this time on, to the millisecond.
    pub since: Option<Timestamp>,
}

fn matching(read: &mut Read, filter: &TransitionFilter) -> Result<visible::Rows> {
    read.viewer().require(Capability::ReviewsView)?;
    let mut query = visible::rows(read)?;
    if let Some(slug) = &filter.slug {
        query = query.filter(transitions::slug.eq(slug.clone()));
    }
    if let Some(events) = &filter.events {
        query = query.filter(among(transitions::event, events));
    }
    if let Some(subject) = &filter.actor_subject {
        query = query.filter(transitions::actor_id.eq(subject.clone()));
    }
    if let Some(id) = &filter.event_id {
        query = query.filter(transitions::id.eq(id.clone()));
    }
    if let Some(hash) = &filter.content_hash {
        query = query.filter(transitions::content_hash.eq(hash.clone()));
    }
    if let Some(seq) = filter.after_seq {
        query = query.filter(transitions::seq.gt(seq));
    }
    if let Some(since) = filter.since {
        query = query.filter(julianday(transitions::ts).ge(julianday(since)));
    }
    Ok(query)
}

/// In the order of `seq`, since within a second the text of `ts` does not sort by time.
pub fn transitions(read: &mut Read, filter: &TransitionFilter, page: &PageRequest) -> Result<Page<Transition>> {
    // Every log row can be read, so a limit is safe. It lets SQLite stop early within each event of a filter.
    let query = matching(read, filter)?.select(Transition::as_select()).limit(page.fetch_limit() as i64);
    let page: Result<_> = keyset!(read, page, query, transitions::seq as i64, false, |row: &Transition| row.seq.0);
    let mut page = page?;
    visible::blank_hidden_names(read, &mut page.rows)?;
    Ok(page)
}

pub fn count_transitions(read: &mut Read, filter: &TransitionFilter) -> Result<i64> {
    let query = matching(read, filter)?;
    read.value(query.count())
}

/// `None` also for a viewer who may not read it.
pub fn transition(read: &mut Read, seq: i64) -> Result<Option<Transition>> {
    let query = visible::rows(read)?.filter(transitions::seq.eq(seq));
    Ok(visible::load(read, 1, query)?.pop())
}

/// The first row after `seq` that the viewer may read.
pub fn transition_after(read: &mut Read, seq: i64) -> Result<Option<Transition>> {
    read.viewer().require(Capability::ReviewsView)?;
    let later = visible::rows(read)?.filter(transitions::seq.gt(seq)).order(transitions::seq);
    Ok(visible::load(read, 1, later)?.pop())
}
