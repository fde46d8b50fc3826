use async_graphql::{ComplexObject, Context, Object};

use super::UserPayload;
use crate::{
    base::Id,
    domain::{
        access::{self, RoleGrant, RolePatch, User, UserInput},
        review::{self, Revocation},
        viewer::Role,
    },
    graphql::runtime::{Outcome, batch, write},
};

#[ComplexObject]
impl RoleGrant {
    /// Who granted it, if that is known.
    async fn granted_by(&self, ctx: &Context<'_>) -> Outcome<User> {
        batch(ctx, access::users_by_subject, self.granter_subject.clone()?).await.transpose()
    }

    /// Who revoked it. Null while it is held.
    async fn revoked_by(&self, ctx: &Context<'_>) -> Outcome<User> {
        batch(ctx, access::users_by_subject, self.revoker_subject.clone()?).await.transpose()
    }
}

#[derive(Default)]
pub struct RoleMutation;

#[Object]
impl RoleMutation {
    /// Makes the first owner. The operator only. CONFLICT with ALREADY_BOOTSTRAPPED while anyone holds a role.
    async fn role_bootstrap(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Who they are. They need not have signed in.")] user: UserInput,
    ) -> Outcome<UserPayload> {
        write(ctx, move |tx| Ok(UserPayload { user: access::bootstrap_owner(tx, &user)? })).await
    }

    /// Gives a contributor a role. Maintainers grant MAINTAINER, and only owners OWNER.
    /// CONFLICT with ALREADY_GRANTED if they hold one.
    async fn role_grant(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Who gets it.")] user_id: Option<Id<User>>,
        #[graphql(desc = "Instead of `userId`: someone who need not have signed in.")] user: Option<UserInput>,
        #[graphql(desc = "MAINTAINER or OWNER.")] role: Role,
        #[graphql(desc = "Why, for the log: 10 to 1,000 characters.")] reason: String,
    ) -> Outcome<UserPayload> {
        write(ctx, move |tx| Ok(UserPayload { user: access::grant_role(tx, (user_id, user), role, &reason)? })).await
    }

    /// Changes the tier or the login of someone who holds a role. Maintainers, and only owners if either
    /// side is OWNER. NOT_FOUND if they hold none. CONFLICT with LAST_OWNER.
    async fn role_update(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Whose role.")] user_id: Id<User>,
        #[graphql(desc = "What to change.")] patch: RolePatch,
        #[graphql(desc = "Why, for the log: 10 to 1,000 characters, if given.")] reason: Option<String>,
    ) -> Outcome<UserPayload> {
        write(ctx, move |tx| Ok(UserPayload { user: access::update_role(tx, &user_id, patch, reason.as_deref())? }))
            .await
    }

    /// Grants, updates or revokes, whichever gives them this role. Unlike roleRevoke it leaves their claims.
    /// Maintainers, and only owners if either side is OWNER. CONFLICT with LAST_OWNER.
    async fn role_set(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Whose role.")] user_id: Id<User>,
        #[graphql(desc = "The role that they should have.")] role: Role,
    ) -> Outcome<UserPayload> {
        write(ctx, move |tx| Ok(UserPayload { user: access::set_role(tx, &user_id, role)? })).await
    }

    /// Makes someone a contributor again, and closes all their claims. Maintainers, and only owners for an owner.
    /// NOT_FOUND if they hold no role. CONFLICT with LAST_OWNER.
    async fn role_revoke(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Whose role.")] user_id: Id<User>,
        #[graphql(desc = "Why: 10 to 1,000 characters. They can read it on each claim that it closes.")] reason: String,
    ) -> Outcome<Revocation> {
        write(ctx, move |tx| review::revoke_role(tx, &user_id, &reason)).await
    }
}
