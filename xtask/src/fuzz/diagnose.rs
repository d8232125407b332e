//! Takes a failure down to a small module, one rewrite, and the half of the compiler that is at fault.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::configuration::{Configuration, Machine};
use super::form::Form;
use super::reduce::reduce;
use super::trial::{Check, Failure, Trial};
use crate::Result;
use crate::process::measure;

const MOST_REWRITES: u64 = 1 << 24;

/// Gives a report, and saves the smallest module that fails as `saved`.
pub fn diagnose(trial: &Trial, configuration: &Configuration, failure: Failure, saved: &Path) -> Result<String> {
    let text = match trial.input.extension().and_then(|extension| extension.to_str()) {
        Some("ll") => fs::read_to_string(&trial.input)?,
        Some("bc") => measure(Command::new("opt-22").args(["-S", "-passes=instnamer"]).arg(&trial.input))?.stdout,
        _ => return Ok(bisect(trial, configuration, &failure)),
    };
    // The optimizer's faults are quicker to try, and mostly show on x86-64 too.
    let on_x86 = Configuration { machine: Machine::X86_64, ..configuration.clone() };
    let judge = if configuration.machine == Machine::Mrisc32 { &on_x86 } else { configuration };
    let earlier = (failure.check == Check::MachineCode).then(|| trial.check(Check::OptimizedIr, judge).err()).flatten();
    let (configuration, failure) = earlier.map_or((configuration, failure), |failure| (judge, failure));

    let plain = Configuration { form: Form::default(), ..configuration.clone() };
    let fails_with = |trial: &Trial, configuration: &Configuration| {
        trial.check(failure.check, configuration).is_err_and(|new| new.is_like(&failure))
    };
    let configuration = if fails_with(trial, &plain) { &plain } else { configuration };

    let is_run = failure.check != Check::Compiles;
    let is_confirmed = is_run && confirm(trial, &plain);
    // Many cuts make a loop endless, and none should make the program run much longer.
    let patience = configuration.interpret(&[&trial.input], 60.0).map_or(1.0, |run| 0.03 + 2.0 * run.seconds);
    let failing = |text: &str| {
        let mut trial = Trial::of_text(text).ok()?;
        if is_run {
            trial.expected = Some(configuration.interpret(&[&trial.input], patience).ok()?.stdout);
        }
        (fails_with(&trial, configuration) && (!is_confirmed || confirm(&trial, &plain))).then_some(trial)
    };
    let reduced = reduce(&text, &|text| failing(text).is_some());
    fs::write(saved, &reduced)?;
    configuration.form.write(saved)?;
    let verdict = bisect(failing(&reduced).as_ref().unwrap_or(trial), configuration, &failure);
    let doubt = if is_run && !is_confirmed { " A second opinion does not print what was expected either." } else { "" };
    let (before, after) = (text.lines().count(), reduced.lines().count());
    Ok(format!(
        "Reduced from {before} lines to {after}, in {}\nWith {configuration}: {verdict}{doubt}",
        saved.display()
    ))
}

/// Whether a second opinion prints what the interpreter does. That notices neither a result that is merely unspecified,
/// for which LLVM seldom chooses the same, nor a broken rule of the collector, which shows without optimization too.
fn confirm(trial: &Trial, configuration: &Configuration) -> bool {
    match configuration.collection {
        Some(_) => trial.check(Check::MachineCode, &configuration.with_flags("-O0".into())).is_ok(),
        None => configuration.machine.run_with_clang(&trial.input, trial.seconds).ok() == trial.expected,
    }
}

fn bisect(trial: &Trial, configuration: &Configuration, failure: &Failure) -> String {
    let blame = match failure.check {
        Check::Compiles => "the message says what is at fault",
        Check::OptimizedIr => "the optimizer is at fault",
        Check::MachineCode if configuration.machine == Machine::Mrisc32 => "the back end is the likely fault",
        Check::MachineCode => "the back end is at fault",
    };
    let with_fuel = |fuel: u64| configuration.with_flags(format!("{} --fuel {fuel}", configuration.flags));
    let is_right = |fuel| trial.check(failure.check, &with_fuel(fuel)).is_ok();
    let (mut right, mut wrong) = (0, MOST_REWRITES);
    if !is_right(right) {
        return format!("{blame}. It is wrong even with --fuel 0.");
    } else if is_right(wrong) {
        return format!("{blame}. It is right with any --fuel.");
    }
    while right + 1 < wrong {
        let middle = right.midpoint(wrong);
        *if is_right(middle) { &mut right } else { &mut wrong } = middle;
    }
    format!("{blame}. It is right with --fuel {right}, and wrong with --fuel {wrong}.")
}
