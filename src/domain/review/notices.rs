//! Who is told of each step of the workflow, and in which words. The keys are the Python service's.

use diesel::prelude::*;
use serde_json::json;

use super::{Event, ReadyForm, ReviewContext, requests::StoredRequest};
use crate::{
    base::Result,
    domain::{
        catalog::Delivery,
        db::{
            Tx,
            schema::{reciters, requests},
        },
        notifications::{NewNotification, dismiss_for_everyone_unchecked},
    },
};

/// `id` is that of a request, or of the log row that is told of.
fn source_key(id: &str) -> String {
    format!("request:{id}")
}

impl ReviewContext {
    /// A card on the event that the log row records.
    pub(super) fn notification(&self, event: Event, log_row_id: &str, news: &str) -> NewNotification<'_> {
        NewNotification::new(event.name(), source_key(log_row_id), format!("{}: {news}", self.reciter_name))
            .about(Some(&self.delivery))
    }

    /// Tells whoever held the claim before the event, unless they did it themselves.
    pub(super) fn tell_holder(
        &self,
        tx: &mut Tx,
        event: Event,
        log_row_id: &str,
        news: &str,
        reason: Option<String>,
    ) -> Result<()> {
        let Some(open_claim) = &self.open_claim else { return Ok(()) };
        self.notification(event, log_row_id, news).body(reason).send_to(tx, &open_claim.subject).map(drop)
    }
}

/// A review without comments needs nobody's attention.
pub(super) fn marked_ready(tx: &mut Tx, context: &ReviewContext, log_row_id: &str, form: &ReadyForm) -> Result<()> {
    let comments = [("Checks", &form.comment_checks), ("Issues", &form.comment_issues)];
    let lines: Vec<_> =
        comments.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("{label}: {text}")).collect();
    if !lines.is_empty() {
        let notification = context.notification(Event::MarkedReady, log_row_id, "marked ready, with comments");
        notification
            .body(Some(lines.join("\n")))
            .payload(json!({ "openMarkReadyReview": true }))
            .send_to_reviewers(tx)?;
    }
    Ok(())
}

/// Without a delivery, it is an intake.
pub(super) fn request_received(tx: &mut Tx, request: &StoredRequest, delivery: Option<&Delivery>) -> Result<()> {
    const EVENT: &str = "request.received";
    let key = source_key(&request.id);
    let notification = match delivery {
        Some(delivery) => NewNotification::on_delivery(tx, delivery, EVENT, key, "alignment was requested")?
            .body(request.comments.clone()),
        None => {
            let edits = request.edits();
            let recitation: Vec<_> = edits.riwayah.into_iter().chain(edits.style).collect();
            let title = format!("{}: new audio was offered", intake_name(tx, request)?);
            NewNotification::new(EVENT, key, title).body(Some(recitation.join(", ")))
        }
    };
    notification.payload(json!({ "kind": request.kind, "request_id": request.id })).send_to_reviewers(tx).map(drop)
}

/// Tells the requester why, and dismisses the reviewers' cards about the request.
pub(super) fn request_refused(tx: &mut Tx, request: &StoredRequest, notification: NewNotification) -> Result<()> {
    dismiss_for_everyone_unchecked(tx, &[source_key(&request.id)])?;
    notification.body(request.resolution_reason.clone()).send_to(tx, &request.requester_id).map(drop)
}

pub(super) fn intake_refused(tx: &mut Tx, intake: &StoredRequest, event: &str, log_row_id: &str) -> Result<()> {
    let title = format!("{}: your offer of audio was {}", intake_name(tx, intake)?, intake.status);
    request_refused(tx, intake, NewNotification::new(event, source_key(log_row_id), title))
}

/// Dismisses the reviewers' cards about every request for the delivery, and about its intake.
pub(super) fn dismiss_requests(tx: &mut Tx, slug: &str) -> Result<()> {
    let ids: Vec<String> = tx.all(requests::table.filter(requests::slug.eq(slug)).select(requests::id))?;
    dismiss_for_everyone_unchecked(tx, &ids.iter().map(|id| source_key(id)).collect::<Vec<_>>()).map(drop)
}

fn intake_name(tx: &mut Tx, intake: &StoredRequest) -> Result<String> {
    let slug = intake.part::<String>("reciter_id").unwrap_or_default();
    let known: Option<String> = tx.one(reciters::table.find(&slug).select(reciters::name_en))?;
    Ok(known.or(intake.edits().name_en).unwrap_or(slug))
}
