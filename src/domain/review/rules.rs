//! The transition table. It is pure, so a mutation and its `viewerCan…` field ask the very same question.

use async_graphql::SimpleObject;

use crate::{
    base::{Error, Result, text::in_schema},
    domain::{
        catalog::{Delivery, DeliveryState, Visibility},
        viewer::{Role, Viewer},
    },
};

/// Something that happens to a delivery. As text, it is the name in the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Event {
    #[strum(serialize = "reciter.requested")]
    Requested,
    #[strum(serialize = "reciter.request_rejected_soft")]
    RequestReturned,
    #[strum(serialize = "reciter.request_rejected_hard")]
    RequestDiscarded,
    #[strum(serialize = "reciter.alignment_completed")]
    Aligned,
    #[strum(serialize = "reciter.claimed")]
    Claimed,
    #[strum(serialize = "reciter.released")]
    Unclaimed,
    #[strum(serialize = "reciter.marked_ready")]
    MarkedReady,
    #[strum(serialize = "reciter.unmarked_ready")]
    UnmarkedReady,
    #[strum(serialize = "reciter.merge_rejected")]
    SentBack,
    #[strum(serialize = "reciter.published")]
    Published,
    #[strum(serialize = "reciter.ts_regenerated")]
    Regenerated,
    #[strum(serialize = "reciter.unpublished")]
    Unpublished,
    #[strum(serialize = "admin.unlocked_for_revision")]
    Unlocked,
    #[strum(serialize = "reciter.discarded")]
    Discarded,
    #[strum(serialize = "reciter.undiscarded")]
    Undiscarded,
    #[strum(serialize = "claim.force_released")]
    ForceUnclaimed,
    #[strum(serialize = "claim.reassigned")]
    Reassigned,
}

#[derive(Clone, Copy)]
enum Who {
    AtLeast(Role),
    /// A pipeline token, or a person of at least this role.
    PipelineOr(Role),
}

#[derive(Clone, Copy)]
enum Need {
    Public,
    Hidden,
    NothingPending,
    /// The one-claim rule.
    NoOtherClaim,
    Holder,
    Marked,
    Unmarked,
}

/// The state before and after (`None` for any, and the same), who may, and what else must hold.
struct Rule(Option<DeliveryState>, Option<DeliveryState>, Who, &'static [Need]);

impl Event {
    #[rustfmt::skip]
    fn rule(self) -> Rule {
        use {DeliveryState::*, Need::*, Role::*, Who::*};
        match self {
            Self::Requested        => Rule(Some(Catalogued),        Some(AwaitingAlignment), AtLeast(Contributor),   &[Public, NothingPending]),
            Self::RequestReturned  => Rule(Some(AwaitingAlignment), Some(Catalogued),        AtLeast(Owner),         &[]),
            Self::RequestDiscarded => Rule(Some(AwaitingAlignment), Some(Catalogued),        AtLeast(Owner),         &[]),
            Self::Aligned          => Rule(Some(AwaitingAlignment), Some(AwaitingReview),    PipelineOr(Owner),      &[]),
            Self::Claimed          => Rule(Some(AwaitingReview),    Some(UnderReview),       AtLeast(Contributor),   &[Public, NoOtherClaim]),
            Self::Unclaimed        => Rule(Some(UnderReview),       Some(AwaitingReview),    AtLeast(Contributor),   &[Holder, Unmarked]),
            Self::MarkedReady      => Rule(Some(UnderReview),       None,                    AtLeast(Contributor),   &[Holder, Public, Unmarked]),
            Self::UnmarkedReady    => Rule(Some(UnderReview),       None,                    AtLeast(Contributor),   &[Holder, Marked]),
            Self::SentBack         => Rule(Some(UnderReview),       None,                    AtLeast(Maintainer),    &[Marked]),
            Self::ForceUnclaimed   => Rule(Some(UnderReview),       Some(AwaitingReview),    AtLeast(Owner),         &[]),
            Self::Reassigned       => Rule(Some(UnderReview),       None,                    AtLeast(Owner),         &[]),
            Self::Published        => Rule(Some(UnderReview),       Some(Released),          PipelineOr(Maintainer), &[Public, Marked]),
            Self::Regenerated      => Rule(Some(Released),          None,                    PipelineOr(Owner),      &[]),
            Self::Unpublished      => Rule(Some(Released),          Some(AwaitingReview),    AtLeast(Maintainer),    &[]),
            Self::Unlocked         => Rule(Some(Released),          Some(AwaitingReview),    AtLeast(Maintainer),    &[]),
            Self::Discarded        => Rule(None,                    None,                    AtLeast(Maintainer),    &[Public]),
            Self::Undiscarded      => Rule(None,                    None,                    AtLeast(Owner),         &[Hidden]),
        }
    }

    pub(super) fn name(self) -> &'static str {
        self.into()
    }

    /// The part of the rule that does not depend on a delivery.
    pub(super) fn admits(self, viewer: &Viewer) -> Result<()> {
        match self.rule().2 {
            Who::AtLeast(role) => viewer.may_act(role),
            Who::PipelineOr(role) => viewer.may_act(role).or_else(|refusal| viewer.may_run_pipeline().or(Err(refusal))),
        }
        .map(drop)
    }

    pub(super) fn leads_from(self, state: DeliveryState) -> DeliveryState {
        self.rule().1.unwrap_or(state)
    }
}

/// The open claim on a delivery.
pub(super) struct Hold {
    pub subject: String,
    pub is_marked: bool,
}

/// The claim that keeps someone from taking another.
#[derive(Clone)]
pub(super) struct Blocker {
    pub slug: String,
    pub reciter_name: String,
}

/// All that the rules need to know of one delivery and one viewer.
pub struct Standing {
    pub(super) viewer: Viewer,
    pub(super) delivery: Delivery,
    pub(super) reciter_name: String,
    pub(super) hold: Option<Hold>,
    pub(super) has_pending_request: bool,
    pub(super) blocker: Option<Blocker>,
}

impl Standing {
    pub fn allows(&self, event: Event) -> bool {
        self.check(event).is_ok()
    }

    /// Whether the viewer may save segments, which are kept elsewhere.
    pub fn allows_editing(&self) -> bool {
        let is_open = self.delivery.current_state() == DeliveryState::UnderReview && self.meets(Need::Unmarked);
        let is = |role| self.viewer.may_act(role).is_ok();
        let is_theirs = is(Role::Maintainer) || (is(Role::Contributor) && self.meets(Need::Holder));
        self.meets(Need::Public) && (is(Role::Owner) || (is_open && is_theirs))
    }

    /// Needs are checked in their order, so that only a holder learns from a refusal whether a claim is marked.
    pub(super) fn check(&self, event: Event) -> Result<()> {
        event.admits(&self.viewer)?;
        let Rule(from, _, _, needs) = event.rule();
        if let Some(from) = from.filter(|from| *from != self.delivery.current_state()) {
            return Err(self.wrong_state(event, from));
        }
        needs.iter().find(|need| !self.meets(**need)).map_or(Ok(()), |need| Err(self.unmet(*need)))
    }

    fn meets(&self, need: Need) -> bool {
        match need {
            Need::Public => self.delivery.current_visibility() == Visibility::Public,
            Need::Hidden => !self.meets(Need::Public),
            Need::NothingPending => !self.has_pending_request,
            Need::NoOtherClaim => self.blocker.is_none(),
            Need::Holder => self.hold.as_ref().is_some_and(|hold| self.viewer.is(&hold.subject)),
            Need::Marked => self.hold.as_ref().is_some_and(|hold| hold.is_marked),
            Need::Unmarked => !self.meets(Need::Marked),
        }
    }

    fn unmet(&self, need: Need) -> Error {
        let conflict = |reason, problem| Error::conflict(reason, format!("\"{}\" {problem}", self.delivery.slug));
        match need {
            Need::Public => conflict("DISCARDED", "is discarded. An owner can undiscard it."),
            Need::Hidden => conflict("NOT_DISCARDED", "is not discarded, so there is nothing to undo."),
            Need::NothingPending => {
                conflict("ALREADY_REQUESTED", "has been requested already. Wait for its alignment.")
            }
            Need::NoOtherClaim => self.blocker.iter().fold(conflict("OTHER_ACTIVE_CLAIM", ""), |error, blocker| {
                let (slug, held, wanted) = (&blocker.slug, &blocker.reciter_name, &self.reciter_name);
                let message =
                    format!("You are reviewing {held} (\"{slug}\"). Mark it ready or unclaim it to take {wanted}.");
                Error { message, ..error }.with("blockingSlug", slug.as_str())
            }),
            Need::Holder => Error::forbidden("Only the person who holds its claim may do this."),
            Need::Marked => conflict("NOT_MARKED_READY", "is not marked ready. Its reviewer must mark it first."),
            Need::Unmarked => conflict("MARKED_READY", "is marked ready. Unmark it first."),
        }
    }

    fn wrong_state(&self, event: Event, needed: DeliveryState) -> Error {
        let (slug, state) = (&self.delivery.slug, self.delivery.current_state());
        let error = match (event, state) {
            (Event::Requested, DeliveryState::AwaitingAlignment) => self.unmet(Need::NothingPending),
            (Event::Claimed, DeliveryState::UnderReview) => {
                Error::conflict("ALREADY_CLAIMED", format!("\"{slug}\" has been claimed already. Choose another."))
            }
            _ => {
                let message =
                    format!("\"{slug}\" is {}, and this needs it to be {}.", in_schema(state), in_schema(needed));
                Error::conflict("WRONG_STATE", message)
            }
        };
        error.with("state", in_schema(state))
    }
}

/// What the caller's role and token allow at all. Each delivery, request and user says what applies to it.
#[derive(SimpleObject)]
pub struct Abilities {
    /// Request an alignment, or submit new audio.
    request: bool,
    /// Claim a delivery.
    claim: bool,
    /// Add to the catalogue and edit it.
    edit_catalog: bool,
    /// Read the log, the users, the requests and every claim.
    read_private_data: bool,
    /// Grant and revoke MAINTAINER.
    manage_maintainers: bool,
    /// Grant and revoke OWNER.
    manage_owners: bool,
    /// Accept, return and discard requests.
    decide_requests: bool,
    /// Complete alignments, record jobs and probes, and ingest.
    run_pipeline: bool,
}

impl Abilities {
    pub fn of(viewer: &Viewer) -> Self {
        Self {
            request: Event::Requested.admits(viewer).is_ok(),
            claim: Event::Claimed.admits(viewer).is_ok(),
            edit_catalog: viewer.may_act(Role::Maintainer).is_ok(),
            read_private_data: viewer.sees(Role::Maintainer),
            manage_maintainers: viewer.may_act(Role::Maintainer).is_ok(),
            manage_owners: viewer.may_act(Role::Owner).is_ok(),
            decide_requests: Event::RequestReturned.admits(viewer).is_ok(),
            run_pipeline: viewer.may_run_pipeline().is_ok(),
        }
    }
}
