//! Properties of the two binary formats: real write-ahead logs and our own LTX files read back
//! exactly, and damaged ones neither panic, nor yield wrong pages, nor swell without bound.

use std::{collections::BTreeMap, fs, path::PathBuf};

use bytes::BufMut;
use diesel::{Connection, SqliteConnection, connection::SimpleConnection};
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::Index,
};
use rand::{Rng, SeedableRng, rngs::StdRng};
use tempfile::TempDir;

use super::{
    Changes, PAGE_SIZE, Page,
    ltx::{self, Encoder, HEADER_SIZE, Header},
    wal::{WalReader, beside, checksum},
};
use crate::base::properties::seeded;

/// What a disk or a network can do to a file.
#[derive(Debug, Clone)]
enum Damage {
    Flip(Index, u8),
    Cut(Index),
    Insert(Index, Vec<u8>),
    Overwrite(Index, Vec<u8>),
}

fn damage() -> impl Strategy<Value = Damage> {
    prop_oneof![
        (any::<Index>(), 0..8_u8).prop_map(|(at, bit)| Damage::Flip(at, bit)),
        any::<Index>().prop_map(Damage::Cut),
        (any::<Index>(), vec(any::<u8>(), 1..40)).prop_map(|(at, bytes)| Damage::Insert(at, bytes)),
        (any::<Index>(), prop_oneof![Just(vec![0; 8]), Just(vec![0xff; 8]), vec(any::<u8>(), 1..40)])
            .prop_map(|(at, bytes)| Damage::Overwrite(at, bytes)),
    ]
}

impl Damage {
    /// Strikes within the first `reach` bytes, so that headers can be given more than their share.
    fn done_to(&self, intact: &[u8], reach: usize) -> Vec<u8> {
        let mut file = intact.to_vec();
        let reach = reach.min(intact.len());
        match self {
            Self::Flip(at, bit) => file[at.index(reach)] ^= 1 << bit,
            Self::Cut(at) => file.truncate(at.index(reach)),
            Self::Insert(at, bytes) => drop(file.splice(at.index(reach)..at.index(reach), bytes.clone())),
            Self::Overwrite(at, bytes) => {
                file[at.index(reach)..].iter_mut().zip(bytes).for_each(|(old, new)| *old = *new)
            }
        }
        file
    }
}

fn reach() -> impl Strategy<Value = usize> {
    prop_oneof![Just(130), Just(usize::MAX)]
}

/// A real database in WAL mode, and the copy that replaying its log gives.
struct Live {
    connection: SqliteConnection,
    path: PathBuf,
    reader: WalReader,
    replayed: Vec<u8>,
    _folder: TempDir,
}

impl Live {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("live.db");
        let mut connection = SqliteConnection::establish(path.to_str().unwrap()).unwrap();
        // The small cache spills open transactions into the log, so that rolled-back frames are in it too.
        let set_up = "PRAGMA synchronous = OFF; CREATE TABLE blobs (id INTEGER PRIMARY KEY, body BLOB);
                      PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; PRAGMA cache_size = 2";
        connection.batch_execute(set_up).unwrap();
        let replayed = fs::read(&path).unwrap();
        let reader = WalReader::new(&path, (replayed.len() / PAGE_SIZE) as u32);
        Self { connection, path, reader, replayed, _folder: folder }
    }

    fn run(&mut self, step: &Step) {
        let insert = |size| format!("INSERT INTO blobs (body) VALUES (printf('%.*c', {size}, 'x'))");
        let (sql, commits) = match step {
            Step::Insert(size) => (insert(size), true),
            Step::Replace(size) => (format!("BEGIN; DELETE FROM blobs; {}; COMMIT", insert(size)), true),
            Step::RollBack(size) => (format!("BEGIN; {}; ROLLBACK", insert(size)), false),
            Step::Vacuum => ("VACUUM".into(), true),
            Step::Checkpoint => ("PRAGMA wal_checkpoint(RESTART)".into(), false),
        };
        self.connection.batch_execute(&sql).unwrap();
        if commits {
            replay(&mut self.replayed, &self.reader.read_commits().unwrap());
        }
    }
}

#[derive(Debug, Clone)]
enum Step {
    Insert(usize),
    Replace(usize),
    RollBack(usize),
    Vacuum,
    Checkpoint,
}

fn step() -> impl Strategy<Value = Step> {
    let size = || prop_oneof![1..200_usize, 1..60_000_usize];
    prop_oneof![
        3 => size().prop_map(Step::Insert),
        1 => size().prop_map(Step::Replace),
        1 => size().prop_map(Step::RollBack),
        1 => Just(Step::Vacuum),
        1 => Just(Step::Checkpoint),
    ]
}

fn replay(file: &mut Vec<u8>, changes: &Changes) {
    file.resize(changes.page_count as usize * PAGE_SIZE, 0);
    for (number, page) in &changes.pages {
        file[(*number as usize - 1) * PAGE_SIZE..][..PAGE_SIZE].copy_from_slice(&page[..]);
    }
}

fn read_log(log: &[u8], page_count: usize) -> anyhow::Result<Changes> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("copy.db");
    fs::write(beside(&path, "-wal"), log).unwrap();
    WalReader::new(&path, page_count as u32).read_commits()
}

/// A log whose checksums are right, whatever its frames claim: each a page number and the size after a commit.
fn forged_log(frames: &[(u32, u32)]) -> Vec<u8> {
    const SALT: u32 = 7;
    let mut log: Vec<u8> =
        [0x377f_0683, 3_007_000, PAGE_SIZE as u32, 0, SALT, SALT].into_iter().flat_map(u32::to_be_bytes).collect();
    let mut sum = checksum((0, 0), &log, true);
    [sum.0, sum.1].into_iter().for_each(|word| log.put_u32(word));
    for (number, size) in frames {
        let fields = [number.to_be_bytes(), size.to_be_bytes()].concat();
        let page = [1; PAGE_SIZE];
        sum = checksum(checksum(sum, &fields, true), &page, true);
        [*number, *size, SALT, SALT, sum.0, sum.1].into_iter().for_each(|word| log.put_u32(word));
        log.put_slice(&page);
    }
    log
}

fn frame_field() -> impl Strategy<Value = u32> {
    prop_oneof![8 => 0..40_u32, 1 => Just(u32::MAX), 1 => 1_000_000..u32::MAX]
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn replaying_the_write_ahead_log_gives_sqlites_own_file(steps in vec(step(), 1..12)) {
        let mut live = Live::new();
        steps.iter().for_each(|step| live.run(step));
        live.run(&Step::Checkpoint);
        prop_assert!(live.replayed == fs::read(&live.path).unwrap());
    }

    #[test]
    fn a_damaged_write_ahead_log_gives_an_earlier_commit_or_an_error(
        sizes in vec(1..9_000_usize, 1..5),
        damages in vec((damage(), reach()), 4),
    ) {
        let mut live = Live::new();
        let start = live.replayed.clone();
        let mut committed = Vec::new();
        for size in sizes {
            live.run(&Step::Insert(size));
            committed.push(live.replayed.clone());
        }
        let log = fs::read(beside(&live.path, "-wal")).unwrap();
        for (damage, reach) in damages {
            if let Ok(changes) = read_log(&damage.done_to(&log, reach), start.len() / PAGE_SIZE) {
                let mut file = start.clone();
                replay(&mut file, &changes);
                prop_assert!(committed.contains(&file));
            }
        }
    }

    #[test]
    fn a_forged_write_ahead_log_yields_only_pages_within_the_database(
        frames in vec((frame_field(), frame_field()), 1..6),
    ) {
        if let Ok(changes) = read_log(&forged_log(&frames), 2) {
            prop_assert!(changes.page_count < 40);
            prop_assert!(changes.pages.keys().all(|number| (1..=changes.page_count).contains(number)));
        }
    }
}

#[test]
fn many_forged_commits_cannot_add_up_to_a_huge_allocation() {
    assert_eq!(read_log(&forged_log(&[(1, 10), (1, 20)]), 2).unwrap().page_count, 20);
    let frames: Vec<_> = (1..=3).map(|commit| (1, commit * 12_000)).collect();
    assert_eq!(read_log(&forged_log(&frames), 2).err().unwrap().to_string(), "a commit claims 24000 pages");
}

type Pages = BTreeMap<u32, Page>;

/// Zeros after some random bytes, so that pages range from all zeros to incompressible.
fn page((seed, noise): (u64, usize)) -> Page {
    let mut page = [0; PAGE_SIZE];
    StdRng::seed_from_u64(seed).fill_bytes(&mut page[..noise]);
    page
}

prop_compose! {
    /// A slot with any pages, or a snapshot with all of them.
    fn ltx_content()(
        fills in btree_map(1..100_000_u32, (any::<u64>(), prop_oneof![0..20_usize, 0..=PAGE_SIZE, Just(PAGE_SIZE)]), 0..4),
        slot in prop_oneof![Just(1), 2..u64::MAX],
        (written_at_millis, nonce, fence, db_seq, link) in any::<(i64, u64, bool, u64, u64)>(),
    ) -> (Header, BTreeMap<u32, (u64, usize)>) {
        let fills = if slot == 1 { (1..).zip(fills.into_values()).collect() } else { fills };
        let page_count = fills.keys().copied().max().unwrap_or_default();
        (Header { page_count, first_slot: slot, last_slot: slot, written_at_millis, nonce, fence, db_seq, link }, fills)
    }
}

fn encode(header: &Header, fills: BTreeMap<u32, (u64, usize)>) -> (Vec<u8>, (Header, u64, Pages)) {
    let mut file = Vec::new();
    let pages = Pages::from_iter(fills.into_iter().map(|(number, fill)| (number, page(fill))));
    let mut encoder = Encoder::new(&mut file, header).unwrap();
    pages.iter().for_each(|(number, page)| encoder.page(*number, page).unwrap());
    let checksum = encoder.finish().unwrap();
    (file, (*header, checksum, pages))
}

fn decode(file: &[u8]) -> Option<(Header, u64, Pages)> {
    let mut pages = Pages::new();
    let decoded = ltx::decode(file, |number, page| {
        pages.insert(number, *page);
        Ok(())
    });
    // Even a page of zeros takes more bytes than this, so no header can ask for more than the file pays for.
    assert!(pages.len() <= file.len() / 20);
    decoded.ok().map(|(header, checksum)| (header, checksum, pages))
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn an_ltx_file_reads_back((header, fills) in ltx_content()) {
        let (file, written) = encode(&header, fills);
        prop_assert!(decode(&file) == Some(written));
    }

    /// The checksum covers pages before compression, so damage may be harmless. It is never misread.
    #[test]
    fn a_damaged_ltx_file_is_refused_or_reads_as_it_was_written(
        (header, fills) in ltx_content(),
        damages in vec((damage(), reach()), 8),
    ) {
        let (file, written) = encode(&header, fills);
        for (damage, reach) in damages {
            prop_assert!(decode(&damage.done_to(&file, reach)).is_none_or(|read| read == written));
        }
    }

    #[test]
    fn noise_after_an_ltx_header_is_refused(
        (header, _) in ltx_content(),
        page_count: u32,
        opens_a_frame: bool,
        noise in vec(any::<u8>(), 0..200),
    ) {
        let mut file = encode(&Header { page_count, ..header }, BTreeMap::new()).0;
        file.truncate(HEADER_SIZE);
        if opens_a_frame {
            file.put_slice(&[0, 0, 0, 1, 0, 0, 0x04, 0x22, 0x4d, 0x18, 0x64, 0x40, 0xa7]);
        }
        file.extend(noise);
        prop_assert!(decode(&file).is_none());
    }
}
