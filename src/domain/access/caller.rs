//! From the credential that a request carries to the viewer of a transaction.

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{Policy, SignedIn, tokens, users};
use crate::{
    base::Result,
    domain::{
        capability::{Capability, Tier},
        db::{Read, Tx},
        viewer::{Actor, Scope, Viewer, is_synthetic},
    },
};

/// A secret, in the only form in which it is kept.
#[derive(Clone)]
pub struct SecretHash([u8; 32]);

impl SecretHash {
    pub fn of(secret: &str) -> Self {
        Self(Sha256::digest(secret).into())
    }

    pub(super) fn stored(&self) -> String {
        hex::encode(self.0)
    }
}

/// Who a request says it is from. Each transaction checks the credential and looks the role up again.
#[derive(Clone)]
pub enum Caller {
    Anonymous,
    Operator,
    Token(SecretHash),
    Session(SignedIn),
}

impl Caller {
    pub fn bearer(secret: &str, operator: &SecretHash) -> Self {
        let hash = SecretHash::of(secret);
        if hash.0.ct_eq(&operator.0).into() { Self::Operator } else { Self::Token(hash) }
    }
}

/// Makes the caller the transaction's viewer. A token that is not live is `UNAUTHENTICATED`, never anonymous.
pub fn identify(read: &mut Read, caller: &Caller) -> Result<()> {
    let viewer = match caller {
        Caller::Anonymous => Viewer::default(),
        Caller::Operator => Viewer::operator(),
        Caller::Token(hash) => tokens::bearer_of(read, hash)?,
        Caller::Session(person) => person.viewer(read)?,
    };
    // Nothing in the policy binds an owner.
    let viewer = if viewer.tier().is_some() { Policy::current(read)?.bind(viewer) } else { viewer };
    read.set_viewer(viewer);
    Ok(())
}

/// The viewer that this person would be if they called now.
pub(in crate::domain) fn viewer_for_unchecked(read: &mut Read, subject: &str) -> Result<Viewer> {
    let actor = users::get_unchecked(read, subject)?.into_actor();
    Ok(Policy::current(read)?.bind(Viewer::new(actor, Scope::Full)))
}

/// Proof of who a write ran as.
pub struct Identified(Viewer);

impl Identified {
    /// Reads on as that viewer, without looking the credential up again.
    pub fn resume(&self, read: &mut Read) {
        read.set_viewer(self.0.clone());
    }
}

/// [`identify`], for a transaction that writes.
pub fn identify_writer(tx: &mut Tx, caller: &Caller) -> Result<Identified> {
    identify(tx, caller)?;
    if tx.viewer().scope() == Scope::ReadOnly {
        return Err(tx.viewer().scope_refusal());
    }
    enrol_synthetic_viewer(tx)?;
    if let Caller::Session(person) = caller {
        tx.incidentally(|tx| person.enrol(tx))?;
    }
    Ok(Identified(tx.viewer().clone()))
}

/// Runs `step` with the default rights of `actor`'s role, and logs it in their name.
pub(in crate::domain) fn acting_as_unchecked<T>(
    tx: &mut Tx,
    actor: Actor,
    step: impl FnOnce(&mut Tx) -> Result<T>,
) -> Result<T> {
    with_viewer_unchecked(tx, Viewer::new(actor, Scope::Full), step)
}

/// Runs `step` as `viewer`.
pub(in crate::domain) fn with_viewer_unchecked<T>(
    tx: &mut Tx,
    viewer: Viewer,
    step: impl FnOnce(&mut Tx) -> Result<T>,
) -> Result<T> {
    let caller = tx.set_viewer(viewer);
    let outcome = enrol_synthetic_viewer(tx).and_then(|()| step(tx));
    tx.set_viewer(caller);
    outcome
}

/// A synthetic actor gets its user row with its first write, since that write's rows refer to it.
fn enrol_synthetic_viewer(tx: &mut Tx) -> Result<()> {
    match tx.viewer().actor().filter(|actor| is_synthetic(&actor.subject)).cloned() {
        Some(actor) => tx.incidentally(|tx| users::insert_if_new_unchecked(tx, &actor.subject, actor.login.as_deref())),
        None => Ok(()),
    }
}

/// Every person who holds all these capabilities, as the viewer that they would be.
pub(in crate::domain) fn holders_of_unchecked(read: &mut Read, capabilities: &[Capability]) -> Result<Vec<Viewer>> {
    let policy = Policy::current(read)?;
    let needs_role = !capabilities.iter().all(|capability| policy.allows(Tier::Contributor, *capability));
    let people = users::people_unchecked(read, needs_role)?.into_iter();
    let viewers = people.map(|person| policy.bind(Viewer::new(person.into_actor(), Scope::Full)));
    Ok(viewers.filter(|viewer| capabilities.iter().all(|capability| viewer.holds(*capability))).collect())
}
