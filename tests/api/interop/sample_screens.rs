//! Each screen on the sample database, beside plain SQL.

use super::sample_database;
use crate::{review::screens::*, support::*};

const PUBLIC: &str = "(SELECT d.*, coalesce(s.state, 'catalogued') AS state, s.state_since
    FROM deliveries d LEFT JOIN delivery_states s USING (slug) WHERE s.visibility IS NOT 'discarded')";
const STATES: &str =
    r#"json_each('["catalogued", "awaiting_alignment", "awaiting_review", "under_review", "released"]')"#;
/// The sample's English names are ASCII, so this is all that folding does to them.
const FOLDED_NAME: &str = "lower(replace(replace(name_en, ' ', ''), '-', ''))";

struct Sample {
    app: TestApp,
    file: SqliteFile,
}

impl Sample {
    async fn start() -> Self {
        let file = sample_database();
        Self { app: TestApp::builder().at("2026-10-01T00:00:00Z").adopting(&file).start().await, file }
    }

    /// A screen's data, once its statements have been seen not to grow from a short page to all its rows.
    async fn screen(&self, client: &Client, query: &str, mut variables: Value) -> Value {
        let mut statements = Vec::new();
        for first in [15, 500] {
            variables["first"] = first.into();
            statements.push(self.app.warm_statements(client, query, &variables).await);
        }
        assert!(statements[0] == statements[1] && statements[0] < 40, "{statements:?} statements for {query}");
        client.ok(query, variables).await
    }

    /// Compares what `path` leads to, with `*` for each entry of a list and `#` for its length.
    #[track_caller]
    fn agree(&self, data: &Value, path: &str, sql: &str) {
        let mut found = vec![data.clone()];
        for step in path.split('.') {
            let follow = |value: Value| match step {
                "*" => value.as_array().unwrap().clone(),
                "#" => vec![value.as_array().unwrap().len().into()],
                key => vec![value[key].clone()],
            };
            found = found.into_iter().flat_map(follow).collect();
        }
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string().to_uppercase(), String::from);
        let expected = self.file.column(&sql.replace("PUBLIC", PUBLIC).replace("STATES", STATES));
        assert!(expected.iter().any(|cell| cell != "0"), "the sample has nothing for {path}");
        assert_eq!(found.iter().map(text).collect::<Vec<_>>(), expected, "{path}");
    }

    fn one(&self, sql: &str) -> String {
        self.file.column(sql).remove(0)
    }
}

#[tokio::test]
#[ignore = "needs the sample data"]
async fn the_public_screens_agree_with_sql() {
    let sample = Sample::start().await;
    let anyone = sample.app.anonymous();

    let all = sample.screen(&anyone, DASHBOARD, json!({})).await;
    let ranked =
        "(SELECT reciter_id, max(key) AS rank, count(*) AS count FROM PUBLIC JOIN STATES ON value = state GROUP BY 1)";
    let in_order =
        format!("FROM {ranked} JOIN reciters USING (reciter_id) ORDER BY rank DESC, {FOLDED_NAME}, reciter_id");
    sample.agree(&all, "reciters.totalCount", "SELECT count(DISTINCT reciter_id) FROM PUBLIC");
    sample.agree(&all, "reciters.nodes.*.slug", &format!("SELECT reciter_id {in_order}"));
    sample.agree(&all, "reciters.nodes.*.summary.deliveryCount", &format!("SELECT count {in_order}"));
    sample.agree(&all, "reciters.nodes.*.deliveries.#", &format!("SELECT count {in_order}"));
    sample.agree(
        &all,
        "recitersPerBucket.*.count",
        &format!("SELECT (SELECT count(*) FROM {ranked} WHERE rank = s.key) FROM STATES s"),
    );

    let chosen = json!({ "deliveries": { "riwayahs": ["hafs_an_asim"], "buckets": ["PUBLISHED"] } });
    let some = sample.screen(&anyone, DASHBOARD, chosen).await;
    let (hafs, published) = ("riwayah = 'hafs_an_asim'", "state = 'released'");
    sample.agree(
        &some,
        "reciters.totalCount",
        &format!("SELECT count(DISTINCT reciter_id) FROM PUBLIC WHERE {hafs} AND {published}"),
    );
    let facets = [
        ("buckets", format!("state = value AND {hafs}) FROM STATES")),
        ("riwayahs", format!("riwayah = t.slug AND {published}) FROM riwayahs t ORDER BY slug")),
        ("styles", format!("style = t.slug AND {hafs} AND {published}) FROM styles t ORDER BY slug")),
        ("channels", format!("channel = t.slug AND {hafs} AND {published}) FROM channels t ORDER BY slug")),
        (
            "recordingContexts",
            format!("recording_context = t.slug AND {hafs} AND {published}) FROM recording_contexts t ORDER BY slug"),
        ),
        (
            "coverages",
            format!(
                "(chapter_count = iif(audio_category = 'by_ayah', 6236, 114)) = value AND {hafs} AND {published}) FROM json_each('[1, 0]')"
            ),
        ),
    ];
    for (facet, rest) in facets {
        sample.agree(
            &some,
            &format!("deliveryFacets.{facet}.*.count"),
            &format!("SELECT (SELECT count(*) FROM PUBLIC WHERE {rest}"),
        );
    }

    let reciter = sample.one("SELECT reciter_id FROM deliveries GROUP BY 1 ORDER BY count(*) DESC");
    let theirs = format!("FROM PUBLIC p WHERE reciter_id = '{reciter}' ORDER BY slug");
    let detail = sample.screen(&anyone, RECITER_DETAIL, json!({ "slug": reciter })).await;
    let moves = "SELECT count(*) FROM (SELECT to_state, lag(to_state) OVER (ORDER BY seq) AS earlier FROM transitions
        WHERE slug = p.slug AND result = 'ok' AND to_state <> 'awaiting_timestamps') WHERE to_state IS NOT earlier";
    sample.agree(&detail, "reciter.deliveries.*.bucketHistory.#", &format!("SELECT ({moves}) {theirs}"));

    let slug = &detail["reciter"]["deliveries"][0]["slug"];
    let form = sample.screen(&anyone, REQUEST_FORM, json!({ "slug": slug, "search": "ABDUL" })).await;
    sample.agree(&form, "delivery.reciter.deliveries.*.slug", &format!("SELECT slug {theirs}"));
    sample.agree(&form, "riwayahs.#", "SELECT count(*) FROM riwayahs");
    let named =
        "SELECT count(*) FROM reciters WHERE name_en LIKE '%abdul%' AND reciter_id IN (SELECT reciter_id FROM PUBLIC)";
    sample.agree(&form, "reciters.totalCount", named);
}

#[tokio::test]
#[ignore = "needs the sample data"]
async fn the_admin_screens_agree_with_sql() {
    let sample = Sample::start().await;
    let owner = sample.app.operator();

    for status in ["pending", "accepted", "returned", "discarded"] {
        let queue = sample.screen(&owner, ADMIN_REQUESTS, json!({ "status": status.to_uppercase() })).await;
        let these = format!("FROM requests WHERE status = '{status}'");
        sample.agree(&queue, &format!("requestCounts.{status}"), &format!("SELECT count(*) {these}"));
        let order = "ORDER BY julianday(resolved_at) DESC, julianday(submitted_at)";
        sample.agree(&queue, "requests.nodes.*.delivery.slug", &format!("SELECT slug {these} {order}"));
    }

    let reviews = sample.screen(&owner, ADMIN_REVIEWS, json!({})).await;
    let marked = "slug IN (SELECT slug FROM claims WHERE released_at IS NULL AND marked_ready_at IS NOT NULL)";
    let stages = [
        ("available", "state = 'awaiting_review'".into()),
        ("underReview", format!("state = 'under_review' AND NOT {marked}")),
        ("markedReady", marked.into()),
        ("published", String::from("state = 'released'")),
    ];
    for (stage, condition) in stages {
        let these = format!("FROM PUBLIC WHERE {condition}");
        sample.agree(&reviews, &format!("{stage}.totalCount"), &format!("SELECT count(*) {these}"));
        sample.agree(
            &reviews,
            &format!("{stage}.nodes.*.slug"),
            &format!("SELECT slug {these} ORDER BY julianday(state_since)"),
        );
    }

    let slug = sample.one("SELECT slug FROM claims GROUP BY 1 ORDER BY count(*) DESC");
    let drawer = sample.screen(&owner, REVIEW_DRAWER, json!({ "slug": slug })).await;
    sample.agree(&drawer, "delivery.claims.totalCount", &format!("SELECT count(*) FROM claims WHERE slug = '{slug}'"));
    let log = format!("SELECT ts FROM transitions WHERE slug = '{slug}' ORDER BY seq DESC");
    sample.agree(&drawer, "delivery.transitions.nodes.*.ts", &log);

    let users = sample.screen(&owner, ADMIN_USERS, json!({ "orderBy": "SUBJECT", "roles": [] })).await;
    sample.agree(&users, "registered.totalCount", "SELECT count(*) FROM users");
    let active = "SELECT count(*) FROM users WHERE last_seen >= '2026-09-24'
        OR hf_user_id IN (SELECT actor_id FROM transitions WHERE ts >= '2026-09-24')";
    sample.agree(&users, "active.totalCount", active);
    let each = [
        ("stats.requests.total", "count(*) FROM requests WHERE requester_id = hf_user_id"),
        (
            "stats.reviewCount",
            "count(*) FROM transitions WHERE actor_id = hf_user_id AND event = 'reciter.marked_ready'",
        ),
        ("openClaims.#", "count(*) FROM claims WHERE assignee_id = hf_user_id AND released_at IS NULL"),
        ("latestTransition.ts", "ts FROM transitions WHERE actor_id = hf_user_id ORDER BY seq DESC"),
    ];
    for (path, value) in each {
        sample.agree(
            &users,
            &format!("users.nodes.*.{path}"),
            &format!("SELECT (SELECT {value}) FROM users ORDER BY hf_user_id"),
        );
    }
}

#[tokio::test]
#[ignore = "needs the sample data"]
async fn the_screens_about_one_person_agree_with_sql() {
    let sample = Sample::start().await;
    let subject = sample.one(
        "SELECT assignee_id FROM claims WHERE assignee_id IN (SELECT requester_id FROM requests)
         AND assignee_id NOT IN (SELECT hf_user_id FROM role_assignments)
         GROUP BY 1 HAVING count(*) > count(released_at) ORDER BY count(*) DESC",
    );
    let (claims, requests) = (
        format!("FROM claims WHERE assignee_id = '{subject}'"),
        format!("FROM requests WHERE requester_id = '{subject}'"),
    );
    let open = format!("SELECT slug {claims} AND released_at IS NULL ORDER BY id DESC");

    let drawer = sample.screen(&sample.app.operator(), USER_DRAWER, json!({ "subject": subject })).await;
    sample.agree(&drawer, "user.stats.claimCount", &format!("SELECT count(*) {claims}"));
    sample.agree(&drawer, "user.requests.totalCount", &format!("SELECT count(*) {requests}"));
    sample.agree(
        &drawer,
        "user.transitions.totalCount",
        &format!("SELECT count(*) FROM transitions WHERE actor_id = '{subject}'"),
    );
    let mean = sample
        .one(&format!("SELECT avg(unixepoch(marked_ready_at, 'subsec') - unixepoch(claimed_at, 'subsec')) {claims}"));
    assert!(
        (drawer["user"]["stats"]["meanSecondsToReady"].as_f64().unwrap() - mean.parse::<f64>().unwrap()).abs() < 0.01
    );

    let person = sample.app.user(&subject).await;
    let page = sample.screen(&person, EVERY_PAGE, json!({})).await;
    sample.agree(&page, "viewer.openClaims.*.delivery.slug", &open);
    sample.agree(
        &page,
        "viewer.guidesRead.#",
        &format!("SELECT count(*) FROM guide_views WHERE hf_user_id = '{subject}'"),
    );
    let work = sample.screen(&person, MY_WORK, json!({})).await;
    sample.agree(&work, "viewer.openClaims.*.delivery.slug", &open);
    sample.agree(
        &work,
        "viewer.claims.totalCount",
        &format!("SELECT count(*) {claims} AND slug IN (SELECT slug FROM PUBLIC)"),
    );
    sample.agree(&work, "viewer.requests.nodes.#", &format!("SELECT count(*) {requests}"));
}
