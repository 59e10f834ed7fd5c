//! The `Authorization` header. These are secrets, so nothing here has `Debug`.

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::mem::decode_latin1;

pub(crate) enum Credentials {
    None,
    Basic { user: String, password: String },
    Bearer(String),
}

impl Credentials {
    /// As in Trino, a name and a password are in ISO 8859-1, which is what its clients send.
    pub(crate) fn parse(header: Option<&str>) -> Result<Self, &'static str> {
        let Some((scheme, value)) = header.and_then(|header| header.split_once(' ')) else { return Ok(Self::None) };
        if scheme.eq_ignore_ascii_case("bearer") {
            return Ok(Self::Bearer(value.trim().into()));
        }
        if !scheme.eq_ignore_ascii_case("basic") {
            return Ok(Self::None);
        }
        let bytes = BASE64_STANDARD.decode(value.trim()).map_err(|_| "Invalid base64 encoded credentials")?;
        let text = decode_latin1(&bytes);
        let (user, password) = text.split_once(':').unwrap_or((&text, ""));
        Ok(Self::Basic { user: user.into(), password: password.into() })
    }
}
