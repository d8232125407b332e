//! One input with its right result, and the ways in which Planish can get it wrong.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use tempfile::TempDir;

use super::configuration::{Configuration, Machine};
use super::form::Parts;
use crate::Result;

pub struct Trial {
    _folder: TempDir,
    pub input: PathBuf,
    pub front_end_flags: Vec<&'static str>,
    /// What it prints, unless it cannot be run.
    pub expected: Option<String>,
    /// How long it may run natively before it counts as endless.
    pub seconds: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Check {
    /// It compiles, with the verifier after each pass and the checker of register allocations.
    Compiles,
    /// Its optimized IR is right in the interpreter, which also notices poison that happens to do no harm.
    OptimizedIr,
    MachineCode,
}

pub struct Failure {
    pub check: Check,
    pub message: String,
}

impl Trial {
    /// The caller writes its input, which has this name.
    pub fn new(name: &str) -> Result<Trial> {
        let folder = tempfile::tempdir()?;
        Ok(Trial {
            input: folder.path().join(name),
            _folder: folder,
            front_end_flags: Vec::new(),
            expected: None,
            seconds: 1,
        })
    }

    pub fn of_text(text: &str) -> Result<Trial> {
        let trial = Trial::new("program.ll")?;
        std::fs::write(&trial.input, text)?;
        Ok(trial)
    }

    /// Gives the outputs, which have this extension.
    fn compile(&self, configuration: &Configuration, extension: &str) -> Result<Vec<PathBuf>> {
        let inputs = configuration.form.write(&self.input)?;
        let compile = |inputs: &[PathBuf]| {
            let output = inputs[0].with_extension(format!("out.{extension}"));
            configuration.compile(inputs, &self.front_end_flags, &output).map(|()| output)
        };
        inputs.chunks(if configuration.form.parts == Parts::Apart { 1 } else { inputs.len() }).map(compile).collect()
    }

    /// Makes one check, and compiles for it. The interpreter has no 32-bit pointers, so for MRISC32 it passes.
    pub fn check(&self, check: Check, configuration: &Configuration) -> Result<(), Failure> {
        let is_ir = check == Check::OptimizedIr;
        if is_ir && configuration.machine == Machine::Mrisc32 {
            return Ok(());
        }
        let failure = |check| {
            move |error: Box<dyn std::error::Error + Send + Sync>| Failure { check, message: error.to_string() }
        };
        // The interpreter has no statepoints.
        let implicit = configuration.with_flags(configuration.flags.replace("--gc-explicit", ""));
        let configuration = if is_ir { &implicit } else { configuration };
        let machine_code = if configuration.form.is_assembly { "s" } else { "o" };
        let outputs =
            self.compile(configuration, if is_ir { "ll" } else { machine_code }).map_err(failure(Check::Compiles))?;
        let Some(expected) = self.expected.as_ref().filter(|_| check != Check::Compiles) else { return Ok(()) };
        let printed = if is_ir {
            configuration.interpret(&outputs, 10.0 * self.seconds as f64).map(|run| run.stdout)
        } else {
            configuration.run(&outputs, self.seconds)
        };
        let printed = printed.map_err(failure(check))?;
        if printed == *expected {
            return Ok(());
        }
        let (wrong, right) =
            printed.lines().zip(expected.lines()).find(|(one, other)| one != other).unwrap_or((&printed, expected));
        Err(Failure { check, message: format!("it printed {wrong:?}, not {right:?}") })
    }
}

impl Failure {
    /// Whether both may have one cause. A compiler's complaint must start the same, but for names and numbers.
    pub fn is_like(&self, other: &Failure) -> bool {
        let gist = |failure: &Failure| -> Vec<String> {
            let words = failure.message.lines().skip(1).flat_map(str::split_whitespace);
            words
                .filter(|word| word.bytes().all(|byte| byte.is_ascii_alphabetic()))
                .take(10)
                .map(str::to_owned)
                .collect()
        };
        self.check == other.check && gist(self) == gist(other)
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let what = match self.check {
            Check::Compiles => "it does not compile",
            Check::OptimizedIr => "its optimized IR is wrong",
            Check::MachineCode => "its machine code is wrong",
        };
        write!(f, "{what}: {}", self.message.trim_end())
    }
}
