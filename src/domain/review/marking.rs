//! Handing a review in.
//!
//! Whether a review is complete depends on its segments, which another service holds. A reviewer who calls directly
//! must therefore tick every box. That service can instead call for them and vouch for a checklist that leaves out the
//! boxes which do not apply, and a site can require that it does.

use serde_json::json;

use super::{
    Checklist, Event, ReadyForm, ReviewContext, claims,
    context::{authorize, load_context},
    jobs, notices,
};
use crate::{
    base::{Error, Id, Result, text},
    domain::{
        access::{self, User, with_viewer_unchecked},
        capability::Capability,
        catalog::Delivery,
        db::Tx,
    },
};

const LONGEST_COMMENT: usize = 4000;

/// What a reviewer filled in.
pub struct ReadyInput {
    pub checklist: Option<Checklist>,
    pub comment_checks: Option<String>,
    pub comment_issues: Option<String>,
}

/// Whoever may skip the checklist always does.
pub fn mark_ready(tx: &mut Tx, id: &Id<Delivery>, input: ReadyInput) -> Result<Delivery> {
    let context = authorize(tx, id, Event::MarkedReady)?;
    let bypass_used = tx.viewer().holds(Capability::ClaimMarkReadySkipGates);
    let unticked = input.checklist.unwrap_or_default().unticked();
    if !bypass_used && !unticked.is_empty() {
        let problem = format!("is not complete. Check and tick {}.", unticked.join(", "));
        return Err(Error::invalid("checklist", problem).with("unticked", unticked));
    }
    hand_in(tx, context, input, bypass_used, None)
}

/// Marks it in the reviewer's name, if all else would let them do so themselves.
pub fn mark_ready_for(tx: &mut Tx, id: &Id<Delivery>, reviewer: &Id<User>, input: ReadyInput) -> Result<Delivery> {
    let voucher = tx.viewer().may_run_pipeline()?.subject.clone();
    let reviewer = access::viewer_for_unchecked(tx, &reviewer.key()?)?;
    with_viewer_unchecked(tx, reviewer, |tx| {
        let context = load_context(tx, &id.key()?)?.vouched_for();
        context.check(Event::MarkedReady)?;
        hand_in(tx, context, input, false, Some(voucher))
    })
}

fn hand_in(
    tx: &mut Tx,
    context: ReviewContext,
    input: ReadyInput,
    bypass_used: bool,
    voucher: Option<String>,
) -> Result<Delivery> {
    let comment = |field, text: Option<String>| text::optional(field, text.as_deref(), LONGEST_COMMENT);
    let form = ReadyForm {
        checklist: input.checklist.filter(|_| !bypass_used),
        comment_checks: comment("commentChecks", input.comment_checks)?.unwrap_or_default(),
        comment_issues: comment("commentIssues", input.comment_issues)?.unwrap_or_default(),
        bypass_used,
    };
    let mut payload = json!({ "checklist": input.checklist, "comment_checks": form.comment_checks, "comment_issues": form.comment_issues });
    if bypass_used {
        payload["bypass_used"] = true.into();
    }
    if let Some(voucher) = voucher {
        payload["vouched_by"] = voucher.into();
    }
    let log_row_id = context.record_event(tx, Event::MarkedReady, None, payload)?;
    claims::set_form_unchecked(tx, context.slug(), Some(&form))?;
    jobs::outdate_all_unchecked(tx, context.slug())?;
    notices::marked_ready(tx, &context, &log_row_id, &form)?;
    Ok(context.delivery)
}
