use async_graphql::{ComplexObject, Context, ID, Object, SimpleObject};

use super::{
    connection::{Listing, connection, paged},
    session::{Outcome, batch_required, read, write},
};
use crate::{
    base::{Entity, Id, Result},
    domain::{
        access::{self, NewToken, Token, TokenInput, User, UserInput},
        guides::{self, Guide},
        viewer::Role,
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

    /// A user by subject. Null on a miss, and below maintainer for anyone but oneself.
    async fn user(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The sign-in provider's id for them.")] subject: String,
    ) -> Outcome<User> {
        read(ctx, |read| access::user(read, &subject)).await.transpose()
    }

    /// Every user, by subject. Maintainers and owners.
    async fn users(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
    ) -> Outcome<UserConnection> {
        let list = |read: &mut _, page: &_| Ok(Listing::new(access::users(read, page)?, access::count_users));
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
pub struct UserPayload {
    /// The user afterwards.
    pub user: User,
}

/// What a change to a token returns.
#[derive(SimpleObject)]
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

    /// Gives a contributor a role. Maintainers grant MAINTAINER, and only owners OWNER.
    /// CONFLICT with ALREADY_GRANTED if they hold one.
    async fn role_grant(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Who gets it.")] user_id: Id<User>,
        #[graphql(desc = "MAINTAINER or OWNER.")] role: Role,
        #[graphql(desc = "Why, for the log: 10 to 1,000 characters.")] reason: String,
    ) -> Outcome<UserPayload> {
        write(ctx, move |tx| Ok(UserPayload { user: access::grant_role(tx, &user_id, role, &reason)? })).await
    }
}
