//! The flags for garbage-collected code.

use clap::{Args, ValueEnum};
use planish::{StackMapFormat, gc};

#[derive(Args)]
#[command(next_help_heading = "Garbage collection")]
pub struct Collection {
    /// Where references are while a call may collect
    #[arg(long, value_name = "WHERE", default_value = "stack")]
    gc_roots: Roots,
    /// Whether the collector moves objects
    #[arg(long, value_name = "KIND", default_value = "moving")]
    gc_collector: Collector,
    /// Call `gc.safepoint_poll` at entries and back edges
    #[arg(long)]
    gc_polls: bool,
    /// The register that roots on the stack are relative to
    #[arg(long, value_name = "REGISTER", default_value = "sp")]
    gc_frame_base: FrameBase,
    /// The format of the stack maps
    #[arg(long, value_name = "FORMAT", default_value = "llvm")]
    stack_maps: Format,
    /// With `--emit llvm-ir`, write safepoints as `gc.statepoint` and `gc.relocate`
    #[arg(long)]
    pub gc_explicit: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Roots {
    Stack,
    Registers,
}

#[derive(Clone, Copy, ValueEnum)]
enum Collector {
    Moving,
    NonMoving,
}

#[derive(Clone, Copy, ValueEnum)]
enum FrameBase {
    Sp,
    Fp,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Llvm,
    Compact,
}

impl Collection {
    pub fn options(&self) -> gc::Options {
        gc::Options {
            roots: match self.gc_roots {
                Roots::Stack => gc::Roots::Stack,
                Roots::Registers => gc::Roots::Registers,
            },
            collector: match self.gc_collector {
                Collector::Moving => gc::Collector::Moving,
                Collector::NonMoving => gc::Collector::NonMoving,
            },
            frame_base: match self.gc_frame_base {
                FrameBase::Sp => gc::FrameBase::StackPointer,
                FrameBase::Fp => gc::FrameBase::FramePointer,
            },
            polls: self.gc_polls,
        }
    }

    pub fn format(&self) -> StackMapFormat {
        match self.stack_maps {
            Format::Llvm => StackMapFormat::Llvm,
            Format::Compact => StackMapFormat::Compact,
        }
    }
}
