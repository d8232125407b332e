//! What to compile, and how.

use std::time::Duration;

use planish_ir::{Function, Module, RelocationModel, Result};
use planish_object::LayoutOptions;
use planish_opt::{Level, Observer};

/// A module of LLVM IR.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    /// What errors call it.
    pub name: &'a str,
    /// Bitcode or text.
    pub bytes: &'a [u8],
}

impl<'a> AsRef<[Input<'a>]> for Input<'a> {
    fn as_ref(&self) -> &[Input<'a>] {
        std::slice::from_ref(self)
    }
}

/// What a compilation gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// A relocatable ELF file.
    Object,
    /// GNU assembly.
    Assembly,
    /// The optimized module, as LLVM text.
    LlvmIr,
}

/// Which functions keep a frame pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FramePointer {
    /// Every one.
    All,
    /// Those that call others.
    NonLeaf,
    /// Only those that need it.
    None,
}

/// How to compile. Each setting that is `None` is taken from the module.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// How hard to optimize; `O2` by default.
    pub level: Level,
    /// The output is the same for every count. 0 means one.
    pub threads: usize,
    /// A target triple.
    pub target: Option<&'a str>,
    /// The processor for functions that name none.
    pub cpu: Option<&'a str>,
    /// Features for every function, such as `+avx2,-fma`.
    pub features: Option<&'a str>,
    /// What the object may be linked into.
    pub relocation_model: Option<RelocationModel>,
    /// LLVM's name for a code model.
    pub code_model: Option<&'a str>,
    /// Which functions keep a frame pointer.
    pub frame_pointer: Option<FramePointer>,
    /// Gives each function a section of its own, so that the linker can drop it.
    pub function_sections: bool,
    /// The same for variables.
    pub data_sections: bool,
    /// The only symbols that stay visible outside the object.
    pub exports: Option<&'a [&'a str]>,
    /// Keeps every function that is exported, or has its address taken, in one piece.
    pub no_trampolines: bool,
    /// Puts the input in the object too, for [`attached_input`](crate::attached_input) to find at link time.
    pub keeps_input: bool,
    /// What the garbage collector needs.
    pub gc: planish_gc::Options,
    /// By default LLVM's in an object, and in a [`Jit`](crate::Jit) the compact one, which `planish-runtime` reads.
    pub stack_maps: Option<planish_object::StackMapFormat>,
    /// In emitted IR, writes safepoints as `gc.statepoint` and `gc.relocate`.
    pub explicit_statepoints: bool,
    /// Verifies the IR after each pass, and checks the register allocation.
    pub verify_each: bool,
    /// How many optional rewrites to make, for bisecting a wrong result.
    pub fuel: Option<u64>,
    /// Sees each pass, and its time.
    pub monitor: Option<&'a dyn Monitor>,
    /// Assumes that no callee keeps the address of its return slot, if that is of one of the standard library's smart
    /// pointers or vectors, or of a type in this comma-separated list. `all` is every type.
    pub unkept_return_slots: Option<&'a str>,
    /// Hears of each export that does not exist, and each call left of a function with GCC's `warning` attribute.
    pub warnings: Option<&'a (dyn Fn(planish_ir::Error) + Sync)>,
    /// Gets the optimizer's remarks, from any thread.
    pub remarks: Option<&'a (dyn Fn(planish_opt::Remark) + Sync)>,
    /// Leaves out the remarks about escapes, whose costs take several times as long to find as compiling does.
    pub skips_escape_remarks: bool,
}

/// Watches a compilation, from any of its threads.
pub trait Monitor: Sync {
    /// Sees a function as it was read, under the name `input`, and after each IR pass.
    fn after_pass(&self, _pass: &'static str, _module: &Module, _function: &Function) {}

    /// Learns of time spent in a pass or phase, which may be reported in many pieces.
    fn spent(&self, _phase: &'static str, _elapsed: Duration) {}

    /// Learns that one more function, of `total`, has its machine code.
    fn generated(&self, _total: usize) {}
}

impl Options<'_> {
    pub(crate) fn for_optimizer(&self, target: crate::target::Target) -> planish_opt::Options<'_> {
        planish_opt::Options {
            level: self.level,
            threads: self.threads.max(1),
            fuel: self.fuel,
            unkept_return_slots: self.unkept_return_slots,
            remarks: self.remarks,
            skips_escape_remarks: self.skips_escape_remarks,
            observer: (self.verify_each || self.monitor.is_some()).then_some(self),
            machine: target.machine(),
            trampolines: !self.no_trampolines,
            merges_functions: self.exports.is_some() || self.level == Level::Os,
        }
    }

    pub(crate) fn for_layout(&self) -> LayoutOptions {
        LayoutOptions {
            function_sections: self.function_sections,
            data_sections: self.data_sections,
            stack_maps: self.stack_maps.unwrap_or_default(),
        }
    }
}

impl Observer for Options<'_> {
    fn after_pass(&self, pass: &'static str, elapsed: Duration, module: &Module, function: &Function) -> Result<()> {
        if let Some(monitor) = self.monitor {
            monitor.spent(pass, elapsed);
            monitor.after_pass(pass, module, function);
        }
        if self.verify_each {
            planish_ir::verify(module, function).map_err(|error| {
                let error = planish_ir::Error::new(format_args!("after the pass `{pass}`: {}", error.message()));
                error.in_function(&module[function.symbol].name)
            })?;
        }
        Ok(())
    }
}
