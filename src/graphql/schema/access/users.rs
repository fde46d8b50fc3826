use std::{cmp::Reverse, sync::Arc};

use async_graphql::{ComplexObject, Context, ID, Object, SimpleObject};

use crate::{
    base::{Entity, Id, Result},
    domain::{
        access::{self, NewToken, RoleGrant, Token, TokenInput, User, UserInput},
        audit::{self, Transition},
        guides::{self, Guide},
        review::{self, Abilities, Claim, Request, UserFilter, UserOrder, UserStats},
        viewer::{Role, Scope},
    },
    graphql::{
        runtime::{Listing, Outcome, batch, batch_required, connection, page_among, paged, read, write},
        schema::{
            audit::{TransitionConnection, trail_page},
            review::{ClaimConnection, RequestConnection, claim_page},
        },
    },
};

connection!(UserConnection, UserEdge, User);
connection!(TokenConnection, TokenEdge, Token);

#[ComplexObject]
impl User {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.subject)
    }

    /// The claims that they hold, newest first. Below maintainer, one on a discarded delivery is left out.
    async fn open_claims(&self, ctx: &Context<'_>) -> Result<Arc<Vec<Claim>>> {
        Ok(batch(ctx, review::open_claims_by_user, self.subject.clone()).await?.unwrap_or_default())
    }

    /// The claim that keeps them from taking another until they mark it ready. Always null for an owner.
    async fn blocking_claim(&self, ctx: &Context<'_>) -> Outcome<Arc<Claim>> {
        batch(ctx, review::blocking_claims_by_user, self.subject.clone()).await.transpose()
    }

    /// Their claims, open and closed, newest first.
    async fn claims(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
    ) -> Result<ClaimConnection> {
        let claims = batch(ctx, review::claims_by_user, self.subject.clone()).await?;
        claim_page(ctx, (first, after, last, before), claims)
    }

    /// Their requests with their outcomes, newest first.
    async fn requests(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
    ) -> Result<RequestConnection> {
        let requests = batch(ctx, review::requests_by_user, self.subject.clone()).await?;
        let newest_first = |request: &Request| (Reverse(request.submitted_at), request.key.clone());
        page_among(ctx, (first, after, last, before), requests, newest_first)
    }

    /// The log rows of which they are the actor, newest first. Empty below maintainer.
    async fn transitions(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
    ) -> Result<TransitionConnection> {
        let trail = batch(ctx, audit::trails_by_actor, self.subject.clone()).await;
        trail_page(ctx, (first, after, last, before), trail).await
    }

    /// The newest of their log rows. Null if they have none, and below maintainer.
    async fn latest_transition(&self, ctx: &Context<'_>) -> Outcome<Transition> {
        batch(ctx, audit::latest_by_actor, self.subject.clone()).await.transpose()
    }

    /// The roles that they hold and held, newest first. Empty below maintainer.
    async fn role_history(&self, ctx: &Context<'_>) -> Result<Arc<Vec<RoleGrant>>> {
        Ok(batch(ctx, access::grants_by_user, self.subject.clone()).await?.unwrap_or_default())
    }

    /// What they have done in all. Null below maintainer.
    async fn stats(&self, ctx: &Context<'_>) -> Outcome<UserStats> {
        batch(ctx, review::stats_by_user, self.subject.clone()).await.transpose()
    }

    /// Whether the caller may give them this role now. For CONTRIBUTOR, whether the caller may revoke theirs.
    async fn viewer_can_set_role(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The role that they would have.")] role: Role,
    ) -> Result<bool> {
        read(ctx, |read| Ok(access::may_set_role(read, self, role).is_ok())).await
    }

    /// The guides that they have read. Null for anyone but the caller.
    async fn guides_read(&self, ctx: &Context<'_>) -> Outcome<Vec<Guide>> {
        read(ctx, |read| guides::read_by(read, &self.subject)).await.transpose()
    }
}

#[ComplexObject]
impl Token {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.key)
    }

    /// Who it acts as.
    async fn user(&self, ctx: &Context<'_>) -> Result<User> {
        batch_required(ctx, access::users_by_subject, self.subject.clone()).await
    }
}

#[derive(Default)]
pub struct AccessQuery;

#[Object]
impl AccessQuery {
    /// The caller. Null if anonymous.
    async fn viewer(&self, ctx: &Context<'_>) -> Outcome<User> {
        read(ctx, access::viewing_user).await.transpose()
    }

    /// How much of their rights the caller's credential carries. FULL for a session, and null if anonymous.
    async fn viewer_scope(&self, ctx: &Context<'_>) -> Outcome<Scope> {
        read(ctx, |read| Ok(read.viewer().actor().map(|_| read.viewer().scope()))).await.transpose()
    }

    /// What the caller may do. All false if anonymous.
    async fn viewer_can(&self, ctx: &Context<'_>) -> Result<Abilities> {
        read(ctx, |read| Ok(Abilities::of(read.viewer()))).await
    }

    /// A user by subject. Null on a miss, and below maintainer for anyone but oneself.
    async fn user(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The sign-in provider's id for them.")] subject: String,
    ) -> Outcome<User> {
        read(ctx, |read| access::user(read, &subject)).await.transpose()
    }

    /// The users, with the server's own actors. Maintainers and owners.
    async fn users(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
        #[graphql(desc = "Which users.")] filter: Option<UserFilter>,
        #[graphql(desc = "SUBJECT if left out.")] order_by: Option<UserOrder>,
    ) -> Outcome<UserConnection> {
        let filter = filter.unwrap_or_default();
        let order = order_by.unwrap_or_default();
        let list = |read: &mut _, page: &_| review::people(read, &filter, order, page).map(Listing::counted);
        Some(paged(ctx, (first, after, last, before), list).await)
    }

    /// The caller's tokens, oldest first, with the expired and revoked ones.
    async fn tokens(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
        #[graphql(desc = "Someone else's instead. Owners only.")] user_id: Option<Id<User>>,
    ) -> Outcome<TokenConnection> {
        let oldest_first = |token: &Token| (token.created_at, token.key.clone());
        let list =
            |read: &mut _, page: &_| Listing::of_all(access::tokens(read, user_id.as_ref())?, page, oldest_first);
        Some(paged(ctx, (first, after, last, before), list).await)
    }
}

/// What a change to a user returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct UserPayload {
    /// The user afterwards.
    pub user: User,
}

/// What a change to a token returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct TokenPayload {
    /// The token afterwards.
    token: Token,
}

#[derive(Default)]
pub struct AccessMutation;

#[Object]
impl AccessMutation {
    /// The operator's way to make a user without a sign-in provider. A known subject returns that user.
    async fn user_add(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Who they are.")] input: UserInput,
    ) -> Outcome<UserPayload> {
        write(ctx, move |tx| Ok(UserPayload { user: access::add_user(tx, &input)? })).await
    }

    /// Signs a person out of every browser at once. They can sign in again, and their tokens keep working. That
    /// person, or an owner.
    async fn user_end_sessions(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The person.")] id: Id<User>,
    ) -> Outcome<UserPayload> {
        write(ctx, move |tx| Ok(UserPayload { user: access::end_sessions(tx, &id)? })).await
    }

    /// For oneself; the operator may name anyone. The secret is shown once and only its hash is kept.
    async fn token_create(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The token to make.")] input: TokenInput,
    ) -> Outcome<NewToken> {
        write(ctx, move |tx| access::create_token(tx, &input)).await
    }

    /// Stops a token at once and for good. Its user, or an owner. Revoking it again changes nothing.
    async fn token_revoke(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The token.")] id: Id<Token>,
    ) -> Outcome<TokenPayload> {
        write(ctx, move |tx| Ok(TokenPayload { token: access::revoke_token(tx, &id)? })).await
    }
}
