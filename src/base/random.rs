use std::sync::Arc;

use parking_lot::Mutex;
use rand::{Rng, SeedableRng, rngs::StdRng};

/// How many ids 12 hex digits can spell.
const ID_COUNT: u64 = 1 << 48;

/// The only source of ids, nonces and secrets, so that tests can pin them.
#[derive(Clone)]
pub struct Random(Arc<Mutex<StdRng>>);

impl Random {
    pub fn system() -> Self {
        Self::with_generator(StdRng::from_rng(&mut rand::rng()))
    }

    pub fn seeded(seed: u64) -> Self {
        Self::with_generator(StdRng::seed_from_u64(seed))
    }

    fn with_generator(generator: StdRng) -> Self {
        Self(Arc::new(Mutex::new(generator)))
    }

    /// An independent stream, for background work whose timing must not disturb this one.
    pub fn fork(&self) -> Self {
        Self::with_generator(StdRng::from_rng(&mut *self.0.lock()))
    }

    pub fn bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.0.lock().fill_bytes(&mut bytes);
        bytes
    }

    pub fn number(&self) -> u64 {
        u64::from_be_bytes(self.bytes())
    }

    /// `prefix` and 12 lowercase hex digits, as in `req_9f2c41d07ab3`.
    pub fn id(&self, prefix: &str) -> String {
        format!("{prefix}{}", hex::encode(self.bytes::<6>()))
    }

    /// Ids of the same form that count up from a random one.
    pub fn consecutive_ids(&self, prefix: &'static str) -> impl Iterator<Item = String> + use<> {
        let first = self.number() % ID_COUNT;
        (first..).map(move |number| format!("{prefix}{:012x}", number % ID_COUNT))
    }

    /// `prefix` and 256 random bits.
    pub fn secret(&self, prefix: &str) -> String {
        format!("{prefix}{}", hex::encode(self.bytes::<32>()))
    }
}
