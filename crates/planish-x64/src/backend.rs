//! The x86-64 pipeline, for one function at a time.

use std::time::Duration;

use planish_codegen::legalize::Legalizer;
use planish_codegen::prepare::{Sinker, find_bases, shape_control_flow};
use planish_codegen::{
    Allocation, Allocator, Backend, Flow, FramePointer, Layout, Locals, Options, RegSet, RegisterFile, Selection,
    Stopwatch, check_allocation, select_function, touched_registers,
};
use planish_gc::FrameBase;
use planish_ir::{Align, AttributesId, FnFlags, Function, Module, ParamFlags, Result, Signature};
use planish_object::CompiledFunction;

use crate::abi::{self, Placement};
use crate::emit::{Assembler, Emitter, Frame, FrameOptions, Provenance, State};
use crate::inst::Inst;
use crate::legal::Legal;
use crate::registers::{ALL, RAX, RBP, RDX};
use crate::select::{Findings, OwnFrame, Selector};
use crate::{Features, stack};

#[derive(Default)]
pub struct X64 {
    /// Those of the last function, since the next usually has the same attributes.
    features: Option<(AttributesId, Features)>,
    legalizer: Legalizer,
    flow: Flow,
    sinker: Sinker,
    selection: Selection<Inst>,
    findings: Findings,
    locals: Locals,
    allocator: Allocator,
    allocation: Allocation,
    layout: Layout,
    assembler: Assembler,
    stopwatch: Stopwatch,
}

impl Backend for X64 {
    fn compile(&mut self, module: &Module, function: &mut Function, options: &Options) -> Result<CompiledFunction> {
        let compiled = self.run(module, function, options)?;
        Ok(CompiledFunction { debug: std::mem::take(&mut function.debug), ..compiled })
    }

    fn times(&self) -> &[(&'static str, Duration)] {
        &self.stopwatch.times
    }
}

impl X64 {
    fn run(&mut self, module: &Module, function: &mut Function, options: &Options) -> Result<CompiledFunction> {
        self.stopwatch.start(options);
        let features = self.features_of(module, function);
        let is_collected = module.function(function.symbol).gc.is_some();
        let roots_need_frame_pointer = is_collected && options.gc.frame_base == FrameBase::FramePointer;
        stack::lower(module, function, roots_need_frame_pointer)?;
        let signature = &module.signatures[self.legalizer.run(module, function, &Legal::new(features))?];
        self.stopwatch.lap("legalize");

        let optimize = options.optimize && !signature.flags.contains(FnFlags::OPTIMIZE_NONE);
        shape_control_flow(module, function, optimize);
        self.flow.compute(module, function);
        if optimize {
            self.sinker.run(function, &self.flow);
        }
        let bases = find_bases(module, function, &self.flow);
        self.stopwatch.lap("prepare");

        let (function, flow, placement) = (&*function, &self.flow, &Placement::of(signature));
        self.selection.begin(function, flow);
        self.findings.reset();
        let own = OwnFrame::survey(module, function, signature, placement.stack_bytes);
        let (selection, findings, bases) = (&mut self.selection, &mut self.findings, bases.as_ref());
        let mut selector = Selector {
            module,
            function,
            flow,
            features,
            optimize,
            untouched: &options.untouched,
            signature,
            placement,
            selection,
            findings,
            own,
            bases,
        };
        selector.keep_bases();
        select_function(&mut selector, function, flow)?;
        let code = &mut self.selection.code;
        self.locals.compute(function, &flow.loops, &mut self.findings.slots, optimize && !code.returns_twice);
        self.stopwatch.lap("select");

        let mut frame_options = frame_options(module, function, &self.findings, &self.locals);
        frame_options.has_frame_pointer |= roots_need_frame_pointer && !self.findings.records.is_empty();
        let file = register_file(signature, placement, frame_options, options.gc);
        self.allocator.run(code, file, &mut self.allocation)?;
        self.stopwatch.lap("allocate");
        if options.check_allocation {
            check_allocation(code, &self.allocation, file)?;
            self.stopwatch.lap("check allocation");
        }

        let is_opaque = !optimize || signature.flags.contains(FnFlags::NAKED) || !self.findings.records.is_empty();
        let untouched = match is_opaque {
            true => RegSet::EMPTY,
            false => ALL - touched_registers(function, flow, code, &self.allocation) - self.findings.tail_clobbers,
        };
        self.layout.compute(code, &mut self.allocation);
        self.stopwatch.lap("lay out");

        (self.assembler.wants_listing, self.assembler.has_avx) = (options.listing, features.contains(Features::AVX));
        let emitter = Emitter {
            module,
            function,
            flow,
            code: &self.selection.code,
            insts: &self.selection.payloads,
            frame: Frame::new(&self.findings, &self.locals, &self.allocation, file.preserved, frame_options)?,
            findings: &mut self.findings,
            allocation: &self.allocation,
            layout: &self.layout,
            locals: &self.locals,
            asm: &mut self.assembler,
            provenance: Provenance { selection: &self.selection, allocator: &self.allocator, placement },
            gc: options.gc,
            state: State::default(),
        };
        let compiled = emitter.emit(optimize);
        self.stopwatch.lap("encode");
        Ok(CompiledFunction { untouched_registers: untouched.0, ..compiled })
    }

    fn features_of(&mut self, module: &Module, function: &Function) -> Features {
        let attributes = module.function(function.symbol).attributes;
        let known = self.features.filter(|&(known, _)| known == attributes);
        self.features.insert(known.unwrap_or_else(|| (attributes, Features::of(&module.attributes[attributes])))).1
    }
}

fn frame_options(module: &Module, function: &Function, findings: &Findings, locals: &Locals) -> FrameOptions {
    let attributes = &module.attributes[module.function(function.symbol).attributes];
    let flags = module.signature_of(function.symbol).flags;
    let is_asked = match FramePointer::of(attributes) {
        FramePointer::All => true,
        FramePointer::NonLeaf => findings.makes_calls,
        FramePointer::None => false,
    };
    let must_realign = attributes.get("stackrealign").is_some() && !findings.moves_stack_pointer;
    let is_needed = findings.moves_stack_pointer
        || findings.reads_frame_pointer
        || must_realign
        || locals.align.max(findings.stack_align) > Align(4);
    FrameOptions {
        has_frame_pointer: (is_asked || is_needed) && !flags.contains(FnFlags::NAKED),
        may_use_red_zone: !flags.contains(FnFlags::NO_RED_ZONE),
        probes: attributes.get("probe-stack").is_some(),
        must_realign,
    }
}

fn register_file(
    signature: &Signature,
    placement: &Placement,
    frame: FrameOptions,
    gc: planish_gc::Options,
) -> RegisterFile {
    let returns_slot = signature.params.iter().any(|param| param.flags.contains(ParamFlags::RETURN_SLOT));
    let results = placement.result_registers() | if returns_slot { RAX.into() } else { RegSet::EMPTY };
    RegisterFile {
        allocatable: if frame.has_frame_pointer { ALL - RBP } else { ALL },
        preserved: abi::preserved(signature.convention) - results,
        exception: RegSet::of(&[RAX, RDX]),
        word_bytes: 8,
        gc,
        root_registers: abi::preserved(planish_ir::Convention::C),
    }
}
