//! Asking for a catalogued delivery to be aligned, and the three ways in which that ends.

use async_graphql::InputObject;
use serde_json::json;

use super::{
    Event, Standing,
    claim_edits::auto_claim,
    lifecycle::{credited, hide, no_payload},
    problems::Problems,
    proposals::ProposedEdits,
    requests::{COMMENTS, Filed, RequestKind, RequestStatus},
    standing::permit,
};
use crate::{
    base::{Id, Result, text},
    domain::{
        access::acting_as,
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
    /// The viewer's request, less whatever went into `problems`.
    pub(super) fn draft(self, tx: &mut Tx, kind: RequestKind, problems: &mut Problems) -> Result<Filed> {
        let edits = self.edits.unwrap_or_default().sifted(tx, problems);
        let comments = problems.sift(text::optional("comments", self.comments.as_deref(), COMMENTS));
        let mut filed = Filed::new(tx, kind, &edits, comments)?;
        filed.auto_claim = self.auto_claim.unwrap_or(false);
        Ok(filed)
    }
}

pub fn request_alignment(tx: &mut Tx, id: &Id<Delivery>, input: RequestInput) -> Result<Delivery> {
    let standing = permit(tx, id, Event::Requested)?;
    let mut problems = Problems::default();
    let request = input.draft(tx, RequestKind::ExistingComboEdit, &mut problems)?;
    problems.finish()?;
    file(tx, &standing, request)?;
    standing.afterwards(tx)
}

pub(super) fn file(tx: &mut Tx, standing: &Standing, mut request: Filed) -> Result<()> {
    let payload =
        json!({ "proposed_edits": request.edits(), "comments": request.comments, "auto_claim": request.auto_claim });
    standing.advance(tx, Event::Requested, None, payload)?;
    request.slug = Some(standing.slug().to_owned());
    request.insert(tx)
}

pub fn return_request(tx: &mut Tx, id: &Id<Delivery>, reason: &str) -> Result<Delivery> {
    let (standing, _) = reject(tx, id, (Event::RequestReturned, RequestStatus::Returned), reason)?;
    standing.afterwards(tx)
}

/// Discards the delivery too.
pub fn discard_request(tx: &mut Tx, id: &Id<Delivery>, reason: &str) -> Result<Delivery> {
    let (standing, reason) = reject(tx, id, (Event::RequestDiscarded, RequestStatus::Discarded), reason)?;
    hide(tx, standing.slug(), Some(&reason))?;
    standing.afterwards(tx)
}

fn reject(tx: &mut Tx, id: &Id<Delivery>, how: (Event, RequestStatus), reason: &str) -> Result<(Standing, String)> {
    let standing = permit(tx, id, how.0)?;
    let reason = text::required_reason(reason)?;
    standing.advance(tx, how.0, Some(reason.clone()), no_payload())?;
    if let Some(mut request) = Filed::pending_for(tx, standing.slug())? {
        request.resolve(tx, how.1, Some(reason.clone()))?;
    }
    Ok((standing, reason))
}

/// Applies the request's edits, accepts it, and claims for its requester if they asked for that.
pub fn complete_alignment(tx: &mut Tx, id: &Id<Delivery>) -> Result<Delivery> {
    let standing = permit(tx, id, Event::Aligned)?;
    let mut request = Filed::pending_for(tx, standing.slug())?;
    if let Some(edits) = request.as_ref().map(Filed::edits).filter(|edits| *edits != ProposedEdits::default()) {
        acting_as(tx, Actor::synthetic(SYSTEM), |tx| edits.apply(tx, &standing.delivery))?;
    }
    credited(tx, |tx| {
        standing.advance(tx, Event::Aligned, None, no_payload())?;
        request.as_mut().map_or(Ok(()), |request| request.resolve(tx, RequestStatus::Accepted, None))
    })?;
    if let Some(request) = request.filter(|request| request.auto_claim) {
        auto_claim(tx, standing.slug(), request.requester())?;
    }
    standing.afterwards(tx)
}
