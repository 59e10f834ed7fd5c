//! Names and passwords, checked by one or more authenticators.

mod accepted;
mod file;
mod hash;
mod ldap;
mod update;

use std::path::{Path, PathBuf};

use lakegate_connector::Properties;
use lakegate_types::{Result, bail};

use self::file::PasswordFile;
use self::ldap::Ldap;
pub use self::update::set_password;
use crate::authentication::TYPE;
use crate::files::{in_file, items};
use crate::{Etc, Failure};

const CONFIG_FILES: &str = "password-authenticator.config-files";
const DEFAULT_CONFIG_FILE: &str = "etc/password-authenticator.properties";
const NAME: &str = "password-authenticator.name";

enum Authenticator {
    File(Box<PasswordFile>),
    Ldap(Box<Ldap>),
}

pub(crate) struct Passwords(Vec<Authenticator>);

impl Passwords {
    pub(crate) fn take(properties: &mut Properties, etc: &dyn Etc) -> Result<Self> {
        let authenticators = config_files(properties, etc).into_iter().map(|path| Authenticator::read(&path, etc));
        let authenticators: Vec<_> = authenticators.collect::<Result<_>>()?;
        if authenticators.is_empty() {
            bail!(ConfigurationInvalid, "Property '{CONFIG_FILES}' is empty");
        }
        Ok(Self(authenticators))
    }

    pub(crate) async fn check(&self, user: &str, password: &str) -> Result<(), Failure> {
        // To an LDAP server, a bind with either one empty is an anonymous bind, which succeeds.
        if user.is_empty() || password.is_empty() {
            let part = if user.is_empty() { "user" } else { "password" };
            return Err(Failure::denied(format!("Malformed credentials: {part} is empty")));
        }
        let mut failure = invalid_credentials();
        for authenticator in &self.0 {
            let outcome = match authenticator {
                Authenticator::File(file) => file.check(user, password).await,
                Authenticator::Ldap(ldap) => ldap.check(user, password).await,
            };
            match outcome {
                Ok(()) => return Ok(()),
                // One that is down does not lock out the users of the next, but it might have accepted this one.
                Err(_) if matches!(failure, Failure::Broken(_)) => {}
                Err(latest) => failure = latest,
            }
        }
        Err(failure)
    }
}

impl Authenticator {
    fn read(path: &Path, etc: &dyn Etc) -> Result<Self> {
        let mut properties = etc.read_properties(path)?;
        let mut take = || match properties.require(NAME)?.as_str() {
            "file" => PasswordFile::take(&mut properties, etc).map(|file| Self::File(Box::new(file))),
            "ldap" => Ldap::take(&mut properties, etc).map(|ldap| Self::Ldap(Box::new(ldap))),
            other => bail!(ConfigurationInvalid, "Property '{NAME}' must be file or ldap, not '{other}'"),
        };
        let authenticator = take().map_err(|cause| in_file(path, cause))?;
        properties.finish(&path.display().to_string())?;
        Ok(authenticator)
    }
}

/// The same for an unknown user and a wrong password.
fn invalid_credentials() -> Failure {
    Failure::denied("Access Denied: Invalid credentials")
}

fn config_files(properties: &mut Properties, etc: &dyn Etc) -> Vec<PathBuf> {
    let files = properties.take(CONFIG_FILES);
    items(files.as_deref().unwrap_or(DEFAULT_CONFIG_FILE)).map(|file| etc.resolve(file)).collect()
}

/// Whoever wrote an authenticator's file believes that passwords are checked.
pub(crate) fn refuse_unused(etc: &dyn Etc) -> Result<()> {
    let path = etc.resolve(DEFAULT_CONFIG_FILE);
    if path.symlink_metadata().is_ok() {
        return Err(in_file(&path, format!("this file has no effect unless '{TYPE}' lists PASSWORD")));
    }
    Ok(())
}

/// The first password file that the server's `properties` lead to. It need not exist yet.
pub fn configured_password_file(mut properties: Properties, etc: &dyn Etc) -> Result<Option<PathBuf>> {
    for path in config_files(&mut properties, etc).iter().filter(|path| path.exists()) {
        if let Some(file) = etc.read_properties(path)?.take(file::PATH) {
            return Ok(Some(etc.resolve(&file)));
        }
    }
    Ok(None)
}
