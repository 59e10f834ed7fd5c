//! Checksums, hashes and message authentication codes.

use hmac::{EagerHash, Hmac, KeyInit, Mac};
use lakegate_types::{Result, error};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use twox_hash::XxHash64;

use super::spooky;
use crate::Registry;
use crate::kernel::{rows, writing};

type Hash = fn(&[u8], &mut Vec<u8>);
type KeyedHash = fn(&[u8], &[u8], &mut Vec<u8>) -> Result<()>;

pub(super) fn register(registry: &mut Registry) {
    registry.add("crc32(varbinary) -> bigint", rows(|bytes: &[u8]| i64::from(crc32fast::hash(bytes))));
    let hashes: [(_, Hash); 8] = [
        ("md5", digest::<Md5>),
        ("sha1", digest::<Sha1>),
        ("sha256", digest::<Sha256>),
        ("sha512", digest::<Sha512>),
        ("xxhash64", |bytes, out| out.extend(XxHash64::oneshot(0, bytes).to_be_bytes())),
        ("spooky_hash_v2_32", |bytes, out| out.extend((spooky::hash(bytes) as u32).to_be_bytes())),
        ("spooky_hash_v2_64", |bytes, out| out.extend(spooky::hash(bytes).to_be_bytes())),
        // Reading from a slice cannot fail.
        ("murmur3", |mut bytes, out| out.extend(murmur3::murmur3_x64_128(&mut bytes, 0).unwrap_or(0).to_le_bytes())),
    ];
    for (name, hash) in hashes {
        registry.add(format!("{name}(varbinary) -> varbinary"), writing(hash).infallible());
    }
    let codes: [(_, KeyedHash); 4] =
        [("md5", code::<Md5>), ("sha1", code::<Sha1>), ("sha256", code::<Sha256>), ("sha512", code::<Sha512>)];
    for (name, code) in codes {
        registry.add(format!("hmac_{name}(varbinary, varbinary) -> varbinary"), writing(code));
    }
}

fn digest<D: Digest>(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&D::digest(bytes));
}

fn code<D: EagerHash>(bytes: &[u8], key: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let code = Hmac::<D>::new_from_slice(key).ok().filter(|_| !key.is_empty());
    let code = code.ok_or_else(|| error!(GenericInternalError, "The key of an HMAC must not be empty"))?;
    out.extend_from_slice(&code.chain_update(bytes).finalize().into_bytes());
    Ok(())
}
