//! Who is acting, as of one transaction, and the checks that every feature makes on them.

use std::sync::Arc;

use super::capability::{Capabilities, Capability, Tier};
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

impl Role {
    /// `None` for an owner, whom no override touches.
    pub fn tier(self) -> Option<Tier> {
        match self {
            Self::Contributor => Some(Tier::Contributor),
            Self::Maintainer => Some(Tier::Maintainer),
            Self::Owner => None,
        }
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
/// The jobs that publish releases.
pub const RELEASE_JOB: &str = "SYSTEM_ACTOR";
/// What closes idle claims.
pub const AUTOMATION: &str = "SYSTEM_AUTOMATION";
pub const BOOTSTRAP: &str = "bootstrap";

/// Subjects that no person has. They act as owners, hold no grant, and so never count as one.
const SYNTHETIC: [&str; 6] = [OPERATOR, SYSTEM, RELEASE_JOB, BOOTSTRAP, AUTOMATION, "system_seed"];

pub fn is_synthetic(subject: &str) -> bool {
    SYNTHETIC.contains(&subject)
}

/// A person, with the login and the role that a log row records for them.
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

/// What is left to a token whose scope is for a machine, when its user lacks the role that the scope needs.
const PUBLIC_READS: Capabilities = Capabilities::of(&[Capability::ViewCatalog, Capability::ViewPublicActivity]);

/// What an owner's pipeline token holds besides.
const PIPELINE_WORK: Capabilities = Capabilities::of(&[
    Capability::RequestReview,
    Capability::IntakeProbe,
    Capability::IntakeIngest,
    Capability::ReciterPublish,
    Capability::ReleasePublishHf,
    Capability::ReleaseCutGh,
    Capability::TimestampsViewNonpublicReports,
    Capability::TimestampsResolveReport,
    Capability::TimestampsViewStaleReports,
]);

/// The channels that are for owners only.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct HiddenChannels {
    pub slugs: Vec<String>,
    /// The same list, ready to be bound to a statement.
    pub json: String,
}

/// It holds all that decides what its person may do and see, so two equal viewers get the same answers.
/// The default is nobody, who holds no capability; even an anonymous caller must be identified.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Viewer {
    actor: Option<Actor>,
    scope: Scope,
    is_operator: bool,
    /// What their tier holds, before the scope narrows it.
    granted: Capabilities,
    hidden_channels: Option<Arc<HiddenChannels>>,
}

impl Viewer {
    /// With the role's default capabilities, and no channel hidden.
    pub(super) fn new(actor: Actor, scope: Scope) -> Self {
        let granted = actor.role.tier().map_or(Capabilities::ALL, Capabilities::default_for);
        Self { actor: Some(actor), scope, is_operator: false, granted, hidden_channels: None }
    }

    /// The same person, bound by what the site has set for their tier.
    pub(super) fn restricted(self, granted: Capabilities, hidden_channels: Option<Arc<HiddenChannels>>) -> Self {
        Self { granted, hidden_channels, ..self }
    }

    /// The same person, for a step that follows from something that they were allowed to do.
    pub(super) fn also_holding(&self, capability: Capability) -> Self {
        Self { scope: Scope::Full, granted: self.granted.with(capability, true), ..self.clone() }
    }

    /// The same person, for a step that must also reach rows which they cannot see.
    pub(super) fn unrestricted(&self) -> Self {
        Self { scope: Scope::Full, granted: Capabilities::ALL, hidden_channels: None, ..self.clone() }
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

    /// `None` for an owner.
    pub(super) fn tier(&self) -> Option<Tier> {
        self.actor().map_or(Some(Tier::Anonymous), |actor| actor.role.tier())
    }

    pub(super) fn hidden_channels(&self) -> Option<&Arc<HiddenChannels>> {
        self.hidden_channels.as_ref()
    }

    /// Whether their tier holds it, and their token's scope lets them use it.
    pub fn holds(&self, capability: Capability) -> bool {
        let scope_allows = match self.scope {
            Scope::Full => true,
            Scope::ReadOnly => capability.only_reads(),
            Scope::Pipeline if self.is_pipeline() && PIPELINE_WORK.contains(capability) => true,
            Scope::Pipeline | Scope::Worker => PUBLIC_READS.contains(capability),
        };
        scope_allows && self.granted.contains(capability)
    }

    /// Whether they may read what goes with the capability. A read-only token may, even if it cannot act on it.
    pub fn reads_with(&self, capability: Capability) -> bool {
        self.holds(capability) || (self.scope == Scope::ReadOnly && self.granted.contains(capability))
    }

    /// [`Self::holds`], as a refusal.
    pub fn require(&self, capability: Capability) -> Result<()> {
        if self.holds(capability) {
            return Ok(());
        }
        self.signed_in()?;
        if self.granted.contains(capability) {
            return Err(self.scope_refusal());
        }
        let id = capability.definition().id;
        Err(Error::forbidden(format!("This needs the capability {id}. Ask an owner for it.")).with("capability", id))
    }

    /// [`Self::require`], for a change that is stored in its maker's name.
    pub fn actor_holding(&self, capability: Capability) -> Result<&Actor> {
        self.require(capability)?;
        self.signed_in()
    }

    /// [`Self::reads_with`], as a refusal.
    pub fn require_to_read(&self, capability: Capability) -> Result<()> {
        if self.reads_with(capability) { Ok(()) } else { self.require(capability) }
    }

    pub fn capability_ids(&self) -> Vec<&'static str> {
        let held = Capability::ALL.iter().filter(|capability| self.holds(**capability));
        held.map(|capability| capability.definition().id).collect()
    }

    /// Whether this is a pipeline token whose user is still an owner.
    pub fn is_pipeline(&self) -> bool {
        self.scope == Scope::Pipeline && self.tier().is_none()
    }

    /// Whether the viewer may read what a pipeline works on, such as job ids.
    pub fn sees_pipeline_work(&self) -> bool {
        self.holds(Capability::ReviewsView) || self.is_pipeline()
    }

    /// [`Self::sees_pipeline_work`], as a refusal.
    pub fn may_read_pipeline_work(&self) -> Result<()> {
        if self.is_pipeline() { Ok(()) } else { self.require(Capability::ReviewsView) }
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

    /// `scope_is_allowed` lets a token through that is not of the full scope.
    pub(super) fn holding(&self, role: Role, scope_is_allowed: bool) -> Result<&Actor> {
        let actor = self.signed_in()?;
        if self.scope != Scope::Full && !scope_is_allowed {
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
        self.actor()
            .ok_or_else(|| Error::unauthenticated("You are anonymous. Send a token in the Authorization header."))
    }
}
