//! The client's side of TLS, for the servers that vouch for users.

use std::path::PathBuf;
use std::sync::Arc;

use lakegate_connector::{Proof, ServerTrust};
use lakegate_types::Result;
use rustls::ClientConfig;
use rustls::sign::SingleCertAndKey;

use crate::pem::PemFile;
use crate::tls::{cannot_set_up, provider};

/// Trusts the certificates in `trust_store`, or else the system's, and presents the one in `key_store`.
pub(crate) fn client_config(trust_store: Option<PathBuf>, key_store: Option<PathBuf>) -> Result<ClientConfig> {
    let trusted = match trust_store {
        Some(path) => PemFile::read(&path)?.certificates()?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let trust = Arc::new(ServerTrust::new(Proof::Identity, trusted, &*provider()?));
    let builder = ClientConfig::builder_with_provider(provider()?).with_safe_default_protocol_versions();
    let builder = builder.map_err(cannot_set_up)?.dangerous().with_custom_certificate_verifier(trust);
    let Some(path) = key_store else { return Ok(builder.with_no_client_auth()) };
    let key = PemFile::read(&path)?.certified_key(builder.crypto_provider())?;
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))))
}
