//! What the small programs that stand for a subcommand of `planish` have in common.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

/// Becomes the `planish` that is installed beside this program.
pub fn launch(subcommand: &str) -> ExitCode {
    let planish = std::env::current_exe().unwrap_or_default().with_file_name("planish");
    let error = Command::new(&planish).arg(subcommand).args(std::env::args_os().skip(1)).exec();
    eprintln!("error: cannot run `{}`: {error}", planish.display());
    ExitCode::FAILURE
}
