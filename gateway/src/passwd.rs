//! `lakegate passwd`: adds a user to the password file, or changes a password.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use console::Term;
use lakegate_security::set_password;
use lakegate_types::{Result, error};

use crate::config::Folder;

#[derive(clap::Args)]
pub(crate) struct Options {
    user: String,
    /// The configuration folder
    #[arg(long, value_name = "DIR", default_value = "etc")]
    etc: PathBuf,
    /// The password file [default: file.password-file, or password.db in the configuration folder]
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
}

pub(crate) fn passwd(Options { user, etc, file }: Options) -> Result<()> {
    let known = if file.is_some() { file } else { Folder(&etc).password_file()? };
    let path = known.clone().unwrap_or_else(|| etc.join("password.db"));
    let password = read_password().map_err(|cause| error!(GenericUserError, "Cannot read the password: {cause}"))?;
    let change = if set_password(&path, &user, &password)? { "Added" } else { "Changed the password of" };
    _ = writeln!(io::stdout(), "{change} {user} in {}", path.display());
    if known.is_none() {
        _ = writeln!(
            io::stdout(),
            "The server does not use this file yet. Besides TLS, it needs:\n\
             \x20 config.properties                  http-server.authentication.type=PASSWORD\n\
             \x20 password-authenticator.properties  password-authenticator.name=file\n\
             \x20                                    file.password-file=etc/password.db"
        );
    }
    Ok(())
}

/// Never from an argument, which other users of the machine could see.
fn read_password() -> io::Result<String> {
    if !io::stdin().is_terminal() {
        let line = io::stdin().lines().next().transpose()?.unwrap_or_default();
        return Ok(line.trim_start_matches('\u{feff}').into());
    }
    let terminal = Term::stderr();
    let ask = |prompt| terminal.write_str(prompt).and_then(|()| terminal.read_secure_line());
    let password = ask("Password: ")?;
    if ask("Again: ")? == password { Ok(password) } else { Err(io::Error::other("the two differ")) }
}
