//! The one rule for who can see a delivery. Everything that hangs on a delivery follows it.
//!
//! A delivery is out of a viewer's sight if the catalogue is closed to them, if it is discarded and they have no work
//! with discarded ones, or if its channel is for owners only. Rows are filtered both in SQL and in memory, so the rule
//! is spelled twice, in [`Audience::admits`] and in [`AudienceCondition`]. Change both together.

use std::sync::Arc;

use diesel::{
    expression::{AppearsOnTable, ValidGrouping},
    prelude::*,
    query_builder::{AstPass, QueryFragment, QueryId},
    sql_types::{Bool, Text},
    sqlite::Sqlite,
};

use super::{
    capability::Capability,
    db::schema::deliveries,
    viewer::{HiddenChannels, Viewer},
};

/// Which deliveries someone can see.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Audience {
    sees_catalog: bool,
    sees_discarded: bool,
    /// Whether they see a reciter who has no delivery yet.
    sees_unused: bool,
    hidden_channels: Option<Arc<HiddenChannels>>,
}

impl Viewer {
    pub fn audience(&self) -> Audience {
        let sees_catalog = self.holds(Capability::ViewCatalog);
        let sees_discarded = self.holds(Capability::ReviewsView)
            || self.holds(Capability::RequestReview)
            || self.reads_with(Capability::ReciterUndiscard);
        Audience {
            sees_catalog,
            sees_discarded,
            sees_unused: sees_discarded || self.reads_with(Capability::CatalogAdd),
            hidden_channels: self.hidden_channels().cloned(),
        }
    }
}

impl Audience {
    pub(super) const EVERYTHING: Self =
        Self { sees_catalog: true, sees_discarded: true, sees_unused: true, hidden_channels: None };

    /// What an open site shows to everyone.
    pub(super) fn public(hidden_channels: Option<Arc<HiddenChannels>>) -> Self {
        Self { sees_catalog: true, sees_discarded: false, sees_unused: false, hidden_channels }
    }

    /// For rows that outlive a discard, such as one's own requests, or that never show one, such as activity cards.
    pub(super) fn seeing_discarded(self, sees_discarded: bool) -> Self {
        Self { sees_discarded, ..self }
    }

    pub(super) fn closed_unless(self, is_open: bool) -> Self {
        Self { sees_catalog: self.sees_catalog && is_open, ..self }
    }

    pub(super) fn sees_catalog(&self) -> bool {
        self.sees_catalog
    }

    pub(super) fn sees_channel(&self, channel: &str) -> bool {
        self.sees_catalog && self.hidden_channels.iter().flat_map(|hidden| &hidden.slugs).all(|slug| slug != channel)
    }

    pub(super) fn admits(&self, channel: &str, is_discarded: bool) -> bool {
        (self.sees_discarded || !is_discarded) && self.sees_channel(channel)
    }

    pub(super) fn admits_reciter_without_deliveries(&self) -> bool {
        self.sees_catalog && self.sees_unused
    }

    /// A condition for a query of `deliveries` left-joined to `delivery_states`.
    pub(super) fn admits_joined_row(&self) -> AudienceCondition {
        AudienceCondition(self.clone())
    }

    /// A condition on a column that names a delivery. A row that names none, or one that the catalogue lacks, counts as
    /// being about a discarded one.
    pub(super) fn admits_delivery<C>(&self, slug: C) -> AnyDeliveryCondition<deliveries::slug, C> {
        self.any_admitted(deliveries::slug, slug, self.sees_catalog && self.sees_discarded)
    }

    /// A condition on a column that names a reciter, who is seen through any one of their deliveries.
    pub(super) fn admits_reciter<C>(&self, slug: C) -> AnyDeliveryCondition<deliveries::reciter_id, C> {
        self.any_admitted(deliveries::reciter_id, slug, self.admits_reciter_without_deliveries())
    }

    fn any_admitted<K, C>(&self, key: K, column: C, if_none: bool) -> AnyDeliveryCondition<K, C> {
        AnyDeliveryCondition {
            key,
            column,
            admits_all: *self == Self::EVERYTHING,
            rule: self.admits_joined_row(),
            if_none,
        }
    }
}

/// The rule in SQL. The audience is bound rather than written in, so one prepared statement serves every viewer.
#[derive(Debug, Clone, QueryId, ValidGrouping)]
pub struct AudienceCondition(Audience);

impl Expression for AudienceCondition {
    type SqlType = Bool;
}

impl<S> AppearsOnTable<S> for AudienceCondition {}

impl QueryFragment<Sqlite> for AudienceCondition {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Sqlite>) -> QueryResult<()> {
        let hidden = self.0.hidden_channels.as_ref();
        out.push_sql("(");
        out.push_bind_param::<Bool, _>(&self.0.sees_catalog)?;
        out.push_sql(" AND (");
        out.push_bind_param::<Bool, _>(&self.0.sees_discarded)?;
        out.push_sql(" OR delivery_states.visibility IS NOT 'discarded') AND (");
        // This spares a site without hidden channels the subquery.
        out.push_bind_param::<Bool, _>(if hidden.is_none() { &true } else { &false })?;
        out.push_sql(" OR deliveries.channel NOT IN (SELECT value FROM json_each(");
        out.push_bind_param::<Text, str>(hidden.map_or("[]", |hidden| hidden.json.as_str()))?;
        out.push_sql("))))");
        Ok(())
    }
}

/// Whether the rule admits any of the deliveries whose `key` equals `column`.
#[derive(Debug, Clone, QueryId, ValidGrouping)]
pub struct AnyDeliveryCondition<K, C> {
    key: K,
    column: C,
    admits_all: bool,
    rule: AudienceCondition,
    if_none: bool,
}

impl<K, C> Expression for AnyDeliveryCondition<K, C> {
    type SqlType = Bool;
}

impl<K, C: AppearsOnTable<S>, S> AppearsOnTable<S> for AnyDeliveryCondition<K, C> {}

impl<K: QueryFragment<Sqlite>, C: QueryFragment<Sqlite>> QueryFragment<Sqlite> for AnyDeliveryCondition<K, C> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Sqlite>) -> QueryResult<()> {
        out.push_sql("(");
        out.push_bind_param::<Bool, _>(&self.admits_all)?;
        out.push_sql(" OR coalesce((SELECT max(CASE WHEN ");
        self.rule.walk_ast(out.reborrow())?;
        out.push_sql(" THEN 1 ELSE 0 END) FROM deliveries LEFT JOIN delivery_states USING (slug) WHERE ");
        self.key.walk_ast(out.reborrow())?;
        out.push_sql(" = ");
        self.column.walk_ast(out.reborrow())?;
        out.push_sql("), ");
        out.push_bind_param::<Bool, _>(&self.if_none)?;
        out.push_sql("))");
        Ok(())
    }
}
