//! Taking, marking, handing on and giving up claims.

use async_graphql::SimpleObject;
use serde_json::{Value, json};

use super::{
    Checklist, Event, ReadyForm, Standing,
    claims::{self, CloseReason},
    lifecycle::no_payload,
    standing::{permit, standing},
};
use crate::{
    base::{Error, Id, Result, text},
    domain::{
        access::{self, User, acting_as},
        audit::Entry,
        catalog::{Delivery, DeliveryState},
        db::Tx,
        viewer::{Actor, Role},
    },
};

const COMMENT: usize = 4000;

pub fn claim(tx: &mut Tx, id: &Id<Delivery>) -> Result<Delivery> {
    let standing = permit(tx, id, Event::Claimed)?;
    let holder = tx.viewer().may_act(Role::Contributor)?.clone();
    let logged = standing.advance(tx, Event::Claimed, None, naming(&holder))?;
    hand_to(tx, &standing, &holder, &logged)?;
    standing.afterwards(tx)
}

/// Claims a newly aligned delivery for its requester, or logs why not. It is not retried.
pub(super) fn auto_claim(tx: &mut Tx, slug: &str, requester: Actor) -> Result<()> {
    let is_discarded = standing(tx, slug)?.delivery.why_discarded().is_some();
    acting_as(tx, requester.clone(), |tx| {
        let skip = |tx: &mut Tx, why| Entry::new("reciter.auto_claim_skipped").about(slug).payload(why).append(tx);
        if is_discarded {
            return skip(tx, json!({ "reason": "discarded" })).map(drop);
        }
        let standing = standing(tx, slug)?;
        if let Some(blocker) = &standing.blocker {
            return skip(tx, json!({ "reason": "other_active_claim", "existing_claim_slug": blocker.slug })).map(drop);
        }
        let mut payload = naming(&requester);
        payload["notify_auto_claim"] = true.into();
        let logged = standing.advance(tx, Event::Claimed, None, payload)?;
        hand_to(tx, &standing, &requester, &logged)
    })
}

pub fn unclaim(tx: &mut Tx, id: &Id<Delivery>) -> Result<Delivery> {
    let standing = permit(tx, id, Event::Unclaimed)?;
    free(tx, &standing, (Event::Unclaimed, CloseReason::Unclaimed), None)
}

pub fn force_unclaim(tx: &mut Tx, id: &Id<Delivery>, reason: Option<&str>) -> Result<Delivery> {
    let standing = permit(tx, id, Event::ForceUnclaimed)?;
    free(tx, &standing, (Event::ForceUnclaimed, CloseReason::ForceUnclaimed), text::optional_reason(reason)?)
}

pub fn reassign(tx: &mut Tx, id: &Id<Delivery>, user: &Id<User>, reason: Option<&str>) -> Result<Delivery> {
    let standing = permit(tx, id, Event::Reassigned)?;
    let user = access::get_user(tx, &user.key()?)?;
    user.ensure_person("userId")?;
    if standing.hold.as_ref().is_some_and(|hold| hold.subject == user.subject) {
        return Err(Error::conflict("ALREADY_HOLDER", "They hold this claim already. Name someone else."));
    }
    let payload = json!({ "new_assignee_hf_id": user.subject, "new_assignee_login": user.login });
    let logged = standing.advance(tx, Event::Reassigned, text::optional_reason(reason)?, payload)?;
    hand_to(tx, &standing, &user.into_actor(), &logged)?;
    standing.afterwards(tx)
}

/// An owner always bypasses the checklist.
pub fn mark_ready(
    tx: &mut Tx,
    id: &Id<Delivery>,
    checklist: Option<Checklist>,
    (checks, issues): (Option<String>, Option<String>),
) -> Result<Delivery> {
    let standing = permit(tx, id, Event::MarkedReady)?;
    let bypass_used = tx.viewer().may_act(Role::Owner).is_ok();
    let unticked = checklist.unwrap_or_default().unticked();
    if !bypass_used && !unticked.is_empty() {
        let problem = format!("is not complete. Check and tick {}.", unticked.join(", "));
        return Err(Error::invalid("checklist", problem).with("unticked", unticked));
    }
    let comment = |field, text: Option<String>| text::optional(field, text.as_deref(), COMMENT);
    let form = ReadyForm {
        checklist: checklist.filter(|_| !bypass_used),
        comment_checks: comment("commentChecks", checks)?.unwrap_or_default(),
        comment_issues: comment("commentIssues", issues)?.unwrap_or_default(),
        bypass_used,
    };
    let mut payload =
        json!({ "checklist": checklist, "comment_checks": form.comment_checks, "comment_issues": form.comment_issues });
    if bypass_used {
        payload["bypass_used"] = true.into();
    }
    standing.advance(tx, Event::MarkedReady, None, payload)?;
    claims::set_form(tx, standing.slug(), Some(&form))?;
    Ok(standing.delivery)
}

pub fn unmark_ready(tx: &mut Tx, id: &Id<Delivery>) -> Result<Delivery> {
    let standing = permit(tx, id, Event::UnmarkedReady)?;
    standing.advance(tx, Event::UnmarkedReady, None, no_payload())?;
    claims::set_form(tx, standing.slug(), None)?;
    Ok(standing.delivery)
}

pub fn send_back(tx: &mut Tx, id: &Id<Delivery>, reason: &str) -> Result<Delivery> {
    let standing = permit(tx, id, Event::SentBack)?;
    standing.advance(tx, Event::SentBack, Some(text::required_reason(reason)?), no_payload())?;
    claims::set_form(tx, standing.slug(), None)?;
    Ok(standing.delivery)
}

/// What revoking a role returns.
#[derive(SimpleObject)]
#[graphql(name = "RoleRevokePayload")]
pub struct Revocation {
    /// The user, who is now a contributor.
    user: User,
    /// The deliveries that they were reviewing, which are open to claims again.
    unclaimed: Vec<Delivery>,
}

/// Frees every claim of theirs too, marked ready or not.
pub fn revoke_role(tx: &mut Tx, id: &Id<User>, reason: &str) -> Result<Revocation> {
    let (user, unclaimed) = access::revoke_role(tx, id, reason, |tx, user, reason| {
        let held = claims::open_claims_by_user(tx, std::slice::from_ref(&user.subject))?.remove(&user.subject);
        let note = format!("Auto-release: role revoked. {reason}");
        let mut unclaimed = Vec::new();
        for claim in held.unwrap_or_default().iter().rev() {
            let standing = standing(tx, &claim.slug)?;
            // An adopted file may hold a claim that outlived its review. Freeing that would move the state.
            if standing.delivery.current_state() == DeliveryState::UnderReview {
                unclaimed.push(free(tx, &standing, (Event::Unclaimed, CloseReason::Unclaimed), Some(note.clone()))?);
            }
        }
        Ok(unclaimed)
    })?;
    Ok(Revocation { user, unclaimed })
}

fn naming(holder: &Actor) -> Value {
    json!({ "assignee_hf_id": holder.subject, "assignee_login": holder.login })
}

fn hand_to(tx: &mut Tx, standing: &Standing, holder: &Actor, logged: &str) -> Result<()> {
    if standing.hold.is_some() {
        claims::close(tx, standing.slug(), CloseReason::Reassigned, logged)?;
    }
    claims::open(tx, standing.slug(), holder, logged)
}

fn free(tx: &mut Tx, standing: &Standing, how: (Event, CloseReason), reason: Option<String>) -> Result<Delivery> {
    let logged = standing.advance(tx, how.0, reason, no_payload())?;
    claims::close(tx, standing.slug(), how.1, &logged)?;
    standing.afterwards(tx)
}
