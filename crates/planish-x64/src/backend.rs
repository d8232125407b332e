//! The x86-64 pipeline, for one function at a time.

use std::time::Duration;

use planish_codegen::{
    Backend, Conventions, FeatureCache, FrameOptions, Options, Placement, RegSet, RegisterFile, Stages, emit_function,
    select_function,
};
use planish_ir::{Align, Convention, Error, Function, Module, Result, Signature};
use planish_object::CompiledFunction;

use crate::emit::{Assembler, Emitter, Frame};
use crate::inst::Inst;

use crate::registers::{ALL, RAX, RBP, RDX};
use crate::select::Selector;
use crate::{Features, abi, stack};

const CONVENTIONS: Conventions =
    Conventions { stack_align: Align(4), place: abi::place, expand_va_arg: stack::expand_va_arg };

#[derive(Default)]
pub struct X64 {
    features: FeatureCache<Option<Features>>,
    stages: Stages<Inst>,
    assembler: Assembler,
}

impl Backend for X64 {
    fn compile(&mut self, module: &Module, function: &mut Function, options: &Options) -> Result<CompiledFunction> {
        let (features, stages) = (self.features.get(module, function, Features::with_baseline), &mut self.stages);
        let features = features.ok_or_else(|| Error::unsupported("code without SSE2, or with soft float,"))?;
        if features.contains(Features::AVX)
            && module.signature_of(function.symbol).convention == Convention::PreserveAll
        {
            return Err(Error::unsupported("`preserve_allcc` with AVX"));
        }
        abi::check_convention(module.signature_of(function.symbol))?;
        let selecting = stages.prepare(module, function, &features, &CONVENTIONS, options)?;
        let mut selector = Selector::new(selecting, features);
        select_function(&mut selector)?;

        let frame_options = stages.plan_frame(module, function);
        let file = register_file(&module.signatures[stages.signature], &stages.placement, frame_options, options.gc);
        let untouched = stages.allocate(module, function, file, ALL, options)?;

        let frame = Frame::new(stages, file.preserved, frame_options)?;
        (self.assembler.buffer.wants_listing, self.assembler.has_avx) =
            (options.listing, features.contains(Features::AVX));
        let emitting = stages.start_emitting(module, function, frame.map(), options);
        let compiled = emit_function(&mut Emitter::new(emitting, frame, &mut self.assembler));
        Ok(stages.finish(function, compiled, untouched))
    }

    fn times(&self) -> &[(&'static str, Duration)] {
        &self.stages.stopwatch.times
    }
}

fn register_file(
    signature: &Signature,
    placement: &Placement,
    frame: FrameOptions,
    gc: planish_gc::Options,
) -> RegisterFile {
    RegisterFile {
        allocatable: if frame.has_frame_pointer { ALL - RBP } else { ALL },
        preserved: abi::preserved(signature.convention) - abi::results(signature, placement),
        half_preserved: RegSet::EMPTY,
        exception: RegSet::of(&[RAX, RDX]),
        word_bytes: 8,
        gc,
        root_registers: abi::preserved(Convention::C),
    }
}
