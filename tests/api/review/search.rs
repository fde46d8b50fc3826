//! Finding a reciter by what people type: the search, suggestions, and the warning of a duplicate.

use super::*;

const RECITERS: [(&str, &str, &str); 8] = [
    ("ajmy", "Ahmad Al-Ajmy", "أحمد بن علي العجمي"),
    ("bari", "Abdulbari Fouad", "عبدالبارئ فؤاد"),
    ("halim", "Abdul Haleem Zaki", "عبد الحليم زكي"),
    ("idris", "Idrees Abkr", "إدريس أبكر"),
    ("kamel", "Abdullah Kamel", "عبدالله عواد كامل"),
    ("minshawi", "Mohammed Siddiq Al-Minshawi", "محمد صديق المنشاوي"),
    ("saber", "Ahmad Saber", "أحمد صابر"),
    ("saud", "'Ābid Sa'ud", "عابد سعود"),
];

const SUGGEST: &str =
    "query($text: String!, $first: Int! = 10) { reciterSuggestions(text: $text, first: $first) { slug } }";

/// Returns the id of their one delivery.
async fn add_named(site: &Site, (slug, english, arabic): (&str, &str, &str)) -> Value {
    let input = json!({ "input": { "slug": slug, "nameEn": english, "nameAr": arabic } });
    let added = site.operator.ok(ADD_RECITER, input).await;
    site.operator.add_delivery(slug, &added["reciterAdd"]["reciter"]["id"]).await
}

async fn site() -> Site {
    let site = Site::start().await;
    for reciter in RECITERS {
        add_named(&site, reciter).await;
    }
    site
}

async fn suggested(client: &Client, text: &str) -> Vec<String> {
    texts(&client.ok(SUGGEST, json!({ "text": text })).await["reciterSuggestions"], "slug")
}

async fn intake_warnings(client: &Client, names: &str) -> Value {
    let input = NEW_RECITER.replace(r#"nameEn: "A Newcomer""#, names);
    client.query(&format!("mutation {{ intakeSubmit({input}) {{ warnings }} }}")).await["intakeSubmit"]["warnings"]
        .take()
}

#[tokio::test]
async fn one_waw_or_yeh_finds_two_and_two_find_one() {
    let site = Site::start().await;
    add_named(&site, ("rauf", "Abdul Rauf Dawud", "عبد الرؤوف داود")).await;
    add_named(&site, ("wail", "Abu Wail Dawud", "أبو وائل داوود")).await;
    add_named(&site, ("din", "Muhyi al-Din", "محيي الدين")).await;
    add_named(&site, ("sunna", "Muhyi al-Sunna", "محي السنة")).await;
    let searches = [
        ("عبد الرءوف", "rauf"),
        ("الرؤف داوود", "rauf"),
        ("محيالدين", "din"),
        ("محيي السنة", "sunna"),
        ("أبو وائل داود", "wail"),
        ("أبو وائل", "wail"),
        ("أبووائل", "wail"),
    ];
    let query = "query($search: String) { reciters(filter: { search: $search }) { nodes { slug } } }";
    for (search, expected) in searches {
        let found = site.anonymous().ok(query, json!({ "search": search })).await;
        assert_eq!(texts(&found["reciters"]["nodes"], "slug"), [expected], "{search}");
    }
}

#[tokio::test]
async fn a_search_ignores_what_does_not_tell_names_apart() {
    let site = site().await;
    let searches = [
        ("عبد الله", &["kamel"][..]),
        ("عبدالحليم", &["halim"]),
        ("زکی", &["halim"]),
        ("عبد اللہ کامل", &["kamel"]),
        ("الباري فواد", &["bari"]),
        ("\u{200F}أحمـد صابر", &["saber"]),
        ("ﺻﺎﺑﺮ", &["saber"]),
        ("أحمد العجمي", &["ajmy"]),
        ("Abdul Bari", &["bari"]),
        ("Alajmy", &["ajmy"]),
        ("Ahmad  Ṣāber", &["saber"]),
        ("abid sa’ud", &["saud"]),
        ("Mohammed Minshawi", &["minshawi"]),
        ("ahmad", &["ajmy", "saber"]),
        ("-", &["ajmy", "minshawi"]),
        ("Ahmad Kamel", &[]),
        ("Saber Saber", &[]),
    ];
    let query = "query($search: String) {
        reciters(filter: { search: $search }) { totalCount nodes { slug } }
        deliveries(filter: { search: $search }) { nodes { slug } }
        each: reciters { nodes { deliveries(filter: { search: $search }) { slug } } } }";
    for (search, expected) in searches {
        let found = site.anonymous().ok(query, json!({ "search": search })).await;
        assert_eq!(texts(&found["reciters"]["nodes"], "slug"), expected, "{search}");
        assert_eq!(found["reciters"]["totalCount"], expected.len(), "{search}");
        assert_eq!(texts(&found["deliveries"]["nodes"], "slug"), expected, "{search}");
        let each = found["each"]["nodes"].as_array().unwrap().iter();
        assert_eq!(each.flat_map(|reciter| texts(&reciter["deliveries"], "slug")).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn sorting_by_name_ignores_the_same() {
    let query = "{ reciters(orderBy: ALPHABETICAL) { nodes { slug } } deliveries(orderBy: NAME) { nodes { slug } } }";
    let site = site().await;
    let sorted = site.anonymous().query(query).await;
    let expected = ["bari", "halim", "kamel", "saud", "ajmy", "saber", "idris", "minshawi"];
    assert_eq!(texts(&sorted["reciters"]["nodes"], "slug"), expected);
    assert_eq!(texts(&sorted["deliveries"]["nodes"], "slug"), expected);
}

#[tokio::test]
async fn suggestions_forgive_other_spellings_and_slips_but_not_nonsense() {
    let site = site().await;
    let client = site.anonymous();
    let meant = [
        ("Ahmed El Agamy", "ajmy"),
        ("Idris Abkar", "idris"),
        ("ادريس ابكار", "idris"),
        ("Menshawy", "minshawi"),
        ("Minhsawi", "minshawi"),
        ("Muhammad al Minshawy", "minshawi"),
        ("Saber Ahmed", "saber"),
        ("Abdel Halim", "halim"),
        ("idr", "idris"),
    ];
    for (text, slug) in meant {
        assert_eq!(suggested(&client, text).await.first().map(String::as_str), Some(slug), "{text}");
    }
    for nonsense in ["", " ", "-", "%", "xqzwv", "asdfghjkl", "John Smith", "ahahahahah", "ضصثقف", &"ﷺ".repeat(200)]
    {
        assert_eq!(suggested(&client, nonsense).await, [""; 0], "{nonsense}");
    }

    assert_eq!(suggested(&client, "Ahmed").await.len(), 2);
    let one = client.ok(SUGGEST, json!({ "text": "Ahmed", "first": 1 })).await;
    assert_eq!(texts(&one["reciterSuggestions"], "slug"), suggested(&client, "Ahmed").await[..1]);
    for (variables, field) in
        [(json!({ "text": "a", "first": -1 }), "first"), (json!({ "text": "a".repeat(201) }), "text")]
    {
        let refusal = client.send(SUGGEST, variables).await;
        assert_eq!((refusal.code(), &refusal.error()["extensions"]["field"]), ("INVALID", &json!(field)));
    }
}

#[tokio::test]
async fn the_best_suggestion_is_found_among_more_names_than_are_compared_closely() {
    let site = site().await;
    let add = |number| {
        format!(
            r#"r{number}: reciterAdd(input: {{ slug: "aa_{number}", nameEn: "Ahmad {number}" }}) {{ __typename }} "#
        )
    };
    for numbers in [0..20, 20..40, 40..60] {
        site.operator.query(&format!("mutation {{ {} }}", numbers.map(add).collect::<String>())).await;
    }
    assert_eq!(suggested(&site.operator, "Ahmed Sabir").await[0], "saber");
    let all = site.operator.ok(SUGGEST, json!({ "text": "Ahmad", "first": 100 })).await;
    assert_eq!(texts(&all["reciterSuggestions"], "slug").len(), 50);
    // The sixty have no delivery, so they are hidden from a visitor, and must not crowd out the rest.
    assert_eq!(suggested(&site.anonymous(), "Ahmad").await, ["ajmy", "saber"]);
}

#[tokio::test]
async fn suggestions_follow_each_change_to_a_name_or_to_who_may_see_it() {
    let site = Site::start().await;
    let visitor = site.anonymous();
    let maintainer = site.maintainer("bilal").await;
    let seen = async || {
        let mut counts = Vec::new();
        for client in [&visitor, &maintainer, &site.operator] {
            counts.push(suggested(client, "Idris Abkar").await.len());
        }
        counts
    };
    assert_eq!(seen().await, [0, 0, 0]);
    let delivery = add_named(&site, RECITERS[3]).await;
    assert_eq!(seen().await, [1, 1, 1]);

    site.operator.perform(&delivery, "deliveryDiscard", REASON).await;
    assert_eq!(seen().await, [0, 1, 1]);
    site.operator.perform(&delivery, "deliveryUndiscard", REASON).await;
    assert_eq!(seen().await, [1, 1, 1]);

    site.operator.keep_for_owners("cdn", true).await;
    assert_eq!(seen().await, [0, 0, 1]);
    site.operator.keep_for_owners("cdn", false).await;
    assert_eq!(seen().await, [1, 1, 1]);

    site.operator.set_capability("view.catalog", "ANONYMOUS", Some(false)).await;
    assert_eq!(seen().await, [0, 1, 1]);

    let reciter = site.operator.look("idris", "reciter { id }").await;
    site.operator.perform(&reciter["reciter"]["id"], "reciterUpdate", r#"patch: { nameEn: "Yusuf Nooh" }"#).await;
    assert_eq!(seen().await, [0, 0, 0]);
}

#[tokio::test]
async fn an_intake_for_a_new_reciter_warns_of_a_likely_duplicate_that_the_sender_can_see() {
    let site = site().await;
    let amina = site.user("amina").await;
    let warning = "This may be a duplicate of Ahmad Al-Ajmy (ajmy), who is in the catalogue already. If so, submit \
                   EXISTING_RECITER_NEW_COMBO instead.";
    assert_eq!(intake_warnings(&amina, r#"nameEn: "Ahmed El Agamy""#).await, json!([warning]));
    assert_eq!(intake_warnings(&amina, r#"nameEn: "The Sheikh", nameAr: "احمد العجمی""#).await, json!([warning]));
    assert_eq!(intake_warnings(&amina, r#"nameEn: "Ahmad Shaheen""#).await, json!([]));
    let twin = json!(["A request for the same recitation is pending already."]);
    assert_eq!(intake_warnings(&amina, r#"nameEn: "Aḥmad-Shaheen""#).await, twin);

    site.operator.perform(&site.operator.look("ajmy", "id").await["id"], "deliveryDiscard", REASON).await;
    assert_eq!(intake_warnings(&amina, r#"nameEn: "Ahmad Ajmi""#).await, json!([]));
    assert_eq!(intake_warnings(&site.operator, r#"nameEn: "Ahmed Ajmy""#).await, json!([warning]));
}
