use super::*;

/// Each event's mutation and its arguments. `viewerCan…` is named after the mutation.
pub fn events(other: &Value) -> Vec<(&'static str, String)> {
    let events = [
        ("Request", ""),
        ("ReturnRequest", REASON),
        ("DiscardRequest", REASON),
        ("CompleteAlignment", ""),
        ("Claim", ""),
        ("Unclaim", ""),
        ("MarkReady", CHECKLIST),
        ("UnmarkReady", ""),
        ("SendBack", REASON),
        ("ForceUnclaim", ""),
        ("Reassign", &format!("userId: {other}")),
        ("Publish", ""),
        ("Unpublish", REASON),
        ("Unlock", ""),
        ("Discard", REASON),
        ("Undiscard", REASON),
    ];
    events.into_iter().map(|(verb, arguments)| (verb, arguments.to_owned())).collect()
}

/// The operator acts, and holds any claim, so that no cell depends on a role.
#[tokio::test]
async fn every_event_against_every_state() {
    use Stage::*;
    let site = Site::start().await;
    let mut events = events(&site.user_id("amina").await);
    events.extend([("CompleteJob", r#"jobId: "job""#.into()), ("RecordJob", r#"jobId: "job""#.into())]);
    let mut tables = Vec::new();
    let mut made = 0;
    for visibility in ["public", "discarded"] {
        let mut rows: Vec<_> = [visibility]
            .into_iter()
            .chain(events.iter().map(|event| event.0))
            .map(|name| vec![name.to_owned()])
            .collect();
        for stage in [Catalogued, Requested, Aligned, Claimed, Marked, Published] {
            rows[0].push(format!("{stage:?}"));
            let mut untouched = None;
            for ((verb, arguments), row) in events.iter().zip(&mut rows[1..]) {
                if untouched.is_none() {
                    made += 1;
                    let slug = format!("delivery_{made}");
                    let id = site.delivery(&slug, stage).await;
                    if visibility == "discarded" {
                        site.operator.perform(&id, "deliveryDiscard", REASON).await;
                    }
                    untouched = Some((slug, id));
                }
                let (slug, id) = untouched.clone().unwrap();
                let offered = match verb.ends_with("Job") {
                    true => None,
                    false => site.operator.look(&slug, &format!("can: viewerCan{verb}")).await["can"].as_bool(),
                };
                let before = site.db_seq().await;
                let outcome = site.operator.attempt(&id, &format!("delivery{verb}"), arguments).await;
                assert!(offered.is_none_or(|offered| offered == (outcome == "ok")), "{verb} when {stage:?}");
                if site.db_seq().await == before {
                    row.push(if outcome == "ok" { "(no change)".into() } else { outcome });
                    continue;
                }
                assert_eq!(outcome, "ok", "a refusal left a trace");
                let after = site.operator.look(&slug, "state visibility claim { markedReadyAt }").await;
                let mark = if after["claim"]["markedReadyAt"].is_null() { "" } else { " marked" };
                let hidden = if after["visibility"] == "PUBLIC" { "" } else { " hidden" };
                row.push(format!("> {}{mark}{hidden}", after["state"].as_str().unwrap().to_lowercase()));
                untouched = None;
            }
        }
        tables.push(table(&rows));
    }
    snapshot_text!("events_by_state", tables.join("\n\n"));
}
