//! Every mutation in the schema, called by every kind of caller.

use std::collections::BTreeSet;

use super::*;

/// Each mutation's arguments. `@name` stands for something new that [`Props::make`] makes. Arguments that are
/// refused for their content still show who gets past the check on the caller.
#[rustfmt::skip]
const CALLS: &[(&str, &str)] = &[
    ("userAdd", r#"input: { subject: @slug, login: "new" }"#),
    ("userEndSessions", "id: @user"),
    ("tokenCreate", r#"input: { name: "new" }"#),
    ("tokenRevoke", "id: @token"),
    ("roleBootstrap", r#"user: { subject: @slug, login: "new" }"#),
    ("roleGrant", "userId: @user role: MAINTAINER @reason"),
    ("roleGrant", "userId: @user role: OWNER @reason"),
    ("roleUpdate", r#"userId: @maintainer patch: { login: "renamed" }"#),
    ("roleUpdate", "userId: @maintainer patch: { role: OWNER }"),
    ("roleSet", "userId: @user role: MAINTAINER"),
    ("roleSet", "userId: @owner role: CONTRIBUTOR"),
    ("roleRevoke", "userId: @maintainer @reason"),
    ("roleRevoke", "userId: @owner @reason"),

    ("capabilitySet", r#"capability: "samples.manage" tier: CONTRIBUTOR allowed: true"#),
    ("channelUpdate", r#"slug: "cdn" patch: { ownersOnly: false }"#),

    ("riwayahAdd", r#"input: { slug: @slug, short: "new", name: "New" }"#),
    ("styleAdd", r#"input: { slug: @slug, short: "new", name: "New" }"#),
    ("channelAdd", r#"input: { slug: @slug, short: "new", name: "New" }"#),
    ("sourceAdd", r#"input: { slug: @slug, name: "New" }"#),
    ("recordingContextAdd", r#"input: { slug: @slug, name: "New" }"#),
    ("reciterAdd", r#"input: { slug: @slug, nameEn: "New" }"#),
    ("reciterUpdate", "id: @reciter patch: { notes: @slug }"),
    ("deliveryAdd", r#"input: { slug: @slug, reciterId: @reciter, riwayah: "hafs", style: "murattal", source: "archive-site", channel: "cdn", audioCategory: BY_SURAH,chapterCount: 1 }"#),
    ("deliveryUpdate", "id: @catalogued patch: { recordingYear: 1960 }"),
    ("deliveryUpdate", "id: @catalogued patch: { chapterCount: 1 }"),
    ("aliasAdd", r#"input: { kind: RECITER, old: @slug, new: "husary" }"#),
    ("catalogMetaUpdate", "patch: { schemaVersion: 3 }"),

    ("deliveryRequest", "id: @catalogued"),
    ("deliveryReturnRequest", "id: @requested @reason"),
    ("deliveryDiscardRequest", "id: @requested @reason"),
    ("deliveryCompleteAlignment", "id: @requested"),
    ("deliveryClaim", "id: @aligned"),
    ("deliveryUnclaim", "id: @held"),
    ("deliveryUnclaim", "id: @claimed"),
    ("deliveryMarkReady", "id: @held @checklist"),
    ("deliveryMarkReady", "id: @claimed @checklist"),
    ("deliveryUnmarkReady", "id: @heldMarked"),
    ("deliveryUnmarkReady", "id: @marked"),
    ("deliverySendBack", "id: @marked @reason"),
    ("deliveryForceUnclaim", "id: @claimed"),
    ("deliveryReassign", "id: @claimed userId: @user"),
    ("deliveryPublish", "id: @marked"),
    ("deliveryRecordJob", r#"id: @marked jobId: "job""#),
    ("deliveryCompleteJob", r#"id: @marked jobId: "job""#),
    ("deliveryUnpublish", "id: @published @reason"),
    ("deliveryUnlock", "id: @published"),
    ("deliveryDiscard", "id: @catalogued @reason"),
    ("deliveryUndiscard", "id: @discarded @reason"),
    ("deliveryMarkReadyFor", "id: @claimed userId: @holder @checklist"),
    ("deliveryExpireClaim", "id: @claimed"),
    ("deliverySetQuality", "id: @published status: CLEAN"),
    ("deliveryDiscardContent", "id: @aligned @reason"),
    ("deliveryRecordCleanup", "id: @purged"),
    ("deliveryConfirmVoice", r#"id: @catalogued input: { chapter: 2, startMs: 0, type: "basmala", verdict: "own" }"#),
    ("reviewSettingsUpdate", "patch: { requiresVouchedChecklist: false }"),

    ("deliveryRecordDatasetPublish", "id: @published input: { jobId: @slug }"),
    ("deliveryRecordTimestampsRefresh", "id: @published"),
    ("datasetRecordCatalogRefresh", ""),
    ("releaseRecordCut", "@cut"),

    ("notificationsMarkSeen", ""),
    ("notificationDismiss", "id: @nothing"),
    ("notificationRestore", "id: @nothing"),
    ("notificationPost", r#"input: { userId: @user event: "flag.reply", sourceKey: "key", title: "A reply" }"#),
    ("notificationsDismissByKey", "sourceKeys: []"),
    ("announcementCreate", r#"input: { title: "News" }"#),
    ("announcementRevoke", "id: @announcement"),

    ("intakeSubmit", "@newReciter"),
    ("intakeRecordProbe", "id: @intake results: []"),
    ("intakeRecordPlan", "id: @intake plan: {}"),
    ("intakeAccept", "id: @intake reciterSlug: @slug"),
    ("intakeReturn", "id: @intake @reason"),
    ("intakeDiscard", "id: @intake @reason"),
    ("intakeIngest", "id: @accepted @ingest"),

    ("activityCardHide", "auditId: @slug @reason"),
    ("activityCardRestore", "auditId: @tombstone"),
    ("guideMarkRead", "guide: OVERVIEW"),
    ("reportFile", "@reportInput anonToken: @slug"),
    ("reportsFile", "@reportInputs anonToken: @slug"),
    ("reportsResolveWord", r#"word: { deliveryId: @catalogued verseKey: "1:1" wordId: "0" category: TIMING }"#),
    ("reportResolve", "id: @report"),
    ("reportsMarkStale", "ids: [ @report ]"),
    ("reportsRemove", "ids: [ @report ] @reason"),
    ("reportDelete", r#"id: @report anonToken: "another""#),

    ("projectCreate", "input: { name: @slug }"),
    ("projectUpdate", "id: @project patch: { name: @slug }"),
    ("projectDelete", "id: @project"),
    ("folderRegister", "path: @directory"),
    ("folderUpdate", "id: @folder patch: { watch: false }"),
    ("folderJoinProject", "id: @folder projectId: @project"),
    ("folderLeaveProject", "id: @folder"),
    ("folderUnregister", "id: @folder"),
    ("folderImport", r#"json: "[]""#),
    ("libraryUpdate", "patch: { watch: false }"),
    ("libraryAdoptRoot", ""),
    ("backupSnapshot", ""),
    ("libraryScan", "dryRun: true"),
    ("libraryBackfillHashes", ""),
    ("libraryVerify", ""),
    ("runLease", ""),
    ("mediaSubmitPath", "path: @file"),
    ("mediaSubmitUrl", r#"input: { submissionId: "", url: "" }"#),
    ("mediaItemsAssign", "ids: [ @item ]"),
    ("mediaItemLink", "id: @item"),
    ("mediaItemRelink", "id: @item path: @file"),
    ("mediaItemAcceptBytes", "id: @item @reason"),
    ("mediaItemRerun", "id: @nothing latestRunId: @nothing"),
    ("mediaItemMove", "id: @idleItem destination: @path"),
    ("mediaItemTrash", "id: @idleItem"),
    ("mediaItemRestore", "id: @trashedItem"),
    ("mediaItemPurge", "id: @trashedItem"),
    ("mediaOperationRetry", "id: @nothing"),
    ("mediaOperationCancel", "id: @nothing"),
    ("mediaItemRetire", "id: @item"),
    ("mediaDuplicatesResolve", "dryRun: true"),
    ("mediaDirectoryLink", "path: @directory deliveryId: @catalogued"),
    ("mediaDirectoryMove", "path: @directory destination: @slug"),
    ("mediaDirectoryTrash", "path: @directory"),
    ("mediaItemsRun", "filter: { chapter: 1 }"),
    ("libraryRestore", ""),
    ("runsCancel", "filter: { status: LEASED }"),
    ("runsRequeue", r#"filter: { errorCode: "none" }"#),
    ("runRevokeLease", "id: @run"),
    ("runAddResultPart", r#"id: @run token: "none" number: 1 segments: []"#),
    ("runCancel", "id: @run"),
    ("runRequeue", "id: @run"),
    ("runRenewLease", r#"id: @run token: "none""#),
    ("runFail", r#"id: @run token: "none" message: "Failed""#),
    ("runComplete", r#"id: @run token: "none" result: { workerName: "w", workerVersion: "1", segments: [] }"#),
];

/// The mutations that each capability governs. No override bears on the others.
const GOVERNED: &[(&str, &str)] = &[
    ("roles.assign_maintainer", "roleGrant roleUpdate roleSet roleRevoke"),
    ("roles.assign_owner", "roleGrant roleUpdate roleSet roleRevoke"),
    ("catalog.add", "riwayahAdd styleAdd channelAdd sourceAdd recordingContextAdd reciterAdd deliveryAdd aliasAdd"),
    ("catalog.edit", "reciterUpdate deliveryUpdate catalogMetaUpdate"),
    ("request.submit", "deliveryRequest intakeSubmit"),
    ("request.reject_soft", "deliveryReturnRequest"),
    ("request.reject_hard", "deliveryDiscardRequest"),
    ("claim.acquire", "deliveryClaim"),
    ("claim.mark_ready", "deliveryMarkReady"),
    ("claim.unmark_ready", "deliveryUnmarkReady"),
    ("review.send_back", "deliverySendBack"),
    ("claim.force_release", "deliveryForceUnclaim"),
    ("claim.reassign", "deliveryReassign"),
    ("reciter.publish", "deliveryPublish"),
    ("reciter.unpublish", "deliveryUnpublish"),
    ("reciter.unlock_for_revision", "deliveryUnlock"),
    ("reciter.discard", "deliveryDiscard"),
    ("reciter.undiscard", "deliveryUndiscard"),
    ("intake.probe", "intakeRecordProbe"),
    ("intake.resolve", "intakeAccept intakeReturn intakeDiscard"),
    ("intake.ingest", "intakeIngest intakeRecordPlan"),
    ("reciter.set_quality_status", "deliverySetQuality"),
    ("reciter.discard_content", "deliveryDiscardContent"),
    ("segments.confirm_basmala_voice", "deliveryConfirmVoice"),
    ("announcements.send", "announcementCreate announcementRevoke"),
    ("activity.delete", "activityCardHide activityCardRestore"),
    ("timestamps.report", "reportFile reportsFile"),
    ("timestamps.resolve_report", "reportResolve reportsResolveWord"),
];

/// Makes what the calls act on.
struct Props {
    site: Site,
    /// Holds the claims and the tokens that are somebody else's.
    other: Client,
    made: u32,
}

impl Props {
    /// `person` is the caller with all their rights, whatever token they call with.
    async fn fill(&mut self, arguments: &str, person: &Client) -> String {
        let mut words = Vec::new();
        for word in arguments.split_whitespace() {
            words.push(match word.strip_prefix('@') {
                Some(name) => Box::pin(self.make(name.trim_end_matches(','), person)).await,
                None => word.to_owned(),
            });
        }
        words.join(" ")
    }

    async fn make(&mut self, name: &str, person: &Client) -> String {
        self.made += 1;
        let site = &self.site;
        let slug = format!("new_{}", self.made);
        let operator = &site.operator;
        let id_of = async |client: &Client, mutation: &str, noun: &str| {
            client.query(&format!("mutation {{ it: {mutation} {{ {noun} {{ id }} }} }}")).await["it"][noun]["id"].take()
        };
        let then = async |id: Value, mutation: &str, arguments: &str| {
            operator.perform(&id, mutation, arguments).await;
            id
        };
        let report = async || {
            let id = site.delivery(&slug, Stage::Catalogued).await;
            format!(
                r#"input: {{ deliveryId: {id}, verseKey: "1:1", category: OTHER, target: {{ kind: VERSE }}, comment: "Off" }}"#
            )
        };
        let path = format!("{slug}.wav");
        let submitted = async || {
            site.put_media(&path, wav(self.made));
            let ids = site.submit(&path).await;
            site.prepared().await;
            ids
        };
        let idle = async || {
            let (item, run) = submitted().await;
            operator.perform(&run, "runCancel", "").await;
            item
        };
        let value = match name {
            "reason" => return REASON.into(),
            "checklist" => return CHECKLIST.into(),
            "newReciter" => return NEW_RECITER.into(),
            "ingest" => return ingest_input(&slug),
            "reportInput" => return report().await,
            "reportInputs" => return report().await.replace("input:", "inputs:"),
            "cut" => {
                return releases::cut_input(
                    &format!("v0.{}.0", self.made),
                    &[&site.delivery(&slug, Stage::Published).await],
                );
            }
            "holder" => site.user_id("zaid").await,
            "purged" => then(site.delivery(&slug, Stage::Aligned).await, "deliveryDiscardContent", REASON).await,
            "announcement" => id_of(operator, r#"announcementCreate(input: { title: "News" })"#, "announcement").await,
            "slug" | "nothing" => json!(slug),
            "reciter" => site.husary.clone(),
            "user" => site.user_id(&slug).await,
            "maintainer" => then(site.user_id(&slug).await, "roleSet", "role: MAINTAINER").await,
            "owner" => then(site.user_id(&slug).await, "roleSet", "role: OWNER").await,
            "token" => id_of(&self.other, r#"tokenCreate(input: { name: "theirs" })"#, "token").await,
            "catalogued" => site.delivery(&slug, Stage::Catalogued).await,
            "discarded" => then(site.delivery(&slug, Stage::Catalogued).await, "deliveryDiscard", REASON).await,
            "requested" => site.delivery(&slug, Stage::Requested).await,
            "aligned" => site.delivery(&slug, Stage::Aligned).await,
            "claimed" => site.reviewed_by(&self.other, &slug, Stage::Claimed).await,
            "marked" => site.reviewed_by(&self.other, &slug, Stage::Marked).await,
            "published" => site.delivery(&slug, Stage::Published).await,
            "held" | "heldMarked" => {
                // The caller's own claim. It is reassigned to them, since they may hold others by now.
                let id = site.delivery(&slug, Stage::Claimed).await;
                let user = person.query("{ viewer { id } }").await["viewer"]["id"].take();
                operator.attempt(&id, "deliveryReassign", &format!("userId: {user}")).await;
                if name == "heldMarked" {
                    person.perform(&id, "deliveryMarkReady", CHECKLIST).await;
                }
                id
            }
            "intake" => operator.submit_intake(NEW_RECITER).await,
            "accepted" => {
                then(operator.submit_intake(NEW_RECITER).await, "intakeAccept", r#"reciterSlug: "accepted""#).await
            }
            "tombstone" => {
                operator
                    .query(&format!(r#"mutation {{ activityCardHide(auditId: "{slug}" {REASON}) {{ __typename }} }}"#))
                    .await;
                json!(slug)
            }
            "report" => id_of(&self.other, &format!("reportFile({})", report().await), "report").await,
            "project" => id_of(operator, &format!(r#"projectCreate(input: {{ name: "{slug}" }})"#), "project").await,
            "folder" => site.folder(&slug).await,
            "directory" => {
                std::fs::create_dir_all(site.media(&slug)).unwrap();
                json!(slug)
            }
            "path" => json!(path),
            "file" => {
                site.put_media(&path, wav(self.made));
                json!(path)
            }
            "item" => submitted().await.0,
            "run" => submitted().await.1,
            "idleItem" => idle().await,
            "trashedItem" => then(idle().await, "mediaItemTrash", "").await,
            _ => panic!("nothing makes @{name}"),
        };
        value.to_string()
    }
}

fn label(mutation: &str, arguments: &str) -> String {
    let telling =
        arguments.split(' ').filter(|word| ["@held", "@heldMarked", "@owner", "OWNER", "chapterCount:"].contains(word));
    telling.fold(mutation.to_owned(), |label, word| format!("{label} {}", word.trim_end_matches(':')))
}

/// The outcome, as a cell of a table.
async fn call(caller: &Client, mutation: &str, arguments: &str) -> String {
    let call = if arguments.is_empty() { String::new() } else { format!("({arguments})") };
    let reply = caller.send(&format!("mutation {{ {mutation}{call} {{ __typename }} }}"), json!({})).await;
    assert!(reply.body.get("data").is_some() && reply.code() != "INTERNAL", "{mutation}{call}: {reply:?}");
    match reply.code() {
        "ok" => "yes".into(),
        "UNAUTHENTICATED" => "sign in".into(),
        "FORBIDDEN" => "-".into(),
        code => code.to_lowercase(),
    }
}

#[tokio::test]
async fn every_mutation_against_every_role() {
    let site = Site::start_with(TestApp::builder().adopting(&SqliteFile::version_25().with(LATER_REVIEW_TABLES))).await;
    let schema = site.operator.query("{ __schema { mutationType { fields { name } } } }").await;
    let in_schema = BTreeSet::from_iter(texts(&schema["__schema"]["mutationType"]["fields"], "name"));
    let missing: Vec<_> = in_schema.iter().filter(|name| CALLS.iter().all(|call| call.0 != *name)).collect();
    assert!(missing.is_empty(), "give each of these a line in CALLS: {missing:?}");

    let amina = site.user("amina").await;
    let bilal = site.maintainer("bilal").await;
    let omar = site.owner("omar").await;
    let other = site.owner("zaid").await;
    let omar_id = site.user_id("omar").await;
    let scoped = async |scope| site.token(json!({ "name": "scoped", "userId": omar_id, "scope": scope })).await;
    let callers = [
        ("anonymous", site.anonymous(), amina.clone()),
        ("read-only", scoped("READ_ONLY").await, omar.clone()),
        ("worker", scoped("WORKER").await, omar.clone()),
        ("pipeline", scoped("PIPELINE").await, omar.clone()),
        ("contributor", amina.clone(), amina),
        ("maintainer", bilal.clone(), bilal),
        ("owner", omar.clone(), omar),
        ("operator", site.operator.clone(), site.operator.clone()),
    ];
    let mut props = Props { site, other, made: 0 };
    let mut rows =
        vec![["mutation"].into_iter().chain(callers.iter().map(|caller| caller.0)).map(String::from).collect()];
    for (mutation, arguments) in CALLS {
        let mut row = vec![label(mutation, arguments)];
        // A refusal changes nothing, so the next caller can have the same arguments.
        let mut unused = None;
        for (_, caller, person) in &callers {
            let filled = match unused.take().filter(|_| !arguments.contains("@held")) {
                Some(filled) => filled,
                None => props.fill(arguments, person).await,
            };
            let cell = call(caller, mutation, &filled).await;
            unused = (cell != "yes").then_some(filled);
            row.push(cell);
        }
        rows.push(row);
    }
    snapshot_text!("mutations_by_role", table(&rows));
}

/// Each tier calls while its default is turned round. A blank cell is a tier that the capability cannot apply to.
#[tokio::test]
async fn every_mutation_under_each_override_that_bears_on_it() {
    let site = Site::start_with(TestApp::builder().adopting(&SqliteFile::version_25().with(LATER_REVIEW_TABLES))).await;
    let matrix =
        site.operator.query("{ capabilities { id tiers { tier applies allowed } } }").await["capabilities"].take();
    let callers = [site.anonymous(), site.user("amina").await, site.maintainer("bilal").await];
    let other = site.owner("zaid").await;
    let mut props = Props { site, other, made: 0 };
    let mut rows =
        vec![["capability", "mutation", "anonymous", "contributor", "maintainer"].map(String::from).to_vec()];
    for (capability, mutations) in GOVERNED {
        let defaults = &matrix.as_array().unwrap().iter().find(|row| row["id"] == *capability).unwrap()["tiers"];
        for (mutation, arguments) in CALLS.iter().filter(|call| mutations.split(' ').any(|name| name == call.0)) {
            let mut row = vec![capability.to_string(), label(mutation, arguments)];
            for (caller, default) in callers.iter().zip(defaults.as_array().unwrap()) {
                if default["applies"] == false {
                    row.push(String::new());
                    continue;
                }
                let tier = default["tier"].as_str().unwrap();
                let allowed = default["allowed"] == false;
                let filled = props.fill(arguments, caller).await;
                props.site.operator.set_capability(capability, tier, Some(allowed)).await;
                let cell = call(caller, mutation, &filled).await;
                props.site.operator.set_capability(capability, tier, None).await;
                row.push(format!("{}: {cell}", if allowed { "allowed" } else { "denied" }));
            }
            rows.push(row);
        }
    }
    snapshot_text!("mutations_by_override", table(&rows));
}
