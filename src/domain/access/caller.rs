//! From the credential that a request carries to the viewer of a transaction.

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{SignedIn, tokens, users};
use crate::{
    base::Result,
    domain::{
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

/// Who a request says it is from. What that is worth is decided anew in each transaction.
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
    read.set_viewer(viewer);
    Ok(())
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

/// Runs `step` with all of `actor`'s rights, and logs it in their name. The caller must have been checked.
pub(in crate::domain) fn acting_as<T>(tx: &mut Tx, actor: Actor, step: impl FnOnce(&mut Tx) -> Result<T>) -> Result<T> {
    let caller = tx.set_viewer(Viewer::new(actor, Scope::Full));
    let outcome = enrol_synthetic_viewer(tx).and_then(|()| step(tx));
    tx.set_viewer(caller);
    outcome
}

/// A synthetic actor gets its user row with its first write, since that write's rows refer to it.
fn enrol_synthetic_viewer(tx: &mut Tx) -> Result<()> {
    match tx.viewer().actor().filter(|actor| is_synthetic(&actor.subject)).cloned() {
        Some(actor) => tx.incidentally(|tx| users::insert_if_new(tx, &actor.subject, actor.login.as_deref())),
        None => Ok(()),
    }
}
