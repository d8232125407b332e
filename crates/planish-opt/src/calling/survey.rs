//! Finds out how each function is used.

use planish_ir::{Function, IdVec, Op, ParamFlags, Program, Signature, SymbolId, Tail, Value};

use crate::analysis::split_offset;
use crate::context::{Context, Session};
use crate::program::held::held_symbols;

#[derive(Clone, Default)]
pub struct Usage {
    /// Something other than the ordinary calls counted here may reach it.
    pub is_exposed: bool,
    /// A `musttail` call needs it to keep its caller's signature.
    pub is_pinned: bool,
    pub is_result_used: bool,
    pub calls: u32,
    pub arguments: Vec<Argument>,
}

/// What the ordinary calls pass for one parameter.
#[derive(Clone, Copy)]
pub struct Argument {
    /// How many point into their caller's frame, or its return slot.
    pub local: u32,
    /// How many are another parameter of their caller.
    pub passed_on: u32,
    /// How many bytes all of them have behind them.
    pub extent: u64,
}

impl Argument {
    const NEVER_PASSED: Argument = Argument { local: 0, passed_on: 0, extent: u64::MAX };
}

impl Usage {
    fn merge(&mut self, other: &Usage) {
        self.is_exposed |= other.is_exposed;
        self.is_pinned |= other.is_pinned;
        self.is_result_used |= other.is_result_used;
        self.calls += other.calls;
        self.arguments.resize(self.arguments.len().max(other.arguments.len()), Argument::NEVER_PASSED);
        for (own, other) in self.arguments.iter_mut().zip(&other.arguments) {
            own.local += other.local;
            own.passed_on += other.passed_on;
            own.extent = own.extent.min(other.extent);
        }
    }
}

/// Whether a direct call agrees with the signature `declared`, and is free to change with it.
pub fn is_ordinary_call(cx: Context, f: &Function, call: Value, declared: &Signature) -> bool {
    let site = &cx.module.signatures[f[call].signature()];
    let copied = |param: &planish_ir::Param| {
        param.pointee.as_ref().filter(|_| param.flags.contains(ParamFlags::BY_VALUE)).map(|pointee| pointee.size)
    };
    let agree = |given: &[planish_ir::Param], taken: &[planish_ir::Param]| {
        given.len() == taken.len()
            && given.iter().zip(taken).all(|(given, taken)| given.ty == taken.ty && copied(given) == copied(taken))
    };
    (site.convention, site.variadic_after) == (declared.convention, None)
        && f[call].tail() != Tail::Must
        && !cx.is_managed(f)
        && agree(&site.params, &declared.params)
        && agree(&site.results, &declared.results)
}

pub fn usages(program: &Program, session: &Session) -> IdVec<SymbolId, Usage> {
    let (module, cx) = (&program.module, Context { module: &program.module, session });
    let mut usages = IdVec::filled(module.symbol_count(), Usage::default());
    held_symbols(module, program.live_symbols().iter()).iter().for_each(|id| usages[id].is_exposed = true);
    let note = |usages: &mut IdVec<SymbolId, Usage>, f: &Function| {
        for value in f.values() {
            for (position, &operand) in f.operands(value).iter().enumerate() {
                match f[operand].op {
                    Op::Call | Op::Invoke => {
                        f.callee(operand).into_iter().for_each(|callee| usages[callee].is_result_used = true)
                    }
                    Op::Symbol | Op::BlockAddress if program.body(f[operand].symbol()).is_some() => {
                        let (id, is_call) = (f[operand].symbol(), position == 0 && f[value].op.is_call());
                        if is_call
                            && f.callee(value).is_some()
                            && cx.optimizes(f)
                            && is_ordinary_call(cx, f, value, module.signature_of(id))
                        {
                            note_call(cx, f, value, &mut usages[id]);
                        } else {
                            usages[id].is_exposed = true;
                            usages[id].is_pinned |= is_call && f[value].tail() == Tail::Must;
                        }
                    }
                    _ => {}
                }
            }
        }
    };
    program.tally(usages, note, Usage::merge)
}

fn note_call(cx: Context, f: &Function, call: Value, usage: &mut Usage) {
    let arguments = &f.operands(call)[1..];
    usage.calls += 1;
    usage.arguments.resize(arguments.len(), Argument::NEVER_PASSED);
    for (argument, &value) in usage.arguments.iter_mut().zip(arguments) {
        let (base, offset) = split_offset(f, value);
        let mut size = 0;
        if f[base].op == Op::Slot {
            (argument.local, size) = (argument.local + 1, f[base].word());
        } else if f[base].op == Op::Param {
            let flags = cx.param(f, base).flags;
            let is_local = flags.intersects(ParamFlags::BY_VALUE | ParamFlags::RETURN_SLOT);
            *(if is_local { &mut argument.local } else { &mut argument.passed_on }) += 1;
        }
        argument.extent = argument.extent.min(size.saturating_sub(offset as u64));
    }
}
