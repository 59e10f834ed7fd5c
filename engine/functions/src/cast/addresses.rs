//! Casts from and to `uuid` and `ipaddress`.

use std::net::{IpAddr, Ipv4Addr};

use lakegate_types::text::write_bytes_form;
use lakegate_types::{Result, Type, bail, error};
use uuid::Uuid;

use super::Cast;
use super::text::bounded;
use crate::kernel::{rows, writing};

pub(super) fn find(from: &Type, to: &Type) -> Option<Cast> {
    use Type::*;
    Some(Cast::Kernel(match (from, to) {
        (Uuid | IpAddress, Varbinary) => return Some(Cast::Relabel),
        (Uuid, Varchar(_)) | (IpAddress, Varchar(None)) => {
            let (from, to) = (from.clone(), to.clone());
            writing(move |bytes: &[u8], out: &mut String| bounded(write_bytes_form(out, &from, bytes), out, &to))
        }
        (Varchar(_), Uuid) => rows(parse_uuid),
        (Varchar(_), IpAddress) => rows(parse_address),
        (Varbinary, Uuid) => rows(uuid_from_bytes),
        (Varbinary, IpAddress) => rows(address_from_bytes),
        _ => return None,
    }))
}

fn parse_uuid(text: &str) -> Result<[u8; 16]> {
    // Of the forms that the library reads, only the hyphenated one has this length.
    let uuid = Uuid::try_parse(text).ok().filter(|_| text.len() == uuid::fmt::Hyphenated::LENGTH);
    uuid.map(Uuid::into_bytes).ok_or_else(|| error!(InvalidCastArgument, "Cannot cast value to UUID: {text}"))
}

fn uuid_from_bytes(bytes: &[u8]) -> Result<[u8; 16]> {
    bytes.try_into().map_err(|_| error!(InvalidCastArgument, "Invalid UUID binary length: {}", bytes.len()))
}

fn parse_address(text: &str) -> Result<[u8; 16]> {
    // An IPv6 address may name a scope, which is dropped.
    let address = text.split_once('%').filter(|(address, _)| address.contains(':')).map_or(text, |parts| parts.0);
    match address.parse() {
        Ok(IpAddr::V4(address)) => Ok(address.to_ipv6_mapped().octets()),
        Ok(IpAddr::V6(address)) => Ok(address.octets()),
        Err(_) => bail!(InvalidCastArgument, "Cannot cast value to IPADDRESS: {text}"),
    }
}

fn address_from_bytes(bytes: &[u8]) -> Result<[u8; 16]> {
    if let Ok(octets) = <[u8; 4]>::try_from(bytes) {
        return Ok(Ipv4Addr::from(octets).to_ipv6_mapped().octets());
    }
    bytes.try_into().map_err(|_| error!(InvalidCastArgument, "Invalid IP address binary length: {}", bytes.len()))
}
