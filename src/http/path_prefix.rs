//! Serving under a path, such as `/inspector`. A proxy may remove that prefix or pass it on, and a worker that goes
//! around the proxy finds it in each media address. So the routes answer both with it and without.

use axum::http::Uri;

/// How the routes that are for clients begin.
const FIRST_SEGMENTS: [&str; 7] = ["", "api", "graphiql", "graphql", "healthz", "media", "metrics"];

/// The address without `prefix`, if a route follows that. Otherwise a prefix such as `/api` would eat into a route.
pub fn strip(prefix: &str, address: &Uri) -> Option<Uri> {
    if prefix.is_empty() {
        return None;
    }
    let rest = address.path_and_query()?.as_str().strip_prefix(prefix)?;
    let first_segment = rest.strip_prefix('/')?.split(['/', '?']).next()?;
    FIRST_SEGMENTS.contains(&first_segment).then(|| rest.parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_prefix_before_a_route_is_removed() {
        let cases = [
            ("/inspector", "/inspector/", Some("/")),
            ("/a/b", "/a/b/graphql?query=x", Some("/graphql?query=x")),
            ("/inspector", "/graphql", None),
            ("/inspector", "/inspectors/graphql", None),
            ("/api", "/api/auth/login", None),
            ("/api", "/api/api/auth/login", Some("/api/auth/login")),
            ("/graphiql", "/graphiql", None),
        ];
        for (prefix, address, expected) in cases {
            assert_eq!(strip(prefix, &Uri::from_static(address)), expected.map(Uri::from_static), "{address}");
        }
    }
}
