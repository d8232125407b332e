//! The stages that every target takes a function through, with the buffers that they reuse.

use planish_gc::{Bases, FrameBase};
use planish_ir::{Align, Attributes, FnFlags, Function, Module, Result, SigId, Signature, Value};
use planish_object::CompiledFunction;

use crate::frame::{MAX_FRAME_BYTES, lower_stack_uses};
use crate::legalize::{Legality, Legalizer};
use crate::prepare::{Sinker, find_bases, shape_control_flow};
use crate::{
    Allocation, Allocator, Cursor, Emitting, Findings, Flow, FrameMap, FrameOptions, Layout, Locals, Options, OwnFrame,
    Placement, RegSet, RegisterFile, Selecting, Selection, Stopwatch, check_allocation, touched_registers,
};

/// What the stages before selection need to know of a target.
pub struct Conventions {
    /// The alignment that callers give the stack.
    pub stack_align: Align,
    pub place: fn(&Signature) -> Placement,
    pub expand_va_arg: fn(&Module, &mut Function, Value),
}

pub struct Stages<Payload> {
    pub selection: Selection<Payload>,
    pub findings: Findings<Payload>,
    pub placement: Placement,
    /// The function's own, with legal types.
    pub signature: SigId,
    pub locals: Locals,
    pub allocation: Allocation,
    pub stopwatch: Stopwatch,
    legalizer: Legalizer,
    flow: Flow,
    sinker: Sinker,
    bases: Option<Bases>,
    allocator: Allocator,
    layout: Layout,
    optimize: bool,
    stack_align: Align,
    roots_need_frame_pointer: bool,
}

impl<Payload> Default for Stages<Payload> {
    fn default() -> Self {
        Stages {
            selection: Selection::default(),
            findings: Findings::default(),
            placement: Placement::default(),
            signature: SigId::default(),
            locals: Locals::default(),
            allocation: Allocation::default(),
            stopwatch: Stopwatch::default(),
            legalizer: Legalizer::default(),
            flow: Flow::default(),
            sinker: Sinker::default(),
            bases: None,
            allocator: Allocator::default(),
            layout: Layout::default(),
            optimize: false,
            stack_align: Align::ONE,
            roots_need_frame_pointer: false,
        }
    }
}

impl<Payload> Stages<Payload> {
    /// Legalizes and shapes a function, and starts its selection.
    pub fn prepare<'a>(
        &'a mut self,
        module: &'a Module,
        function: &'a mut Function,
        legality: &dyn Legality,
        conventions: &Conventions,
        options: &'a Options,
    ) -> Result<Selecting<'a, Payload>> {
        self.stopwatch.start(options);
        let is_collected = module.function(function.symbol).gc.is_some();
        self.roots_need_frame_pointer = is_collected && options.gc.frame_base == FrameBase::FramePointer;
        self.stack_align = conventions.stack_align;
        lower_stack_uses(module, function, self.roots_need_frame_pointer, self.stack_align, |function, value| {
            (conventions.expand_va_arg)(module, function, value)
        })?;
        self.signature = self.legalizer.run(module, function, legality)?;
        let signature = &module.signatures[self.signature];
        self.stopwatch.lap("legalize");

        self.optimize = options.optimize && !signature.flags.contains(FnFlags::OPTIMIZE_NONE);
        shape_control_flow(module, function, self.optimize);
        self.flow.compute(module, function);
        if self.optimize {
            self.sinker.run(function, &self.flow);
        }
        self.bases = find_bases(module, function, &self.flow);
        self.stopwatch.lap("prepare");

        self.placement = (conventions.place)(signature);
        if u64::from(self.placement.stack_bytes) >= MAX_FRAME_BYTES {
            return Err(planish_ir::Error::unsupported("a list of parameters of 1 GiB or more"));
        }
        self.selection.begin(function, &self.flow);
        self.findings.reset();
        if let Some(bases) = &self.bases {
            // Each base must be able to get a register, even one that only the collector wants.
            for derived in function.values().filter(|&value| bases.of(value) != value) {
                self.selection.add_use(bases.of(derived));
            }
        }
        Ok(Selecting {
            module,
            function,
            flow: &self.flow,
            optimize: self.optimize,
            untouched: &options.untouched,
            signature,
            placement: &self.placement,
            selection: &mut self.selection,
            findings: &mut self.findings,
            own: OwnFrame::survey(module, function, signature, self.placement.stack_bytes),
            bases: self.bases.as_ref(),
        })
    }

    /// Lays out the locals, once the function is selected, and decides what kind of frame it has.
    pub fn plan_frame(&mut self, module: &Module, function: &Function) -> FrameOptions {
        let may_share = self.optimize && !self.selection.code.returns_twice;
        self.locals.compute(function, &self.flow.loops, &mut self.findings.slots, may_share);
        self.stopwatch.lap("select");
        let mut options = FrameOptions::new(module, function, self.findings.needs, &self.locals, self.stack_align);
        options.has_frame_pointer |= self.roots_need_frame_pointer && !self.findings.records.is_empty();
        options
    }

    /// Allocates registers and orders the blocks. Gives those of `all` that a call to the function leaves alone.
    pub fn allocate(
        &mut self,
        module: &Module,
        function: &Function,
        file: RegisterFile,
        all: RegSet,
        options: &Options,
    ) -> Result<RegSet> {
        let code = &mut self.selection.code;
        self.allocator.run(code, file, &mut self.allocation)?;
        self.stopwatch.lap("allocate");
        if options.check_allocation {
            check_allocation(code, &self.allocation, file)?;
            self.stopwatch.lap("check allocation");
        }
        let is_naked = module.signatures[self.signature].flags.contains(FnFlags::NAKED);
        let untouched = match self.optimize && !is_naked && self.findings.records.is_empty() {
            true => all - touched_registers(function, &self.flow, code, &self.allocation) - self.findings.tail_clobbers,
            false => RegSet::EMPTY,
        };
        self.layout.compute(code, &mut self.allocation);
        self.stopwatch.lap("lay out");
        Ok(untouched)
    }

    /// Completes what the emitter made.
    pub fn finish(
        &mut self,
        function: &mut Function,
        emitted: CompiledFunction,
        untouched: RegSet,
    ) -> CompiledFunction {
        self.stopwatch.lap("encode");
        CompiledFunction { untouched_registers: untouched.0, debug: std::mem::take(&mut function.debug), ..emitted }
    }

    pub fn start_emitting<'a>(
        &'a mut self,
        module: &'a Module,
        function: &'a Function,
        map: FrameMap,
        options: &Options,
    ) -> Emitting<'a, Payload> {
        let flags = module.signature_of(function.symbol).flags;
        Emitting {
            module,
            function,
            flow: &self.flow,
            code: &self.selection.code,
            insts: &self.selection.payloads,
            selection: &self.selection,
            findings: &mut self.findings,
            placement: &self.placement,
            allocator: &self.allocator,
            allocation: &self.allocation,
            layout: &self.layout,
            locals: &self.locals,
            map,
            gc: options.gc,
            wants_speed: self.optimize
                && !flags.intersects(FnFlags::OPTIMIZE_SIZE | FnFlags::MINIMIZE_SIZE | FnFlags::COLD),
            at: Cursor::default(),
        }
    }
}

/// The features of the last function, since the next usually has the same attributes, even in another module.
#[derive(Default)]
pub struct FeatureCache<Features>(Option<(Attributes, Features)>);

impl<Features: Copy> FeatureCache<Features> {
    pub fn get(
        &mut self,
        module: &Module,
        function: &Function,
        parse: impl FnOnce(&Attributes) -> Features,
    ) -> Features {
        let attributes = &module.attributes[module.function(function.symbol).attributes];
        self.0.take_if(|(known, _)| known != attributes);
        self.0.get_or_insert_with(|| (attributes.clone(), parse(attributes))).1
    }
}
