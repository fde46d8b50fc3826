use std::{cmp::Reverse, sync::Arc};

use async_graphql::{ComplexObject, Context, ID, Json, Object};
use serde_json::Value;

use crate::{
    base::{Entity, Result},
    domain::{
        access::{self, User},
        audit::{self, FieldChange, Transition, TransitionFilter},
        catalog::{self, Delivery, Reciter},
    },
    graphql::runtime::{Listing, Outcome, PageArguments, batch, batch_many, connection, page_request, paged},
};

connection!(TransitionConnection, TransitionEdge, Transition);

#[ComplexObject]
impl Transition {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.seq.0)
    }

    /// What else the row stores: an object whose keys differ by event. A slug that the caller cannot see reads as null.
    async fn payload(&self) -> Json<Value> {
        Json(self.details().clone())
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

/// A page of one delivery's or one person's rows, newest first.
pub async fn trail_page(
    ctx: &Context<'_>,
    arguments: PageArguments,
    trail: Result<Option<Arc<Vec<i64>>>>,
) -> Result<TransitionConnection> {
    let trail = trail?.unwrap_or_default();
    let page = page_request(ctx, arguments)?.slice(trail.to_vec(), |seq| Reverse(*seq))?;
    let mut rows = batch_many(ctx, audit::transitions_by_seq, page.rows.clone()).await?;
    Ok(Listing::counted((page.filter_map(|seq| rows.remove(&seq)), trail.len())).into())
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
