//! Trino's password file: a line of `user:hash` for each user.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::{Duration, Instant};

use lakegate_connector::Properties;
use lakegate_types::Result;
use tokio::sync::{Mutex, Semaphore};

use super::accepted::Accepted;
use super::hash::Hash;
use super::invalid_credentials;
use crate::files::{blocking, in_file, read_text};
use crate::{Etc, Failure};

pub(super) const PATH: &str = "file.password-file";

type Users = HashMap<String, Arc<Hash>>;

pub(super) struct PasswordFile {
    path: PathBuf,
    refresh_period: Duration,
    /// With when they were read.
    users: Mutex<(Arc<Users>, Instant)>,
    accepted: Accepted,
    /// Wrong passwords, however many, leave half of the cores to queries.
    hashers: Arc<Semaphore>,
}

impl PasswordFile {
    pub(super) fn take(properties: &mut Properties, etc: &dyn Etc) -> Result<Self> {
        let path = etc.resolve(&properties.require(PATH)?);
        let capacity = properties.take_number("file.auth-token-cache.max-size")?.unwrap_or(1000);
        Ok(Self {
            refresh_period: properties.take_duration("file.refresh-period")?.unwrap_or(Duration::from_secs(5)),
            users: Mutex::new((read(&path)?, Instant::now())),
            path,
            accepted: Accepted::new(capacity, Duration::MAX),
            hashers: Arc::new(Semaphore::new(available_parallelism().map_or(1, |cores| cores.get().div_ceil(2)))),
        })
    }

    pub(super) async fn check(&self, user: &str, password: &str) -> Result<(), Failure> {
        let users = self.users().await?;
        let own = users.get(user);
        // An unknown user waits for a hash too, so that the time taken does not tell who exists.
        let hash = own.or(users.values().next()).ok_or_else(invalid_credentials)?;
        let check = async {
            let (permit, hash, password) =
                (self.hashers.clone().acquire_owned().await, hash.clone(), password.to_owned());
            let matches = blocking(move || {
                let _permit = permit;
                Ok(hash.matches(&password))
            });
            if matches.await? && own.is_some() { Ok(()) } else { Err(invalid_credentials()) }
        };
        // With the stored hash, so that a changed line ends what was accepted under it.
        self.accepted.check(&[user, password, own.map_or("", |hash| &hash.text)], check).await
    }

    /// A file that has become faulty admits nobody: the edit may have been meant to remove someone.
    async fn users(&self) -> Result<Arc<Users>> {
        let mut current = self.users.lock().await;
        if current.1.elapsed() >= self.refresh_period {
            let path = self.path.clone();
            *current = (blocking(move || read(&path)).await?, Instant::now());
        }
        Ok(current.0.clone())
    }
}

/// A line's user and hash. `None` for a blank line or a comment.
pub(super) fn entry(line: &str) -> Option<(&str, &str)> {
    let line = Some(line.trim()).filter(|line| !line.is_empty() && !line.starts_with('#'))?;
    let (user, hash) = line.split_once(':').unwrap_or((line, ""));
    Some((user.trim(), hash.trim()))
}

fn read(path: &Path) -> Result<Arc<Users>> {
    let mut users = Users::new();
    for (line, number) in read_text(path)?.lines().zip(1_u64..) {
        let Some((user, hash)) = entry(line) else { continue };
        let fault = |problem: &str| in_file(path, format!("line {number} {problem}"));
        let hash = Hash::parse(hash).map_err(|problem| fault(&problem))?;
        if users.insert(user.into(), Arc::new(hash)).is_some() {
            return Err(fault(&format!("repeats the user '{user}'")));
        }
    }
    Ok(Arc::new(users))
}
