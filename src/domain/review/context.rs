//! Loads the facts that the rules decide on.

use std::{collections::HashMap, sync::Arc};

use diesel::{dsl::exists, prelude::*};

use super::{
    Event, claims,
    cleanup::cleanups_unchecked,
    requests::RequestStatus,
    review_settings,
    rules::{BlockingClaim, OpenClaim, ReviewContext},
};
use crate::{
    base::{Entity, Error, Id, Result},
    domain::{
        capability::Capability,
        catalog::{self, Delivery, Visibility},
        db::{
            Read,
            schema::{self, deliveries, reciters, requests},
            sql::among,
        },
    },
};

/// Loads the context of a delivery, and refuses unless the viewer may do `event` to it now.
pub(super) fn authorize(read: &mut Read, id: &Id<Delivery>, event: Event) -> Result<ReviewContext> {
    event.check_caller(read.viewer())?;
    let context = load_context(read, &id.key()?)?;
    context.check(event)?;
    Ok(context)
}

pub(super) fn load_context(read: &mut Read, slug: &str) -> Result<ReviewContext> {
    load(read, &[slug.to_owned()])?.pop().ok_or_else(|| Error::not_found(Delivery::NOUN, slug))
}

/// Empty for an anonymous viewer, who may do nothing.
pub fn contexts_by_delivery(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, Arc<ReviewContext>>> {
    if read.viewer().actor().is_none() {
        return Ok(HashMap::new());
    }
    Ok(load(read, slugs)?.into_iter().map(|context| (context.delivery.slug.clone(), Arc::new(context))).collect())
}

fn load(read: &mut Read, slugs: &[String]) -> Result<Vec<ReviewContext>> {
    use schema::claims::{assignee_id, marked_ready_at, released_at, slug, table};

    let name = reciters::table.filter(reciters::reciter_id.eq(deliveries::reciter_id)).select(reciters::name_en);
    let requested = requests::table.filter(requests::slug.eq(deliveries::slug.nullable()));
    let facts = (Delivery::as_select(), name.single_value(), exists(requested.filter(is_pending())));
    let found: Vec<(Delivery, Option<String>, bool)> =
        read.all(catalog::visible_deliveries(read).filter(among(deliveries::slug, slugs)).select(facts))?;

    let open = table.filter(among(slug, slugs)).filter(released_at.is_null());
    let open: Vec<(String, String, bool)> =
        read.all(open.select((slug, assignee_id, marked_ready_at.is_not_null())))?;
    let mut open_claims: HashMap<_, _> =
        open.into_iter().map(|(held, subject, is_marked)| (held, OpenClaim { subject, is_marked })).collect();

    let blocking_claim = blocking_claim(read)?;
    let needs_voucher =
        !read.viewer().holds(Capability::ClaimMarkReadySkipGates) && review_settings(read)?.requires_vouched_checklist;
    let discarded = found
        .iter()
        .map(|(delivery, ..)| delivery)
        .filter(|delivery| delivery.current_visibility() == Visibility::Discarded);
    let cleanups = cleanups_unchecked(read, &discarded.map(|delivery| delivery.slug.clone()).collect::<Vec<_>>())?;
    let context = |(delivery, reciter_name, has_pending_request): (Delivery, Option<String>, bool)| ReviewContext {
        viewer: read.viewer().clone(),
        open_claim: open_claims.remove(&delivery.slug),
        blocking_claim: blocking_claim.clone(),
        reciter_name: reciter_name.unwrap_or_default(),
        has_pending_request,
        needs_voucher,
        cleanup: cleanups.get(&delivery.slug).map(|cleanup| cleanup.status),
        delivery,
    };
    Ok(found.into_iter().map(context).collect())
}

#[diesel::dsl::auto_type(no_type_alias)]
fn is_pending() -> _ {
    let pending: RequestStatus = RequestStatus::Pending;
    requests::status.eq(pending)
}

fn blocking_claim(read: &mut Read) -> Result<Option<BlockingClaim>> {
    let Some(actor) = read.viewer().actor() else { return Ok(None) };
    let people = [(actor.subject.clone(), actor.role)];
    let Some(claim) = claims::blocking_unchecked(read, &people)?.pop() else { return Ok(None) };
    let name = deliveries::table.find(&claim.slug).inner_join(reciters::table).select(reciters::name_en);
    Ok(read.one(name)?.map(|reciter_name| BlockingClaim { slug: claim.slug, reciter_name }))
}
