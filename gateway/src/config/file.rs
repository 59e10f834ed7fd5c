//! Reads one properties file.

use std::fmt::Display;
use std::path::Path;
use std::{env, fs};

use java_properties::PropertiesIter;
use lakegate_connector::Properties;
use lakegate_types::{Error, Result, error};

const VARIABLE_START: &str = "${env:";

/// An error that says which file is at fault.
pub(crate) fn in_file(file: impl Display, cause: &dyn Display) -> Error {
    error!(ConfigurationInvalid, "{file}: {cause}")
}

/// The file's settings in order, trimmed.
pub(super) fn read_as_written(path: &Path) -> Result<Vec<(String, String)>> {
    let failed = |cause: &dyn Display| in_file(path.display(), cause);
    let text = fs::read_to_string(path).map_err(|cause| failed(&cause))?;
    let mut settings = Vec::new();
    PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
        .read_into(|name, value| settings.push((name, value.trim().to_owned())))
        // The parser's own message may quote a secret.
        .map_err(|cause| failed(&format!("line {} has a malformed escape", cause.line_number().unwrap_or(1))))?;
    Ok(settings)
}

/// The file's settings with each `${ENV:NAME}` replaced. The variables of `ignored` settings need not be set, as
/// Trino's container image names some that only it defines.
pub(super) fn read_settings(path: &Path, ignored: &[&str]) -> Result<Vec<(String, String)>> {
    let expand = |(name, value): (String, String)| match with_variables(&value) {
        Ok(value) => Ok((name, value)),
        Err(_) if Properties::matches(ignored, &name) => Ok((name, value)),
        Err(problem) => Err(in_file(path.display(), &format!("Property '{name}' {problem}"))),
    };
    read_as_written(path)?.into_iter().map(expand).collect()
}

fn with_variables(mut rest: &str) -> Result<String, String> {
    let mut value = String::new();
    while let Some(start) = rest.to_ascii_lowercase().find(VARIABLE_START) {
        let (before, reference) = rest.split_at(start);
        let (name, after) =
            reference.split_at(VARIABLE_START.len()).1.split_once('}').ok_or("has a '${ENV:' without its '}'")?;
        value += before;
        value += &env::var(name).map_err(|_| format!("needs the environment variable {name}, which is not set"))?;
        rest = after;
    }
    Ok(value + rest)
}
