//! Loads the facts that the rules decide on.

use std::{collections::HashMap, sync::Arc};

use diesel::{dsl::exists, prelude::*};

use super::{
    Event, claims,
    requests::RequestStatus,
    rules::{Blocker, Hold, Standing},
};
use crate::{
    base::{Entity, Error, Id, Result},
    domain::{
        catalog::{self, Delivery},
        db::{
            Read,
            schema::{self, deliveries, reciters, requests},
            sql::among,
        },
    },
};

/// The standing of a delivery to which the viewer may do `event` now.
pub(super) fn permit(read: &mut Read, id: &Id<Delivery>, event: Event) -> Result<Standing> {
    event.admits(read.viewer())?;
    let standing = standing(read, &id.key()?)?;
    standing.check(event)?;
    Ok(standing)
}

pub(super) fn standing(read: &mut Read, slug: &str) -> Result<Standing> {
    load(read, &[slug.to_owned()])?.pop().ok_or_else(|| Error::not_found(Delivery::NOUN, slug))
}

/// Empty for an anonymous viewer, who may do nothing.
pub fn standings_by_delivery(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, Arc<Standing>>> {
    if read.viewer().actor().is_none() {
        return Ok(HashMap::new());
    }
    Ok(load(read, slugs)?.into_iter().map(|standing| (standing.delivery.slug.clone(), Arc::new(standing))).collect())
}

fn load(read: &mut Read, slugs: &[String]) -> Result<Vec<Standing>> {
    use schema::claims::{assignee_id, marked_ready_at, released_at, slug, table};

    let name = reciters::table.filter(reciters::reciter_id.eq(deliveries::reciter_id)).select(reciters::name_en);
    let requested = requests::table.filter(requests::slug.eq(deliveries::slug.nullable()));
    let facts = (Delivery::as_select(), name.single_value(), exists(requested.filter(is_pending())));
    let found: Vec<(Delivery, Option<String>, bool)> =
        read.all(catalog::visible_deliveries(read).filter(among(deliveries::slug, slugs)).select(facts))?;

    let open = table.filter(among(slug, slugs)).filter(released_at.is_null());
    let open: Vec<(String, String, bool)> =
        read.all(open.select((slug, assignee_id, marked_ready_at.is_not_null())))?;
    let mut holds: HashMap<_, _> =
        open.into_iter().map(|(held, subject, is_marked)| (held, Hold { subject, is_marked })).collect();

    let blocker = blocker(read)?;
    let standing = |(delivery, reciter_name, has_pending_request): (Delivery, Option<String>, bool)| Standing {
        viewer: read.viewer().clone(),
        hold: holds.remove(&delivery.slug),
        blocker: blocker.clone(),
        reciter_name: reciter_name.unwrap_or_default(),
        has_pending_request,
        delivery,
    };
    Ok(found.into_iter().map(standing).collect())
}

#[diesel::dsl::auto_type(no_type_alias)]
fn is_pending() -> _ {
    let pending: RequestStatus = RequestStatus::Pending;
    requests::status.eq(pending)
}

fn blocker(read: &mut Read) -> Result<Option<Blocker>> {
    let Some(actor) = read.viewer().actor() else { return Ok(None) };
    let people = [(actor.subject.clone(), actor.role)];
    let Some(claim) = claims::blocking(read, &people)?.pop() else { return Ok(None) };
    let name = deliveries::table.find(&claim.slug).inner_join(reciters::table).select(reciters::name_en);
    Ok(read.one(name)?.map(|reciter_name| Blocker { slug: claim.slug, reciter_name }))
}
