//! Every feature's queries and mutations, put together.

use async_graphql::{MergedObject, SchemaBuilder};

use super::{described::Described, subscriptions::Subscription};

/// A query sees one consistent state of the database from its first field to its last.
#[derive(Default, MergedObject)]
#[rustfmt::skip]
pub struct Query(
    super::node::NodeQuery,
    super::access::AccessQuery,
    super::activity::ActivityQuery,
    super::reports::ReportQuery,
    super::catalog_queries::CatalogQuery,
    super::requests::RequestQuery,
    super::audit::AuditQuery,
    super::library::LibraryQuery,
    super::runs::RunQuery,
    super::subscriptions::SubscriptionQuery,
    super::backup::BackupQuery,
);

/// Each field is one transaction, and the response leaves once the bucket holds them all.
/// A refused field is null, has an entry in `errors` with `extensions.code`, and changes nothing.
/// An entry with `extensions.applied` is no refusal: the change was made, and part of its payload failed.
#[derive(Default, MergedObject)]
#[rustfmt::skip]
pub struct Mutation(
    super::access::AccessMutation,
    super::activity::ActivityMutation,
    super::guides::GuideMutation,
    super::reports::ReportMutation,
    super::roles::RoleMutation,
    super::catalog_mutations::CatalogMutation,
    super::library_mutations::LibraryMutation,
    super::media_operations::MediaOperationMutation,
    super::folder_mutations::FolderMutation,
    super::runs::RunMutation,
    super::lifecycle::LifecycleMutation,
    super::claims::ClaimMutation,
    super::requests::IntakeMutation,
);

pub type Schema = async_graphql::Schema<Query, Described<Mutation>, Subscription>;

pub fn builder() -> SchemaBuilder<Query, Described<Mutation>, Subscription> {
    // `--max-nesting` has bounded the depth by then.
    Schema::build(Query::default(), Described(Mutation::default()), Subscription).limit_recursive_depth(usize::MAX)
}

/// The text of `schema.graphql`.
pub fn sdl() -> String {
    builder().finish().sdl()
}
