//! Functions on bytes.

mod bytes;
mod encodings;
mod hashes;
mod spooky;

use crate::Registry;
use crate::kernel::rows;

pub(crate) fn register(registry: &mut Registry) {
    bytes::register(registry);
    encodings::register(registry);
    hashes::register(registry);
    let random_uuid = || -> [u8; 16] { uuid::Builder::from_random_bytes(rand::random()).into_uuid().into_bytes() };
    registry.add("uuid() -> uuid", rows(random_uuid)).nondeterministic();
}
