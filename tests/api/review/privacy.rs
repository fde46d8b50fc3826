use super::*;

/// Each fact that not everyone may know, a query that leads to it, and text that gives it away.
const PATHS: [(&str, &str, &str); 30] = [
    ("discarded: look-up", r#"delivery(slug: "hidden") { slug }"#, "hidden"),
    ("discarded: list", "deliveries { nodes { slug } }", "hidden"),
    ("discarded: filter", "deliveries(filter: { visibility: DISCARDED }) { totalCount }", ":1"),
    ("discarded: count", "deliveries { totalCount }", ":3"),
    ("discarded: facet", "deliveryFacets { coverages { count } }", ":3"),
    ("discarded: pairs", "sourceChannels { deliveryCount }", ":3"),
    ("discarded: node", "node(id: $hidden) { id }", "\"id\""),
    ("discarded: own claim", r#"user(subject: "amina") { claims { totalCount } }"#, ":2"),
    ("discarded: request", r#"node(id: $lost) { ... on Request { reciter { slug } delivery { slug } } }"#, "ghost"),
    ("its reciter: look-up", r#"reciter(slug: "ghost") { slug }"#, "ghost"),
    ("its reciter: search", r#"reciters(filter: { search: "ghost" }, orderBy: STATUS) { totalCount }"#, ":1"),
    ("notes", r#"reciter(slug: "husary") { notes }"#, "Private"),
    ("holder: edge", r#"delivery(slug: "held") { claim { assigneeLogin } }"#, "amina"),
    ("holder: history", r#"delivery(slug: "held") { claims { totalCount } }"#, ":1"),
    ("holder: node", "node(id: $claim) { id }", "\"id\""),
    ("marked: filter", "deliveries(filter: { markedReady: true }) { totalCount }", ":1"),
    ("marked: facet", "deliveryFacets(filter: { markedReady: true }) { coverages { count } }", ":1"),
    (
        "marked: nested filter",
        r#"reciter(slug: "husary") { deliveries(filter: { markedReady: true }) { slug } }"#,
        "held",
    ),
    ("form", r#"delivery(slug: "held") { claim { form { bypassUsed } } }"#, "false"),
    ("job ids", r#"delivery(slug: "held") { jobIds }"#, "job-1"),
    ("log: edge", r#"delivery(slug: "held") { transitions { nodes { actorLogin } } }"#, "amina"),
    (
        "log: own",
        r#"user(subject: "amina") { latestTransition { event } transitions { nodes { event } } }"#,
        "\"event\"",
    ),
    ("request: edge", r#"delivery(slug: "asked") { pendingRequest { comments } }"#, "Please"),
    ("request: node", "node(id: $lost) { id }", "\"id\""),
    ("request: queue", "requests { totalCount } requestCounts { total }", "total"),
    ("requester", r#"delivery(slug: "asked") { pendingRequest { requester { login } } }"#, "amina"),
    ("resolver", "node(id: $lost) { ... on Request { resolver { login } } }", "operator"),
    ("resolver's role", "node(id: $lost) { ... on Request { resolverRole } }", "OWNER"),
    ("user", r#"user(subject: "amina") { login }"#, "amina"),
    ("user: stats", r#"user(subject: "amina") { stats { claimCount } }"#, "claimCount"),
];

/// `amina` asked for and reviews everything, and `ghost` has only the discarded delivery `hidden`.
async fn scene() -> (Site, Client, [(&'static str, Value); 3]) {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let operator = &site.operator;
    operator.perform(&site.husary, "reciterUpdate", r#"patch: { notes: "Private" }"#).await;
    let held = site.reviewed_by(&amina, "held", Stage::Marked).await;
    operator.perform(&held, "deliveryRecordJob", r#"jobId: "job-1""#).await;
    let asked = site.delivery("asked", Stage::Catalogued).await;
    amina.perform(&asked, "deliveryRequest", r#"input: { comments: "Please" }"#).await;
    let hidden = operator.add_delivery("hidden", &operator.add_reciter("ghost").await).await;
    amina.perform(&hidden, "deliveryRequest", "input: { autoClaim: true }").await;
    let lost = amina.look("hidden", "pendingRequest { id }").await["pendingRequest"]["id"].take();
    operator.perform(&hidden, "deliveryCompleteAlignment", "").await;
    operator.perform(&hidden, "deliveryDiscard", REASON).await;
    let claim = amina.look("held", "claim { id }").await["claim"]["id"].take();
    (site, amina, [("$hidden", hidden), ("$lost", lost), ("$claim", claim)])
}

#[tokio::test]
async fn who_may_read_what_by_every_path() {
    let (site, amina, ids) = scene().await;
    let viewers = [
        ("anonymous", site.anonymous()),
        ("another", site.user("dawud").await),
        ("own", amina),
        ("maintainer", site.maintainer("bilal").await),
        ("owner", site.owner("omar").await),
        ("pipeline", site.pipeline().await),
        ("worker", site.token(json!({ "name": "worker", "scope": "WORKER" })).await),
    ];
    let mut rows = vec![["fact"].into_iter().chain(viewers.iter().map(|viewer| viewer.0)).map(String::from).collect()];
    for (fact, path, telltale) in PATHS {
        let query = ids.iter().fold(format!("{{ {path} }}"), |query, (name, id)| query.replace(name, &id.to_string()));
        let mut row = vec![fact.to_owned()];
        for (name, viewer) in &viewers {
            let reply = viewer.send(&query, json!({})).await;
            assert!(["ok", "FORBIDDEN", "UNAUTHENTICATED"].contains(&reply.code()), "{fact} as {name}: {reply:?}");
            row.push(if reply.body["data"].to_string().contains(telltale) { "sees" } else { "-" }.into());
        }
        assert_eq!(row[1..3], ["-", "-"], "{fact} is public");
        assert_eq!(row[5], "sees", "{fact} is hidden even from an owner");
        rows.push(row);
    }
    snapshot_text!("who_sees_what", table(&rows));
}

#[tokio::test]
async fn a_refusal_tells_no_more_than_a_query_would() {
    let (site, amina, [(_, hidden), ..]) = scene().await;
    let dawud = site.user("dawud").await;
    let empty = TestApp::start().await;
    let ghost = site.operator.query(r#"{ reciter(slug: "ghost") { id } }"#).await["reciter"]["id"].take();
    let intake =
        NEW_RECITER.replace("kind: NEW_RECITER", &format!("kind: EXISTING_RECITER_NEW_COMBO, reciterId: {ghost}"));
    let mut documents =
        ["deliveryRequest", "deliveryClaim", "deliveryUnclaim"].map(|verb| on(&hidden, verb, "")).to_vec();
    documents.push(format!("mutation {{ intakeSubmit({intake}) {{ warnings }} }}"));
    empty.operator().add_vocabulary().await;
    let stranger = empty.user("amina").await;
    for document in documents {
        let where_it_never_was = empty.refused(&stranger, &document, json!({})).await;
        assert_eq!(site.refused(&amina, &document, json!({})).await, where_it_never_was);
    }

    let held = site.operator.look("held", "id").await["id"].take();
    let errors = async || {
        let mut errors = Vec::new();
        for verb in ["Claim", "Unclaim", "MarkReady", "UnmarkReady", "Publish"] {
            errors.push(site.refused(&dawud, &on(&held, &format!("delivery{verb}"), ""), json!({})).await);
        }
        json!(errors).to_string()
    };
    let while_marked = errors().await;
    amina.perform(&held, "deliveryUnmarkReady", "").await;
    assert_eq!(errors().await, while_marked);
    assert!(!while_marked.contains("amina"));
}
