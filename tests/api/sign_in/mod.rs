mod browsers;
mod followers;
mod hosts;
mod provider;
mod sessions;

use std::time::Duration;

use reqwest::{Method, Response};
use tokio_tungstenite::tungstenite::{self, client::IntoClientRequest};
use url::Url;

use self::provider::Provider;
use crate::support::*;

const MARK_GUIDE: &str = "mutation { guideMarkRead(guide: OVERVIEW) { user { login } } }";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

fn cookie_in(response: &Response) -> String {
    header(response, "set-cookie").split(';').next().unwrap().to_owned()
}

/// A sign-in that a browser has begun.
struct Begun {
    /// The provider's page that the browser is sent to.
    page: Url,
    cookie: String,
}

impl TestApp {
    async fn visit(&self, path: &str, headers: &[(&str, &str)]) -> Response {
        let request = self.anonymous().request(Method::GET, path);
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).send().await.unwrap()
    }

    async fn begin_sign_in(&self, return_to: &str) -> Begun {
        let query = serde_urlencoded::to_string([("return", return_to)]).unwrap();
        let response = self.visit(&format!("/api/auth/login?{query}"), &[]).await;
        Begun { page: header(&response, "location").parse().unwrap(), cookie: cookie_in(&response) }
    }

    async fn come_back(&self, answer: &str, headers: &[(&str, &str)]) -> Response {
        self.visit(&format!("/api/auth/callback?{answer}"), headers).await
    }

    async fn finish_sign_in(&self, provider: &Provider, begun: &Begun, claims: Value) -> Response {
        self.come_back(&provider.answer(&begun.page, &claims), &[("cookie", &begun.cookie)]).await
    }

    async fn sign_in(&self, provider: &Provider, claims: Value) -> Response {
        self.finish_sign_in(provider, &self.begin_sign_in("/").await, claims).await
    }

    async fn viewer_of(&self, cookie: &str) -> Value {
        let request =
            self.anonymous().request(Method::GET, "/graphql?query={viewer{login,role}}").header("cookie", cookie);
        let mut body: Value = request.send().await.unwrap().json().await.unwrap();
        assert!(body.get("errors").is_none(), "{body}");
        body["data"]["viewer"].take()
    }

    async fn write_with(&self, headers: &[(&str, &str)]) -> u16 {
        let request = self.anonymous().graphql(MARK_GUIDE, json!({}));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        request.send().await.unwrap().status().as_u16()
    }
}

#[tokio::test]
async fn a_sign_in_survives_losing_the_disk_at_any_step_and_lasts_a_week() {
    let provider = Provider::start().await;
    let app = provider.client().start().await;
    let begun = app.begin_sign_in("/reviews?open=1").await;
    let page = &begun.page;
    assert!(page.as_str().contains("scope=openid+profile&") && page.as_str().contains("code_challenge_method=S256"));

    let app = app.restart_on_empty_disk().await;
    let back = app.finish_sign_in(&provider, &begun, json!({})).await;
    assert_eq!((back.status().as_u16(), header(&back, "location")), (303, "/reviews?open=1"));
    assert!(header(&back, "set-cookie").ends_with("; HttpOnly; SameSite=Lax; Path=/; Max-Age=604800"));
    let cookie = format!("theme=dark; {}", cookie_in(&back));

    let app = app.restart_on_empty_disk().await;
    assert_eq!(app.viewer_of(&cookie).await, json!({ "login": "amina", "role": "CONTRIBUTOR" }));
    assert_eq!(app.stored("SELECT hf_user_id || ' ' || last_login_at FROM users"), ["id-amina 2026-01-05T09:00:00Z"]);
    assert_eq!(app.stored("SELECT count(*) FROM transitions"), ["0"]);

    app.maintainer("id-amina").await;
    app.advance(DAY * 7 - Duration::from_secs(1));
    app.sign_in(&provider, json!({ "preferred_username": "amina-renamed" })).await;
    assert_eq!(app.viewer_of(&cookie).await, json!({ "login": "amina-renamed", "role": "MAINTAINER" }));
    app.advance(Duration::from_secs(1));
    assert_eq!(app.viewer_of(&cookie).await, Value::Null);
}

#[tokio::test]
async fn a_cookie_that_this_server_did_not_make_is_anonymous() {
    let provider = Provider::start().await;
    let app = provider.client().start().await;
    let cookie = cookie_in(&app.sign_in(&provider, json!({})).await);
    let other = cookie_in(&app.sign_in(&provider, json!({ "sub": "id-bilal" })).await);
    let signature_ends = "inspector_session=".len() + 44;
    for bad in [format!("{}{}", &cookie[..signature_ends], &other[signature_ends..]), "inspector_session=%ff".into()] {
        assert_eq!(app.viewer_of(&bad).await, Value::Null);
    }
    let app = app.shut_down().await.flag("--session-secret=another-secret-of-enough-length").start().await;
    assert_eq!(app.viewer_of(&cookie).await, Value::Null);
}

#[tokio::test]
async fn someone_whose_user_row_is_missing_gets_one_with_their_first_write() {
    let provider = Provider::start().await;
    let cookie = cookie_in(&provider.client().start().await.sign_in(&provider, json!({})).await);
    let app = provider.client().start().await;
    assert_eq!(app.viewer_of(&cookie).await["login"], "amina");
    app.write_with(&[("cookie", &cookie), ("origin", &app.anonymous().url)]).await;
    assert_eq!(app.stored("SELECT login_cache FROM users JOIN guide_views USING (hf_user_id)"), ["amina"]);
}

#[tokio::test]
async fn a_cookie_writes_and_opens_sockets_only_from_our_own_pages() {
    let provider = Provider::start().await;
    let app =
        provider.client().flag("--public-url=https://api.test").flag("--cors-origin=https://app.test,*").start().await;
    let signed_in = app.sign_in(&provider, json!({})).await;
    assert!(header(&signed_in, "set-cookie").contains("; SameSite=None; Secure;"));
    let cookie = cookie_in(&signed_in);
    let token = format!("Bearer {OPERATOR_TOKEN}");
    for (headers, status) in [
        (&[][..], 403),
        (&[("origin", "https://other.test")], 403),
        (&[("origin", "http://api.test")], 403),
        (&[("origin", "https://api.test.other.test")], 403),
        (&[("origin", "null"), ("referer", "https://api.test/")], 403),
        (&[("origin", "https://api.test")], 200),
        (&[("origin", "https://app.test")], 200),
        (&[("referer", "https://api.test/graphiql")], 200),
        (&[("origin", "https://other.test"), ("authorization", &token)], 200),
    ] {
        assert_eq!(app.write_with(&[headers, &[("cookie", &cookie)]].concat()).await, status, "{headers:?}");
    }
    assert_eq!(app.write_with(&[("origin", "https://other.test")]).await, 200);

    for (origin, socket, logout) in [("https://other.test", 403, 403), ("https://app.test", 101, 204)] {
        let mut request = format!("ws://{}/graphql", app.app.address()).into_client_request().unwrap();
        for (name, value) in
            [("cookie", &*cookie), ("origin", origin), ("sec-websocket-protocol", "graphql-transport-ws")]
        {
            request.headers_mut().insert(name, value.parse().unwrap());
        }
        let status = match tokio_tungstenite::connect_async(request).await {
            Ok((_, response)) => response.status(),
            Err(tungstenite::Error::Http(response)) => response.status(),
            Err(other) => panic!("{other}"),
        };
        assert_eq!(status, socket, "{origin}");

        let request = app.anonymous().request(Method::POST, "/api/auth/logout").header("cookie", &cookie);
        let response = request.header("origin", origin).send().await.unwrap();
        assert_eq!(response.status(), logout);
        assert_eq!(header(&response, "set-cookie").ends_with("Max-Age=0"), logout == 204);
    }
}

#[tokio::test]
async fn a_sign_in_returns_only_to_our_own_pages() {
    let provider = Provider::start().await;
    let app =
        provider.client().flag("--public-url=https://api.test").flag("--cors-origin=https://app.test,*").start().await;
    for (wanted, given) in [
        ("/قارئ#top", "/%D9%82%D8%A7%D8%B1%D8%A6#top"),
        ("https://api.test/graphiql", "/graphiql"),
        ("https://app.test/reviews", "https://app.test/reviews"),
        ("/a\r\nSet-Cookie: b", "/aSet-Cookie:%20b"),
        ("https://other.test/", "/"),
        ("//other.test", "/"),
        ("/\\other.test", "/"),
        ("/.//other.test", "/"),
        ("javascript:alert(1)", "/"),
        (&"/long".repeat(300), "/"),
    ] {
        let back = app.finish_sign_in(&provider, &app.begin_sign_in(wanted).await, json!({})).await;
        assert_eq!(header(&back, "location"), given, "{wanted}");
    }
}

#[tokio::test]
async fn under_a_path_a_sign_in_returns_there_and_routes_answer_with_the_prefix_too() {
    let provider = Provider::start().await;
    let app = provider.client().flag("--public-url=https://site.test/inspector/").start().await;
    let back = app.finish_sign_in(&provider, &app.begin_sign_in("https://other.test/").await, json!({})).await;
    assert_eq!(header(&back, "location"), "/inspector/");
    for home in ["/", "/inspector/"] {
        assert_eq!(header(&app.visit(home, &[]).await, "location"), "/inspector/graphiql");
    }
}

#[tokio::test]
async fn the_login_is_the_username_or_else_the_name_or_else_asked_for() {
    let provider = Provider::start().await;
    let app = provider.client().start().await;
    for (claims, login) in [
        (json!({ "name": "Amina Yusuf" }), "amina"),
        (json!({ "name": "Amina Yusuf", "preferred_username": null }), "Amina Yusuf"),
        (json!({ "preferred_username": null }), "Amina from userinfo"),
    ] {
        assert_eq!(app.viewer_of(&cookie_in(&app.sign_in(&provider, claims).await)).await["login"], login);
    }
}

#[tokio::test]
async fn the_tokens_of_auth0_cognito_and_zitadel_are_accepted() {
    let provider = Provider::start().await;
    let app = provider.client().start().await;
    for claims in [
        json!({ "updated_at": "2026-01-04T10:00:00.123Z" }),
        json!({ "email_verified": "true" }),
        json!({ "aud": ["inspector", "a project"], "azp": "inspector" }),
    ] {
        let cookie = cookie_in(&app.sign_in(&provider, claims.clone()).await);
        assert_eq!(app.viewer_of(&cookie).await["login"], "amina", "{claims}");
    }
}

#[tokio::test]
async fn an_answer_that_proves_nothing_signs_nobody_in() {
    let provider = Provider::start().await;
    let app = provider.client().start().await;
    let refusal = |response: Response| (response.status().as_u16(), cookie_in(&response));
    for (claims, status) in [
        (json!({ "challenge": "of another attempt" }), 401),
        (json!({ "nonce": "of another attempt" }), 401),
        (json!({ "aud": "another client" }), 401),
        (json!({ "aud": ["inspector", "another client"] }), 401),
        (json!({ "aud": ["inspector", "another client"], "azp": "another client" }), 401),
        (json!({ "aud": ["a project", "another client"], "azp": "inspector" }), 401),
        (json!({ "iss": "https://other.test" }), 401),
        (json!({ "exp": 1_700_000_060 }), 401),
        (json!({ "key": "not the client's secret" }), 401),
        (json!({ "sub": "not the one in userinfo", "preferred_username": null }), 401),
        (json!({ "sub": "operator" }), 400),
        (json!({ "sub": "id-amina " }), 400),
    ] {
        assert_eq!(refusal(app.sign_in(&provider, claims.clone()).await), (status, String::new()), "{claims}");
    }
    let begun = app.begin_sign_in("/").await;
    let answer = provider.answer(&begun.page, &json!({}));
    let browser = [("cookie", begun.cookie.as_str())];
    let declined = format!("error=access_denied&{}", answer.split_once('&').unwrap().1);
    assert_eq!(refusal(app.come_back(&declined, &browser).await), (401, String::new()));
    assert_eq!(refusal(app.come_back(&answer.replace("state=", "state=x"), &browser).await), (400, String::new()));
    app.advance(Duration::from_secs(10 * 60));
    assert_eq!(refusal(app.come_back(&answer, &browser).await), (400, String::new()));
    assert_eq!(app.db_seq().await, 0);
}

#[tokio::test]
async fn without_working_settings_sign_in_is_unavailable_and_the_site_is_readable() {
    let provider = Provider::start().await;
    let misspelt = format!("--openid-provider-url={}/elsewhere", provider.url);
    for flag in ["--oauth-client-id=", "--session-secret=", &misspelt] {
        let app = provider.client().flag(flag).start().await;
        assert_eq!(app.visit("/api/auth/login", &[]).await.status(), 503, "{flag}");
        assert_eq!(app.viewer_of("inspector_session=stale").await, Value::Null);
    }
    assert!(provider.client().flag("--session-secret=short").failure().await.contains("24 or more"));
}
