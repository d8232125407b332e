//! `--print-after`, `--time-passes`, and progress on a terminal.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use planish::ir::{Function, Module};

use crate::arguments::Settings;
use crate::progress::Progress;

pub struct Monitor<'a> {
    settings: &'a Settings,
    start: Instant,
    progress: Option<Progress>,
    /// In order of first appearance.
    times: Mutex<Vec<(&'static str, Duration)>>,
    passes: Mutex<Vec<&'static str>>,
}

impl planish::Monitor for Monitor<'_> {
    fn after_pass(&self, pass: &'static str, module: &Module, function: &Function) {
        self.progress.iter().for_each(|progress| progress.after_pass(pass, module, function));
        if self.settings.print_after.iter().any(|wanted| wanted == pass || wanted == "all") {
            tell!("; after {pass}\n{}\n", planish::print_function(module, function));
        }
        let mut passes = self.passes.lock().unwrap_or_else(PoisonError::into_inner);
        if !passes.contains(&pass) {
            passes.push(pass);
        }
    }

    fn generated(&self, total: usize) {
        self.progress.iter().for_each(|progress| progress.generated(total));
    }

    fn spent(&self, phase: &'static str, elapsed: Duration) {
        let mut times = self.times.lock().unwrap_or_else(PoisonError::into_inner);
        match times.iter_mut().find(|(known, _)| *known == phase) {
            Some((_, total)) => *total += elapsed,
            None => times.push((phase, elapsed)),
        }
    }
}

impl<'a> Monitor<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        let progress = Progress::new().filter(|_| settings.print_after.is_empty());
        Monitor { settings, start: Instant::now(), progress, times: Mutex::default(), passes: Mutex::default() }
    }

    pub fn is_needed(&self) -> bool {
        self.settings.time_passes || !self.settings.print_after.is_empty() || self.progress.is_some()
    }

    pub fn finish(&self) {
        self.progress.iter().for_each(Progress::erase);
        let passes = self.passes.lock().unwrap_or_else(PoisonError::into_inner);
        for wanted in
            self.settings.print_after.iter().filter(|wanted| *wanted != "all" && !passes.contains(&&***wanted))
        {
            tell!("warning: no pass `{wanted}` ran; these did: {}\n", passes.join(", "));
        }
        if self.settings.time_passes {
            let wall = self.start.elapsed();
            let mut times = self.times.lock().unwrap_or_else(PoisonError::into_inner);
            let counted = times.iter().map(|&(_, time)| time).sum();
            times.extend(wall.checked_sub(counted).map(|rest| ("other", rest)));
            let total = wall.max(counted).as_secs_f64();
            for (phase, time) in times.drain(..).chain([("wall time", wall)]) {
                tell!("{:10.2} ms {:5.1}%  {phase}\n", time.as_secs_f64() * 1e3, time.as_secs_f64() / total * 100.0);
            }
        }
    }
}
