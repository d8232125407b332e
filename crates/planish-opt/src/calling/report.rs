//! Remarks about conventions.

use planish_ir::{Convention, Function, ParamFlags};

use super::plan::{Entry, Passing, Plan};
use crate::context::Context;
use crate::explain::{RemarkKind, about_function};

pub fn refusal(cx: Context, f: &Function, reason: &str) {
    about_function(cx, f, RemarkKind::NotSplit, || (format!("keeps the platform's convention: {reason}"), Vec::new()));
}

pub fn copy(cx: Context, f: &Function, positions: &[usize]) {
    about_function(cx, f, RemarkKind::Convention, || {
        let notes = positions.iter().map(|position| format!("argument {} is constant there", position + 1));
        ("is copied for some of its callers".to_owned(), notes.collect())
    });
}

fn values(count: usize) -> String {
    if count == 1 { "1 value".to_owned() } else { format!("{count} values") }
}

pub fn plan(cx: Context, f: &Function, plan: &Plan) {
    about_function(cx, f, RemarkKind::Convention, || {
        let is_slot = |position: usize| plan.old.params[position].flags.contains(ParamFlags::RETURN_SLOT);
        let describe = |(position, passing): (usize, &Passing)| {
            let number = (0..=position).filter(|&earlier| !is_slot(earlier)).count();
            Some(match passing {
                Passing::Kept => return None,
                Passing::Pieces { outputs, .. } if is_slot(position) => {
                    format!("its result comes back in registers, as {}", values(outputs.len()))
                }
                Passing::Pieces { inputs, .. } => {
                    format!("what argument {number} holds is passed in registers, as {}", values(inputs.len()))
                }
                Passing::Dropped if is_slot(position) => "its return slot is unused, and is not passed".to_owned(),
                Passing::Dropped => format!("argument {number} is unused, and is not passed"),
            })
        };
        let mut notes: Vec<_> = plan.params.iter().enumerate().filter_map(describe).collect();
        notes.extend((!plan.keeps_results && !plan.old.results.is_empty()).then(|| "no caller uses its result".into()));
        notes.extend((plan.new.convention == Convention::Private).then(|| "more registers are used than usual".into()));
        let predicate = match plan.entry {
            Entry::None => "has a private convention, since all its callers are known",
            Entry::Adapter => "is split into a private body, and an entry that calls it",
            Entry::Copy => "is split into a private body, and an entry with a copy of it",
        };
        (predicate.to_owned(), notes)
    });
}
