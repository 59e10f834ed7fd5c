//! The client's side of TLS, for the servers that vouch for users.

use std::path::PathBuf;
use std::sync::Arc;

use lakegate_types::Result;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::SingleCertAndKey;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::pem::PemFile;
use crate::tls::{cannot_set_up, provider};

/// Trusts the certificates in `trust_store`, or else the system's, and presents the one in `key_store`.
pub(crate) fn client_config(trust_store: Option<PathBuf>, key_store: Option<PathBuf>) -> Result<ClientConfig> {
    let trusted = match trust_store {
        Some(path) => PemFile::read(&path)?.certificates()?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let chains = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider()?).build();
    let trust = Arc::new(Trust { chains: chains.map_err(cannot_set_up)?, trusted });
    let builder = ClientConfig::builder_with_provider(provider()?).with_safe_default_protocol_versions();
    let builder = builder.map_err(cannot_set_up)?.dangerous().with_custom_certificate_verifier(trust);
    let Some(path) = key_store else { return Ok(builder.with_no_client_auth()) };
    let key = PemFile::read(&path)?.certified_key(builder.crypto_provider())?;
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))))
}

/// The usual checks, but as in Java, a server may present a trusted certificate itself. Trino's manual sets LDAP up so.
#[derive(Debug)]
struct Trust {
    chains: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let outcome = self.chains.verify_server_cert(certificate, intermediates, name, ocsp_response, now);
        // Both errors come after the check of the certificate's dates.
        let lacks_only_a_chain = match &outcome {
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => true,
            Err(Error::InvalidCertificate(CertificateError::Other(cause))) => cause.to_string() == "CaUsedAsEndEntity",
            _ => false,
        };
        if lacks_only_a_chain && self.trusted.contains(certificate) {
            verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
            return Ok(ServerCertVerified::assertion());
        }
        outcome
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
