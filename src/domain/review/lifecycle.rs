//! A delivery's lifecycle row, and the one way in which its state moves.

use std::{collections::HashMap, sync::Arc};

use async_graphql::SimpleObject;
use diesel::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Event, ReviewContext, cleanup, context::authorize};
use crate::{
    base::{Id, Json, Result, Timestamp, text},
    domain::{
        access::acting_as_unchecked,
        audit::Entry,
        capability::Capability,
        catalog::{Delivery, DeliveryState, Visibility, get_delivery_unchecked},
        db::{Read, Tx, schema::delivery_states, sql::among},
        viewer::{Actor, SYSTEM, Scope},
    },
};

impl ReviewContext {
    pub(super) fn slug(&self) -> &str {
        &self.delivery.slug
    }

    /// Logs `event` and stores the state that it leads to. Returns the log row's id.
    pub(super) fn record_event(
        &self,
        tx: &mut Tx,
        event: Event,
        reason: Option<String>,
        payload: Value,
    ) -> Result<String> {
        let from = self.delivery.stored_state;
        let to = event.next_state(self.delivery.current_state());
        let entry = Entry::new(event.name()).about(self.slug()).states(from, to);
        let log_row_id = entry.reason(reason).payload(payload).append(tx)?;
        // A discard can make the row without a move, and the column cannot be null.
        let since = if to == self.delivery.current_state() { self.delivery.added_at } else { tx.now() };
        let state = (delivery_states::state.eq(to), delivery_states::state_since.eq(since));
        match from {
            Some(from) if from == to => 0,
            Some(_) => diesel::update(delivery_states::table.find(self.slug())).set(state).execute(tx.conn())?,
            None => diesel::insert_into(delivery_states::table)
                .values((
                    delivery_states::slug.eq(self.slug()),
                    delivery_states::created_by_transition_id.eq(&log_row_id),
                    state,
                ))
                .execute(tx.conn())?,
        };
        Ok(log_row_id)
    }

    pub(super) fn reload_delivery(&self, read: &mut Read) -> Result<Delivery> {
        get_delivery_unchecked(read, self.slug())
    }
}

/// Runs `step` as `system` for a pipeline token. For a person it runs in their own name.
pub(super) fn as_system_if_pipeline<T>(tx: &mut Tx, step: impl FnOnce(&mut Tx) -> Result<T>) -> Result<T> {
    if tx.viewer().scope() == Scope::Pipeline {
        acting_as_unchecked(tx, Actor::synthetic(SYSTEM), step)
    } else {
        step(tx)
    }
}

/// A claim or a request stays open, and waits for an undiscard.
pub fn discard(tx: &mut Tx, id: &Id<Delivery>, reason: &str) -> Result<Delivery> {
    let context = authorize(tx, id, Event::Discarded)?;
    let reason = text::required_reason(reason)?;
    context.record_event(tx, Event::Discarded, Some(reason.clone()), no_payload())?;
    set_discarded_unchecked(tx, context.slug(), Some(&reason))?;
    context.reload_delivery(tx)
}

pub fn undiscard(tx: &mut Tx, id: &Id<Delivery>, reason: &str) -> Result<Delivery> {
    let context = authorize(tx, id, Event::Undiscarded)?;
    context.record_event(tx, Event::Undiscarded, Some(text::required_reason(reason)?), no_payload())?;
    set_discarded_unchecked(tx, context.slug(), None)?;
    cleanup::note_undiscard_unchecked(tx, context.slug(), context.cleanup)?;
    context.reload_delivery(tx)
}

/// With a reason it discards the delivery, and without one it makes it public again.
pub(super) fn set_discarded_unchecked(tx: &mut Tx, slug: &str, reason: Option<&str>) -> Result<()> {
    let visibility = if reason.is_some() { Visibility::Discarded } else { Visibility::Public };
    let columns = (delivery_states::visibility.eq(visibility), delivery_states::visibility_reason.eq(reason));
    diesel::update(delivery_states::table.find(slug)).set(columns).execute(tx.conn())?;
    Ok(())
}

pub(super) fn no_payload() -> Value {
    Value::Object(serde_json::Map::new())
}

/// Says that a published delivery was reopened. It lasts through claims until the next publication.
#[derive(Debug, Clone, Serialize, Deserialize, SimpleObject)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct Revision {
    #[graphql(skip)]
    pub(super) unlocked_from_state: DeliveryState,
    /// When it was reopened.
    pub unlocked_at: Timestamp,
    #[graphql(skip)]
    pub unlocked_by_hf_id: Option<String>,
    #[graphql(skip)]
    pub(super) original_assignee_hf_id: Option<String>,
}

/// The private part of a lifecycle row.
#[derive(Queryable, Selectable)]
#[diesel(table_name = delivery_states)]
pub struct LifecycleDetails {
    slug: String,
    pub timestamps_job_ids: Json<Vec<String>>,
    pub revision_in_progress: Option<Json<Option<Revision>>>,
    pub last_save_at: Option<Timestamp>,
}

/// Empty below maintainer, except that a pipeline gets the job ids.
pub fn lifecycle_details_by_delivery(
    read: &mut Read,
    slugs: &[String],
) -> Result<HashMap<String, Arc<LifecycleDetails>>> {
    if !read.viewer().sees_pipeline_work() {
        return Ok(HashMap::new());
    }
    let rows = delivery_states::table.filter(among(delivery_states::slug, slugs)).select(LifecycleDetails::as_select());
    let sees_all = read.viewer().holds(Capability::ReviewsView);
    let shown = |record: LifecycleDetails| match sees_all {
        true => record,
        false => LifecycleDetails { revision_in_progress: None, last_save_at: None, ..record },
    };
    Ok(read.all(rows)?.into_iter().map(shown).map(|record| (record.slug.clone(), Arc::new(record))).collect())
}
