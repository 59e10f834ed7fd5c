//! Signed JSON web tokens.

use jsonwebtoken::errors::{Error, ErrorKind};
use jsonwebtoken::{Validation, decode, decode_header};
use lakegate_connector::Properties;
use lakegate_types::Result;
use serde_json::Value;

use crate::signing_keys::SigningKeys;
use crate::{Etc, Failure};

pub(crate) struct Jwt {
    keys: SigningKeys,
    /// All but the algorithms, which depend on the key.
    validation: Validation,
    principal_field: String,
}

impl Jwt {
    pub(crate) fn take(properties: &mut Properties, etc: &dyn Etc) -> Result<Self> {
        let keys = SigningKeys::take(properties, etc)?;
        let mut take = |name: &str| properties.take(&format!("http-server.authentication.jwt.{name}"));
        let mut validation = Validation::default();
        // As in Trino, a token's times are exact, and it need not have any.
        (validation.leeway, validation.validate_nbf) = (0, true);
        validation.required_spec_claims.clear();
        validation.iss = take("required-issuer").map(|issuer| [issuer].into());
        validation.aud = take("required-audience").map(|audience| [audience].into());
        validation.validate_aud = validation.aud.is_some();
        validation.required_spec_claims.extend(validation.iss.as_ref().map(|_| "iss".into()));
        validation.required_spec_claims.extend(validation.aud.as_ref().map(|_| "aud".into()));
        Ok(Self { keys, validation, principal_field: take("principal-field").unwrap_or_else(|| "sub".into()) })
    }

    pub(crate) async fn principal(&self, token: &str) -> Result<String, Failure> {
        let header = decode_header(token).map_err(refusal)?;
        let key = self.keys.find(header.kid.as_deref()).await?;
        // The key says how tokens are signed. If the token could, a public key would serve as an HMAC secret.
        let validation = Validation { algorithms: key.algorithms.clone(), ..self.validation.clone() };
        let claims = decode::<Value>(token, &key.key, &validation).map_err(refusal)?.claims;
        let principal = claims.get(&self.principal_field).and_then(Value::as_str).filter(|name| !name.is_empty());
        let unnamed = || Failure::denied(format!("The token has no name in its '{}' claim", self.principal_field));
        principal.map(Into::into).ok_or_else(unnamed)
    }
}

/// The library's own messages may quote the token.
fn refusal(cause: Error) -> Failure {
    Failure::denied(match cause.kind() {
        ErrorKind::ExpiredSignature => "The token has expired",
        ErrorKind::ImmatureSignature => "The token is not valid yet",
        ErrorKind::InvalidIssuer => "The token is from another issuer",
        ErrorKind::InvalidAudience => "The token is for another audience",
        ErrorKind::InvalidSignature => "The token's signature is wrong",
        ErrorKind::InvalidAlgorithm => "The token's algorithm does not fit the signing key",
        ErrorKind::MissingRequiredClaim(claim) => return Failure::denied(format!("The token has no '{claim}' claim")),
        _ => "The token is malformed, or its algorithm is not supported",
    })
}
