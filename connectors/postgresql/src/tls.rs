//! The TLS parameters of pgJDBC's URLs.

use std::sync::Arc;

use lakegate_connector::Properties;
use lakegate_relational::TlsMode;
use lakegate_types::{Error, Result, bail, error};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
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
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());

    let provider = CryptoProvider::get_default().ok_or_else(|| error!(GenericInternalError, "TLS has no provider"))?;
    let checks = Checks {
        authority: mode >= TlsMode::VerifyAuthority,
        name: mode == TlsMode::VerifyIdentity,
        trusted,
        roots,
        algorithms: provider.signature_verification_algorithms,
    };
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

/// What the server's certificate must prove.
#[derive(Debug)]
struct Checks {
    authority: bool,
    name: bool,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Checks {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.authority {
            let parsed = ParsedCertificate::try_from(certificate)?;
            match verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            ) {
                // PostgreSQL's manual has the server use its own authority's certificate. This error comes after the
                // check of its dates.
                Err(rustls::Error::InvalidCertificate(CertificateError::Other(cause)))
                    if cause.to_string() == "CaUsedAsEndEntity" && self.trusted.contains(certificate) => {}
                outcome => outcome?,
            }
            if self.name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
