//! Reading and setting our cookies, on a page of its own and inside another site's frame.

use std::time::Duration;

use axum::http::{HeaderMap, header::COOKIE};
use cookie::{Cookie, SameSite};

use super::site::Site;

/// Where a browser keeps a cookie.
#[derive(Clone, Copy, PartialEq)]
pub enum Jar {
    /// With the site's other cookies. Many browsers close this jar to a frame on another site.
    Shared,
    /// Apart for each site that is in the address bar, which works in a frame.
    Partitioned,
}

/// A browser sends a name twice if both of its jars hold it.
pub fn values(headers: &HeaderMap, name: &str) -> Vec<String> {
    // Lossy, since another program's cookie on the same host may hold anything.
    let lines = headers.get_all(COOKIE).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let cookies = lines.flat_map(|line| Cookie::split_parse(line).flatten());
    cookies.filter(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned()).collect()
}

/// A `Set-Cookie` value. Only over HTTPS can it cross sites or be partitioned.
pub fn set_cookie(site: &Site, name: &'static str, value: String, lifetime: Duration, jar: Jar) -> String {
    let is_secure = site.is_secure();
    Cookie::build((name, value))
        .path("/")
        .http_only(true)
        .secure(is_secure)
        .same_site(if is_secure { SameSite::None } else { SameSite::Lax })
        .partitioned(is_secure && jar == Jar::Partitioned)
        .max_age(lifetime.try_into().unwrap_or_default())
        .to_string()
}
