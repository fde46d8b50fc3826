//! Who is acting, as of one transaction, and the checks that every feature makes on them.

use crate::base::{Error, Result, stored_enum, text::in_schema};

stored_enum! {
    /// What a person may do. Each role includes the ones before it.
    pub enum Role {
        /// Anyone who is signed in.
        Contributor,
        /// Edits the catalogue, oversees reviews and sees private data.
        Maintainer,
        /// Also decides requests, manages owners and may undo what others did.
        Owner,
    }
}

stored_enum! {
    /// How much of its user's rights a token carries.
    #[derive(Default)]
    #[graphql(name = "TokenScope")]
    pub enum Scope {
        /// All that its user may do.
        #[default]
        Full,
        /// All that its user may read, and no mutation.
        ReadOnly,
        /// Only what an alignment pipeline does. It works while its user is an owner.
        Pipeline,
        /// Only leasing media runs and posting their results. It works while its user is a maintainer or an owner.
        Worker,
    }
}

pub const OPERATOR: &str = "operator";
pub const SYSTEM: &str = "system";
pub const BOOTSTRAP: &str = "bootstrap";

/// Subjects that no person has. They act as owners, hold no grant, and so never count as one.
const SYNTHETIC: [&str; 5] = [OPERATOR, SYSTEM, BOOTSTRAP, "SYSTEM_AUTOMATION", "system_seed"];

pub fn is_synthetic(subject: &str) -> bool {
    SYNTHETIC.contains(&subject)
}

/// A person as a log row freezes them.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Actor {
    pub subject: String,
    pub login: Option<String>,
    pub role: Role,
}

impl Actor {
    pub(super) fn synthetic(subject: &'static str) -> Self {
        Self { subject: subject.into(), login: Some(subject.into()), role: Role::Owner }
    }
}

/// The default is anonymous.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Viewer {
    actor: Option<Actor>,
    scope: Scope,
    is_operator: bool,
}

impl Viewer {
    pub(super) fn new(actor: Actor, scope: Scope) -> Self {
        Self { actor: Some(actor), scope, is_operator: false }
    }

    pub(super) fn operator() -> Self {
        Self { is_operator: true, ..Self::new(Actor::synthetic(OPERATOR), Scope::Full) }
    }

    pub fn actor(&self) -> Option<&Actor> {
        self.actor.as_ref()
    }

    pub fn subject(&self) -> Option<String> {
        self.actor().map(|actor| actor.subject.clone())
    }

    pub fn scope(&self) -> Scope {
        self.scope
    }

    /// Whether the viewer is this person, with the right to read what is theirs.
    pub fn is(&self, subject: &str) -> bool {
        self.sees(Role::Contributor) && self.actor().is_some_and(|actor| actor.subject == subject)
    }

    /// Whether the viewer may read what `role` may.
    pub fn sees(&self, role: Role) -> bool {
        matches!(self.scope, Scope::Full | Scope::ReadOnly) && self.actor().is_some_and(|actor| actor.role >= role)
    }

    /// Whether the viewer may read what a pipeline works on: discarded deliveries, requests and job ids.
    pub fn sees_pipeline_work(&self) -> bool {
        self.sees(Role::Maintainer) || (self.scope == Scope::Pipeline && self.may_run_pipeline().is_ok())
    }

    /// [`Self::sees`], as a refusal.
    pub fn may_read(&self, role: Role) -> Result<&Actor> {
        self.holding(role, self.scope == Scope::ReadOnly)
    }

    /// The actor, if the viewer may change what `role` may.
    pub fn may_act(&self, role: Role) -> Result<&Actor> {
        self.holding(role, false)
    }

    /// The actor, if the viewer may do what a pipeline does: an owner, or an owner's pipeline token.
    pub fn may_run_pipeline(&self) -> Result<&Actor> {
        self.holding(Role::Owner, self.scope == Scope::Pipeline)
    }

    pub fn may_operate(&self) -> Result<&Actor> {
        let actor = self.signed_in()?;
        self.is_operator
            .then_some(actor)
            .ok_or_else(|| Error::forbidden("Only the operator may do this. Send the operator's token."))
    }

    /// `scope_fits` lets a token through that is not of the full scope.
    pub(super) fn holding(&self, role: Role, scope_fits: bool) -> Result<&Actor> {
        let actor = self.signed_in()?;
        if self.scope != Scope::Full && !scope_fits {
            return Err(self.scope_refusal());
        }
        if actor.role < role {
            return Err(Error::forbidden(format!("This needs the {role} role. Ask an owner for it.")));
        }
        Ok(actor)
    }

    pub(super) fn scope_refusal(&self) -> Error {
        let scope = in_schema(self.scope);
        Error::forbidden(format!("A token of the scope {scope} may not do this. Use one of the scope FULL."))
    }

    fn signed_in(&self) -> Result<&Actor> {
        self.actor().ok_or_else(|| Error::unauthenticated("Sign in, or send a token in the Authorization header."))
    }
}
