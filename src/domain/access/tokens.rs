use async_graphql::{InputObject, SimpleObject};
use diesel::prelude::*;

use super::{SecretHash, User, users};
use crate::{
    base::{Entity, Error, Id, Result, Timestamp, text},
    domain::{
        db::{Read, Tx, schema::api_tokens},
        viewer::{OPERATOR, Role, Scope, Viewer},
    },
};

/// A bearer token. Its user and owners can see it; nobody can see its secret again.
#[derive(Debug, Clone, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(table_name = api_tokens)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct Token {
    #[diesel(column_name = id)]
    #[graphql(skip)]
    pub key: String,
    #[diesel(column_name = hf_user_id)]
    #[graphql(skip)]
    pub subject: String,
    /// What it is for, in its maker's words.
    pub name: String,
    /// How much of its user's rights it carries.
    pub scope: Scope,
    /// When it was made.
    pub created_at: Timestamp,
    /// When it stops working. Null if never.
    pub expires_at: Option<Timestamp>,
    /// When it was revoked. Null if it was not.
    pub revoked_at: Option<Timestamp>,
}

impl Entity for Token {
    const TYPE: &str = "Token";
    const NOUN: &str = "token";
    type Key = String;
}

/// A token to make.
#[derive(InputObject)]
pub struct TokenInput {
    /// What it is for. Up to 200 characters.
    pub name: String,
    /// Whose it is: the caller's, unless the operator names someone.
    pub user_id: Option<Id<User>>,
    /// FULL if left out. PIPELINE needs an owner, and WORKER a maintainer.
    pub scope: Option<Scope>,
    /// When it stops working. Never, if left out.
    pub expires_at: Option<Timestamp>,
}

/// A token that has just been made.
#[derive(SimpleObject)]
#[graphql(name = "TokenCreatePayload", crate = "crate::base::engine")]
pub struct NewToken {
    /// Send it as `Authorization: Bearer …`. It is shown this once.
    pub secret: String,
    /// What is kept of it.
    pub token: Token,
}

pub fn create_token(tx: &mut Tx, input: &TokenInput) -> Result<NewToken> {
    let caller = tx.viewer().may_act(Role::Contributor)?.subject.clone();
    let subject = input.user_id.as_ref().map_or(Ok(caller.clone()), Id::key)?;
    if subject != caller {
        tx.viewer().may_operate()?;
    }
    let user = users::get_unchecked(tx, &subject)?;
    if subject != OPERATOR {
        user.ensure_person("userId")?;
    }
    let scope = input.scope.unwrap_or_default();
    let needed = match scope {
        Scope::Full | Scope::ReadOnly => Role::Contributor,
        Scope::Worker => Role::Maintainer,
        Scope::Pipeline => Role::Owner,
    };
    if user.role < needed {
        return Err(Error::forbidden(format!("A token of this scope needs a user with the {needed} role.")));
    }
    if input.expires_at.is_some_and(|expiry| expiry <= tx.now()) {
        return Err(Error::invalid("expiresAt", "has passed. Give a later time, or leave it out."));
    }
    let token = Token {
        name: text::required("name", &input.name, text::NAME)?,
        key: tx.random().id("tok_"),
        subject,
        scope,
        created_at: tx.now(),
        expires_at: input.expires_at,
        revoked_at: None,
    };
    let secret = tx.random().secret("insp_");
    let hash = api_tokens::secret_hash.eq(SecretHash::of(&secret).stored());
    diesel::insert_into(api_tokens::table).values((&token, hash)).execute(tx.conn())?;
    Ok(NewToken { secret, token })
}

/// Revoking twice changes nothing.
pub fn revoke_token(tx: &mut Tx, id: &Id<Token>) -> Result<Token> {
    tx.viewer().may_act(Role::Contributor)?;
    let key = id.key()?;
    let mut token = token(tx, &key)?.ok_or_else(|| Error::not_found(Token::NOUN, &key))?;
    if token.revoked_at.is_none() {
        token.revoked_at = Some(tx.now());
        let stamp = api_tokens::revoked_at.eq(token.revoked_at);
        diesel::update(api_tokens::table.find(key)).set(stamp).execute(tx.conn())?;
    }
    Ok(token)
}

/// `None` also for a token that the viewer may not see.
pub fn token(read: &mut Read, key: &str) -> Result<Option<Token>> {
    let token = read.one(api_tokens::table.find(key).select(Token::as_select()))?;
    Ok(token.filter(|token: &Token| read.viewer().is(&token.subject) || read.viewer().sees(Role::Owner)))
}

/// The viewer's own, or for an owner those of `user`.
pub fn tokens(read: &mut Read, user: Option<&Id<User>>) -> Result<Vec<Token>> {
    let own = &read.viewer().may_read(Role::Contributor)?.subject;
    let subject = user.map_or(Ok(own.clone()), Id::key)?;
    if subject != *own {
        read.viewer().may_read(Role::Owner)?;
    }
    read.all(api_tokens::table.filter(api_tokens::hf_user_id.eq(subject)).select(Token::as_select()))
}

pub(super) fn bearer_of(read: &mut Read, hash: &SecretHash) -> Result<Viewer> {
    let query = api_tokens::table.filter(api_tokens::secret_hash.eq(hash.stored())).select(Token::as_select());
    let is_live = |token: &Token, now| token.revoked_at.is_none() && token.expires_at.is_none_or(|end| now < end);
    let token = read.one(query)?.filter(|token| is_live(token, read.now())).ok_or_else(|| {
        Error::unauthenticated("The token is unknown, expired or revoked. Get a new one, or send none.")
    })?;
    Ok(Viewer::new(users::get_unchecked(read, &token.subject)?.into_actor(), token.scope))
}
