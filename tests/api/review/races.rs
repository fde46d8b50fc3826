use futures_util::future::join_all;

use super::*;

async fn race<'a>(runners: impl Iterator<Item = (&'a Client, String)>) -> Vec<String> {
    let mut outcomes = join_all(runners.map(async |(client, document)| client.outcome(&document).await)).await;
    outcomes.sort();
    outcomes
}

#[tokio::test(flavor = "multi_thread")]
async fn eight_people_racing_for_one_delivery_give_one_claim() {
    let site = Site::start().await;
    let id = site.delivery("husary_cdn", Stage::Aligned).await;
    let people = join_all((0..8).map(async |number| site.user(&format!("person{number}")).await)).await;
    let outcomes = race(people.iter().map(|person| (person, on(&id, "deliveryClaim", "")))).await;
    assert_eq!(outcomes, [&["ALREADY_CLAIMED"; 7][..], &["ok"]].concat());
    assert_eq!(site.stored("SELECT count(*) FROM claims"), ["1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_person_racing_for_eight_gets_one() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let ids =
        join_all((0..8).map(async |number| site.delivery(&format!("husary_{number}"), Stage::Aligned).await)).await;
    let outcomes = race(ids.iter().map(|id| (&amina, on(id, "deliveryClaim", "")))).await;
    assert_eq!(outcomes, [&["OTHER_ACTIVE_CLAIM"; 7][..], &["ok"]].concat());
    assert_eq!(site.stored("SELECT count(*) FROM claims"), ["1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn two_owners_revoking_each_other_or_themselves_leave_one() {
    for (targets, refusal) in [(["zaid", "omar"], "FORBIDDEN"), (["omar", "zaid"], "LAST_OWNER")] {
        let app = TestApp::start().await;
        let owners = [app.owner("omar").await, app.owner("zaid").await];
        let targets = [app.user_id(targets[0]).await, app.user_id(targets[1]).await];
        let outcomes = race(owners.iter().zip(targets.iter().map(|id| on(id, "roleRevoke", REASON)))).await;
        assert_eq!(outcomes, [refusal, "ok"]);
        assert_eq!(app.stored("SELECT role FROM role_assignments WHERE revoked_at IS NULL"), ["owner"]);
    }
}
