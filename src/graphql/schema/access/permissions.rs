use async_graphql::{Context, Object, SimpleObject};

use crate::{
    base::Result,
    domain::{
        access::{self, MatrixRow},
        capability::Tier,
    },
    graphql::runtime::{Outcome, read, write},
};

#[derive(Default)]
pub struct PermissionQuery;

#[Object]
impl PermissionQuery {
    /// Ids of the capabilities that the caller holds, also when anonymous. A token's scope narrows them.
    /// Where this schema names the roles that may do something, it gives the default, which an owner can change.
    async fn viewer_capabilities(&self, ctx: &Context<'_>) -> Result<Vec<&'static str>> {
        read(ctx, |read| Ok(read.viewer().capability_ids())).await
    }

    /// Every capability, and how it stands for each tier. Owners.
    async fn capabilities(&self, ctx: &Context<'_>) -> Outcome<Vec<MatrixRow>> {
        Some(read(ctx, access::capability_matrix).await)
    }
}

/// What a change to a capability returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct CapabilityPayload {
    /// The capability afterwards.
    capability: MatrixRow,
}

#[derive(Default)]
pub struct PermissionMutation;

#[Object]
impl PermissionMutation {
    /// Allows or denies a capability to one tier, from the next request on. Owners. Asking for what holds already
    /// changes nothing. INVALID for a tier that it does not apply to.
    async fn capability_set(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Its id, such as `claim.reassign`.")] capability: String,
        #[graphql(desc = "The one tier that it changes for.")] tier: Tier,
        #[graphql(desc = "Null goes back to the default.")] allowed: Option<bool>,
    ) -> Outcome<CapabilityPayload> {
        write(ctx, move |tx| {
            Ok(CapabilityPayload { capability: access::set_capability(tx, &capability, tier, allowed)? })
        })
        .await
    }
}
