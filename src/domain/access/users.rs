use std::collections::HashMap;

use async_graphql::{InputObject, SimpleObject};
use diesel::{deserialize, prelude::*, sqlite::Sqlite};

use crate::{
    base::{Entity, Error, Page, PageRequest, Result, Timestamp, text},
    domain::{
        capability::Capability,
        db::{
            Read, Tx, keyset,
            schema::{role_assignments, users},
            sql::among,
        },
        viewer::{Actor, Role, Viewer, is_synthetic},
    },
};

/// A person, or one of the synthetic actors such as `operator` and `system`.
#[derive(Debug, Clone, SimpleObject)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct User {
    /// The sign-in provider's permanent id for them. Stored as hf_user_id.
    pub subject: String,
    /// Their login as last seen. Logins get renamed, so never key on it.
    pub login: Option<String>,
    /// Their role now.
    pub role: Role,
    /// When we first heard of them.
    pub first_seen: Option<Timestamp>,
    /// When they last signed in or were added.
    pub last_seen: Option<Timestamp>,
}

impl Entity for User {
    const TYPE: &str = "User";
    const NOUN: &str = "user";
    type Key = String;
}

impl User {
    /// `field` is the input that named them.
    pub(in crate::domain) fn ensure_person(&self, field: &str) -> Result<()> {
        if is_synthetic(&self.subject) {
            return Err(Error::invalid(field, "names one of the server's own actors. Name a person."));
        }
        Ok(())
    }

    pub(in crate::domain) fn into_actor(self) -> Actor {
        Actor { subject: self.subject, login: self.login, role: self.role }
    }
}

type Columns = (
    users::hf_user_id,
    users::login_cache,
    diesel::dsl::Nullable<role_assignments::role>,
    users::first_seen,
    users::last_seen,
);

/// An odd value reads as absent, so that it can lock nobody out and grants nothing.
impl Queryable<diesel::dsl::SqlTypeOf<Columns>, Sqlite> for User {
    type Row = (String, Option<String>, Option<String>, Option<String>, Option<String>);

    fn build((subject, login, granted, first_seen, last_seen): Self::Row) -> deserialize::Result<Self> {
        let granted = granted.and_then(|role| role.parse().ok());
        let role = if is_synthetic(&subject) { Role::Owner } else { granted.unwrap_or(Role::Contributor) };
        let time = |text: Option<String>| text?.parse().ok();
        Ok(Self { subject, login, role, first_seen: time(first_seen), last_seen: time(last_seen) })
    }
}

#[diesel::dsl::auto_type(no_type_alias)]
fn with_roles() -> _ {
    let active = role_assignments::hf_user_id.eq(users::hf_user_id).and(role_assignments::revoked_at.is_null());
    let columns: Columns =
        (users::hf_user_id, users::login_cache, role_assignments::role.nullable(), users::first_seen, users::last_seen);
    users::table.left_join(role_assignments::table.on(active)).select(columns)
}

pub(in crate::domain) fn find_unchecked(read: &mut Read, subject: &str) -> Result<Option<User>> {
    read.one(with_roles().filter(users::hf_user_id.eq(subject)))
}

pub(in crate::domain) fn get_unchecked(read: &mut Read, subject: &str) -> Result<User> {
    find_unchecked(read, subject)?.ok_or_else(|| Error::not_found(User::NOUN, subject))
}

/// For edges from rows that name a person. Whoever may know that name may also see the user.
pub fn users_by_subject(read: &mut Read, subjects: &[String]) -> Result<HashMap<String, User>> {
    let mut found: Vec<User> = read.all(with_roles().filter(among(users::hf_user_id, subjects)))?;
    let viewer = read.viewer();
    let sees_others = may_look_up(viewer) || viewer.sees_pipeline_work() || viewer.holds(Capability::IdentitySeeActor);
    found.retain(|user| sees_others || viewer.is(&user.subject));
    Ok(found.into_iter().map(|user| (user.subject.clone(), user)).collect())
}

fn may_look_up(viewer: &Viewer) -> bool {
    viewer.holds(Capability::UserLookup) || viewer.holds(Capability::UsersView)
}

/// `None` also for anyone but the viewer, unless the viewer may look people up.
pub fn user(read: &mut Read, subject: &str) -> Result<Option<User>> {
    if may_look_up(read.viewer()) || read.viewer().is(subject) { find_unchecked(read, subject) } else { Ok(None) }
}

/// The viewer as a user. The operator is one even before a first write gives it a row.
pub fn viewing_user(read: &mut Read) -> Result<Option<User>> {
    let Some(Actor { subject, login, role }) = read.viewer().actor().cloned() else { return Ok(None) };
    Ok(find_unchecked(read, &subject)?.or(Some(User { subject, login, role, first_seen: None, last_seen: None })))
}

pub fn users(read: &mut Read, page: &PageRequest) -> Result<Page<User>> {
    read.viewer().require(Capability::UsersView)?;
    keyset!(read, page, with_roles().into_boxed(), users::hf_user_id as String, false, |user: &User| user
        .subject
        .clone())
}

pub(in crate::domain) fn all_users(read: &mut Read) -> Result<Vec<User>> {
    read.viewer().require(Capability::UsersView)?;
    read.all(with_roles())
}

/// By subject, without the server's own actors.
pub(super) fn people_unchecked(read: &mut Read, only_with_a_role: bool) -> Result<Vec<User>> {
    let mut query = with_roles().into_boxed();
    if only_with_a_role {
        query = query.filter(role_assignments::role.is_not_null());
    }
    let mut people: Vec<User> = read.all(query)?;
    people.retain(|person| !is_synthetic(&person.subject));
    people.sort_unstable_by(|a, b| a.subject.cmp(&b.subject));
    Ok(people)
}

pub fn count_users(read: &mut Read) -> Result<i64> {
    read.viewer().require(Capability::UsersView)?;
    read.value(users::table.count())
}

/// A user who has not signed in.
#[derive(InputObject)]
pub struct UserInput {
    /// Their permanent id at the sign-in provider, or any unique text if there is none. Up to 255 characters.
    pub subject: String,
    /// The name to show. Up to 200 characters.
    pub login: String,
}

impl UserInput {
    /// The subject and the login, as they are stored.
    pub(in crate::domain) fn checked(&self) -> Result<(String, String)> {
        let subject = text::required("subject", &self.subject, 255)?;
        if is_synthetic(&subject) {
            return Err(Error::invalid("subject", "is reserved for the server's own actions. Choose another."));
        }
        Ok((subject, text::required("login", &self.login, text::NAME)?))
    }
}

pub fn add_user(tx: &mut Tx, input: &UserInput) -> Result<User> {
    tx.viewer().may_operate()?;
    enrol_unchecked(tx, input)
}

/// Adds the user, or returns the one who has that subject already.
pub(in crate::domain) fn enrol_unchecked(tx: &mut Tx, input: &UserInput) -> Result<User> {
    let (subject, login) = input.checked()?;
    insert_if_new_unchecked(tx, &subject, Some(&login))?;
    get_unchecked(tx, &subject)
}

pub(in crate::domain) fn insert_if_new_unchecked(tx: &mut Tx, subject: &str, login: Option<&str>) -> Result<()> {
    let now = tx.now();
    let row = (
        users::hf_user_id.eq(subject),
        users::login_cache.eq(login),
        users::first_seen.eq(now),
        users::last_seen.eq(now),
    );
    diesel::insert_into(users::table).values(row).on_conflict_do_nothing().execute(tx.conn())?;
    Ok(())
}
