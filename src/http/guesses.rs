//! Slows down the guessing of tokens.
//!
//! Only the operator's token is chosen by a person, so only it is turned away unchecked from an address that is over
//! its rate. Users' tokens are too long to guess, and go on working: a neighbour cannot lock them out.

use super::{Services, auth, traffic::Visitor};
use crate::{base::Result, domain::access::Caller};

pub fn admit(services: &Services, visitor: Visitor, authorization: &str) -> Result<()> {
    match services.traffic.failed_authentication.check(visitor) {
        Err(refusal) if matches!(auth::bearer(services, authorization), Ok(Caller::Operator)) => Err(refusal),
        _ => Ok(()),
    }
}

/// `Err` is the answer to give in place of `UNAUTHENTICATED`.
pub fn count_failure(services: &Services, visitor: Visitor) -> Result<()> {
    services.traffic.failed_authentication.spend(visitor)
}
