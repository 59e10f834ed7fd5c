//! The TLS parameters of pgJDBC's URLs.

use std::sync::Arc;

use lakegate_connector::{Proof, Properties, ServerTrust};
use lakegate_relational::TlsMode;
use lakegate_types::{Error, Result, bail, error};
use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

pub(crate) fn take(parameters: &mut Properties) -> Result<(SslMode, MakeRustlsConnect)> {
    let authority = parameters.take("sslrootcert");
    let mode = match (take_mode(parameters)?, &authority) {
        // As in libpq.
        (TlsMode::Required, Some(_)) => TlsMode::VerifyAuthority,
        (TlsMode::Preferred, Some(_)) => {
            bail!(ConfigurationInvalid, "sslrootcert needs sslmode=verify-ca or verify-full")
        }
        (TlsMode::VerifyAuthority, None) => bail!(ConfigurationInvalid, "sslmode=verify-ca needs sslrootcert"),
        (mode, _) => mode,
    };
    let trusted = match authority {
        _ if mode < TlsMode::VerifyAuthority => Vec::new(),
        Some(path) => certificates(&path)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let provider = CryptoProvider::get_default().ok_or_else(|| error!(GenericInternalError, "TLS has no provider"))?;
    let proof = match mode {
        TlsMode::VerifyIdentity => Proof::Identity,
        TlsMode::VerifyAuthority => Proof::Authority,
        _ => Proof::Nothing,
    };
    let checks = ServerTrust::new(proof, trusted, provider);
    let invalid = |cause| error!(ConfigurationInvalid, "Cannot set up TLS: {cause}");
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
    let builder = builder.map_err(invalid)?.dangerous().with_custom_certificate_verifier(Arc::new(checks));
    let config = match (parameters.take("sslcert"), parameters.take("sslkey")) {
        (Some(chain), Some(key)) => {
            builder.with_client_auth_cert(certificates(&chain)?, private_key(&key)?).map_err(invalid)?
        }
        (None, None) => builder.with_no_client_auth(),
        _ => bail!(ConfigurationInvalid, "sslcert and sslkey need each other"),
    };
    let negotiation = match mode {
        TlsMode::Disabled => SslMode::Disable,
        TlsMode::Preferred => SslMode::Prefer,
        _ => SslMode::Require,
    };
    Ok((negotiation, MakeRustlsConnect::new(config)))
}

fn take_mode(parameters: &mut Properties) -> Result<TlsMode> {
    let modes = [
        ("disable", TlsMode::Disabled),
        ("allow", TlsMode::Preferred),
        ("prefer", TlsMode::Preferred),
        ("require", TlsMode::Required),
        ("verify-ca", TlsMode::VerifyAuthority),
        ("verify-full", TlsMode::VerifyIdentity),
    ];
    let mode = parameters.take_choice("sslmode", &modes)?;
    let enabled = parameters.take_choice("ssl", &[("true", true), ("false", false), ("", true)])?;
    let factories = [("org.postgresql.ssl.NonValidatingFactory", false), ("org.postgresql.ssl.LibPQFactory", true)];
    let validating = parameters.take_choice("sslfactory", &factories)?.unwrap_or(true);
    Ok(mode.unwrap_or(match enabled {
        Some(true) if validating => TlsMode::VerifyIdentity,
        Some(true) => TlsMode::Required,
        _ => TlsMode::Preferred,
    }))
}

fn unreadable(path: &str, cause: impl std::fmt::Display) -> Error {
    error!(ConfigurationInvalid, "Cannot read '{path}': {cause}")
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = read.map_err(|cause| unreadable(path, cause))?;
    if certificates.is_empty() { Err(unreadable(path, "it holds no PEM certificate")) } else { Ok(certificates) }
}

/// pgJDBC's keys are in DER, and libpq's in PEM.
fn private_key(path: &str) -> Result<PrivateKeyDer<'static>> {
    let bytes = std::fs::read(path).map_err(|cause| unreadable(path, cause))?;
    PrivateKeyDer::from_pem_slice(&bytes)
        .or_else(|_| PrivateKeyDer::try_from(bytes))
        .map_err(|cause| unreadable(path, cause))
}
