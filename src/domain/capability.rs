//! The things that a person may be allowed to do, and who is by default. The ids are the Python service's. Some are
//! checked only by other services, which read them from `viewerCapabilities`.

use crate::base::{Error, Result, stored_enum, text};

stored_enum! {
    /// A kind of caller whose capabilities an owner can set. Owners are none, since they hold every capability.
    pub enum Tier {
        /// Anyone who is not signed in.
        Anonymous,
        /// Anyone who is signed in and holds no role.
        Contributor,
        /// A maintainer.
        Maintainer,
    }
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::Anonymous, Self::Contributor, Self::Maintainer];
}

/// The lowest kind of caller that holds a capability by default.
#[derive(Clone, Copy, PartialEq, Eq)]
enum HeldFrom {
    Anonymous,
    Contributor,
    Maintainer,
    Owner,
}

/// Whether using a capability changes anything, which decides whether a read-only token holds it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Read,
    Write,
}

pub struct Definition {
    pub id: &'static str,
    pub group: &'static str,
    pub label: &'static str,
    pub description: &'static str,
    held_from: HeldFrom,
    effect: Effect,
}

macro_rules! capabilities {
    ($($group:literal { $($name:ident = $id:literal, $from:ident, $effect:ident, $label:literal, $text:literal;)+ })+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Capability {
            $($($name,)+)+
        }

        impl Capability {
            pub const ALL: &[Self] = &[$($(Self::$name,)+)+];
        }

        const DEFINITIONS: &[Definition] = &[$($(Definition {
            id: $id,
            group: $group,
            label: $label,
            description: $text,
            held_from: HeldFrom::$from,
            effect: Effect::$effect,
        },)+)+];
    };
}

capabilities! {
    "Viewing" {
        ViewCatalog = "view.catalog", Anonymous, Read,
            "See the catalogue", "Reciters, deliveries, their reports and their news. Without it the site is empty.";
        ViewPublicActivity = "view.public_activity", Anonymous, Read,
            "See the activity feed", "The cards that tell of public deliveries.";
        IdentitySeeActor = "identity.see_actor", Owner, Read,
            "See who acted", "The people behind activity cards and requests.";
        ActivityDelete = "activity.delete", Owner, Write,
            "Hide activity cards", "Hide a card, list the hidden ones and bring one back.";
    }
    "Catalogue" {
        CatalogAdd = "catalog.add", Maintainer, Write,
            "Add to the catalogue", "Reciters, deliveries, vocabulary and aliases.";
        CatalogEdit = "catalog.edit", Maintainer, Write,
            "Edit the catalogue", "Also read its notes, its aliases and who added each delivery.";
    }
    "Requests" {
        RequestSubmit = "request.submit", Contributor, Write,
            "Submit requests", "Ask for an alignment, or offer new audio.";
        RequestReview = "request.review", Maintainer, Read,
            "Read the request queue", "Every request, and the discarded deliveries.";
        RequestRejectSoft = "request.reject_soft", Owner, Write,
            "Return a request", "Hand back a request for an alignment.";
        RequestRejectHard = "request.reject_hard", Owner, Write,
            "Discard a request", "Refuse a request for an alignment, and discard its delivery.";
        IntakeProbe = "intake.probe", Owner, Write,
            "Probe an intake", "Record what was found at its addresses.";
        IntakeResolve = "intake.resolve", Owner, Write,
            "Decide an intake", "Accept, return or discard it.";
        IntakeIngest = "intake.ingest", Owner, Write,
            "Ingest an intake", "Add its delivery to the catalogue.";
        IntakeAlign = "intake.align", Maintainer, Write,
            "Launch an alignment", "Checked by the service that launches jobs.";
        IntakeAlignUnlimited = "intake.align_unlimited", Owner, Write,
            "Launch alignments without limit", "Checked by the service that launches jobs.";
    }
    "Reviews" {
        ClaimAcquire = "claim.acquire", Contributor, Write,
            "Claim a delivery", "Take one that awaits review.";
        ClaimMarkReady = "claim.mark_ready", Contributor, Write,
            "Mark ready", "Hand in one's own review.";
        ClaimUnmarkReady = "claim.unmark_ready", Contributor, Write,
            "Unmark ready", "Take back one's own review.";
        ClaimMarkReadySkipGates = "claim.mark_ready_skip_gates", Owner, Write,
            "Skip the checklist", "Mark ready without ticking it.";
        ClaimForceRelease = "claim.force_release", Owner, Write,
            "Take a claim away", "Close anyone's claim.";
        ClaimReassign = "claim.reassign", Owner, Write,
            "Reassign a claim", "Give a review to someone else.";
        ReviewSendBack = "review.send_back", Maintainer, Write,
            "Send a review back", "Return work that was marked ready.";
        ReviewsView = "reviews.view", Maintainer, Read,
            "Oversee reviews", "Every claim and form, the log, the release ledger and the discarded deliveries.";
        ReviewsGenerateTimestamps = "reviews.generate_timestamps", Maintainer, Write,
            "Launch a timestamps job", "Checked by the service that launches jobs.";
    }
    "Publishing" {
        ReciterPublish = "reciter.publish", Maintainer, Write,
            "Publish", "Release a delivery that is marked ready.";
        ReciterUnpublish = "reciter.unpublish", Maintainer, Write,
            "Unpublish", "Take a released delivery back to review.";
        ReciterUnlockForRevision = "reciter.unlock_for_revision", Maintainer, Write,
            "Unlock for revision", "Reopen a released delivery.";
        ReciterSetQualityStatus = "reciter.set_quality_status", Maintainer, Write,
            "Rate quality", "Set or clear a delivery's rating.";
        ReciterDiscard = "reciter.discard", Maintainer, Write,
            "Discard", "Hide a delivery, and keep its files.";
        ReciterDiscardContent = "reciter.discard_content", Owner, Write,
            "Discard content", "Hide a delivery, and have its files deleted.";
        ReciterUndiscard = "reciter.undiscard", Owner, Write,
            "Undiscard", "See the discarded deliveries, and make one public again.";
        ReleasePublishHf = "release.publish_hf", Maintainer, Write,
            "Publish to the dataset", "Checked by the service that launches jobs.";
        ReleaseCutGh = "release.cut_gh", Owner, Write,
            "Cut a release", "Preview the next GitHub release. The service that launches jobs checks it too.";
        ReleaseManageAutomation = "release.manage_automation", Owner, Write,
            "Manage automation", "Checked by the service that launches jobs.";
    }
    "Timestamps" {
        TimestampsReport = "timestamps.report", Anonymous, Write,
            "File reports", "Report a fault in the timestamps.";
        TimestampsViewNonpublicReports = "timestamps.view_nonpublic_reports", Maintainer, Read,
            "See private reports", "Other people's reports on tajweed and phonemes.";
        TimestampsResolveReport = "timestamps.resolve_report", Owner, Write,
            "Resolve reports", "Close a report, or all those on a word.";
        TimestampsViewStaleReports = "timestamps.view_stale_reports", Owner, Read,
            "Find stale reports", "Filter reports by whether they are stale.";
        TimestampsSeeReporterIdentity = "timestamps.see_reporter_identity", Owner, Read,
            "See who reported", "The author of a report.";
        TimestampsViewValidation = "timestamps.view_validation", Maintainer, Read,
            "See validation results", "Checked by the service that holds the files.";
        TimestampsViewUnreleased = "timestamps.view_unreleased", Owner, Read,
            "See unreleased timestamps", "Checked by the service that holds the files.";
        TimestampsUnlimitedAccess = "timestamps.unlimited_access", Owner, Read,
            "Download without limit", "Checked by the service that holds the files.";
    }
    "Editor" {
        SegmentEdit = "segment.edit", Contributor, Write,
            "Edit segments", "While holding the delivery's claim.";
        SegmentEditAsAdmin = "segment.edit_as_admin", Maintainer, Write,
            "Edit anyone's segments", "While the delivery is under review and not marked ready.";
        SegmentsConfirmBasmalaVoice = "segments.confirm_basmala_voice", Maintainer, Write,
            "Confirm a Basmala's voice", "Record whose voice recites it.";
        SegmentsViewBoundaryReview = "segments.view_boundary_review", Maintainer, Read,
            "See the boundary review", "Checked by the editor.";
        SegmentsSeeFlaggerIdentity = "segments.see_flagger_identity", Maintainer, Read,
            "See who flagged", "Checked by the editor.";
        SegmentsDeleteFlag = "segments.delete_flag", Owner, Write,
            "Delete flags", "Checked by the editor.";
        SamplesManage = "samples.manage", Maintainer, Write,
            "Manage samples", "Checked by the editor.";
    }
    "Notifications" {
        NotificationsReceiveReviewAlerts = "notifications.receive_review_alerts", Owner, Read,
            "Receive review alerts", "Cards on new requests, reports, commented reviews and releases.";
        NotificationsReceiveIntegrityAlerts = "notifications.receive_integrity_alerts", Owner, Read,
            "Receive integrity alerts", "Cards on files that are missing.";
        AnnouncementsSend = "announcements.send", Owner, Write,
            "Make announcements", "Create, list and revoke them.";
        NotifyEmailSubscriptions = "notify.email_subscriptions", Anonymous, Write,
            "Subscribe by email", "Checked by the service that sends email.";
        NotifyOwnerRequestEmails = "notify.owner_request_emails", Owner, Read,
            "Receive emails on requests", "Checked by the service that sends email.";
    }
    "People" {
        UserLookup = "user.lookup", Maintainer, Read,
            "Look a user up", "Find one by their subject or id.";
        UsersView = "users.view", Maintainer, Read,
            "See all users", "List them, with their roles and what they have done.";
        RolesAssignMaintainer = "roles.assign_maintainer", Maintainer, Write,
            "Manage maintainers", "Grant, change and revoke that role.";
        RolesAssignOwner = "roles.assign_owner", Owner, Write,
            "Make owners", "Grant that role. Only an owner can change an owner's.";
        ManagePermissions = "manage_permissions", Owner, Write,
            "Manage permissions", "Read and set this matrix, and keep a channel for owners.";
    }
}

impl Capability {
    pub fn with_id(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|capability| capability.definition().id == id)
    }

    /// For an id that a caller sent as `capability`.
    pub fn known(id: &str) -> Result<Self> {
        Self::with_id(id).ok_or_else(|| {
            let problem = format!("{} is not known. Use an id that `capabilities` lists.", text::excerpt(id));
            Error::invalid("capability", problem)
        })
    }

    pub const fn definition(self) -> &'static Definition {
        &DEFINITIONS[self as usize]
    }

    pub fn only_reads(self) -> bool {
        self.definition().effect == Effect::Read
    }

    /// Whether the tier can hold it at all. A stored override counts only where it can.
    pub fn applies_to(self, tier: Tier) -> bool {
        match (self, tier) {
            (Self::ManagePermissions, _) => false,
            // Anyone can become a contributor by signing in, and could then make themselves an owner.
            (Self::RolesAssignOwner, Tier::Contributor) => false,
            (_, Tier::Anonymous) => self.definition().held_from == HeldFrom::Anonymous,
            _ => true,
        }
    }
}

/// A set of capabilities, one bit for each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Capabilities(u128);

impl Capabilities {
    pub const ALL: Self = Self(u128::MAX);

    pub const fn of(capabilities: &[Capability]) -> Self {
        match capabilities {
            [] => Self(0),
            [first, rest @ ..] => Self::of(rest).with(*first, true),
        }
    }

    pub fn default_for(tier: Tier) -> Self {
        const DEFAULTS: [Capabilities; 3] = [
            Capabilities::held_by_default(HeldFrom::Anonymous),
            Capabilities::held_by_default(HeldFrom::Contributor),
            Capabilities::held_by_default(HeldFrom::Maintainer),
        ];
        DEFAULTS[tier as usize]
    }

    const fn held_by_default(holder: HeldFrom) -> Self {
        let mut set = Self(0);
        let mut index = 0;
        while index < DEFINITIONS.len() {
            set = set.with(Capability::ALL[index], DEFINITIONS[index].held_from as u8 <= holder as u8);
            index += 1;
        }
        set
    }

    pub const fn with(self, capability: Capability, is_held: bool) -> Self {
        let bit = 1 << capability as u32;
        Self(if is_held { self.0 | bit } else { self.0 & !bit })
    }

    pub fn contains(self, capability: Capability) -> bool {
        self.0 & (1 << capability as u32) != 0
    }
}
