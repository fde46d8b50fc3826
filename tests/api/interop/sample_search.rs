//! Real names, typed in other ways.

use super::sample_database;
use crate::support::*;

const FIND: &str = "query($text: String!) {
    reciters(filter: { search: $text }, first: 100) { nodes { slug } }
    reciterSuggestions(text: $text, first: 3) { slug } }";

#[tokio::test]
#[ignore = "needs the sample data"]
async fn every_reciter_is_found_as_people_type_their_name() {
    let app = TestApp::builder().adopting(&sample_database()).start().await;
    let operator = app.operator();
    for reciter in operator.all_nodes("reciters", "slug nameEn nameAr").await.as_array().unwrap() {
        let [slug, english, arabic] = ["slug", "nameEn", "nameAr"].map(|field| reciter[field].as_str().unwrap());
        let on_a_persian_keyboard = arabic.replace(['ي', 'ى'], "ی").replace('ك', "ک").replace("عبدال", "عبد ال");
        for text in [on_a_persian_keyboard, english.replace('-', " ")] {
            let found = operator.ok(FIND, json!({ "text": text })).await;
            assert!(texts(&found["reciters"]["nodes"], "slug").contains(&slug.into()), "{text}: {found}");
            assert_eq!(found["reciterSuggestions"][0]["slug"], slug, "{text}");
        }
        let transliterated =
            english.replace("ee", "i").replace("Al-", "el ").replace("Moham", "Muha").replace('q', "k");
        let found = operator.ok(FIND, json!({ "text": transliterated })).await;
        assert!(texts(&found["reciterSuggestions"], "slug").contains(&slug.into()), "{transliterated}: {found}");
    }
    for nonsense in ["xqzwv", "qwertyuiop", "lorem ipsum", "John Smith", "12345", "ضصثقف", "washing machine"] {
        assert_eq!(operator.ok(FIND, json!({ "text": nonsense })).await["reciterSuggestions"], json!([]), "{nonsense}");
    }
}
