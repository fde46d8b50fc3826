//! Signing in where a follower passes the calls on.

use super::*;
use crate::following::Relay;

#[tokio::test]
async fn a_browser_signs_in_and_writes_through_a_follower_from_our_own_pages_only() {
    let provider = Provider::start().await;
    let writer = provider.client().flag("--public-url=https://site.test").start().await;
    let relay = Relay::to(&writer).await;
    // The follower trusts one more origin than the writer, so a refusal of that one is the writer's.
    let builder = writer.another().passing_on_to(&[&relay]).flag("--cors-origin=https://other.test");
    let follower = builder.start_in_touch().await;

    let cookie = cookie_in(&follower.sign_in(&provider, json!({})).await);
    assert_eq!(follower.anonymous().query("{ dbSeq }").await["dbSeq"], writer.db_seq().await);
    assert_eq!(follower.viewer_of(&cookie).await["login"], "amina");
    assert_eq!(follower.write_with(&[("cookie", &cookie), ("origin", "https://other.test")]).await, 403);
    assert_eq!(writer.stored("SELECT count(*) FROM guide_views"), ["0"]);

    let own_page = [("cookie", cookie.as_str()), ("origin", "https://site.test")];
    assert_eq!(follower.write_with(&own_page).await, 200);
    assert_eq!(writer.stored("SELECT hf_user_id FROM guide_views"), ["id-amina"]);
    let mut socket = follower.anonymous().upgrade(&own_page).await.unwrap();
    socket.init(None).await;
    let marked = socket.call(json!({ "query": MARK_GUIDE })).await;
    assert_eq!(marked["data"]["guideMarkRead"]["user"]["login"], "amina");
}
