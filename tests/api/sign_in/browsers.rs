//! One browser begins a sign-in and finishes it, perhaps in a frame, perhaps by declining.

use super::*;

#[tokio::test]
async fn only_the_browser_that_began_a_sign_in_can_finish_it() {
    let provider = Provider::start().await;
    let app = provider.client().start().await;
    let begun = app.begin_sign_in("/").await;
    let other = app.begin_sign_in("/").await;
    let answer = provider.answer(&begun.page, &json!({}));
    for cookie in ["", &other.cookie] {
        let refused = app.come_back(&answer, &[("cookie", cookie)]).await;
        assert_eq!((refused.status().as_u16(), cookie_in(&refused)), (400, String::new()));
    }

    // A second tab of the first browser does not spoil the first tab's attempt.
    let second_tab = app.visit("/api/auth/login", &[("cookie", &begun.cookie)]).await;
    let finished = app.come_back(&answer, &[("cookie", &cookie_in(&second_tab))]).await;
    assert_eq!(app.viewer_of(&cookie_in(&finished)).await["login"], "amina");
}

#[tokio::test]
async fn in_a_frame_the_cookies_are_partitioned_and_signing_out_clears_both_kinds() {
    let provider = Provider::start().await;
    let app = provider.client().flag("--public-url=https://api.test").start().await;
    let login = app.visit("/api/auth/login", &[]).await;
    assert!(header(&login, "set-cookie").contains("; SameSite=None; Partitioned; Secure; Path=/;"));
    let begun = app.begin_sign_in("/").await;
    let answer = provider.answer(&begun.page, &json!({}));
    let mut session = String::new();
    for (place, is_partitioned) in [("document", false), ("iframe", true)] {
        let back = app.come_back(&answer, &[("cookie", &begun.cookie), ("sec-fetch-dest", place)]).await;
        assert_eq!(header(&back, "set-cookie").contains("Partitioned"), is_partitioned);
        session = cookie_in(&back);
    }
    let logout = app.anonymous().request(Method::POST, "/api/auth/logout").header("origin", "https://api.test");
    let logout = logout.header("cookie", session).send().await.unwrap();
    let cleared = logout.headers().get_all("set-cookie").iter().map(|cookie| cookie.to_str().unwrap());
    assert_eq!(Vec::from_iter(cleared.map(|cookie| cookie.contains("Partitioned"))), [false, true]);
}

#[tokio::test]
async fn a_declined_sign_in_ends_on_a_page_with_a_way_back() {
    let provider = Provider::start().await;
    let app = provider.client().flag("--public-url=https://api.test").start().await;
    let begun = app.begin_sign_in("/reviews?open=1&mine=1").await;
    let state = begun.page.query_pairs().find(|(name, _)| name == "state").unwrap().1;
    let declined = serde_urlencoded::to_string([("error", "<b>access_denied"), ("state", &state)]).unwrap();
    let page = app.come_back(&declined, &[("cookie", &begun.cookie), ("accept", "text/html,*/*;q=0.8")]).await;
    assert_eq!((page.status().as_u16(), header(&page, "content-type")), (401, "text/html; charset=utf-8"));
    let page = page.text().await.unwrap();
    for expected in [
        "answered &quot;&lt;b&gt;access_denied&quot;",
        r#"<a href="/reviews?open=1&amp;mine=1">go back</a>"#,
        r#"<a href="https://api.test/api/auth/login?return=%2Freviews%3Fopen%3D1%26mine%3D1">Try again</a>"#,
    ] {
        assert!(page.contains(expected), "{page}");
    }
    let for_a_program: Value = app.come_back(&declined, &[]).await.json().await.unwrap();
    assert_eq!(for_a_program["errors"][0]["extensions"]["code"], "UNAUTHENTICATED");
}
