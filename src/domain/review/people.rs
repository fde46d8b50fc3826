//! Users, with what they have done.

use std::{cmp::Reverse, collections::HashMap, time::Duration};

use async_graphql::{Enum, InputObject, SimpleObject};
use diesel::{dsl::count_star, prelude::*};

use super::{Event, RequestCounts, claims};
use crate::{
    base::{Error, Page, PageRequest, Result, Timestamp, search_form, text},
    domain::{
        access::{self, User},
        audit,
        capability::Capability,
        db::{
            Read,
            schema::{requests, transitions},
            sql::among,
        },
        viewer::{Role, is_synthetic},
    },
};

/// What someone has done in all their time here.
#[derive(Debug, Clone, Default, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct UserStats {
    /// Their requests, by status.
    requests: RequestCounts,
    /// How many times they marked a delivery ready.
    review_count: i64,
    /// How many claims they have had, open ones included.
    claim_count: usize,
    /// The mean time from claiming to marking ready, over the claims that carry a mark. Null if none does.
    mean_seconds_to_ready: Option<f64>,
}

/// Empty without `users.view`.
pub fn stats_by_user(read: &mut Read, subjects: &[String]) -> Result<HashMap<String, UserStats>> {
    if !read.viewer().holds(Capability::UsersView) {
        return Ok(HashMap::new());
    }
    let mut stats: HashMap<_, _> = subjects.iter().map(|subject| (subject.clone(), UserStats::default())).collect();

    let filed = requests::table.filter(among(requests::requester_id, subjects));
    let audience = read.viewer().audience().seeing_discarded(true);
    let filed = filed.filter(audience.admits_delivery(requests::slug));
    let filed = filed.group_by((requests::requester_id, requests::status));
    for (subject, status, count) in read.all(filed.select((requests::requester_id, requests::status, count_star())))? {
        stats.entry(subject).or_default().requests.add(status, count);
    }

    let marks = transitions::table.filter(transitions::event.eq(Event::MarkedReady.name()));
    let marks = marks.filter(audience.admits_delivery(transitions::slug));
    let marks = marks.filter(among(transitions::actor_id, subjects)).group_by(transitions::actor_id);
    for (subject, count) in read.all::<(Option<String>, i64)>(marks.select((transitions::actor_id, count_star())))? {
        stats.entry(subject.unwrap_or_default()).or_default().review_count = count;
    }

    for (subject, held) in claims::claims_by_user(read, subjects)? {
        let waits = held.iter().filter_map(|claim| Some(claim.marked_ready_at?.since(claim.claimed_at).as_secs_f64()));
        let waits: Vec<_> = waits.collect();
        let stats = stats.entry(subject).or_default();
        stats.claim_count = held.len();
        stats.mean_seconds_to_ready = (!waits.is_empty()).then(|| waits.iter().sum::<f64>() / waits.len() as f64);
    }
    Ok(stats)
}

/// Narrows the users. Every part that is given must hold.
#[derive(Debug, Clone, Default, PartialEq, InputObject)]
pub struct UserFilter {
    /// Part of the login, ignoring case, or the whole subject. Up to 200 characters.
    search: Option<String>,
    /// People with any of these roles. The server's own actors hold no grant, and are left out.
    roles: Option<Vec<Role>>,
    /// Those who were seen, or did something that is logged, within this many days.
    active_within_days: Option<i32>,
}

/// How to sort users. Ties go by login. Use `last` for the other end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Enum, strum::IntoStaticStr)]
pub enum UserOrder {
    /// By subject.
    #[default]
    Subject,
    /// By login, ignoring case.
    Login,
    /// Owners first.
    Role,
    /// The latest to arrive first.
    Newest,
    /// The latest to be seen or to act first.
    Recent,
    /// The most requests first.
    Requests,
    /// The most reviews first.
    Reviews,
}

/// A page of the users that match, and how many do.
pub fn people(
    read: &mut Read,
    filter: &UserFilter,
    order: UserOrder,
    page: &PageRequest,
) -> Result<(Page<User>, usize)> {
    if *filter == UserFilter::default() && order == UserOrder::Subject {
        return Ok((access::users(read, page)?, access::count_users(read)?.try_into().unwrap_or_default()));
    }
    let mut users = access::all_users(read)?;
    let login = |user: &User| search_form(user.login.as_deref().unwrap_or_default());
    if let Some(search) = text::optional("search", filter.search.as_deref(), text::NAME)? {
        let needle = search_form(&search);
        users.retain(|user| user.subject == search || login(user).contains(&needle));
    }
    if let Some(roles) = filter.roles.as_ref().filter(|roles| !roles.is_empty()) {
        let roles: std::collections::HashSet<_> = roles.iter().collect();
        users.retain(|user| roles.contains(&user.role) && !is_synthetic(&user.subject));
    }

    let subjects: Vec<_> = users.iter().map(|user| user.subject.clone()).collect();
    let needs_log = order == UserOrder::Recent || filter.active_within_days.is_some();
    let latest = if needs_log { audit::latest_by_actor(read, &subjects)? } else { HashMap::new() };
    let last_active = |user: &User| user.last_seen.max(latest.get(&user.subject).and_then(|row| row.ts.0.parse().ok()));
    if let Some(days) = filter.active_within_days {
        let days = u64::try_from(days).map_err(|_| Error::invalid("activeWithinDays", "is too low. Use 0 or more."))?;
        let now = read.now();
        users.retain(|user| last_active(user).is_some_and(|time| now.since(time) <= Duration::from_hours(24 * days)));
    }

    let needs_stats = matches!(order, UserOrder::Requests | UserOrder::Reviews);
    let stats = if needs_stats { stats_by_user(read, &subjects)? } else { HashMap::new() };
    let key = |user: &User| {
        let rank = match order {
            UserOrder::Subject => return (Reverse(None), String::new(), user.subject.clone()),
            UserOrder::Login => None,
            UserOrder::Role => Some(user.role as i64),
            UserOrder::Newest => user.first_seen.map(Timestamp::millis),
            UserOrder::Recent => last_active(user).map(Timestamp::millis),
            UserOrder::Requests => stats.get(&user.subject).map(|stats| stats.requests.total),
            UserOrder::Reviews => stats.get(&user.subject).map(|stats| stats.review_count),
        };
        (Reverse(rank), login(user), user.subject.clone())
    };
    let total = users.len();
    Ok((page.slice_in_order(order.into(), users, key)?, total))
}
