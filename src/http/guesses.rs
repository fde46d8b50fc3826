//! Slows down the guessing of tokens.
//!
//! Only the operator's token is chosen by a person, so only it stops working from an address that is over
//! its rate. Users' tokens are too long to guess, and go on working: a neighbour cannot lock them out.

use super::{Services, auth, traffic::Visitor};
use crate::{base::Result, domain::access::Caller};

/// A wrong token to go on with in place of a right guess, so that no route can tell the two apart.
pub fn stand_in(services: &Services, visitor: Visitor, authorization: &str) -> Option<&'static str> {
    let is_barred = services.traffic.failed_authentication.check(visitor).is_err()
        && matches!(auth::bearer(services, authorization), Ok(Caller::Operator));
    is_barred.then_some("Bearer barred")
}

/// `Err` is the answer to give in place of `UNAUTHENTICATED`.
pub fn count_failure(services: &Services, visitor: Visitor) -> Result<()> {
    services.traffic.failed_authentication.spend(visitor)
}
