use async_graphql::{ComplexObject, Context, ID, Object, SimpleObject};

use crate::{
    base::{Entity, Id},
    domain::announcements::{self, Announcement, AnnouncementInput},
    graphql::runtime::{Listing, Outcome, connection, paged, read, write},
};

connection!(AnnouncementConnection, AnnouncementEdge, Announcement);

#[ComplexObject]
impl Announcement {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.key)
    }

    /// Its author's login at the time. Null for everyone but owners.
    async fn author_login(&self, ctx: &Context<'_>) -> Outcome<&str> {
        read(ctx, |read| Ok(self.author_for(read.viewer()))).await.transpose()
    }
}

#[derive(Default)]
pub struct AnnouncementQuery;

#[Object]
impl AnnouncementQuery {
    /// What the site's owners have announced, newest first. Anyone, even on a private site.
    async fn announcements(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
        #[graphql(default, desc = "Also those that were taken down. Owners.")] include_revoked: bool,
    ) -> Outcome<AnnouncementConnection> {
        let list = |read: &mut _, page: &_| {
            let page = announcements::announcements(read, include_revoked, page)?;
            Ok(Listing::new(page, move |read| announcements::count_announcements(read, include_revoked)))
        };
        Some(paged(ctx, (first, after, last, before), list).await)
    }
}

/// What a change to an announcement returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct AnnouncementPayload {
    /// The announcement afterwards.
    announcement: Announcement,
}

#[derive(Default)]
pub struct AnnouncementMutation;

#[Object]
impl AnnouncementMutation {
    /// Shows a message to every visitor. It cannot be edited. Owners.
    async fn announcement_create(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The message.")] input: AnnouncementInput,
    ) -> Outcome<AnnouncementPayload> {
        write(ctx, move |tx| Ok(AnnouncementPayload { announcement: announcements::create(tx, &input)? })).await
    }

    /// Takes an announcement down for good. Owners. Revoking it again changes nothing.
    async fn announcement_revoke(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The announcement.")] id: Id<Announcement>,
    ) -> Outcome<AnnouncementPayload> {
        write(ctx, move |tx| Ok(AnnouncementPayload { announcement: announcements::revoke(tx, &id)? })).await
    }
}
