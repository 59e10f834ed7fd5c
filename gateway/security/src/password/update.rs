//! Changing a password file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{self, Path};

use bcrypt::Version;
use encoding_rs::mem::is_str_latin1;
use lakegate_types::{Result, bail, error};
use tempfile::NamedTempFile;

use super::file::entry;
use crate::files::{in_file, read_text};

/// As Trino's manual advises.
const BCRYPT_COST: u32 = 10;
const MAX_BCRYPT_BYTES: usize = 72;

/// Gives `user` a line in the file, in place of any that it had, and keeps the other lines. Returns whether the user
/// is new.
pub fn set_password(path: &Path, user: &str, password: &str) -> Result<bool> {
    let line = new_line(user, password)?;
    // Through a link, the file to replace is its target.
    let path = &fs::canonicalize(path).or_else(|_| path::absolute(path)).map_err(|cause| in_file(path, cause))?;
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(|cause| in_file(folder, cause))?;
    // Two runs at once must not lose a user. Not every system can lock a folder.
    let _lock = File::open(folder).and_then(|folder| folder.lock().map(|()| folder));
    let text = if path.exists() { read_text(path)? } else { String::new() };
    let is_users = |line: &&str| entry(line).is_some_and(|(name, _)| name == user);
    let mut lines: Vec<_> = text.lines().filter(|line| !is_users(line)).collect();
    let place = text.lines().position(|line| is_users(&line));
    lines.insert(place.unwrap_or(lines.len()), &line);
    replace(path, folder, &(lines.join("\n") + "\n")).map_err(|cause| in_file(path, cause))?;
    Ok(place.is_none())
}

fn new_line(user: &str, password: &str) -> Result<String> {
    if entry(user) != Some((user, "")) || user.contains(char::is_control) {
        bail!(GenericUserError, "A user's name cannot be empty, hold ':', begin with '#', or have spaces around it");
    }
    if password.is_empty() || password.len() > MAX_BCRYPT_BYTES {
        bail!(GenericUserError, "A password has from 1 to {MAX_BCRYPT_BYTES} bytes");
    }
    if !is_str_latin1(user) || !is_str_latin1(password) {
        bail!(GenericUserError, "Trino's clients can send only the characters of ISO 8859-1 in a name or a password");
    }
    let hash = bcrypt::hash_with_result(password, BCRYPT_COST);
    let hash = hash.map_err(|cause| error!(GenericInternalError, "Cannot hash the password: {cause}"))?;
    Ok(format!("{user}:{}", hash.format_for_version(Version::TwoY)))
}

/// In one step, since a server may be reading. A new file is for its owner alone; an old one keeps its access.
fn replace(path: &Path, folder: &Path, text: &str) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(path) {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            fchown(&file, Some(old.uid()), Some(old.gid()))?;
        }
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
