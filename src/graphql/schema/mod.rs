//! The schema, one folder for each feature. Resolvers hold no rules and no SQL: each hands its arguments to one domain
//! function.

mod access;
mod activity;
mod audit;
mod backup;
mod catalog;
mod guides;
mod library;
mod node;
mod notifications;
mod releases;
mod reports;
mod review;
mod runs;
mod subscriptions;

use std::sync::LazyLock;

use async_graphql::{Data, MergedObject};

use self::subscriptions::Subscription;
use super::runtime::{Schema, Types};
use crate::{base::engine::TypeSystem, domain::library::Library};

/// A query sees one consistent state of the database from its first field to its last.
#[derive(Default, MergedObject)]
#[rustfmt::skip]
pub struct Query(
    node::NodeQuery,
    access::AccessQuery,
    access::PermissionQuery,
    activity::ActivityQuery,
    reports::ReportQuery,
    catalog::CatalogQuery,
    review::RequestQuery,
    review::ContentQuery,
    releases::ReleaseQuery,
    notifications::NotificationQuery,
    notifications::AnnouncementQuery,
    audit::AuditQuery,
    library::LibraryQuery,
    runs::RunQuery,
    subscriptions::SubscriptionQuery,
    backup::BackupQuery,
);

/// Each field is one transaction, or several if it works on files. The response leaves once the bucket holds them all.
/// A refused field is null, has an entry in `errors` with `extensions.code`, and changes nothing.
/// An entry with `extensions.applied` is no refusal: the change was made, and part of its payload failed.
#[derive(Default, MergedObject)]
#[rustfmt::skip]
pub struct Mutation(
    access::AccessMutation,
    activity::ActivityMutation,
    guides::GuideMutation,
    reports::ReportMutation,
    access::RoleMutation,
    access::PermissionMutation,
    catalog::CatalogMutation,
    library::LibraryMutation,
    library::MediaOperationMutation,
    library::FolderMutation,
    runs::RunMutation,
    review::LifecycleMutation,
    review::ClaimMutation,
    review::IntakeMutation,
    backup::BackupMutation,
    review::ContentMutation,
    releases::ReleaseMutation,
    notifications::NotificationMutation,
    notifications::AnnouncementMutation,
);

/// The same for every server, and no input can make it fail.
static TYPES: LazyLock<Types> = LazyLock::new(|| {
    let derived = TypeSystem::derive(Query::default(), Mutation::default(), Subscription);
    Types::new(derived).unwrap_or_else(|faults| panic!("the schema is faulty:\n{faults}"))
});

/// `path_prefix` goes before each address that the schema gives out.
pub fn schema(library: Option<Library>, path_prefix: &str) -> Schema {
    let mut data = Data::default();
    data.insert(runs::PathPrefix(path_prefix.into()));
    if let Some(library) = library {
        data.insert(library);
    }
    Schema {
        types: &TYPES,
        query: Box::new(Query::default()),
        mutation: Box::new(Mutation::default()),
        subscription: Box::new(Subscription),
        topic_finder: Box::new(subscriptions::ChangedTopics::default()),
        data,
    }
}

/// The text of `schema.graphql`.
pub fn sdl() -> &'static str {
    &TYPES.derived.sdl
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_object_that_any_field_can_return_is_metered() {
        let walked = TypeSystem::derive(Query::default(), Mutation::default(), Subscription);
        assert_eq!(walked.err(), None);
    }
}
