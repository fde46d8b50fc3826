//! A delivery's way from request to publication. [`rules`] alone decides what may happen, and a state
//! changes only together with its log row. A delivery has an open claim exactly when it is under review.

mod alignment;
mod claim_edits;
mod claims;
mod history;
mod ingest;
mod intake;
mod intake_source;
mod lifecycle;
mod people;
mod problems;
mod proposals;
mod publishing;
mod request_queue;
mod requests;
mod rules;
mod standing;

pub use alignment::{RequestInput, complete_alignment, discard_request, request_alignment, return_request};
pub use claim_edits::{
    Revocation, claim, force_unclaim, mark_ready, reassign, revoke_role, send_back, unclaim, unmark_ready,
};
pub use claims::{
    Checklist, Claim, CloseReason, ReadyForm, blocking_claims_by_user, claim_by_id, claims_by_delivery, claims_by_user,
    open_claims_by_delivery, open_claims_by_user,
};
pub use history::{BucketEntry, SendBack, bucket_history_by_delivery, notes_by_claim};
pub use ingest::{IngestInput, Ingested, ingest, may_ingest};
pub use intake::{
    IntakeInput, Submitted, accept_intake, discard_intake, may_decide_intake, record_probe, return_intake,
    submit_intake,
};
pub use intake_source::ProbeResult;
pub use lifecycle::{Revision, discard, records_by_delivery, undiscard};
pub use people::{UserFilter, UserOrder, UserStats, people, stats_by_user};
pub use publishing::{complete_job, publish, record_job, unlock, unpublish};
pub use request_queue::{
    Request, RequestCounts, RequestFilter, impact_by_request, pending_requests_by_delivery, request, request_counts,
    requests, requests_by_user,
};
pub use requests::{RequestKind, RequestStatus};
pub use rules::{Abilities, Event, Standing};
pub use standing::standings_by_delivery;
