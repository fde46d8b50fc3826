//! Taking, unmarking, handing on and giving up claims.

use async_graphql::SimpleObject;
use serde_json::{Value, json};

use super::{
    Event, ReviewContext,
    claims::{self, CloseReason},
    context::{authorize, load_context},
    lifecycle::no_payload,
};
use crate::{
    base::{Error, Id, Result, text},
    domain::{
        access::{self, User, UserInput, acting_as_unchecked, with_viewer_unchecked},
        audit::Entry,
        capability::Capability,
        catalog::{Delivery, DeliveryState, get_delivery_unchecked},
        db::Tx,
        viewer::{AUTOMATION, Actor, SYSTEM},
    },
};

pub fn claim(tx: &mut Tx, id: &Id<Delivery>) -> Result<Delivery> {
    let context = authorize(tx, id, Event::Claimed)?;
    let holder = tx.viewer().actor_holding(Capability::ClaimAcquire)?.clone();
    let log_row_id = context.record_event(tx, Event::Claimed, None, assignee_payload(&holder))?;
    give_claim_to(tx, &context, &holder, &log_row_id)?;
    context.reload_delivery(tx)
}

/// Claims a newly aligned delivery for its requester, or logs why not. It is not retried. Returns whether it did.
pub(super) fn auto_claim_unchecked(tx: &mut Tx, slug: &str, requester: Actor) -> Result<bool> {
    let delivery = get_delivery_unchecked(tx, slug)?;
    let viewer_now = access::viewer_for_unchecked(tx, &requester.subject)?;
    acting_as_unchecked(tx, requester.clone(), |tx| {
        let skip = |tx: &mut Tx, why| {
            Entry::new("reciter.auto_claim_skipped").about(slug).payload(why).append(tx).map(|_| false)
        };
        if delivery.why_discarded().is_some() {
            return skip(tx, json!({ "reason": "discarded" }));
        }
        if !(viewer_now.holds(Capability::ClaimAcquire) && delivery.is_seen_by(&viewer_now.audience())) {
            return skip(tx, json!({ "reason": "not_allowed" }));
        }
        let context = load_context(tx, slug)?;
        if let Some(blocking_claim) = &context.blocking_claim {
            return skip(tx, json!({ "reason": "other_active_claim", "existing_claim_slug": blocking_claim.slug }));
        }
        let mut payload = assignee_payload(&requester);
        payload["notify_auto_claim"] = true.into();
        let log_row_id = context.record_event(tx, Event::Claimed, None, payload)?;
        give_claim_to(tx, &context, &requester, &log_row_id)?;
        let notification = context.notification(Event::Claimed, &log_row_id, "aligned, and claimed for you");
        notification.even_to_the_actor().send_to(tx, &requester.subject)?;
        Ok(true)
    })
}

pub fn unclaim(tx: &mut Tx, id: &Id<Delivery>) -> Result<Delivery> {
    let context = authorize(tx, id, Event::Unclaimed)?;
    end_review(tx, &context, (Event::Unclaimed, CloseReason::Unclaimed), None)
}

pub fn force_unclaim(tx: &mut Tx, id: &Id<Delivery>, reason: Option<&str>) -> Result<Delivery> {
    let context = authorize(tx, id, Event::ForceUnclaimed)?;
    end_review(tx, &context, (Event::ForceUnclaimed, CloseReason::ForceUnclaimed), text::optional_reason(reason)?)
}

/// Closes a claim that automation has found idle. One that is marked ready waits for a job, not for its holder.
pub fn expire_claim(tx: &mut Tx, id: &Id<Delivery>, reason: Option<&str>) -> Result<Delivery> {
    let context = authorize(tx, id, Event::Expired)?;
    let reason = text::optional_reason(reason)?;
    let automation = Actor { login: Some(SYSTEM.into()), ..Actor::synthetic(AUTOMATION) };
    acting_as_unchecked(tx, automation, |tx| {
        end_review(tx, &context, (Event::Expired, CloseReason::ForceUnclaimed), reason)
    })
}

/// To a known user, or to a person who need not have signed in.
pub fn reassign(
    tx: &mut Tx,
    id: &Id<Delivery>,
    user: (Option<Id<User>>, Option<UserInput>),
    reason: Option<&str>,
) -> Result<Delivery> {
    let context = authorize(tx, id, Event::Reassigned)?;
    let user = match user {
        (Some(id), None) => access::get_user_unchecked(tx, &id.key()?)?,
        (None, Some(person)) => access::enrol_user_unchecked(tx, &person)?,
        _ => return Err(Error::invalid("userId", "or `user` must say who gets the claim. Give one of them.")),
    };
    user.ensure_person("userId")?;
    if context.open_claim.as_ref().is_some_and(|open_claim| open_claim.subject == user.subject) {
        return Err(Error::conflict("ALREADY_HOLDER", "They hold this claim already. Name someone else."));
    }
    if !access::viewer_for_unchecked(tx, &user.subject)?.audience().sees_channel(&context.delivery.channel_slug) {
        return Err(Error::invalid("userId", "names someone who cannot see this delivery. Name someone who can."));
    }
    let payload = json!({ "new_assignee_hf_id": user.subject, "new_assignee_login": user.login });
    let reason = text::optional_reason(reason)?;
    let log_row_id = context.record_event(tx, Event::Reassigned, reason.clone(), payload)?;
    context.tell_holder(tx, Event::Reassigned, &log_row_id, "your review was given to someone else", reason.clone())?;
    context
        .notification(Event::Reassigned, &log_row_id, "this review was given to you")
        .body(reason)
        .send_to(tx, &user.subject)?;
    give_claim_to(tx, &context, &user.into_actor(), &log_row_id)?;
    context.reload_delivery(tx)
}

pub fn unmark_ready(tx: &mut Tx, id: &Id<Delivery>) -> Result<Delivery> {
    let context = authorize(tx, id, Event::UnmarkedReady)?;
    context.record_event(tx, Event::UnmarkedReady, None, no_payload())?;
    claims::set_form_unchecked(tx, context.slug(), None)?;
    Ok(context.delivery)
}

pub fn send_back(tx: &mut Tx, id: &Id<Delivery>, reason: &str) -> Result<Delivery> {
    let context = authorize(tx, id, Event::SentBack)?;
    let reason = Some(text::required_reason(reason)?);
    let log_row_id = context.record_event(tx, Event::SentBack, reason.clone(), no_payload())?;
    context.tell_holder(tx, Event::SentBack, &log_row_id, "your review was sent back", reason)?;
    claims::set_form_unchecked(tx, context.slug(), None)?;
    Ok(context.delivery)
}

/// What revoking a role returns.
#[derive(SimpleObject)]
#[graphql(name = "RoleRevokePayload", crate = "crate::base::engine")]
pub struct Revocation {
    /// The user, who is now a contributor.
    user: User,
    /// The deliveries that they were reviewing, which are open to claims again.
    unclaimed: Vec<Delivery>,
}

/// Frees every claim of theirs too, marked ready or not.
pub fn revoke_role(tx: &mut Tx, id: &Id<User>, reason: &str) -> Result<Revocation> {
    let (user, mut unclaimed) = access::revoke_role(tx, id, reason, |tx, user, reason| {
        with_viewer_unchecked(tx, tx.viewer().unrestricted(), |tx| end_all_reviews(tx, user, reason))
    })?;
    let audience = tx.viewer().audience();
    unclaimed.retain(|delivery| delivery.is_seen_by(&audience));
    Ok(Revocation { user, unclaimed })
}

fn end_all_reviews(tx: &mut Tx, user: &User, reason: &str) -> Result<Vec<Delivery>> {
    let held = claims::open_claims_by_user(tx, std::slice::from_ref(&user.subject))?.remove(&user.subject);
    let note = format!("Auto-release: role revoked. {reason}");
    let mut unclaimed = Vec::new();
    for claim in held.unwrap_or_default().iter().rev() {
        let context = load_context(tx, &claim.slug)?;
        // An adopted file may hold a claim that outlived its review. Freeing that would move the state.
        if context.delivery.current_state() == DeliveryState::UnderReview {
            unclaimed.push(end_review(tx, &context, (Event::Unclaimed, CloseReason::Unclaimed), Some(note.clone()))?);
        }
    }
    Ok(unclaimed)
}

fn assignee_payload(holder: &Actor) -> Value {
    json!({ "assignee_hf_id": holder.subject, "assignee_login": holder.login })
}

fn give_claim_to(tx: &mut Tx, context: &ReviewContext, holder: &Actor, log_row_id: &str) -> Result<()> {
    if context.open_claim.is_some() {
        claims::close_unchecked(tx, context.slug(), CloseReason::Reassigned, log_row_id)?;
    }
    claims::open_unchecked(tx, context.slug(), holder, log_row_id)
}

fn end_review(
    tx: &mut Tx,
    context: &ReviewContext,
    how: (Event, CloseReason),
    reason: Option<String>,
) -> Result<Delivery> {
    let log_row_id = context.record_event(tx, how.0, reason.clone(), no_payload())?;
    context.tell_holder(tx, how.0, &log_row_id, "your claim was closed", reason)?;
    claims::close_unchecked(tx, context.slug(), how.1, &log_row_id)?;
    context.reload_delivery(tx)
}
