//! Decides how a function's direct callers should pass each argument and get its results.

use planish_ir::{
    Align, Convention, FnFlags, Function, Memory, Op, Param, ParamFlags, SigId, Signature, SymbolId, Tail, Type,
};

use super::pieces::{self, Piece, Touch, Window};
use super::report;
use super::survey::{Argument, Usage};
use crate::analysis::{Call, Flow, MemoryGraph, State, always_continues, may_resume, size_of_inst};
use crate::context::Context;
use crate::program::library::Routine;

/// How many integers and how many floats the platform's convention and the private one have registers for.
const USUAL_ARGUMENTS: [usize; 2] = [6, 8];
const PRIVATE_ARGUMENTS: [usize; 2] = [8, 12];
const USUAL_RESULTS: [usize; 2] = [2, 2];
const PRIVATE_RESULTS: [usize; 2] = [6, 8];
/// The fewest values that must stay out of memory for a split to pay for its entry.
const MIN_SPLIT_GAIN: usize = 2;
/// A body of at most this many instructions is copied into its entry, which is then no slower than before.
const MAX_COPIED_SIZE: u32 = 300;
/// How many writes to look past for each read.
const WRITE_BUDGET: u32 = 64;

const NO_GAIN: &str = "its pointers are passed on, indexed or written through, or what they point to may change";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Passing {
    Kept,
    Dropped,
    /// The callee works on a slot of its own, of `size` bytes. The caller loads `inputs` for it, and stores the `outputs`.
    Pieces {
        inputs: Vec<Piece>,
        outputs: Vec<Piece>,
        size: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// Every caller is known.
    None,
    /// It adapts the arguments and calls the body.
    Adapter,
    /// It keeps a copy of the original body.
    Copy,
}

#[derive(Clone)]
pub struct Plan {
    pub old: Signature,
    pub new: Signature,
    pub params: Vec<Passing>,
    pub keeps_results: bool,
    pub entry: Entry,
    /// What direct calls go to, and the signature that it has, once the function is rewritten.
    pub body: SymbolId,
    pub signature: SigId,
}

/// How many integer registers and how many vector registers values take.
fn registers(types: impl Iterator<Item = Type>) -> [usize; 2] {
    types.fold([0; 2], |mut counts, ty| {
        let is_vector = ty.is_vector() || ty.is_float();
        counts[usize::from(is_vector)] += ty.bytes().div_ceil(if is_vector { 16 } else { 8 }) as usize;
        counts
    })
}

fn fits(counts: [usize; 2], limits: [usize; 2]) -> bool {
    counts[0] <= limits[0] && counts[1] <= limits[1]
}

fn argument_registers(params: &[Param]) -> [usize; 2] {
    registers(params.iter().filter(|param| !param.flags.contains(ParamFlags::BY_VALUE)).map(|param| param.ty))
}

/// A quick test that rules out most functions.
pub fn may_gain(cx: Context, f: &Function, usage: &Usage) -> bool {
    let signature = cx.signature(f);
    let is_promising = |(argument, param): (&Argument, &Param)| {
        param.flags.contains(ParamFlags::BY_VALUE)
            || (param.ty.is_pointer()
                && (2 * argument.local >= usage.calls || (!usage.is_exposed && argument.passed_on == usage.calls)))
    };
    let is_worth_a_look = usage.calls > 0
        && (usage.arguments.iter().zip(&signature.params).any(is_promising)
            || !fits(argument_registers(&signature.params), USUAL_ARGUMENTS)
            || (!usage.is_exposed && !usage.is_result_used && !signature.results.is_empty()));
    is_worth_a_look && obstacle(cx, f, usage).inspect(|reason| report::refusal(cx, f, reason)).is_none()
}

/// Why a function must keep its convention, whatever its body does with its arguments.
fn obstacle(cx: Context, f: &Function, usage: &Usage) -> Option<&'static str> {
    let (symbol, signature) = (&cx.module[f.symbol], cx.signature(f));
    let special = FnFlags::OPAQUE | FnFlags::RETURNS_TWICE | FnFlags::ALLOCATES | FnFlags::REALLOCATES | FnFlags::FREES;
    let is_special = signature.flags.intersects(special)
        || !matches!(signature.convention, Convention::C | Convention::Fast)
        || signature.params.iter().any(|param| param.flags.intersects(ParamFlags::NEST | ParamFlags::IN_REGISTER))
        || cx.session.routines.get(f.symbol).is_some_and(Option::is_some);
    let is_replaceable = !symbol.is_bound_here() && !symbol.linkage.is_odr();
    Some(match () {
        () if usage.is_pinned => "a `musttail` call needs its signature",
        () if !cx.optimizes(f) => "it is not optimized",
        () if cx.is_managed(f) => "it works with a collector",
        () if !f.labels.is_empty() => "it takes the address of a label",
        () if signature.variadic_after.is_some() => "it is variadic",
        () if is_special => "its attributes or its convention have a meaning of their own",
        () if !usage.is_exposed => return None,
        () if !cx.session.options.trampolines => "trampolines are turned off",
        () if is_replaceable => "another definition may take its place when the program is linked or loaded",
        () if cx.prefers_size(f) => "it is optimized for size",
        () => return None,
    })
}

/// One thread's buffers.
#[derive(Default)]
pub struct Planner {
    flow: Flow,
    memory: MemoryGraph,
    has_memory: bool,
}

impl Planner {
    /// For a function that [`may_gain`].
    pub fn plan(&mut self, cx: Context, f: &Function, usage: &Usage) -> Option<Plan> {
        self.flow.forget();
        self.has_memory = false;
        let (old, mut gain) = (cx.signature(f), 0);
        let touches = pieces::touches(f);
        let mut params: Vec<_> = touches
            .iter()
            .map(|list| if list.as_ref().is_some_and(Vec::is_empty) { Passing::Dropped } else { Passing::Kept })
            .collect();
        let keeps_results = usage.is_exposed || usage.is_result_used;
        for (position, touches) in touches.iter().enumerate() {
            let (param, argument) = (&old.params[position], usage.arguments[position]);
            let Some(passing) = touches.as_deref().and_then(|touches| self.in_pieces(cx, f, usage, position, touches))
            else {
                continue;
            };
            let Passing::Pieces { inputs, outputs, .. } = &passing else { continue };
            let count = inputs.len().max(outputs.len());
            let saves_memory = 2 * argument.local >= usage.calls || param.flags.contains(ParamFlags::BY_VALUE);
            // A caller that only passes the pointer on may in turn be freed of it.
            let helps_callers =
                !usage.is_exposed && argument.passed_on == usage.calls && outputs.is_empty() && count <= 2;
            let previous = std::mem::replace(&mut params[position], passing);
            let new = new_signature(old, &params, keeps_results);
            let results = registers(new.results.iter().map(|result| result.ty));
            let has_room = fits(argument_registers(&new.params), PRIVATE_ARGUMENTS)
                && (new.results.len() == old.results.len() || fits(results, PRIVATE_RESULTS));
            if has_room && (saves_memory || helps_callers) {
                gain += count;
            } else {
                params[position] = previous;
            }
        }

        let mut new = new_signature(old, &params, keeps_results);
        let [before, after] = [old, &new].map(|signature| argument_registers(&signature.params));
        let on_stack = |counts: [usize; 2], limits: [usize; 2]| {
            counts[0].saturating_sub(limits[0]) + counts[1].saturating_sub(limits[1])
        };
        gain += on_stack(before, USUAL_ARGUMENTS).saturating_sub(on_stack(after, PRIVATE_ARGUMENTS));
        if !fits(after, USUAL_ARGUMENTS) || !fits(registers(new.results.iter().map(|result| result.ty)), USUAL_RESULTS)
        {
            new.convention = Convention::Private;
        }
        // An entry would have to copy what is still passed on the stack.
        let copies = new.params.iter().any(|param| param.flags.contains(ParamFlags::BY_VALUE))
            || !fits(after, PRIVATE_ARGUMENTS);
        let refusal = match usage.is_exposed {
            false if gain == 0 && new.results.len() >= old.results.len() => Some(NO_GAIN),
            true if gain == 0 => Some(NO_GAIN),
            true if gain < MIN_SPLIT_GAIN => Some("one value in a register would not pay for an entry"),
            true if copies => Some("its entry would have to copy arguments on the stack"),
            true if !can_move_body(cx, f) => Some("its body has assembly, or refers to what goes with its symbol"),
            _ => depends_on_its_frame(cx, f).then_some("it depends on its own frame"),
        };
        if let Some(reason) = refusal {
            report::refusal(cx, f, reason);
            return None;
        }
        let size = || f.placed().map(|value| size_of_inst(f, value)).sum::<u32>();
        let entry = match usage.is_exposed {
            false => Entry::None,
            true if size() <= MAX_COPIED_SIZE => Entry::Copy,
            true => Entry::Adapter,
        };
        Some(Plan { old: old.clone(), new, params, keeps_results, entry, body: f.symbol, signature: SigId::NONE })
    }

    /// How to pass what a pointer parameter points to, if its callers can load and store that in the callee's stead.
    fn in_pieces(
        &mut self,
        cx: Context,
        f: &Function,
        usage: &Usage,
        position: usize,
        touches: &[Touch],
    ) -> Option<Passing> {
        let (signature, window) = (cx.signature(f), Window::of(touches)?);
        let (param, written) = (&signature.params[position], window.bytes(|touch| touch.writes));
        let end = touches.iter().map(|touch| u64::from(touch.offset + touch.size)).max()?;
        let is_inside = param.pointee.as_ref().is_some_and(|pointee| end <= pointee.size);
        let outputs = if param.flags.contains(ParamFlags::BY_VALUE) {
            is_inside.then_some(0)?
        } else if written != 0 {
            // Nothing else can see the slot until the call returns, and nothing looks at it if the call unwinds.
            let is_own = param.flags.contains(ParamFlags::RETURN_SLOT | ParamFlags::NO_ALIAS);
            let is_dead =
                param.flags.contains(ParamFlags::DEAD_ON_UNWIND) || signature.flags.contains(FnFlags::NO_UNWIND);
            (is_own && is_dead && is_inside && signature.results.is_empty()).then_some(written)?
        } else {
            let extent = if usage.is_exposed { 0 } else { usage.arguments[position].extent };
            let is_certain = |touch: &Touch| u64::from(touch.offset + touch.size) <= param.dereferenceable.max(extent);
            let first: Vec<_> =
                f.insts(Function::ENTRY).take_while(|&value| always_continues(cx, f, value)).take(256).collect();
            let is_readable = is_inside
                || window.bytes(|touch| is_certain(touch) || first.contains(&touch.user)) == window.bytes(|_| true);
            (is_readable && (param.flags.contains(ParamFlags::NO_ALIAS) || self.reads_first_contents(cx, f, touches)))
                .then_some(0)?
        };
        let inputs = match written {
            0 => window.bytes(|_| true),
            _ => window.live_at_entry(f, &self.flow.update_cfg(f).cfg, outputs),
        };
        Some(Passing::Pieces { inputs: window.pieces(inputs), outputs: window.pieces(outputs), size: end })
    }

    /// Whether nothing can change what the reads find, from the function's entry on.
    fn reads_first_contents(&mut self, cx: Context, f: &Function, reads: &[Touch]) -> bool {
        if !cx.signature(f).memory.intersects(Memory::WRITE) {
            return true;
        }
        let flow = self.flow.update_loops(f);
        if !std::mem::replace(&mut self.has_memory, true) {
            self.memory.compute(cx, f, flow);
        }
        reads.iter().all(|read| {
            let (graph, entry) = (&mut self.memory, State(0));
            let location = if read.ty.is_some() {
                graph.aliases.target_of(f, read.user)
            } else {
                graph.aliases.source_of(f, read.user)
            };
            let start = graph.at_start(f.block_of(read.user).unwrap_or_default());
            let before = f.previous(read.user).map_or(start, |previous| graph.after(previous));
            graph.last_change((cx, f, flow), &location, before, entry, &mut { WRITE_BUDGET }) == entry
        })
    }
}

fn new_signature(old: &Signature, passing: &[Passing], keeps_results: bool) -> Signature {
    let results = if keeps_results { old.results.clone() } else { Vec::new() };
    let mut new = Signature { params: Vec::new(), results, ..*old };
    for (param, passing) in old.params.iter().zip(passing) {
        match passing {
            // A return slot that stays is an ordinary pointer, which the callee need not give back.
            Passing::Kept if param.flags.contains(ParamFlags::RETURN_SLOT) => {
                let (size, align) =
                    param.pointee.as_ref().map_or((0, Align::ONE), |pointee| (pointee.size, pointee.align));
                let flags = param.flags - ParamFlags::RETURN_SLOT;
                new.params.push(Param {
                    flags,
                    align: param.align.max(align),
                    dereferenceable: size,
                    ..param.ty.into()
                });
            }
            Passing::Kept => new.params.push(Param { flags: param.flags - ParamFlags::RETURNED, ..param.clone() }),
            Passing::Dropped => {}
            Passing::Pieces { inputs, outputs, .. } => {
                new.params.extend(inputs.iter().map(|piece| Param::from(piece.ty)));
                new.results.extend(outputs.iter().map(|piece| Param::from(piece.ty)));
            }
        }
    }
    new
}

/// Whether it looks at its own frame or return address, hands its frame on, or may come back to it by a long jump.
fn depends_on_its_frame(cx: Context, f: &Function) -> bool {
    let mut calls = f.values().filter(|&value| matches!(f[value].op, Op::Call | Op::Invoke));
    may_resume(cx, f)
        || calls.any(|call| f[call].tail() == Tail::Must || Call::of(cx, f, call).routine == Some(Routine::OwnFrame))
}

/// Whether a body may leave its function's comdat, or be copied. It must not refer to what goes with the group.
pub fn can_move_body(cx: Context, f: &Function) -> bool {
    f.values().all(|value| match f[value].op {
        Op::Symbol => !cx.module[f[value].symbol()].linkage.is_local() || cx.module[f[value].symbol()].comdat.is_none(),
        Op::Call | Op::Invoke | Op::AsmGoto => {
            f[f.operands(value)[0]].op != Op::Asm && !Call::of(cx, f, value).flags.contains(FnFlags::NO_DUPLICATE)
        }
        _ => true,
    })
}
