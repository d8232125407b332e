//! The flags with which a C compiler is asked for remarks.

use std::path::{Path, PathBuf};

use planish::{Error, Options, RemarkKind};
use regex_lite::Regex;

use super::{Result, write};
use crate::explain::{Format, Remarks, diagnostic, render};

/// Makes clang note source locations, which it does only if it expects to make remarks.
pub const TRACK_LOCATIONS: &str = "-Rpass=^$";

#[derive(Default)]
pub struct Requests {
    /// The passes whose successes are printed, and those whose failures are.
    printed: [Option<Regex>; 2],
    saves_record: bool,
    record_path: Option<PathBuf>,
    recorded: Option<Regex>,
}

impl Requests {
    /// Returns whether the flag is one of these.
    pub fn note(&mut self, flag: &str) -> planish::Result<bool> {
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        let pattern = || Regex::new(value).map(Some).map_err(|error| Error::new(format_args!("`{flag}`: {error}")));
        match name {
            "-Rpass" => self.printed[0] = pattern()?,
            "-Rpass-missed" => self.printed[1] = pattern()?,
            // A failure comes with its reason.
            "-Rpass-analysis" => self.printed[1] = self.printed[1].take().or(pattern()?),
            "-fsave-optimization-record" if matches!(value, "" | "yaml") => self.saves_record = true,
            "-fno-save-optimization-record" => self.saves_record = false,
            "-foptimization-record-file" => (self.saves_record, self.record_path) = (true, Some(value.into())),
            "-foptimization-record-passes" => (self.saves_record, self.recorded) = (true, pattern()?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn prints(&self, kind: RemarkKind) -> bool {
        self.printed[usize::from(kind.is_missed())].as_ref().is_some_and(|passes| passes.is_match(kind.pass()))
    }

    fn records(&self, kind: RemarkKind) -> bool {
        self.saves_record && self.recorded.as_ref().is_none_or(|passes| passes.is_match(kind.pass()))
    }

    pub fn any(&self) -> bool {
        self.saves_record || self.printed.iter().any(Option::is_some)
    }

    /// Runs `compile`, and reports the remarks that it makes. `record` is where they are saved by default.
    pub fn serve<T>(&self, options: Options, record: &Path, compile: impl FnOnce(Options) -> Result<T>) -> Result<T> {
        if !self.any() {
            return compile(options);
        }
        let remarks = Remarks::default();
        let is_wanted = |kind: RemarkKind| self.prints(kind) || self.records(kind);
        let skips_escape_remarks = !RemarkKind::ALL.into_iter().any(|kind| kind.is_about_escape() && is_wanted(kind));
        let sink = |remark: planish::Remark| {
            if is_wanted(remark.kind) {
                remarks.add(remark);
            }
        };
        let result = compile(Options { remarks: Some(&sink), skips_escape_remarks, ..options })?;
        let mut remarks = remarks.sorted();
        remarks.iter().filter(|remark| self.prints(remark.kind)).for_each(|remark| tell!("{}", diagnostic(remark)));
        if self.saves_record {
            remarks.retain(|remark| self.records(remark.kind));
            write(self.record_path.as_deref().unwrap_or(record), render(&remarks, Format::Yaml).as_bytes())?;
        }
        Ok(result)
    }
}
