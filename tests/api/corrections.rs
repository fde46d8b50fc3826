//! Correction rules, from saving them to a worker's stored text.

use crate::support::{TestApp, json, wav};

const SAVE: &str = "mutation($rules: [CorrectionRuleInput!]) {
    libraryUpdate(patch: { corrections: $rules }) { library { corrections { id } } } }";

#[tokio::test]
async fn rules_that_would_chain_are_refused_and_a_whole_word_does_not_end_before_a_vowel_sign() {
    let app = TestApp::start().await;
    let chained = json!({ "rules": [{ "match": "a", "replace": "b" }, { "match": "b", "replace": "c" }] });
    let refusal = app.refused(&app.operator(), SAVE, chained).await;
    assert_eq!(refusal["extensions"], json!({ "code": "INVALID", "field": "corrections" }));

    app.operator().ok(SAVE, json!({ "rules": [{ "id": "name", "match": "بسم", "replace": "باسم" }] })).await;
    app.put_media("001.wav", wav(1));
    let (_, run) = app.submit("001.wav").await;
    app.prepared().await;
    app.operator().work("بسمِ بسم").await;
    assert_eq!(
        app.node(&run, "Run", "result { segments { rawText text trace { id from to span } } }").await["result"]["segments"],
        json!([{
            "rawText": "بسمِ بسم",
            "text": "بسمِ باسم",
            "trace": [{ "id": "name", "from": "بسم", "to": "باسم", "span": [5, 9] }],
        }])
    );
}
