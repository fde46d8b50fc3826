//! Which log rows tell a viewer that a delivery has changed.

use async_graphql::SimpleObject;
use diesel::{prelude::*, sql_types::Bool};
use serde_json::Value;

use super::{Delivery, deliveries, reciters::changes_what_is_public};
use crate::{
    base::{Id, Json, Result, SafeInt},
    domain::{
        capability::Capability,
        db::{
            Read,
            schema::{self, claims, transitions},
            sql::among,
        },
    },
};

/// Besides a change of state, everyone hears of these.
const PUBLIC_EVENTS: [&str; 6] = [
    "catalog.added",
    "catalog.edited",
    "reciter.undiscarded",
    "reciter.quality_set",
    "reciter.ts_regenerated",
    "reciter.ts_refreshed",
];
/// These set or clear the ready mark. Pipelines hear of them, and so does whoever holds the delivery's claim.
const REVIEW_EVENTS: [&str; 4] =
    ["reciter.marked_ready", "reciter.unmarked_ready", "reciter.merge_rejected", "claim.reassigned"];

/// News that a delivery has changed.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct DeliveryChange {
    /// The change's place in the log. Pass it as `afterSeq` to go on from here.
    pub seq: SafeInt,
    /// The delivery as it is now, which may include later changes.
    pub delivery: Delivery,
    /// The other deliveries that the same change touched, which an edit of their reciter does. Empty with an `id`.
    also_changed: Vec<Delivery>,
}

/// The first change after the log row `seq` that the viewer may know of, to the one delivery or to any.
pub fn next_change(read: &mut Read, only: Option<&Id<Delivery>>, mut seq: i64) -> Result<Option<DeliveryChange>> {
    let only = only.map(|id| deliveries::get_delivery(read, &id.key()?)).transpose()?;
    while let Some(row) = next_row(read, only.as_ref(), seq)? {
        seq = row.seq;
        let mut touched = row.touched(read)?.into_iter();
        let change = match &only {
            Some(only) => touched.find(|delivery| delivery.slug == only.slug).map(|delivery| (delivery, Vec::new())),
            None => touched.next().map(|delivery| (delivery, touched.collect())),
        };
        if let Some((delivery, also_changed)) = change {
            return Ok(Some(DeliveryChange { seq: SafeInt(seq), delivery, also_changed }));
        }
    }
    Ok(None)
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = transitions)]
struct Row {
    seq: i64,
    slug: Option<String>,
    payload: Json<Value>,
}

fn next_row(read: &mut Read, only: Option<&Delivery>, seq: i64) -> Result<Option<Row>> {
    let later = transitions::seq.gt(seq).and(transitions::result.eq("ok"));
    let mut rows = transitions::table.filter(later).order(transitions::seq).into_boxed();
    // The edit of a reciter has no slug.
    let is_reciter_edit = transitions::slug.is_null().and(transitions::event.eq("catalog.edited"));
    rows = match only {
        Some(delivery) => rows.filter(transitions::slug.eq(&delivery.slug).or(is_reciter_edit)),
        None => rows.filter(transitions::slug.is_not_null().or(is_reciter_edit)),
    };
    let viewer = read.viewer();
    if !viewer.holds(Capability::ReviewsView) {
        let is_public =
            transitions::from_state.is_not(transitions::to_state).or(among(transitions::event, &PUBLIC_EVENTS));
        let is_review = among(transitions::event, &REVIEW_EVENTS);
        rows = match viewer.subject() {
            Some(subject) => {
                let held = claims::table.filter(claims::assignee_id.eq(subject).and(claims::released_at.is_null()));
                let is_held = transitions::slug.eq_any(held.select(claims::slug.nullable()));
                rows.filter(is_public.or(is_review.and(is_held.or(viewer.is_pipeline().into_sql::<Bool>()))))
            }
            None => rows.filter(is_public),
        };
    }
    read.one(rows.select(Row::as_select()))
}

impl Row {
    fn publicly_edited_reciter(&self) -> Option<&str> {
        self.payload.0["reciter_id"].as_str().filter(|_| changes_what_is_public(&self.payload.0["patch"]))
    }

    /// The deliveries that it changed, as far as the viewer can see them.
    fn touched(self, read: &mut Read) -> Result<Vec<Delivery>> {
        if let Some(slug) = &self.slug {
            return Ok(Vec::from_iter(deliveries::delivery(read, slug)?));
        }
        let Some(reciter) = self.publicly_edited_reciter() else { return Ok(Vec::new()) };
        let theirs = deliveries::deliveries_by_reciter(read, &[reciter.to_owned()])?.remove(reciter);
        Ok(theirs.unwrap_or_default().to_vec())
    }
}

/// A log row about a delivery.
pub struct Touch {
    pub slug: String,
    /// Whether it is of a kind that everyone may hear of.
    pub is_public: bool,
}

/// The rows about deliveries after `seq`, whoever may see them. It only decides which subscriptions to wake.
pub fn touched_after_unchecked(read: &mut Read, seq: i64) -> Result<Vec<Touch>> {
    let rows = transitions::table.filter(transitions::seq.gt(seq).and(transitions::slug.is_not_null()));
    let moved = transitions::from_state.is_not(transitions::to_state);
    let is_public = moved.or(among(transitions::event, &PUBLIC_EVENTS));
    let found: Vec<(String, bool)> = read.all(rows.select((transitions::slug.assume_not_null(), is_public)))?;
    let mut touched: Vec<_> = found.into_iter().map(|(slug, is_public)| Touch { slug, is_public }).collect();

    let edits = transitions::table.filter(transitions::seq.gt(seq)).filter(transitions::slug.is_null());
    let edits: Vec<Row> = read.all(edits.filter(transitions::event.eq("catalog.edited")).select(Row::as_select()))?;
    let reciters: Vec<_> = edits.iter().filter_map(Row::publicly_edited_reciter).collect();
    let theirs = schema::deliveries::table.filter(among(schema::deliveries::reciter_id, &reciters));
    let slugs: Vec<String> = read.all(theirs.select(schema::deliveries::slug))?;
    touched.extend(slugs.into_iter().map(|slug| Touch { slug, is_public: true }));
    Ok(touched)
}
