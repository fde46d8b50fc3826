//! The parts of the log that people below maintainer may know.

use std::{collections::HashMap, sync::Arc};

use async_graphql::SimpleObject;
use diesel::prelude::*;

use super::{Claim, Event, claims};
use crate::{
    base::{Result, Timestamp},
    domain::{
        catalog::{DeliveryBucket, DeliveryState},
        db::{
            Read,
            schema::{self, transitions},
            sql::{among, grouped},
        },
    },
};

/// A step of publishing in old logs. No reviewer could take a delivery there, so it is no change of bucket.
const RETIRED_STEP: &str = "awaiting_timestamps";

/// A time at which a delivery entered a bucket.
#[derive(Debug, Clone, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct BucketEntry {
    /// The bucket.
    bucket: DeliveryBucket,
    /// When.
    entered_at: Timestamp,
}

/// Replays the log of deliveries that the viewer has been shown. Oldest first.
pub fn bucket_history_by_delivery_unchecked(
    read: &mut Read,
    slugs: &[String],
) -> Result<HashMap<String, Arc<Vec<BucketEntry>>>> {
    let moves = transitions::table
        .filter(among(transitions::slug, slugs))
        .filter(transitions::result.eq("ok").and(transitions::to_state.ne(RETIRED_STEP)))
        .filter(transitions::event.ne(Event::Discarded.name()).and(transitions::event.ne(Event::Undiscarded.name())))
        .order(transitions::seq)
        .select((transitions::slug.assume_not_null(), transitions::to_state.assume_not_null(), transitions::ts));
    let mut histories = HashMap::<_, Vec<BucketEntry>>::new();
    for (slug, state, entered_at) in read.all::<(String, DeliveryState, Timestamp)>(moves)? {
        let history = histories.entry(slug).or_default();
        if history.last().is_none_or(|last| last.bucket != state.into()) {
            history.push(BucketEntry { bucket: state.into(), entered_at });
        }
    }
    Ok(histories.into_iter().map(|(slug, history)| (slug, Arc::new(history))).collect())
}

/// When each was last aligned, for deliveries that the viewer has been shown.
pub fn aligned_at_by_delivery_unchecked(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, Timestamp>> {
    // Before there was a pipeline to call it, an admin moved the state by hand.
    let was_forced = transitions::event
        .eq("admin.force_set_state")
        .and(transitions::from_state.eq(DeliveryState::AwaitingAlignment))
        .and(transitions::to_state.eq(DeliveryState::AwaitingReview));
    let alignments = transitions::table
        .filter(among(transitions::slug, slugs))
        .filter(transitions::result.eq("ok"))
        .filter(transitions::event.eq(Event::Aligned.name()).or(was_forced))
        .order(transitions::seq);
    Ok(read.all(alignments.select((transitions::slug.assume_not_null(), transitions::ts)))?.into_iter().collect())
}

/// A maintainer's refusal of work that was marked ready.
#[derive(Debug, Clone, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct SendBack {
    /// When.
    sent_at: Timestamp,
    /// What the reviewer should mend.
    reason: Option<String>,
}

/// What others said to the holder of a claim.
#[derive(Clone, Default)]
pub struct ClaimNotes {
    pub send_backs: Vec<SendBack>,
    pub close_note: Option<String>,
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = transitions)]
struct Step {
    id: String,
    slug: Option<String>,
    event: String,
    ts: Timestamp,
    reason: Option<String>,
}

pub fn notes_by_claim(read: &mut Read, keys: &[i64]) -> Result<HashMap<i64, ClaimNotes>> {
    let claims = claims::load(read, claims::visible(read).filter(among(schema::claims::id, keys)))?;
    let slugs: Vec<_> = claims.iter().map(|claim| &claim.slug).collect();
    let steps = transitions::table.filter(among(transitions::slug, &slugs)).filter(transitions::result.eq("ok"));
    let logs = grouped(read.all(steps.order(transitions::seq).select(Step::as_select()))?, |step: &Step| {
        step.slug.clone().unwrap_or_default()
    });
    Ok(claims.iter().filter_map(|claim| Some((claim.key, notes(claim, logs.get(&claim.slug)?)))).collect())
}

/// A claim's part of the log lies between the rows that it links to. Imported ones have only their times.
fn notes(claim: &Claim, log: &[Step]) -> ClaimNotes {
    let place = |link: &Option<String>| log.iter().position(|step| link.as_ref() == Some(&step.id));
    let opened = place(&claim.opened_by_transition_id);
    let closed = place(&claim.closed_by_transition_id);
    let is_during = |(index, step): &(usize, &Step)| {
        opened.map_or(step.ts >= claim.claimed_at, |opened| *index > opened)
            && closed.map_or(claim.closed_at.is_none_or(|end| step.ts <= end), |closed| *index < closed)
    };
    let during = log.iter().enumerate().rev().filter(is_during).map(|(_, step)| step);
    let refusals = during.filter(|step| step.event == Event::SentBack.name());
    ClaimNotes {
        send_backs: refusals.map(|step| SendBack { sent_at: step.ts, reason: step.reason.clone() }).collect(),
        close_note: closed.and_then(|closed| log.get(closed)?.reason.clone()),
    }
}
