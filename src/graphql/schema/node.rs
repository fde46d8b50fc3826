//! Looking up any entity by its id.

use async_graphql::{Context, ID, Interface, Object};

use crate::{
    base::{
        Entity, Result, SafeInt,
        engine::{self, Concrete, Implementors},
        split_id,
    },
    domain::{
        access::{self, Token, User},
        announcements::{self, Announcement},
        audit::{self, Transition},
        catalog::{self, Delivery, Reciter},
        db::Read,
        library::{
            self, Folder, MediaItem, Project,
            journal::{self, Operation},
        },
        notifications::{self, Notification},
        reports::{self, Report},
        review::{self, Claim, Request},
        runs::{self, Run},
    },
    graphql::runtime::{Outcome, read},
};

/// Declares `Node` from its types, each with the domain's look-up by key, which applies the privacy rule.
macro_rules! nodes {
    ($($type:ident => $find:expr,)+) => {
        /// Something with an id.
        #[derive(Interface)]
        #[graphql(field(name = "id", ty = "ID", desc = "Opaque and permanent. Mutations and `node` take it."))]
        #[allow(clippy::large_enum_variant, reason = "one is made per look-up")]
        pub enum Node {
            $($type($type),)+
        }

        impl Implementors for Node {
            fn object(&self) -> &dyn engine::Object {
                match self {
                    $(Self::$type(object) => object,)+
                }
            }
        }

        fn find(read: &mut Read, kind: &str, key: &str) -> Result<Option<Node>> {
            $(if kind == <$type>::TYPE && let Ok(key) = key.parse::<<$type as Entity>::Key>() {
                let find: fn(&mut Read, <$type as Entity>::Key) -> Result<Option<$type>> = $find;
                return Ok(find(read, key)?.map(Node::$type));
            })+
            Ok(None)
        }
    };
}

nodes! {
    Announcement => announcements::announcement,
    Claim => review::claim_by_id,
    Delivery => |read, slug| catalog::delivery(read, &slug),
    Folder => |read, key| library::folder(read, &key),
    MediaItem => |read, key| library::item(read, &key),
    Notification => notifications::notification,
    Operation => |read, key| journal::operation(read, &key),
    Project => |read, key| library::project(read, &key),
    Reciter => |read, slug| catalog::reciter(read, &slug),
    Report => reports::report,
    Run => |read, key| runs::run(read, &key),
    Request => |read, key| review::request(read, &key),
    Token => |read, key| access::token(read, &key),
    Transition => audit::transition,
    User => |read, subject| access::user(read, &subject),
}

#[derive(Default)]
pub struct NodeQuery;

#[Object]
impl NodeQuery {
    /// Anything by its id. Null if there is no such thing, or the viewer may not see it.
    async fn node(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The `id` of any node.")] id: ID,
    ) -> Outcome<Concrete<Node>> {
        let (kind, key) = split_id(&id)?;
        read(ctx, |read| Ok(find(read, &kind, &key)?.map(Concrete))).await.transpose()
    }

    /// A counter that rises by one with each write. While it stands still, no data has changed.
    async fn db_seq(&self, ctx: &Context<'_>) -> Result<SafeInt> {
        read(ctx, |read| Ok(read.db_seq().into())).await
    }
}
