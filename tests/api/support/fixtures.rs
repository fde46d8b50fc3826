//! A small catalogue, made through the API.

use super::{Client, Value, client::Reply, json, texts};

pub const ADD_RECITER: &str = "mutation($input: ReciterInput!) { reciterAdd(input: $input) { reciter { id } } }";
pub const ADD_DELIVERY: &str = "mutation($input: DeliveryInput!) { deliveryAdd(input: $input) { delivery { id } } }";

pub fn reciter_input(slug: &str) -> Value {
    json!({ "input": { "slug": slug, "nameEn": format!("Reciter {slug}") } })
}

pub fn delivery_input(slug: &str, reciter_id: &Value) -> Value {
    json!({ "input": {
        "slug": slug, "reciterId": reciter_id, "riwayah": "hafs", "style": "murattal", "source": "archive-site",
        "channel": "cdn", "audioCategory": "BY_SURAH", "chapterCount": 114,
    } })
}

impl Client {
    /// The riwayahs `hafs` and `warsh`, the styles `murattal` and `mujawwad`, and one of each other list.
    pub async fn add_vocabulary(&self) {
        self.query(
            r#"mutation {
                a: riwayahAdd(input: { slug: "hafs", short: "hafs", name: "Hafs" }) { __typename }
                b: riwayahAdd(input: { slug: "warsh", short: "warsh", name: "Warsh" }) { __typename }
                c: styleAdd(input: { slug: "murattal", short: "murattal", name: "Murattal" }) { __typename }
                d: styleAdd(input: { slug: "mujawwad", short: "mujawwad", name: "Mujawwad" }) { __typename }
                sourceAdd(input: { slug: "archive-site", name: "Archive", audioCategories: [BY_SURAH] }) { __typename }
                channelAdd(input: { slug: "cdn", short: "cdn", name: "CDN", hostPatterns: ["*.example.org"] }) { __typename }
                recordingContextAdd(input: { slug: "studio", name: "Studio" }) { __typename }
            }"#,
        )
        .await;
    }

    pub async fn try_add_reciter(&self, slug: &str) -> Reply {
        self.send(ADD_RECITER, reciter_input(slug)).await
    }

    /// Returns its id.
    pub async fn add_reciter(&self, slug: &str) -> Value {
        self.ok(ADD_RECITER, reciter_input(slug)).await["reciterAdd"]["reciter"]["id"].take()
    }

    /// Returns its id. It needs [`Client::add_vocabulary`].
    pub async fn add_delivery(&self, slug: &str, reciter_id: &Value) -> Value {
        self.ok(ADD_DELIVERY, delivery_input(slug, reciter_id)).await["deliveryAdd"]["delivery"]["id"].take()
    }

    /// Every node of a root connection, page after page.
    pub async fn all_nodes(&self, connection: &str, fields: &str) -> Value {
        let query = format!(
            "query($after: String) {{ page: {connection}(first: 1000, after: $after) {{
                nodes {{ {fields} }} pageInfo {{ hasNextPage endCursor }} }} }}"
        );
        let mut nodes = Vec::new();
        let mut after = Value::Null;
        loop {
            let mut page = self.ok(&query, json!({ "after": after })).await["page"].take();
            nodes.append(page["nodes"].as_array_mut().unwrap());
            if page["pageInfo"]["hasNextPage"] == false {
                return nodes.into();
            }
            after = page["pageInfo"]["endCursor"].take();
        }
    }

    pub async fn reciter_slugs(&self) -> Vec<String> {
        texts(&self.all_nodes("reciters", "slug").await, "slug")
    }

    /// Adds reciters from `clients` connections until the server stops acknowledging. Each slug that
    /// it acknowledged is pushed to `acknowledged` at once.
    pub async fn write_until_refused(
        &self,
        prefix: &str,
        clients: usize,
        acknowledged: &parking_lot::Mutex<Vec<String>>,
    ) {
        let write = async |client| {
            for number in 0.. {
                let slug = format!("{prefix}_{client}_{number}");
                match self.try_send(ADD_RECITER, reciter_input(&slug)).await {
                    Ok(reply) if reply.code() == "ok" => acknowledged.lock().push(slug),
                    _ => return,
                }
            }
        };
        futures_util::future::join_all((0..clients).map(write)).await;
    }

    pub async fn assert_has_reciters(&self, acknowledged: &[String]) {
        let present = self.reciter_slugs().await;
        let lost: Vec<_> = acknowledged.iter().filter(|slug| present.binary_search(slug).is_err()).collect();
        assert!(lost.is_empty(), "acknowledged and lost: {lost:?}");
    }
}
