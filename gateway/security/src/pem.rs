//! Certificates and keys in PEM files.

use std::fs;
use std::path::{Path, PathBuf};

use lakegate_types::{Error, Result};
use p256::pkcs8::{DecodePrivateKey, EncodePrivateKey};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use crate::files::in_file;

const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const JCEKS_MAGIC: [u8; 4] = [0xce; 4];
const DER_SEQUENCE: u8 = 0x30;

pub(crate) struct PemFile {
    path: PathBuf,
    text: String,
}

impl PemFile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).map_err(|cause| in_file(path, cause))?;
        let text = String::from_utf8_lossy(&bytes).replace('\u{feff}', "");
        if text.contains("-----BEGIN ") {
            return Ok(Self { path: path.into(), text });
        }
        let (shown, to_pem) = (path.display(), "-nodes -out store.pem");
        let conversion = if bytes.starts_with(&JKS_MAGIC) || bytes.starts_with(&JCEKS_MAGIC) {
            format!(
                "keytool -importkeystore -srckeystore '{shown}' -destkeystore store.p12 -deststoretype PKCS12 \
                 && openssl pkcs12 -in store.p12 {to_pem}"
            )
        } else if bytes.first() == Some(&DER_SEQUENCE) {
            format!("openssl pkcs12 -in '{shown}' {to_pem}")
        } else {
            return Err(in_file(path, "this is not a PEM file"));
        };
        Err(in_file(path, format!("Lakegate reads PEM files, not Java key stores. Convert it with: {conversion}")))
    }

    fn fault(&self, cause: impl std::fmt::Display) -> Error {
        in_file(&self.path, cause)
    }

    pub(crate) fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        // The parser's own message may quote a line of the key.
        match CertificateDer::pem_slice_iter(self.text.as_bytes()).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if certificates.is_empty() => Err(self.fault("it holds no certificate")),
            outcome => outcome.map_err(|_| self.fault("a PEM section is damaged")),
        }
    }

    /// The private key with its chain of certificates, in whatever order the file has them.
    pub(crate) fn certified_key(&self, provider: &CryptoProvider) -> Result<CertifiedKey> {
        if self.text.contains("BEGIN ENCRYPTED PRIVATE KEY") || self.text.contains("Proc-Type: 4,ENCRYPTED") {
            return Err(self.fault(format!(
                "its private key is encrypted. Put the output of this in the key's place: openssl pkey -in '{}'",
                self.path.display()
            )));
        }
        let certificates = self.certificates()?;
        let key = PrivateKeyDer::from_pem_slice(self.text.as_bytes())
            .map_err(|_| self.fault("it holds no private key. One file holds both the key and the certificates"))?;
        let key = provider.key_provider.load_private_key(with_public_half(&key).unwrap_or(key));
        let key = key.map_err(|_| self.fault("its key must be RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519"))?;
        let is_own = |certificate: &CertificateDer<'static>| {
            CertifiedKey::new(vec![certificate.clone()], key.clone()).keys_match().is_ok()
        };
        let (own, authorities): (Vec<_>, Vec<_>) = certificates.into_iter().partition(is_own);
        if own.is_empty() {
            return Err(self.fault("it holds no X.509 v3 certificate for its private key"));
        }
        Ok(CertifiedKey::new([own, authorities].concat(), key))
    }
}

/// Java stores an elliptic-curve key without its public half, and ring refuses such a key.
fn with_public_half(key: &PrivateKeyDer<'_>) -> Option<PrivateKeyDer<'static>> {
    let der = key.secret_der();
    let whole = p256::SecretKey::from_pkcs8_der(der).and_then(|key| key.to_pkcs8_der());
    let whole = whole.or_else(|_| p384::SecretKey::from_pkcs8_der(der)?.to_pkcs8_der()).ok()?;
    Some(PrivateKeyDer::Pkcs8(whole.as_bytes().to_vec().into()))
}
