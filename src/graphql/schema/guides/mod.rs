use async_graphql::{Context, Object};

use crate::{
    domain::guides::{self, Guide},
    graphql::{
        runtime::{Outcome, write},
        schema::access::UserPayload,
    },
};

#[derive(Default)]
pub struct GuideMutation;

#[Object]
impl GuideMutation {
    /// Adds a guide to the caller's `guidesRead`, for good. Anyone signed in. Marking it again changes nothing.
    async fn guide_mark_read(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The guide that was read.")] guide: Guide,
    ) -> Outcome<UserPayload> {
        write(ctx, move |tx| Ok(UserPayload { user: guides::mark_read(tx, guide)? })).await
    }
}
