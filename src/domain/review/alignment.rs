//! Asking for a catalogued delivery to be aligned, and the three ways in which that ends.

use async_graphql::InputObject;
use serde_json::json;

use super::{
    Event, ReviewContext,
    claim_edits::auto_claim_unchecked,
    context::authorize,
    lifecycle::{as_system_if_pipeline, no_payload, set_discarded_unchecked},
    notices,
    problems::Problems,
    proposals::ProposedEdits,
    requests::{LONGEST_COMMENTS, RequestKind, RequestStatus, StoredRequest},
};
use crate::{
    base::{Id, Result, text},
    domain::{
        access::acting_as_unchecked,
        catalog::Delivery,
        db::Tx,
        viewer::{Actor, SYSTEM},
    },
};

/// What any request may carry.
#[derive(Default, InputObject)]
pub struct RequestInput {
    /// Values for the catalogue, applied when alignment completes.
    pub edits: Option<ProposedEdits>,
    /// For whoever decides. Up to 1,000 characters.
    pub comments: Option<String>,
    /// Whether to claim the delivery for the requester once it is aligned. False if left out.
    pub auto_claim: Option<bool>,
}

impl RequestInput {
    /// The viewer's request. A value that is refused is left out of it, and added to `problems`.
    pub(super) fn draft(self, tx: &mut Tx, kind: RequestKind, problems: &mut Problems) -> Result<StoredRequest> {
        let edits = self.edits.unwrap_or_default().checked(tx, problems);
        let comments = problems.or_default(text::optional("comments", self.comments.as_deref(), LONGEST_COMMENTS));
        let mut stored = StoredRequest::new(tx, kind, &edits, comments)?;
        stored.auto_claim = self.auto_claim.unwrap_or(false);
        Ok(stored)
    }
}

pub fn request_alignment(tx: &mut Tx, id: &Id<Delivery>, input: RequestInput) -> Result<Delivery> {
    let context = authorize(tx, id, Event::Requested)?;
    let mut problems = Problems::default();
    let request = input.draft(tx, RequestKind::ExistingComboEdit, &mut problems)?;
    problems.finish()?;
    let request = file_request_unchecked(tx, &context, request)?;
    notices::request_received(tx, &request, Some(&context.delivery))?;
    context.reload_delivery(tx)
}

pub(super) fn file_request_unchecked(
    tx: &mut Tx,
    context: &ReviewContext,
    mut request: StoredRequest,
) -> Result<StoredRequest> {
    let payload =
        json!({ "proposed_edits": request.edits(), "comments": request.comments, "auto_claim": request.auto_claim });
    context.record_event(tx, Event::Requested, None, payload)?;
    request.slug = Some(context.slug().to_owned());
    request.insert_unchecked(tx)?;
    Ok(request)
}

pub fn return_request(tx: &mut Tx, id: &Id<Delivery>, reason: &str) -> Result<Delivery> {
    let (context, _) = reject(tx, id, (Event::RequestReturned, RequestStatus::Returned), reason)?;
    context.reload_delivery(tx)
}

/// Discards the delivery too.
pub fn discard_request(tx: &mut Tx, id: &Id<Delivery>, reason: &str) -> Result<Delivery> {
    let (context, reason) = reject(tx, id, (Event::RequestDiscarded, RequestStatus::Discarded), reason)?;
    set_discarded_unchecked(tx, context.slug(), Some(&reason))?;
    context.reload_delivery(tx)
}

fn reject(
    tx: &mut Tx,
    id: &Id<Delivery>,
    how: (Event, RequestStatus),
    reason: &str,
) -> Result<(ReviewContext, String)> {
    let context = authorize(tx, id, how.0)?;
    let reason = text::required_reason(reason)?;
    let log_row_id = context.record_event(tx, how.0, Some(reason.clone()), no_payload())?;
    if let Some(mut request) = StoredRequest::pending_for_unchecked(tx, context.slug())? {
        request.resolve_unchecked(tx, how.1, Some(reason.clone()))?;
        let notification = context.notification(how.0, &log_row_id, &format!("your request was {}", how.1));
        notices::request_refused(tx, &request, notification)?;
    }
    Ok((context, reason))
}

/// Applies the request's edits, accepts it, and claims for its requester if they asked for that.
pub fn complete_alignment(tx: &mut Tx, id: &Id<Delivery>) -> Result<Delivery> {
    let context = authorize(tx, id, Event::Aligned)?;
    let mut request = StoredRequest::pending_for_unchecked(tx, context.slug())?;
    request.iter().try_for_each(StoredRequest::ensure_proposal_is_readable)?;
    if let Some(edits) = request.as_ref().map(StoredRequest::edits).filter(|edits| *edits != ProposedEdits::default()) {
        acting_as_unchecked(tx, Actor::synthetic(SYSTEM), |tx| edits.apply(tx, &context.delivery))?;
    }
    let log_row_id = as_system_if_pipeline(tx, |tx| {
        let log_row_id = context.record_event(tx, Event::Aligned, None, no_payload())?;
        request.as_mut().map_or(Ok(()), |request| request.resolve_unchecked(tx, RequestStatus::Accepted, None))?;
        Ok(log_row_id)
    })?;
    notices::dismiss_requests(tx, context.slug())?;
    if let Some(request) = request {
        let is_claimed = request.auto_claim && auto_claim_unchecked(tx, context.slug(), request.requester())?;
        if !is_claimed {
            let body = request.auto_claim.then(|| "It could not be claimed for you.".to_owned());
            let notification = context.notification(Event::Aligned, &log_row_id, "aligned, and ready for review");
            notification.body(body).send_to(tx, &request.requester_id)?;
        }
    }
    context.reload_delivery(tx)
}
