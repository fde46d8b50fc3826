//! Refusals whose usual remedy would mislead, or that would have none.

use super::*;

async fn message(site: &Site, client: &Client, document: &str, variables: Value) -> String {
    site.refused(client, document, variables).await["message"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_holder_who_claims_again_is_not_sent_to_another_delivery() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let claim = on(&site.reviewed_by(&amina, "husary_cdn", Stage::Claimed).await, "deliveryClaim", "");
    assert_eq!(message(&site, &amina, &claim, json!({})).await, r#"You hold the claim on "husary_cdn" already."#);
    assert!(message(&site, &site.operator, &claim, json!({})).await.ends_with("Choose another."));
}

#[tokio::test]
async fn a_pipeline_is_told_which_fields_it_may_set_and_not_to_get_a_full_token() {
    let site = Site::start().await;
    let id = site.delivery("husary_cdn", Stage::Catalogued).await;
    let edit = on(&id, "deliveryUpdate", r#"patch: { chapterCount: 3, variantLabel: "studio" }"#);
    let told = message(&site, &site.pipeline().await, &edit, json!({})).await;
    assert!(told.contains("may set only chapterCount") && !told.contains("FULL"), "{told}");
}

#[tokio::test]
async fn a_wrong_enum_value_or_time_is_answered_with_a_right_one() {
    let site = Site::start().await;
    let ordered = "query($order: ReportOrder) { reports(orderBy: $order) { totalCount } }";
    let told = message(&site, &site.operator, ordered, json!({ "order": "newest_first" })).await;
    assert!(told.ends_with("Use one of OLDEST_FIRST, NEWEST_FIRST."), "{told}");
    let told = message(&site, &site.operator, r#"{ activity(since: "yesterday") { totalCount } }"#, json!({})).await;
    assert!(told.ends_with("Write it as in 2026-05-12T09:30:00Z."), "{told}");
}
