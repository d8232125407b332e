//! Runs other programs, and measures them.

use std::io::{Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use crate::Result;

pub struct Usage {
    /// CPU time, in user and system mode.
    pub seconds: f64,
    pub peak_kib: u64,
    pub stdout: String,
}

/// Runs a command whose output the user should see.
pub fn show(command: &mut Command) -> Result<()> {
    let status = command.status().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed: {status}").into()) }
}

/// Has the kernel end a command that computes for longer. Unlike a time-out, this holds on a busy machine.
pub fn limited(command: &mut Command, seconds: u64) -> &mut Command {
    let limits = [(libc::RLIMIT_CPU, seconds), (libc::RLIMIT_CORE, 0)];
    // SAFETY: `setrlimit` may be called between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || {
            for (resource, limit) in limits {
                libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit, rlim_max: limit });
            }
            Ok(())
        })
    }
}

/// Like [`limited`], for fractions of a second.
pub fn hurried(command: &mut Command, time: Duration) -> &mut Command {
    let it_value = libc::timeval { tv_sec: time.as_secs() as _, tv_usec: time.subsec_micros().into() };
    let timer = libc::itimerval { it_value, it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 } };
    // SAFETY: `setitimer` is a plain system call, so it may be made between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || {
            libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut());
            Ok(())
        })
    }
}

/// Runs a command quietly. The error of one that fails holds the end of its messages.
pub fn measure(command: &mut Command) -> Result<Usage> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let id = command.spawn().map_err(|error| format!("cannot run {command:?}: {error}"))?.id();
    let mut status = 0;
    // SAFETY: `rusage` is plain data, and the process is our child.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        if libc::wait4(id as i32, &mut status, 0, &mut usage) < 0 {
            return Err(std::io::Error::last_os_error().into());
        }
        usage
    };
    let contents = |mut file: std::fs::File| -> Result<String> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    if status != 0 {
        let messages = contents(stderr)?;
        let end = &messages[messages.ceil_char_boundary(messages.len().saturating_sub(1500))..];
        return Err(format!("{}: {command:?}\n{end}", ExitStatus::from_raw(status)).into());
    }
    let seconds =
        [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum();
    Ok(Usage { seconds, peak_kib: usage.ru_maxrss as u64, stdout: contents(stdout)? })
}
