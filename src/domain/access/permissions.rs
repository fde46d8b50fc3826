//! The matrix of capabilities and tiers, which owners read and set.

use async_graphql::SimpleObject;
use diesel::prelude::*;
use serde_json::json;

use super::Policy;
use crate::{
    base::{Error, Result},
    domain::{
        audit::Entry,
        capability::{Capabilities, Capability, Tier},
        db::{Read, Tx, schema::permission_overrides},
    },
};

/// Something that a caller may be allowed to do. Owners hold every one.
#[derive(SimpleObject)]
#[graphql(name = "Capability", crate = "crate::base::engine")]
pub struct MatrixRow {
    /// Its permanent name, such as `claim.reassign`.
    id: &'static str,
    /// The heading to list it under.
    group: &'static str,
    /// Its name for people.
    label: &'static str,
    /// What it allows.
    description: &'static str,
    /// How it stands for each tier, from the lowest.
    tiers: Vec<CapabilityTier>,
}

/// How one capability stands for one tier. Tiers do not inherit from each other.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct CapabilityTier {
    /// The tier.
    tier: Tier,
    /// Whether this tier can hold it at all, and so whether capabilitySet takes the pair.
    applies: bool,
    /// Whether this tier holds it now.
    allowed: bool,
    /// True unless an override is stored.
    is_default: bool,
}

impl MatrixRow {
    fn of(capability: Capability, policy: &Policy) -> Self {
        let definition = capability.definition();
        let cell = |tier| CapabilityTier {
            tier,
            applies: capability.applies_to(tier),
            allowed: policy.allows(tier, capability),
            is_default: !policy.is_overridden(tier, capability),
        };
        Self {
            id: definition.id,
            group: definition.group,
            label: definition.label,
            description: definition.description,
            tiers: Tier::ALL.map(cell).into(),
        }
    }
}

pub fn capability_matrix(read: &mut Read) -> Result<Vec<MatrixRow>> {
    read.viewer().require_to_read(Capability::ManagePermissions)?;
    let policy = Policy::current(read)?;
    Ok(Capability::ALL.iter().map(|capability| MatrixRow::of(*capability, &policy)).collect())
}

/// Without `allowed`, goes back to the default. Asking for what holds already changes nothing.
pub fn set_capability(tx: &mut Tx, id: &str, tier: Tier, allowed: Option<bool>) -> Result<MatrixRow> {
    let owner = tx.viewer().actor_holding(Capability::ManagePermissions)?.subject.clone();
    let capability = settable(id, tier)?;
    let policy = Policy::current(tx)?;
    let before = policy.allows(tier, capability);
    match allowed {
        Some(allowed) if allowed != before => {
            let row = (
                permission_overrides::capability_id.eq(id),
                permission_overrides::tier.eq(tier),
                permission_overrides::allowed.eq(allowed),
                permission_overrides::set_by.eq(owner),
                permission_overrides::set_at.eq(tx.now()),
            );
            diesel::replace_into(permission_overrides::table).values(row).execute(tx.conn())?;
        }
        None if policy.is_overridden(tier, capability) => {
            diesel::delete(permission_overrides::table.find((id, tier))).execute(tx.conn())?;
        }
        _ => return Ok(MatrixRow::of(capability, &policy)),
    }
    let after = allowed.unwrap_or(Capabilities::default_for(tier).contains(capability));
    let payload =
        json!({ "capability": id, "tier": tier, "before": before, "after": after, "reset": allowed.is_none() });
    Entry::new("access.permission_changed").payload(payload).append(tx)?;
    Ok(MatrixRow::of(capability, &*Policy::current(tx)?))
}

fn settable(id: &str, tier: Tier) -> Result<Capability> {
    match Capability::known(id)? {
        Capability::ManagePermissions => Err(Error::invalid("capability", "is for owners alone.")),
        capability if !capability.applies_to(tier) => {
            Err(Error::invalid("tier", format!("cannot hold {id}. Choose a higher one.")))
        }
        capability => Ok(capability),
    }
}
