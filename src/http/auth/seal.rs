//! Values that a browser carries for us, and can read but not change.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use cookie::{Cookie, CookieJar, Key};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha512};

use crate::base::{Error, Result};

pub trait Sealed: Serialize + DeserializeOwned {
    /// Each purpose has a key of its own, so that a value sealed for one is worthless for another.
    const PURPOSE: &str;
}

pub struct Seal {
    secret: String,
}

impl Seal {
    pub fn new(secret: String) -> Self {
        Self { secret }
    }

    /// Bytes that only a holder of the session secret can work out.
    pub fn derive(&self, label: &str) -> [u8; 64] {
        Sha512::new().chain_update(Sha512::digest(label)).chain_update(&self.secret).finalize().into()
    }

    pub fn close<T: Sealed>(&self, value: &T) -> Result<String> {
        let mut jar = CookieJar::new();
        let text = URL_SAFE_NO_PAD.encode(serde_json::to_vec(value)?);
        jar.signed_mut(&Key::from(&self.derive(T::PURPOSE))).add((T::PURPOSE, text));
        jar.get(T::PURPOSE).map(|signed| signed.value().to_owned()).ok_or_else(|| Error::internal("nothing was signed"))
    }

    pub fn open<T: Sealed>(&self, sealed: &str) -> Option<T> {
        let key = Key::from(&self.derive(T::PURPOSE));
        let verified = CookieJar::new().signed(&key).verify(Cookie::new(T::PURPOSE, sealed.to_owned()))?;
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(verified.value()).ok()?).ok()
    }
}
