//! The hashes in a password file.

use bcrypt::HashParts;
use pbkdf2::pbkdf2_hmac;
use sha1::Sha1;
use sha2::{Digest, Sha256};

const MIN_BCRYPT_COST: u32 = 8;
const MIN_PBKDF2_ITERATIONS: u32 = 1000;
/// A shorter hash would match other passwords too.
const MIN_PBKDF2_BYTES: usize = 16;

pub(super) struct Hash {
    pub(super) text: String,
    /// `None` for bcrypt.
    pbkdf2: Option<Pbkdf2>,
}

struct Pbkdf2 {
    iterations: u32,
    salt: Vec<u8>,
    hash: Vec<u8>,
}

impl Hash {
    /// The error never quotes `text`, which may be a password that someone forgot to hash.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let pbkdf2 = Pbkdf2::parse(text);
        match (text.parse::<HashParts>(), &pbkdf2) {
            (Ok(bcrypt), _) if bcrypt.get_cost() < MIN_BCRYPT_COST => {
                Err(format!("has a bcrypt cost below {MIN_BCRYPT_COST}; use `lakegate passwd` or `htpasswd -B -C 10`"))
            }
            (_, Some(pbkdf2)) if pbkdf2.iterations < MIN_PBKDF2_ITERATIONS => {
                Err(format!("has fewer than {MIN_PBKDF2_ITERATIONS} PBKDF2 iterations"))
            }
            (Err(_), None) => Err("has neither a bcrypt nor a PBKDF2 hash; use `lakegate passwd`".into()),
            _ => Ok(Self { text: text.into(), pbkdf2 }),
        }
    }

    /// Slow by design.
    pub(super) fn matches(&self, password: &str) -> bool {
        let Some(Pbkdf2 { iterations, salt, hash }) = &self.pbkdf2 else {
            return bcrypt::verify(password, &self.text).unwrap_or(false);
        };
        // The line does not say which digest it was made with.
        [pbkdf2_hmac::<Sha256>, pbkdf2_hmac::<Sha1>].iter().any(|derive| {
            let mut derived = vec![0; hash.len()];
            derive(password.as_bytes(), salt, *iterations, &mut derived);
            // How long a comparison of digests takes says nothing of the hash.
            Sha256::digest(&derived) == Sha256::digest(hash)
        })
    }
}

impl Pbkdf2 {
    fn parse(text: &str) -> Option<Self> {
        let [iterations, salt, hash] = text.split(':').collect::<Vec<_>>()[..] else { return None };
        let hash = hex::decode(hash).ok().filter(|hash| hash.len() >= MIN_PBKDF2_BYTES)?;
        Some(Self { iterations: iterations.parse().ok()?, salt: hex::decode(salt).ok()?, hash })
    }
}
