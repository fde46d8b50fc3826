//! Slows down the guessing of tokens.
//!
//! Only the operator's token is chosen by a person, so only it stops working from an address that is over
//! its rate. Users' tokens are too long to guess, and go on working: a neighbour cannot lock them out.

use super::{Services, auth, traffic::Visitor};
use crate::{base::Result, domain::access::Caller};

/// If this is the operator's token from an address that has failed too often, returns a wrong token to use instead. A
/// right guess is then answered exactly like a wrong one.
pub fn mask_operator_token(services: &Services, visitor: Visitor, authorization: &str) -> Option<&'static str> {
    let is_barred = services.traffic.failed_authentication.check(visitor).is_err()
        && matches!(auth::bearer(services, authorization), Ok(Caller::Operator));
    is_barred.then_some("Bearer barred")
}

/// `Err` is the answer to give in place of `UNAUTHENTICATED`.
pub fn count_failure(services: &Services, visitor: Visitor) -> Result<()> {
    services.traffic.failed_authentication.spend(visitor)
}
