//! What a site has set for everyone below owner: the capabilities of each tier, and the channels that they cannot see.

use std::sync::Arc;

use diesel::prelude::*;

use crate::{
    base::Result,
    domain::{
        audience::Audience,
        capability::{Capabilities, Capability, Tier},
        db::{
            Read,
            schema::{owners_only_channels, permission_overrides},
        },
        viewer::{HiddenChannels, Viewer},
    },
};

pub(in crate::domain) struct Policy {
    /// For each tier, in their order.
    granted: [Capabilities; 3],
    overridden: [Capabilities; 3],
    hidden_channels: Option<Arc<HiddenChannels>>,
}

impl Policy {
    /// Every request needs it, so a reader keeps it rather than running its statements each time.
    pub fn current(read: &mut Read) -> Result<Arc<Self>> {
        read.memo(Self::load)
    }

    fn load(read: &mut Read) -> Result<Self> {
        let mut granted = Tier::ALL.map(Capabilities::default_for);
        let mut overridden = [Capabilities::default(); 3];
        let columns = (permission_overrides::capability_id, permission_overrides::tier, permission_overrides::allowed);
        for (id, tier, allowed) in read.all::<(String, String, bool)>(permission_overrides::table.select(columns))? {
            // A later version of the Python service may know more ids and tiers. Their rows are kept and ignored.
            if let (Some(capability), Ok(tier)) = (Capability::with_id(&id), tier.parse::<Tier>())
                && capability.applies_to(tier)
            {
                granted[tier as usize] = granted[tier as usize].with(capability, allowed);
                overridden[tier as usize] = overridden[tier as usize].with(capability, true);
            }
        }
        let slugs: Vec<String> = read.all(owners_only_channels::table.select(owners_only_channels::slug))?;
        let json = serde_json::to_string(&slugs)?;
        let hidden_channels = (!slugs.is_empty()).then(|| Arc::new(HiddenChannels { slugs, json }));
        Ok(Self { granted, overridden, hidden_channels })
    }

    pub fn allows(&self, tier: Tier, capability: Capability) -> bool {
        self.granted[tier as usize].contains(capability)
    }

    pub fn is_overridden(&self, tier: Tier, capability: Capability) -> bool {
        self.overridden[tier as usize].contains(capability)
    }

    pub fn bind(&self, viewer: Viewer) -> Viewer {
        match viewer.tier() {
            Some(tier) => viewer.restricted(self.granted[tier as usize], self.hidden_channels.clone()),
            None => viewer,
        }
    }

    pub fn public_audience(&self) -> Audience {
        Audience::public(self.hidden_channels.clone())
    }
}
