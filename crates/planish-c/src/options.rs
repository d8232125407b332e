//! Options by name, so that a new one changes no type of the interface.

use std::ffi::c_char;

use planish::gc::{Collector, FrameBase, Roots};
use planish::{Error, FramePointer, Level, Options, RelocationModel, Result, StackMapFormat};

use crate::{Failure, attempt, given, text};

#[derive(Default)]
pub struct Settings {
    /// All that is no text.
    options: Options<'static>,
    target: Option<String>,
    cpu: Option<String>,
    features: Option<String>,
    exports: Option<String>,
    unkept_return_slots: Option<String>,
}

pub fn with<T>(settings: Option<&Settings>, work: impl FnOnce(&Options) -> T) -> T {
    let Some(settings) = settings else { return work(&Options::default()) };
    let exports: Option<Vec<_>> = settings.exports.as_ref().map(|names| names.split(',').collect());
    work(&Options {
        target: settings.target.as_deref(),
        cpu: settings.cpu.as_deref(),
        features: settings.features.as_deref(),
        exports: exports.as_deref(),
        unkept_return_slots: settings.unkept_return_slots.as_deref(),
        ..settings.options
    })
}

/// The choice whose name, among the `names` that spaces separate, is `value`.
fn choose<T: Copy>(key: &str, value: &str, names: &str, choices: &[T]) -> Result<T> {
    let found = names.split(' ').zip(choices).find(|&(name, _)| name == value).map(|(_, &choice)| choice);
    found.ok_or_else(|| Error::new(format_args!("`{key}` cannot be `{value}`; it is one of: {names}")))
}

impl Settings {
    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        use {FramePointer as Frames, Level::*, RelocationModel::*, StackMapFormat::*};
        let (options, flag) = (&mut self.options, || choose(key, value, "true false", &[true, false]));
        match key {
            "level" => options.level = choose(key, value, "0 1 2 3 s", &[O0, O1, O2, O3, Os])?,
            "jobs" => options.threads = value.parse::<u8>().map_err(|_| Error::new("`jobs` is from 0 to 255"))?.into(),
            "target" => self.target = Some(value.into()),
            "cpu" => self.cpu = Some(value.into()),
            "features" => self.features = Some(value.into()),
            "export" => self.exports = Some(value.into()),
            "assume-unkept-return-slots" => self.unkept_return_slots = Some(value.into()),
            "relocation-model" => {
                options.relocation_model = Some(choose(key, value, "static pie pic", &[Static, Pie, Pic])?)
            }
            "frame-pointer" => {
                let choices = [Frames::All, Frames::NonLeaf, Frames::None];
                options.frame_pointer = Some(choose(key, value, "all non-leaf none", &choices)?);
            }
            "gc-roots" => options.gc.roots = choose(key, value, "stack registers", &[Roots::Stack, Roots::Registers])?,
            "gc-collector" => {
                options.gc.collector =
                    choose(key, value, "moving non-moving", &[Collector::Moving, Collector::NonMoving])?;
            }
            "gc-frame-base" => {
                options.gc.frame_base =
                    choose(key, value, "sp fp", &[FrameBase::StackPointer, FrameBase::FramePointer])?;
            }
            "stack-maps" => options.stack_maps = Some(choose(key, value, "llvm compact", &[Llvm, Compact])?),
            "gc-polls" => options.gc.polls = flag()?,
            "function-sections" => options.function_sections = flag()?,
            "data-sections" => options.data_sections = flag()?,
            "no-trampolines" => options.no_trampolines = flag()?,
            "verify-each" => options.verify_each = flag()?,
            _ => return Err(Error::new(format_args!("there is no option `{key}`"))),
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn planish_options_new() -> Box<Settings> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn planish_options_free(_: Option<Box<Settings>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_options_set(
    options: Option<&mut Settings>,
    key: *const c_char,
    value: *const c_char,
) -> Failure {
    // SAFETY: the caller vouches for the strings.
    attempt(|| unsafe { given(options, "options")?.set(text(key, "key")?, text(value, "value")?) })
}
