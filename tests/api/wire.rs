//! What must stay byte for byte as the Python service has it.

use std::time::Duration;

use inspector::internals::{Timestamp, content_hash};

use crate::support::*;

#[test]
fn the_eight_hash_vectors() {
    let slug = Some("saad_al_ghamdi_mp3quran");
    let actor = Some("65f1c0de00000000000000a1");
    let stored = |given: &str| given.parse::<Timestamp>().unwrap().to_string();
    let vectors = [
        (stored("2026-05-12T09:30:15.123456Z"), "reciter.claimed", slug, actor, Some("ok"), "276d07596583a452"),
        (stored("2026-05-12T09:30:15.000000Z"), "reciter.claimed", slug, actor, Some("ok"), "9dee832cd423bd6a"),
        (stored("2026-05-12T09:30:15.12Z"), "reciter.claimed", slug, actor, Some("ok"), "d67d4fcb850d2124"),
        (
            stored("2026-06-01T01:15:00.000007+03:00"),
            "access.role_granted",
            None,
            Some("bootstrap"),
            Some("ok"),
            "a55dac00cec1efc6",
        ),
        (stored("2026-05-12T09:30:15"), "catalog.edited", slug, None, Some("ok"), "f0cd25934bd2d0b2"),
        (stored("2026-12-31T23:59:59.999999Z"), "catalog.audio_source_added", None, None, None, "d0439a638bfee26b"),
        (stored("2026-05-12T09:30:15.123456Z"), "reciter.claimed", slug, actor, Some("error"), "5fa58b5c34eb41b4"),
        ("2026-05-12T09:30:15.123456+00:00".into(), "reciter.claimed", slug, actor, Some(""), "432af59083b4b70d"),
    ];
    let lines = vectors.map(|(ts, event, slug, actor, result, expected)| {
        let hash = content_hash(&ts, event, slug, actor, result);
        assert_eq!(hash, expected, "{ts}");
        format!("{hash} {ts}")
    });
    snapshot_text!("hash_vectors", lines.join("\n"));
}

#[test]
fn a_fraction_has_six_digits_or_none() {
    let respelled = |text: &str| text.parse::<Timestamp>().unwrap().to_string();
    assert_eq!(respelled("2026-05-12T09:30:15.123456789Z"), "2026-05-12T09:30:15.123456Z");
    assert_eq!(respelled("2026-05-12T09:30:15.000000999Z"), "2026-05-12T09:30:15Z");
    assert_eq!(respelled("2026-05-12 09:30:15.5"), "2026-05-12T09:30:15.500000Z");
}

#[tokio::test]
async fn log_rows_and_stored_json() {
    let app = TestApp::builder().at("2026-05-12T09:30:15Z").start().await;
    let amina = app.maintainer("amina").await;
    amina.add_vocabulary().await;
    app.advance(Duration::from_millis(120));
    let reciter = amina.add_reciter("husary").await;
    let delivery = amina.add_delivery("husary_cdn", &reciter).await;
    let edits = r#"mutation($reciter: ID!, $delivery: ID!) {
        reciterUpdate(id: $reciter, patch: { nameAr: "الحصري", notes: "a \"b\"\\/\n\u007f" }, reason: " Spelling ") { __typename }
        deliveryUpdate(id: $delivery, patch: { riwayah: "warsh", recordingYear: 1437 }) { __typename } }"#;
    amina.ok(edits, json!({ "reciter": reciter, "delivery": delivery })).await;

    let rows = "SELECT concat_ws(' ', seq, id, ts, event, quote(slug), actor_id, actor_role_snapshot, quote(reason), result, content_hash, payload)
                FROM transitions";
    let columns = "SELECT derived FROM catalog_meta UNION ALL SELECT audio_categories FROM sources
                   UNION ALL SELECT host_patterns FROM channels UNION ALL SELECT added_at || ' ' || added_by_hf_id FROM deliveries";
    snapshot_text!("stored_rows", [app.stored(rows), app.stored(columns)].concat().join("\n"));

    let log = "{ transitions(last: 3) { nodes { id seq eventId ts event slug actorSubject result contentHash } } }";
    snapshot!("log_on_the_wire", amina.query(log).await);
}
