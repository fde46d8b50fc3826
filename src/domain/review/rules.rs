//! The transition table. It is pure, so a mutation and its `viewerCan…` field ask the very same question.

use async_graphql::SimpleObject;

use super::cleanup::CleanupStatus;
use crate::{
    base::{Error, Result, text::in_schema},
    domain::{
        capability::Capability,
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
    /// A forced release by automation.
    #[strum(serialize = "claim.force_released")]
    Expired,
    #[strum(serialize = "reciter.content_discarded")]
    ContentDiscarded,
}

#[derive(Clone, Copy)]
enum Who {
    Holding(Capability),
    /// Anyone who is signed in, so that no override can trap a person in a claim.
    SignedIn,
    /// An owner, or an owner's pipeline token.
    Pipeline,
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
    /// The site does not require a service to vouch for this viewer's checklist, or one does.
    Vouched,
    /// It has been aligned, and so has files.
    HasContent,
    /// It is public, or has had its content discarded before.
    Purgeable,
    CleanupFinished,
}

/// The state before and after (`None` for any, and the same), who may, and what else must hold.
struct Rule(Option<DeliveryState>, Option<DeliveryState>, Who, &'static [Need]);

impl Event {
    #[rustfmt::skip]
    fn rule(self) -> Rule {
        use {Capability::*, DeliveryState::*, Need::*, Who::*};
        match self {
            Self::Requested        => Rule(Some(Catalogued),        Some(AwaitingAlignment), Holding(RequestSubmit),            &[Public, NothingPending]),
            Self::RequestReturned  => Rule(Some(AwaitingAlignment), Some(Catalogued),        Holding(RequestRejectSoft),        &[]),
            Self::RequestDiscarded => Rule(Some(AwaitingAlignment), Some(Catalogued),        Holding(RequestRejectHard),        &[]),
            Self::Aligned          => Rule(Some(AwaitingAlignment), Some(AwaitingReview),    Pipeline,                          &[]),
            Self::Claimed          => Rule(Some(AwaitingReview),    Some(UnderReview),       Holding(ClaimAcquire),             &[Public, NoOtherClaim]),
            Self::Unclaimed        => Rule(Some(UnderReview),       Some(AwaitingReview),    SignedIn,                          &[Holder, Unmarked]),
            Self::MarkedReady      => Rule(Some(UnderReview),       None,                    Holding(ClaimMarkReady),           &[Holder, Public, Unmarked, Vouched]),
            Self::UnmarkedReady    => Rule(Some(UnderReview),       None,                    Holding(ClaimUnmarkReady),         &[Holder, Marked]),
            Self::SentBack         => Rule(Some(UnderReview),       None,                    Holding(ReviewSendBack),           &[Marked]),
            Self::ForceUnclaimed   => Rule(Some(UnderReview),       Some(AwaitingReview),    Holding(ClaimForceRelease),        &[]),
            Self::Reassigned       => Rule(Some(UnderReview),       None,                    Holding(ClaimReassign),            &[]),
            Self::Published        => Rule(Some(UnderReview),       Some(Released),          Holding(ReciterPublish),           &[Public, Marked]),
            Self::Regenerated      => Rule(Some(Released),          None,                    Pipeline,                          &[]),
            Self::Unpublished      => Rule(Some(Released),          Some(AwaitingReview),    Holding(ReciterUnpublish),         &[]),
            Self::Unlocked         => Rule(Some(Released),          Some(AwaitingReview),    Holding(ReciterUnlockForRevision), &[]),
            Self::Discarded        => Rule(None,                    None,                    Holding(ReciterDiscard),           &[Public]),
            Self::Undiscarded      => Rule(None,                    None,                    Holding(ReciterUndiscard),         &[Hidden, CleanupFinished]),
            Self::Expired          => Rule(Some(UnderReview),       Some(AwaitingReview),    Pipeline,                          &[Unmarked]),
            Self::ContentDiscarded => Rule(None,                    Some(Catalogued),        Holding(ReciterDiscardContent),    &[Purgeable, HasContent]),
        }
    }

    pub(super) fn name(self) -> &'static str {
        self.into()
    }

    /// The part of the rule that does not depend on a delivery.
    pub(super) fn check_caller(self, viewer: &Viewer) -> Result<()> {
        match self.rule().2 {
            Who::Holding(capability) => viewer.require(capability),
            Who::SignedIn => viewer.may_act(Role::Contributor).map(drop),
            Who::Pipeline => viewer.may_run_pipeline().map(drop),
        }
    }

    pub(super) fn next_state(self, state: DeliveryState) -> DeliveryState {
        self.rule().1.unwrap_or(state)
    }
}

/// The open claim on a delivery.
#[derive(Clone)]
pub(super) struct OpenClaim {
    pub subject: String,
    pub is_marked: bool,
}

/// The claim that keeps someone from taking another.
#[derive(Clone)]
pub(super) struct BlockingClaim {
    pub slug: String,
    pub reciter_name: String,
}

/// All that the rules need to know of one delivery and one viewer.
#[derive(Clone)]
pub struct ReviewContext {
    pub(super) viewer: Viewer,
    pub(super) delivery: Delivery,
    pub(super) reciter_name: String,
    pub(super) open_claim: Option<OpenClaim>,
    pub(super) has_pending_request: bool,
    pub(super) blocking_claim: Option<BlockingClaim>,
    pub(super) needs_voucher: bool,
    /// Loaded for a discarded delivery only.
    pub(super) cleanup: Option<CleanupStatus>,
}

impl ReviewContext {
    pub fn allows(&self, event: Event) -> bool {
        self.check(event).is_ok()
    }

    /// The same, when a trusted service vouches for the viewer's checklist.
    pub fn vouched_for(&self) -> Self {
        Self { needs_voucher: false, ..self.clone() }
    }

    /// Whether the viewer may save segments, which are kept elsewhere.
    pub fn allows_editing(&self) -> bool {
        let is_open = self.delivery.current_state() == DeliveryState::UnderReview && self.meets(Need::Unmarked);
        let is_theirs = self.viewer.holds(Capability::SegmentEditAsAdmin)
            || (self.viewer.holds(Capability::SegmentEdit) && self.meets(Need::Holder));
        self.meets(Need::Public) && (self.viewer.may_act(Role::Owner).is_ok() || (is_open && is_theirs))
    }

    /// Needs are checked in their order, so that only a holder learns from a refusal whether a claim is marked.
    pub(super) fn check(&self, event: Event) -> Result<()> {
        event.check_caller(&self.viewer)?;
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
            Need::NoOtherClaim => self.blocking_claim.is_none(),
            Need::Holder => self.is_held_by_viewer(),
            Need::Marked => self.open_claim.as_ref().is_some_and(|open_claim| open_claim.is_marked),
            Need::Unmarked => !self.meets(Need::Marked),
            Need::Vouched => !self.needs_voucher,
            Need::HasContent => self.delivery.current_state() >= DeliveryState::AwaitingReview,
            Need::Purgeable => self.meets(Need::Public) || self.cleanup.is_some(),
            Need::CleanupFinished => !self.cleanup.is_some_and(CleanupStatus::is_unfinished),
        }
    }

    fn unmet(&self, need: Need) -> Error {
        let conflict = |reason, problem| Error::conflict(reason, format!("\"{}\" {problem}", self.delivery.slug));
        match need {
            Need::Public | Need::Purgeable => conflict("DISCARDED", "is discarded. An owner can undiscard it."),
            Need::Hidden => conflict("NOT_DISCARDED", "is not discarded, so there is nothing to undo."),
            Need::NothingPending => {
                conflict("ALREADY_REQUESTED", "has been requested already. Wait for its alignment.")
            }
            Need::NoOtherClaim => {
                self.blocking_claim.iter().fold(conflict("OTHER_ACTIVE_CLAIM", ""), |error, blocking_claim| {
                    let slug = &blocking_claim.slug;
                    let held = &blocking_claim.reciter_name;
                    let wanted = &self.reciter_name;
                    let message =
                        format!("You are reviewing {held} (\"{slug}\"). Mark it ready or unclaim it to take {wanted}.");
                    Error { message, ..error }.with("blockingSlug", slug.as_str())
                })
            }
            Need::Holder => Error::forbidden("Only the person who holds its claim may do this."),
            Need::Marked => conflict("NOT_MARKED_READY", "is not marked ready. Its reviewer must mark it first."),
            Need::Unmarked => conflict("MARKED_READY", "is marked ready. Unmark it first."),
            Need::Vouched => {
                conflict("VOUCHER_REQUIRED", "must be marked ready through the editor, which checks its segments.")
            }
            Need::HasContent => {
                conflict("WRONG_STATE", "has not been aligned, so it has no content. Use deliveryDiscard.")
                    .with("state", in_schema(self.delivery.current_state()))
            }
            Need::CleanupFinished => {
                conflict("CLEANUP_UNFINISHED", "still has files to be deleted. Wait for its clean-up.")
            }
        }
    }

    fn is_held_by_viewer(&self) -> bool {
        self.open_claim.as_ref().is_some_and(|open_claim| self.viewer.is(&open_claim.subject))
    }

    fn wrong_state(&self, event: Event, needed: DeliveryState) -> Error {
        let slug = &self.delivery.slug;
        let state = self.delivery.current_state();
        let error = match (event, state) {
            (Event::Requested, DeliveryState::AwaitingAlignment) => self.unmet(Need::NothingPending),
            (Event::Claimed, DeliveryState::UnderReview) if self.is_held_by_viewer() => {
                Error::conflict("ALREADY_CLAIMED", format!("You hold the claim on \"{slug}\" already."))
            }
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

/// What the caller's capabilities and token allow at all; `viewerCapabilities` has them one by one. Each delivery, request and user says what applies to it.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct Abilities {
    /// Request an alignment, or submit new audio.
    request: bool,
    /// Claim a delivery.
    claim: bool,
    /// Edit the catalogue.
    edit_catalog: bool,
    /// Read the log and every claim.
    read_private_data: bool,
    /// Grant and revoke MAINTAINER.
    manage_maintainers: bool,
    /// Grant OWNER. Only an owner can also revoke it.
    manage_owners: bool,
    /// Return or discard a request, or decide an intake.
    decide_requests: bool,
    /// Complete alignments, record jobs and probes, and ingest.
    run_pipeline: bool,
}

impl Abilities {
    pub fn of(viewer: &Viewer) -> Self {
        Self {
            request: Event::Requested.check_caller(viewer).is_ok(),
            claim: Event::Claimed.check_caller(viewer).is_ok(),
            edit_catalog: viewer.holds(Capability::CatalogEdit),
            read_private_data: viewer.holds(Capability::ReviewsView),
            manage_maintainers: viewer.holds(Capability::RolesAssignMaintainer),
            manage_owners: viewer.holds(Capability::RolesAssignOwner),
            decide_requests: [Capability::RequestRejectSoft, Capability::RequestRejectHard, Capability::IntakeResolve]
                .into_iter()
                .any(|capability| viewer.holds(capability)),
            run_pipeline: viewer.may_run_pipeline().is_ok(),
        }
    }
}
