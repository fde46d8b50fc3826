//! Which log rows tell a viewer that a delivery has changed.

use async_graphql::SimpleObject;
use diesel::prelude::*;

use super::{Delivery, deliveries};
use crate::{
    base::{Id, Result, SafeInt},
    domain::{
        db::{Read, schema::transitions, sql::among},
        viewer::Role,
    },
};

/// Besides a change of state, these alter what everyone can see. Even the time of another event is private.
const PUBLIC_EVENTS: [&str; 3] = ["catalog.added", "catalog.edited", "reciter.undiscarded"];

/// News that a delivery has changed.
#[derive(SimpleObject)]
pub struct DeliveryChange {
    /// The change's place in the log. Pass it as `afterSeq` to go on from here.
    pub seq: SafeInt,
    /// The delivery as it is now, which may include later changes.
    pub delivery: Delivery,
}

/// The first change after the log row `seq` that the viewer may know of, to the one delivery or to any.
pub fn next_change(read: &mut Read, only: Option<&Id<Delivery>>, mut seq: i64) -> Result<Option<DeliveryChange>> {
    let only = only.map(|id| deliveries::get_delivery(read, &id.key()?)).transpose()?;
    loop {
        let later = transitions::seq.gt(seq).and(transitions::slug.is_not_null()).and(transitions::result.eq("ok"));
        let mut rows = transitions::table.filter(later).order(transitions::seq).into_boxed();
        if let Some(delivery) = &only {
            rows = rows.filter(transitions::slug.eq(&delivery.slug));
        }
        if !read.viewer().sees(Role::Maintainer) {
            let moved = transitions::from_state.is_not(transitions::to_state);
            rows = rows.filter(moved.or(among(transitions::event, &PUBLIC_EVENTS)));
        }
        let first = read.one::<(i64, String)>(rows.select((transitions::seq, transitions::slug.assume_not_null())))?;
        let Some((found, slug)) = first else { return Ok(None) };
        if let Some(delivery) = deliveries::delivery(read, &slug)? {
            return Ok(Some(DeliveryChange { seq: SafeInt(found), delivery }));
        }
        seq = found;
    }
}
