//! A small invented site with something in every state. It is made by the functions that mutations
//! call, so it holds nothing that people could not have done.

use async_graphql::InputType;
use serde_json::{Value, json};

use crate::{
    base::{Entity, Error, Id, PageRequest, Result},
    domain::{
        access::{self, Caller, acting_as_unchecked},
        activity, audit,
        catalog::{self, Delivery, Reciter},
        db::{Read, Tx},
        reports,
        review::{self, ReadyInput, Request},
        viewer::Role,
    },
};

const OWNER: &str = "demo-owner";
const MAINTAINER: &str = "demo-maintainer";
const FORMER_MAINTAINER: &str = "demo-former-maintainer";
const REVIEWER: &str = "demo-reviewer";
const LISTENER: &str = "demo-listener";

pub fn ensure_empty(read: &mut Read) -> Result<()> {
    if read.holds_rows()? {
        return Err(Error::conflict("NOT_EMPTY", "the database holds data already"));
    }
    Ok(())
}

pub fn fill(tx: &mut Tx) -> Result<()> {
    ensure_empty(tx)?;
    access::identify_writer(tx, &Caller::Operator)?;
    add_people(tx)?;
    as_user(tx, MAINTAINER, add_catalog)?;
    review_deliveries(tx)?;
    file_intakes(tx)?;
    file_reports(tx)?;
    hide_a_card(tx)
}

/// An input, written as a client would send it.
fn input<T: InputType>(value: Value) -> Result<T> {
    T::parse(Some(serde_json::from_value(value)?)).map_err(|_| Error::internal(format!("a bad {}", T::type_name())))
}

fn as_user<T>(tx: &mut Tx, subject: &str, step: impl FnOnce(&mut Tx) -> Result<T>) -> Result<T> {
    let actor = access::get_user_unchecked(tx, subject)?.into_actor();
    acting_as_unchecked(tx, actor, step)
}

fn id<T: Entity<Key = String>>(key: &str) -> Id<T> {
    Id::of(&key.to_owned())
}

fn add_people(tx: &mut Tx) -> Result<()> {
    for name in [OWNER, MAINTAINER, FORMER_MAINTAINER, REVIEWER, LISTENER] {
        access::add_user(tx, &input(json!({ "subject": name, "login": name }))?)?;
    }
    access::grant_role(tx, (Some(id(OWNER)), None), Role::Owner, "Runs the demonstration site.")?;
    as_user(tx, OWNER, |tx| {
        for name in [MAINTAINER, FORMER_MAINTAINER] {
            access::grant_role(tx, (Some(id(name)), None), Role::Maintainer, "Looks after the catalogue.")?;
        }
        review::revoke_role(tx, &id(FORMER_MAINTAINER), "Has moved on to other work.").map(drop)
    })
}

fn add_catalog(tx: &mut Tx) -> Result<()> {
    let term = |slug, name| json!({ "slug": slug, "short": slug, "name": name });
    for riwayah in [term("hafs", "Hafs"), term("warsh", "Warsh")] {
        catalog::add_riwayah(tx, &input(riwayah)?, None)?;
    }
    for style in [term("murattal", "Murattal"), term("mujawwad", "Mujawwad")] {
        catalog::add_style(tx, &input(style)?, None)?;
    }
    let source = json!({ "slug": "demo-archive", "name": "Demo Archive", "audioCategories": ["BY_SURAH"] });
    catalog::add_source(tx, &input(source)?, None)?;
    let channel = json!({ "slug": "demo", "short": "demo", "name": "Demo Host", "hostPatterns": ["*.example.org"] });
    catalog::add_channel(tx, &input(channel)?, None)?;
    catalog::add_recording_context(tx, &input(json!({ "slug": "studio", "name": "Studio" }))?, None)?;

    let reciters = [
        ("demo_one", "Demo Reciter al-Awwal", "القارئ التجريبي الأول", "EG"),
        ("demo_two", "Demo Reciter al-Thani", "القارئ التجريبي الثاني", "MA"),
        ("demo_three", "Demo Reciter al-Thalith", "القارئ التجريبي الثالث", "ID"),
    ];
    for (slug, english, arabic, country) in reciters {
        let reciter = json!({ "slug": slug, "nameEn": english, "nameAr": arabic, "country": country });
        catalog::add_reciter(tx, input(reciter)?, None)?;
    }
    let deliveries = [
        ("demo_published", "demo_one", "hafs", "murattal", 114),
        ("demo_marked_ready", "demo_one", "hafs", "mujawwad", 114),
        ("demo_under_review", "demo_one", "warsh", "murattal", 114),
        ("demo_awaiting_review", "demo_two", "warsh", "murattal", 114),
        ("demo_in_revision", "demo_two", "hafs", "murattal", 114),
        ("demo_requested", "demo_two", "warsh", "mujawwad", 60),
        ("demo_catalogued", "demo_three", "hafs", "murattal", 114),
        ("demo_returned", "demo_three", "hafs", "mujawwad", 37),
        ("demo_discarded", "demo_three", "warsh", "murattal", 3),
    ];
    for (slug, reciter, riwayah, style, chapters) in deliveries {
        let mut delivery = recording(slug, riwayah, style, chapters);
        delivery["reciterId"] = json!(Reciter::id_of(&reciter.to_owned()));
        catalog::add_delivery(tx, input(delivery)?, None)?;
    }
    Ok(())
}

fn recording(slug: &str, riwayah: &str, style: &str, chapters: i32) -> Value {
    json!({
        "slug": slug, "riwayah": riwayah, "style": style, "source": "demo-archive", "channel": "demo",
        "recordingContext": "studio", "audioCategory": "BY_SURAH", "chapterCount": chapters,
        "sampleRateHz": 44100, "channels": 2, "bitrateMode": "CBR", "bitrateKbpsNominal": 128,
        "totalDurationSec": chapters * 840,
    })
}

type Step = fn(&mut Tx, &Id<Delivery>) -> Result<Delivery>;

/// The way from the catalogue to publication, and then into revision.
const LIFECYCLE: [(&str, Step); 6] = [
    (LISTENER, |tx, id| review::request_alignment(tx, id, input(json!({ "comments": "Please align this one." }))?)),
    (OWNER, review::complete_alignment),
    (REVIEWER, review::claim),
    (REVIEWER, |tx, id| {
        let ticked = json!({
            "failedAlignments": true, "missingWords": true, "lowConfidence": true,
            "repetitions": true, "splitsWaslWaqf": true, "basmalaAminIntros": true,
        });
        let comment_checks = Some("Listened to every flagged segment.".into());
        review::mark_ready(tx, id, ReadyInput { checklist: input(ticked)?, comment_checks, comment_issues: None })
    }),
    (MAINTAINER, |tx, id| review::publish(tx, id, Some("demo-job"))),
    (MAINTAINER, |tx, id| review::unlock(tx, id, Some("A listener found a verse that starts late."))),
];

fn review_deliveries(tx: &mut Tx) -> Result<()> {
    // The furthest first, since a reviewer may hold only one claim that is not marked ready.
    let progress = [
        ("demo_in_revision", 6),
        ("demo_published", 5),
        ("demo_marked_ready", 4),
        ("demo_under_review", 3),
        ("demo_awaiting_review", 2),
        ("demo_requested", 1),
        ("demo_returned", 1),
        ("demo_discarded", 1),
    ];
    for (slug, steps) in progress {
        for (person, step) in &LIFECYCLE[..steps] {
            as_user(tx, person, |tx| step(tx, &id(slug)))?;
        }
    }
    as_user(tx, OWNER, |tx| {
        review::return_request(tx, &id("demo_returned"), "Please say in which year it was recorded.")?;
        review::discard_request(tx, &id("demo_discarded"), "It is a fragment of another recording.").map(drop)
    })
}

fn file_intakes(tx: &mut Tx) -> Result<()> {
    let known = json!({ "kind": "EXISTING_RECITER_NEW_COMBO", "reciterId": Reciter::id_of(&"demo_one".to_owned()) });
    let unknown = json!({ "kind": "NEW_RECITER" });
    for (mut intake, name, slug) in [(known, None, None), (unknown, Some("Demo Reciter Four"), Some("demo_four"))] {
        intake["edits"] = json!({ "riwayah": "warsh", "style": "mujawwad", "nameEn": name });
        intake["source"] =
            json!({ "method": "LINKS", "links": [{ "chapter": 1, "url": "https://example.org/1.mp3" }] });
        intake["attestations"] = json!({ "distributionRights": true, "linksVerified": true, "storageRights": true });
        let submit = |tx: &mut Tx| -> Result<Id<Request>> {
            let submitted = as_user(tx, LISTENER, |tx| review::submit_intake(tx, input(intake.clone())?))?;
            Ok(id(&submitted.request.key))
        };
        let returned = submit(tx)?;
        let discarded = submit(tx)?;
        let accepted = submit(tx)?;
        let _pending = submit(tx)?;
        as_user(tx, OWNER, |tx| {
            review::return_intake(tx, &returned, "Please add the other chapters.")?;
            review::discard_intake(tx, &discarded, "It repeats an earlier request.")?;
            review::accept_intake(tx, &accepted, slug)
        })?;
    }
    Ok(())
}

fn file_reports(tx: &mut Tx) -> Result<()> {
    let mut file = |mut report: Value| -> Result<Id<reports::Report>> {
        report["deliveryId"] = json!(Delivery::id_of(&"demo_published".to_owned()));
        Ok(Id::of(&as_user(tx, LISTENER, |tx| reports::file_report(tx, input(report)?, None))?.report.key))
    };
    let verse = json!({ "kind": "VERSE" });
    let word = json!({ "kind": "WORD", "wordIndex": 2 });
    file(json!({ "verseKey": "1:2", "category": "TIMING", "subtype": "TOO_SHORT", "target": word }))?;
    let resolved = file(json!({ "verseKey": "2:5", "category": "AUDIO", "target": verse, "comment": "It crackles." }))?;
    let stale =
        file(json!({ "verseKey": "2:9", "category": "OTHER", "target": word, "comment": "It lights up late." }))?;
    as_user(tx, OWNER, |tx| {
        reports::resolve_report(tx, &resolved, Some("The file has been replaced."))?;
        reports::mark_stale(tx, &[stale]).map(drop)
    })
}

fn hide_a_card(tx: &mut Tx) -> Result<()> {
    let filter = input(json!({ "slug": "demo_returned", "events": ["reciter.requested"] }))?;
    let first = PageRequest::new((Some(1), None), (None, None), 1)?;
    let hash = audit::transitions(tx, &filter, &first)?.rows.pop().and_then(|row| row.content_hash);
    let hash = hash.ok_or_else(|| Error::internal("the returned request is not in the log"))?;
    as_user(tx, OWNER, |tx| activity::hide_card(tx, &hash, "The request was returned.")).map(drop)
}
