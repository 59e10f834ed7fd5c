//! Whether a network holds an address.

use std::net::IpAddr;

use lakegate_types::{Result, error};

use crate::Registry;
use crate::kernel::rows;

pub(super) fn register(registry: &mut Registry) {
    registry.prepare("contains(varchar, ipaddress) -> boolean", |call| {
        let mut networks = call.compiled(0, |cidr| {
            Network::parse(cidr).ok_or_else(|| error!(InvalidFunctionArgument, "Invalid CIDR: {cidr}"))
        });
        Ok(rows(move |cidr: &str, address: &[u8]| -> Result<bool> {
            let network = networks.get(cidr)?;
            Ok(address.try_into().is_ok_and(|octets| (u128::from_be_bytes(octets) ^ network.base) & network.mask == 0))
        }))
    });
}

/// In IPv6's space, as addresses are stored.
struct Network {
    base: u128,
    mask: u128,
}

impl Network {
    fn parse(cidr: &str) -> Option<Self> {
        let (base, length) = cidr.split_once('/')?;
        let (base, length) = (base.parse::<IpAddr>().ok()?, length.parse::<u32>().ok()?);
        let (bits, width) = match base {
            IpAddr::V4(base) => (base.to_ipv6_mapped().to_bits(), 32_u32),
            IpAddr::V6(base) => (base.to_bits(), 128),
        };
        let mask = u128::MAX.checked_shl(width.checked_sub(length)?).unwrap_or(0);
        // Trino refuses set bits past the prefix only in IPv4.
        (base.is_ipv6() || bits & !mask == 0).then_some(Self { base: bits, mask })
    }
}
