//! Replaces a local function with another that has the same code, where no one can tell their addresses apart.

use planish_ir::{
    AccessId, AddressUse, Function, IdVec, Module, Op, Param, ParamFlags, Program, Signature, SymbolId, SymbolKind,
    bottom_up_waves,
};
use rustc_hash::FxHashMap;

use crate::context::{Context, Session};
use crate::program::held::held_symbols;
use crate::program::library::set_signature;

/// What a caller and a back end need of a signature, without its promises.
fn interface(module: &Module, signature: &Signature) -> u32 {
    let placed = ParamFlags::ZERO_EXTEND
        | ParamFlags::SIGN_EXTEND
        | ParamFlags::BY_VALUE
        | ParamFlags::RETURN_SLOT
        | ParamFlags::IN_REGISTER
        | ParamFlags::NEST
        | ParamFlags::GROUPED;
    let plain = |param: &Param| match param.flags.contains(ParamFlags::BY_VALUE) {
        true => param.clone(),
        false if param.ty.is_pointer() => {
            Param { flags: param.flags & placed, pointee: param.pointee.clone(), ..param.ty.into() }
        }
        false => Param { flags: param.flags & placed, align: param.align, ..param.ty.into() },
    };
    let (params, results) =
        (signature.params.iter().map(plain).collect(), signature.results.iter().map(plain).collect());
    module.signatures.intern(&Signature { params, results, memory: Default::default(), ..*signature }).0
}

struct Merger<'a> {
    module: &'a Module,
    /// The function that takes the place of each, or `NONE`.
    keepers: IdVec<SymbolId, SymbolId>,
    interfaces: FxHashMap<planish_ir::SigId, u32>,
}

impl Merger<'_> {
    fn interface(&mut self, id: planish_ir::SigId) -> u32 {
        *self.interfaces.entry(id).or_insert_with(|| interface(self.module, &self.module.signatures[id]))
    }

    /// Equal for two compact functions only if they compile to the same code.
    fn key(&mut self, f: &Function) -> Vec<u32> {
        let function = self.module.function(f.symbol);
        let personality = function.personality.unwrap_or_default().0;
        let mut key = vec![
            self.interface(function.signature),
            function.attributes.0,
            personality,
            self.module[f.symbol].align.0.into(),
        ];
        for value in f.values() {
            let inst = &f[value];
            let head =
                u32::from_le_bytes([inst.op as u8, inst.aux, inst.flags.bits() as u8, (inst.flags.bits() >> 8) as u8]);
            key.extend([
                head,
                inst.ty.kind() as u32 | inst.ty.bits() << 4 | (u32::from(inst.ty.is_vector()) * inst.ty.lanes()) << 18,
            ]);
            let [first, second, third] = inst.args.map(|operand| operand.0);
            match inst.op {
                Op::Symbol => {
                    key.extend([first, second, self.keepers[inst.symbol()].some().unwrap_or(inst.symbol()).0])
                }
                Op::Load | Op::Store => key.extend([first, second]),
                op if op.fixed_operands().is_some() => key.extend([first, second, third]),
                op => {
                    key.extend([second, if op.is_call() { self.interface(inst.signature()) } else { 0 }]);
                    key.extend(f.operands(value).iter().map(|operand| operand.0));
                    key.extend(if op == Op::Phi { f.phi_blocks(value) } else { &[] }.iter().map(|block| block.0));
                }
            }
        }
        for block in f.blocks() {
            key.extend(f.insts(block).map(|value| value.0).chain([u32::MAX, f.edges(block).len() as u32]));
            key.extend(f.successors(block).map(|target| target.0));
        }
        key
    }
}

pub fn merge_identical(program: &mut Program, session: &Session) {
    let (module, cx) = (&program.module, Context { module: &program.module, session });
    let mut is_held = held_symbols(module, program.live_symbols().iter());
    for f in program.bodies.iter().flatten() {
        for user in f.values() {
            let operands = f.operands(user).iter().skip(f[user].op.is_call().into());
            is_held.extend(operands.map(|&operand| &f[operand]).filter(|it| it.op == Op::Symbol).map(|it| it.symbol()));
        }
    }
    let member = |id: SymbolId| {
        let (symbol, f) = (&module[id], program.body(id)?);
        let is_plain =
            symbol.linkage.is_local() && symbol.comdat.is_none() && symbol.section.is_none() && !symbol.is_root();
        (is_plain && cx.optimizes(f) && !cx.is_managed(f) && f.labels.is_empty() && !module.is_opaque(id))
            .then(|| (id, f.direct_calls().map(|(_, callee)| callee).collect()))
    };
    let members: Vec<_> = module.symbol_ids().into_iter().filter_map(member).collect();

    let keepers = IdVec::filled(module.symbol_count(), SymbolId::NONE);
    let (mut merger, mut known) = (Merger { module, keepers, interfaces: FxHashMap::default() }, FxHashMap::default());
    for f in bottom_up_waves(&members).into_iter().flatten().filter_map(|id| program.body(id)) {
        let keeper = *known.entry(merger.key(f)).or_insert(f.symbol);
        let is_anonymous = module[f.symbol].address != AddressUse::Significant || !is_held.contains(f.symbol);
        if keeper != f.symbol && is_anonymous && cx.spend() {
            merger.keepers[f.symbol] = keeper;
        }
    }

    let keepers = merger.keepers;
    for f in program.bodies.iter_mut().flatten() {
        for user in f.values() {
            for position in 0..f.operands(user).len() {
                let operand = f[f.operands(user)[position]];
                if let Some(keeper) = (operand.op == Op::Symbol).then(|| keepers[operand.symbol()].some()).flatten() {
                    f.operands_mut(user)[position] = f.constant(operand.with_payload(keeper.0));
                }
            }
        }
    }
    for (id, &target) in keepers.entries().filter(|(_, keeper)| **keeper != SymbolId::NONE) {
        if let (Some(merged), Some(keeper)) = (program.bodies[id].take(), &mut program.bodies[target]) {
            keep_shared_promises(&mut program.module, keeper, &merged);
        }
        program.module[id].kind = SymbolKind::Alias { target, offset: 0, size: 0 };
    }
}

/// The keeper now also runs for the other's callers. The back end needs no promises, but IR that is written out has them.
fn keep_shared_promises(module: &mut Module, keeper: &mut Function, merged: &Function) {
    for value in keeper.values() {
        let inst = keeper[value];
        keeper[value] = match inst.op {
            _ if inst.payload() == merged[value].payload() => inst,
            Op::Load | Op::Store => inst.with_payload(AccessId::NONE.0),
            op if op.is_call() => inst.with_payload(interface(module, &module.signatures[inst.signature()])),
            _ => inst,
        };
    }
    let [own, other] = [keeper.symbol, merged.symbol].map(|id| module.function(id).signature);
    if own != other {
        let plain = module.signatures[planish_ir::SigId(interface(module, &module.signatures[own]))].clone();
        set_signature(module, keeper.symbol, &plain);
    }
}
