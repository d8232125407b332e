//! Uses the knowledge of every use that a module has of its internal functions and variables.

use planish_ir::{Function, Id, IdSet, IdVec, Inst, Op, ParamFlags, Program, SymbolId, SymbolKind, Value};
use rustc_hash::FxHashMap;

use super::held::held_symbols;
use super::library::set_signature;
use crate::context::{Context, Session};
use crate::edit::Edit;

/// What all the calls of a function pass for one parameter.
#[derive(Clone, Copy, PartialEq)]
enum Passed {
    Nothing,
    Only(Inst),
    Various,
}

impl Passed {
    fn include(&mut self, other: Passed) {
        if other != Passed::Nothing && other != *self {
            *self = if *self == Passed::Nothing { other } else { Passed::Various };
        }
    }
}

#[derive(Clone, Default)]
struct Usage {
    /// Whether its address goes anywhere but to a direct call, load or store.
    is_exposed: bool,
    is_read: bool,
    is_written: bool,
    passed: Vec<Passed>,
}

impl Usage {
    fn merge(&mut self, other: &Usage) {
        self.is_exposed |= other.is_exposed;
        self.is_read |= other.is_read;
        self.is_written |= other.is_written;
        self.passed.resize(self.passed.len().max(other.passed.len()), Passed::Nothing);
        self.passed.iter_mut().zip(&other.passed).for_each(|(passed, &other)| passed.include(other));
    }
}

fn survey(program: &Program) -> IdVec<SymbolId, Usage> {
    let module = &program.module;
    let ids = (0..module.symbol_count()).map(SymbolId::new);
    let held = held_symbols(module, ids.clone());
    let start = |id| Usage { is_exposed: held.contains(id) || module[id].section.is_some(), ..Usage::default() };
    let note = |usages: &mut IdVec<SymbolId, Usage>, f: &Function| {
        for value in f.values() {
            for (position, &operand) in f.operands(value).iter().enumerate() {
                if let Some(id) = symbol_under(f, operand).filter(|&id| !usages[id].is_exposed) {
                    note_use(program, f, value, position, &mut usages[id]);
                }
            }
        }
    };
    program.tally(ids.map(start).collect(), note, Usage::merge)
}

#[inline]
fn symbol_under(f: &Function, mut address: Value) -> Option<SymbolId> {
    // A longer chain has been counted as exposing the symbol.
    for _ in 0..4 {
        match f[address].op {
            Op::Symbol | Op::BlockAddress => return Some(f[address].symbol()),
            Op::PtrAdd => address = f[address].args[0],
            _ => return None,
        }
    }
    None
}

fn note_use(program: &Program, f: &Function, user: Value, position: usize, usage: &mut Usage) {
    let inst = &f[user];
    match (inst.op, position) {
        (Op::PtrAdd, 0) if symbol_under(f, user).is_some() => {}
        (Op::Load, 0) | (Op::MemCopy | Op::MemMove, 1) if inst.flags.is_plain_access() => usage.is_read = true,
        (Op::Store | Op::MemSet | Op::MemCopy | Op::MemMove, 0) if inst.flags.is_plain_access() => {
            usage.is_written = true
        }
        (Op::Call | Op::Invoke, 0) if let Some(callee) = f.callee(user).and_then(|callee| program.body(callee)) => {
            let arguments = &f.operands(user)[1..];
            usage.is_exposed |= !arguments
                .iter()
                .map(|&argument| f.ty(argument))
                .eq(callee.params.iter().map(|&param| callee.ty(param)));
            usage.passed.resize(arguments.len(), Passed::Nothing);
            for (position, (passed, &argument)) in usage.passed.iter_mut().zip(arguments).enumerate() {
                if f.symbol != callee.symbol || f.params.get(position) != Some(&argument) {
                    let is_shared = matches!(f[argument].op, Op::Const | Op::Symbol);
                    passed.include(if is_shared { Passed::Only(f[argument]) } else { Passed::Various });
                }
            }
        }
        _ => usage.is_exposed = true,
    }
}

/// Makes constant the variables that nothing writes, drops the writes to those that nothing reads, and puts the one
/// constant that a parameter ever gets in its place. Gives the functions that have changed.
pub fn propagate(program: &mut Program, session: &Session) -> IdSet<SymbolId> {
    let (usages, mut settled) = (survey(program), IdSet::default());
    for (id, usage) in usages.entries().filter(|(_, usage)| !usage.is_exposed) {
        if let SymbolKind::Variable(variable) = &mut program.module[id].kind
            && !variable.is_constant
            && !variable.externally_initialized
            && !(usage.is_read && usage.is_written)
            && session.fuel.spend()
        {
            // A large array of zeros takes no room in the file only for as long as it is writable.
            variable.is_constant = !usage.is_written
                && (variable.size <= 4096 || variable.initializer.as_ref().is_some_and(|data| !data.bytes.is_empty()));
            settled.insert(id);
        }
    }
    program.edit_bodies(|module, f| {
        let (cx, usage, mut replacements) = (Context { module, session }, &usages[f.symbol], FxHashMap::default());
        if !cx.optimizes(f) {
            return false;
        }
        for (position, &passed) in usage.passed.iter().enumerate().filter(|_| !usage.is_exposed) {
            let is_copied = cx.signature(f).params[position].flags.contains(ParamFlags::BY_VALUE);
            if let Passed::Only(constant) = passed
                && !is_copied
                && cx.spend()
            {
                replacements.insert(f.params[position], f.constant(constant));
            }
        }
        let mut changed = !replacements.is_empty();
        for value in f.values() {
            for operand in f.operands_mut(value).iter_mut().take_while(|_| !replacements.is_empty()) {
                *operand = replacements.get(operand).copied().unwrap_or(*operand);
            }
            if (Op::Load..=Op::MemSet).contains(&f[value].op)
                && f.operands(value)
                    .first()
                    .and_then(|&address| symbol_under(f, address))
                    .is_some_and(|id| settled.contains(id))
            {
                if f[value].op != Op::Load {
                    f.discard(value);
                }
                changed = true;
            }
        }
        changed
    })
}

/// Passes nothing for the parameters that an internal function does not use.
pub fn drop_unused_arguments(program: &mut Program, session: &Session) {
    let usages = survey(program);
    let cx = Context { module: &program.module, session };
    let unused = program.per_body(|f| {
        if usages[f.symbol].is_exposed || !cx.optimizes(f) {
            return 0;
        }
        let special = ParamFlags::BY_VALUE | ParamFlags::RETURN_SLOT | ParamFlags::RETURNED | ParamFlags::GROUPED;
        let mut bits = cx
            .signature(f)
            .params
            .iter()
            .take(64)
            .rev()
            .fold(0, |bits, param| bits << 1 | u64::from(!param.flags.intersects(special)));
        for &operand in f.values().flat_map(|value| f.operands(value)).filter(|&&operand| f[operand].op == Op::Param) {
            bits &= !1u64.checked_shl(f[operand].payload()).unwrap_or(0);
        }
        if bits != 0 && cx.spend() { bits } else { 0 }
    });
    // An undefined argument keeps none of the promises that were made about the real one.
    let weakened = |mut signature: planish_ir::Signature, bits: u64| {
        planish_ir::set_bits(bits)
            .for_each(|position| signature.params[position] = signature.params[position].ty.into());
        signature
    };
    program.edit_bodies(|module, f| {
        let mut changed = false;
        for call in f.values() {
            let Some(bits) =
                f[call].op.is_call().then(|| unused.get(f.callee(call)?).copied()).flatten().filter(|&bits| bits != 0)
            else {
                continue;
            };
            for position in planish_ir::set_bits(bits) {
                f.operands_mut(call)[position + 1] = f.undef(f.ty(f.operands(call)[position + 1]));
            }
            let site = weakened(module.signatures[f[call].signature()].clone(), bits);
            (f[call], changed) = (f[call].with_payload(module.signatures.intern(&site).0), true);
        }
        changed
    });
    for (id, &bits) in unused.entries().filter(|(_, bits)| **bits != 0) {
        let signature = weakened(program.module.signature_of(id).clone(), bits);
        set_signature(&mut program.module, id, &signature);
    }
}
