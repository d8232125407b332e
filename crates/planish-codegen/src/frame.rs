//! What the frames of all targets have in common.
//!
//! From the stack pointer up, a frame has: outgoing arguments, spills, scratch memory, locals and the canary. What
//! the prologue saves is above those.

use planish_ir::{Align, Attributes, Builder, Error, FnFlags, Function, Inst, Module, Op, Result, Tail, Type, Value};

use crate::{Allocation, FrameNeeds, FramePointer, Locals, Reg, RegSet, copied_bytes};

pub(crate) const MAX_FRAME_BYTES: u64 = 1 << 30;
/// The distance between the probes of a growing stack.
pub const PAGE_BYTES: i32 = 4096;

#[derive(Clone, Copy, Default)]
pub struct FrameOptions {
    pub has_frame_pointer: bool,
    pub may_use_red_zone: bool,
    /// Touch each page as the stack grows, so that the guard page is never skipped.
    pub probes: bool,
    /// What the prologue must round the stack pointer down to.
    pub realignment: Option<Align>,
}

impl FrameOptions {
    /// `usual` is the alignment that callers give the stack.
    pub fn new(module: &Module, function: &Function, needs: FrameNeeds, locals: &Locals, usual: Align) -> FrameOptions {
        let attributes = &module.attributes[module.function(function.symbol).attributes];
        let flags = module.signature_of(function.symbol).flags;
        let is_asked = match FramePointer::of(attributes) {
            FramePointer::All => true,
            FramePointer::NonLeaf => needs.makes_calls,
            FramePointer::None => false,
        };
        let align = locals.align.max(needs.stack_align);
        let forced = forced_alignment(attributes, usual);
        let realignment = (align > usual || forced.is_some()).then(|| align.max(forced.unwrap_or(usual)));
        let is_needed = needs.moves_stack_pointer || needs.reads_frame_pointer || realignment.is_some();
        FrameOptions {
            has_frame_pointer: (is_asked || is_needed) && !flags.contains(FnFlags::NAKED),
            may_use_red_zone: !flags.contains(FnFlags::NO_RED_ZONE),
            probes: attributes.get("probe-stack").is_some(),
            realignment,
        }
    }
}

/// What a function must align its stack to, whatever its callers do.
fn forced_alignment(attributes: &Attributes, usual: Align) -> Option<Align> {
    let stated = attributes.get("alignstack").and_then(|bytes| bytes.parse().ok()).map(Align::of);
    stated.or(attributes.get("stackrealign").and(Some(usual))).map(|align| align.max(usual))
}

/// The offset of each area from the bottom of the frame.
#[derive(Clone, Copy, Default)]
pub struct Areas {
    pub outgoing_bytes: i32,
    pub spills: i32,
    pub scratch: i32,
    pub locals: i32,
    pub canary: i32,
    pub end: i32,
}

impl Areas {
    pub fn new(
        needs: FrameNeeds,
        locals: &Locals,
        allocation: &Allocation,
        word: Align,
        stack: Align,
    ) -> Result<Areas> {
        let mut end = 0u64;
        let mut area = |bytes: u64, align: Align| {
            let start = if bytes == 0 { end } else { end.next_multiple_of(align.bytes()) };
            end = start.saturating_add(bytes).min(2 * MAX_FRAME_BYTES);
            start as i32
        };
        let unit = if needs.moves_stack_pointer { stack } else { word };
        let outgoing_bytes = u64::from(needs.outgoing_bytes).next_multiple_of(unit.bytes());
        area(outgoing_bytes, Align::ONE);
        let spills = area(allocation.spill_bytes.into(), stack);
        let scratch = area(needs.scratch_bytes.into(), stack);
        let locals = area(locals.bytes, locals.align);
        let canary = area(word.bytes() * u64::from(needs.has_canary), word);
        if end >= MAX_FRAME_BYTES {
            return Err(Error::unsupported("a stack frame of 1 GiB or more"));
        }
        Ok(Areas { outgoing_bytes: outgoing_bytes as i32, spills, scratch, locals, canary, end: end as i32 })
    }
}

/// A finished frame, as code, debuggers and collectors address it.
#[derive(Clone, Copy)]
pub struct FrameMap {
    pub areas: Areas,
    /// The register that the areas are addressed from, and the bottom of the frame's offset from it.
    pub base: (Reg, i32),
    /// How far below the first argument on the stack that register points, if that is fixed.
    pub base_depth: Option<i32>,
    /// The frame pointer, if there is one, and the same distance for it.
    pub frame_pointer: Option<(Reg, i32)>,
    pub stack_pointer: Reg,
    /// The size that a stack map states, if it is fixed.
    pub bytes: Option<u32>,
    pub word_bytes: u8,
    /// How much a call keeps of a vector register that it preserves.
    pub kept_vector_bytes: u8,
    /// The registers that code may use.
    pub registers: RegSet,
    pub dwarf_number: fn(Reg) -> u16,
}

/// Rewrites the uses of the stack that selection has no pattern for.
///
/// With a moving stack pointer, or with `needs_fixed_frame`, the frame is addressed from the frame pointer, which is
/// aligned only to `usual`. So the slots that need more are allocated as the function starts.
pub(crate) fn lower_stack_uses(
    module: &Module,
    function: &mut Function,
    needs_fixed_frame: bool,
    usual: Align,
    mut expand_va_arg: impl FnMut(&mut Function, Value),
) -> Result<()> {
    let (mut is_dynamic, mut has_overaligned) = (needs_fixed_frame, false);
    for value in function.values() {
        let inst = &function[value];
        match inst.op {
            Op::DynamicAlloca | Op::StackRestore => is_dynamic |= function.block_of(value).is_some(),
            Op::Slot => has_overaligned |= inst.align() > usual,
            Op::VaArg if function.block_of(value).is_some() => expand_va_arg(function, value),
            Op::Call if inst.tail() == Tail::Must && function.block_of(value).is_some() => {
                pass_own_copies(module, function, value)
            }
            _ => {}
        }
    }
    if is_dynamic && forced_alignment(&module.attributes[module.function(function.symbol).attributes], usual).is_some()
    {
        return Err(Error::unsupported("`stackrealign` or `alignstack` with a frame whose size varies"));
    }
    if !(is_dynamic && has_overaligned) {
        return Ok(());
    }
    for slot in function.values() {
        let inst = function[slot];
        if inst.op == Op::Slot && inst.align() > usual {
            if !inst.reference_offsets(module).is_empty() {
                return Err(Error::unsupported(format_args!(
                    "in this frame, an `alloca` of references that is aligned to more than {} bytes",
                    usual.bytes()
                )));
            }
            let size = function.word_constant(module.size_type(), inst.word());
            function[slot] = Inst::new(Op::DynamicAlloca, inst.ty, [size]).with_aux(inst.aux);
            function.place(slot, Function::ENTRY, function.first(Function::ENTRY));
        }
    }
    Ok(())
}

/// Moves each `byval` argument of a `musttail` call into the copy that the caller got at the same position, which
/// the callee inherits. All are read before any is written, since they may come from one another's places.
fn pass_own_copies(module: &Module, function: &mut Function, call: Value) {
    let passed = module.signatures[function[call].signature()].params.iter().zip(function.params.clone());
    let mut moves = Vec::new();
    for (position, (param, own)) in passed.enumerate() {
        let source = function.operands(call)[1 + position];
        if let Some((bytes, align)) = copied_bytes(param).filter(|_| source != own && function.ty(own) == param.ty) {
            moves.push(([source, function.add_slot(param.ty, bytes.into(), align), own], bytes));
            function.operands_mut(call)[1 + position] = own;
        }
    }
    let mut ir = Builder::before(module, function, call);
    for step in 0..2 {
        for &(places, bytes) in &moves {
            let size = ir.int(module.size_type(), bytes.into());
            ir.add(Inst::new(Op::MemCopy, Type::VOID, [places[step + 1], places[step], size]));
        }
    }
}
