use std::sync::Arc;

use async_graphql::{ComplexObject, Context, ID, Object};

use super::{
    connection::{Listing, connection, paged},
    session::{Outcome, batch},
};
use crate::{
    base::Entity,
    domain::{
        access::{self, User},
        audit::{self, FieldChange, Transition, TransitionFilter},
        catalog::{self, Delivery, Reciter},
    },
};

connection!(TransitionConnection, TransitionEdge, Transition);

#[ComplexObject]
impl Transition {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.seq.0)
    }

    /// What an edit changed. Empty for other events.
    async fn changes(&self) -> Vec<FieldChange> {
        self.field_changes()
    }

    /// The actor as they are now. Null if the row has none.
    async fn actor(&self, ctx: &Context<'_>) -> Outcome<User> {
        batch(ctx, access::users_by_subject, self.actor_subject.clone()?).await.transpose()
    }

    /// The delivery that it is about, if any.
    async fn delivery(&self, ctx: &Context<'_>) -> Outcome<Arc<Delivery>> {
        batch(ctx, catalog::deliveries_by_slug, self.slug.clone()?).await.transpose()
    }

    /// The reciter that a catalogue event added, edited, or added a delivery for.
    async fn reciter(&self, ctx: &Context<'_>) -> Outcome<Arc<Reciter>> {
        batch(ctx, catalog::reciters_by_slug, self.reciter_slug()?.to_owned()).await.transpose()
    }
}

#[derive(Default)]
pub struct AuditQuery;

#[Object]
impl AuditQuery {
    /// The log, oldest first. Use `last` for the newest rows. Maintainers and owners.
    async fn transitions(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
        #[graphql(desc = "Which rows.")] filter: Option<TransitionFilter>,
    ) -> Outcome<TransitionConnection> {
        let filter = filter.unwrap_or_default();
        let list = |read: &mut _, page: &_| {
            let page = audit::transitions(read, &filter, page)?;
            Ok(Listing::new(page, move |read| audit::count_transitions(read, &filter)))
        };
        Some(paged(ctx, (first, after, last, before), list).await)
    }
}
