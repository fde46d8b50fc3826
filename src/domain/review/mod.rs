//! A delivery's way from request to publication. [`rules`] alone decides what may happen, and a state
//! changes only together with its log row. A delivery has an open claim exactly when it is under review.

mod alignment;
mod basmala;
mod claim_edits;
mod claims;
mod cleanup;
mod content_discard;
mod context;
mod history;
mod ingest;
mod intake;
mod intake_source;
mod jobs;
mod layout;
mod lifecycle;
mod marking;
mod notices;
mod people;
mod problems;
mod proposals;
mod publishing;
mod quality;
mod request_queue;
mod requests;
mod rules;
mod settings;

pub use alignment::{RequestInput, complete_alignment, discard_request, request_alignment, return_request};
pub use basmala::{VoiceVerdictInput, confirm_voice};
pub use claim_edits::{
    Revocation, claim, expire_claim, force_unclaim, reassign, revoke_role, send_back, unclaim, unmark_ready,
};
pub use claims::{
    Checklist, Claim, CloseReason, ReadyForm, blocking_claims_by_user, claim_by_id, claims_by_delivery, claims_by_user,
    is_marked_ready_unchecked, open_claims_by_delivery, open_claims_by_user,
};
pub use cleanup::{ContentCleanup, cleanups_by_delivery, record_cleanup, unfinished_cleanups};
pub use content_discard::discard_content;
pub use context::contexts_by_delivery;
pub use history::{
    BucketEntry, SendBack, aligned_at_by_delivery_unchecked, bucket_history_by_delivery_unchecked, notes_by_claim,
};
pub use ingest::{IngestInput, Ingested, ingest, may_ingest};
pub use intake::{
    IntakeInput, Submitted, accept_intake, discard_intake, may_decide_intake, may_refuse_intake, record_plan,
    record_probe, return_intake, submit_intake,
};
pub use intake_source::ProbeResult;
pub use jobs::JobOutcome;
pub use lifecycle::{Revision, discard, lifecycle_details_by_delivery, undiscard};
pub use marking::{ReadyInput, mark_ready, mark_ready_for};
pub use people::{UserFilter, UserOrder, UserStats, people, stats_by_user};
pub use publishing::{complete_job, publish, record_job, unlock, unpublish};
pub use quality::{QualityStatus, quality_by_delivery_unchecked, set_quality};
pub use request_queue::{
    Request, RequestCounts, RequestFilter, impact_by_request, pending_requests_by_delivery,
    reciter_names_by_requested_delivery_unchecked, request, request_counts, requests, requests_by_user,
};
pub use requests::{RequestKind, RequestStatus};
pub use rules::{Abilities, Event, ReviewContext};
pub use settings::{ReviewSettings, ReviewSettingsPatch, review_settings, update_review_settings};
