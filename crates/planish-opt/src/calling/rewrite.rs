//! Carries out a plan, on the function and on its calls.

use std::hash::{BuildHasher, BuildHasherDefault};

use planish_ir::{
    AddressUse, Align, Builder, Comdat, Function, Inst, Keep, Linkage, Module, Op, Signature, Symbol, SymbolId, Tail,
    Type, Value, Visibility,
};
use rustc_hash::FxHasher;

use super::pieces::Piece;
use super::plan::{Entry, Passing, Plan};
use crate::analysis::split_offset;
use crate::program::library::set_signature;

/// Changes in whatever a private body's name does not otherwise tell, such as the registers of the convention.
const CONVENTION_VERSION: &str = env!("CARGO_PKG_VERSION");

/// Makes an ordinary call go to the private body. Returns whether it no longer gives away the address of a slot.
pub fn call(module: &Module, f: &mut Function, call: Value, plan: &Plan) -> bool {
    let arguments = f.operands(call)[1..].to_vec();
    let mut operands = vec![f.symbol_address(module.ptr_type(), plan.body, 0)];
    let (mut stores, mut frees_slot) = (Vec::new(), false);
    let mut ir = Builder::before(module, f, call);
    for (&argument, passing) in arguments.iter().zip(&plan.params) {
        frees_slot |= *passing != Passing::Kept && ir.function[split_offset(ir.function, argument).0].op == Op::Slot;
        match passing {
            Passing::Kept => operands.push(argument),
            Passing::Dropped => {}
            Passing::Pieces { inputs, outputs, .. } => {
                for piece in inputs {
                    let address = ir.offset(argument, piece.offset.into());
                    operands.push(ir.load(piece.ty, address, Align::ONE));
                }
                stores.extend(outputs.iter().map(|piece| (argument, piece)));
            }
        }
    }

    let old = ir.function[call];
    let site = &module.signatures[old.signature()];
    let signature = match plan.new.flags.contains(site.flags) {
        true => plan.signature,
        false => module.signatures.intern(&Signature { flags: site.flags | plan.new.flags, ..plan.new.clone() }),
    };
    let new = ir.function.list_inst(old.op, plan.new.result_type(), &operands).with_payload(signature.0);
    ir.function[call] =
        Inst { ty: new.ty, args: new.args, flags: if new.ty == old.ty { old.flags } else { new.flags }, ..old };
    if !stores.is_empty() {
        if old.op == Op::Invoke {
            ir.block = ir.function.edges(ir.block)[0].target;
        }
        ir.next = if old.op == Op::Invoke { Some(ir.function.body_start(ir.block)) } else { ir.function.next(call) };
        let result = |(&(_, piece), position): (&(_, &Piece), u32)| {
            if stores.len() == 1 { call } else { ir.extract(call, position, piece.ty) }
        };
        let results: Vec<_> = stores.iter().zip(0..).map(result).collect();
        for ((slot, piece), result) in stores.into_iter().zip(results) {
            let address = ir.offset(slot, piece.offset.into());
            ir.store(address, result, Align::ONE);
        }
    }
    frees_slot
}

/// Turns `f` into the private body, and notes its symbol in the plan. Returns the entry, if there is one.
pub fn function(module: &mut Module, f: &mut Function, plan: &mut Plan) -> Option<Function> {
    let id = f.symbol;
    plan.signature = module.signatures.intern(&plan.new);
    if plan.entry != Entry::None {
        plan.body = add_private_symbol(module, id, plan);
        module.trampolines.push((id, plan.body));
    }
    set_signature(module, plan.body, &plan.new);
    let entry = match plan.entry {
        Entry::None => None,
        Entry::Copy => Some(f.clone()),
        Entry::Adapter => Some(adapter(module, id, plan)),
    };
    f.symbol = plan.body;
    change_params(module, f, plan);
    entry
}

/// Adds a function like `id` that only this object can name. Its name is `id`'s with a suffix that demanglers know.
pub fn add_local_copy(module: &mut Module, id: SymbolId, suffix: &str) -> SymbolId {
    let original = module[id].clone();
    let comdat = original.comdat.filter(|_| original.linkage.is_local());
    let (linkage, visibility, address, keep) =
        (Linkage::Internal, Visibility::Default, AddressUse::Insignificant, Keep::IfUsed);
    let mut name = format!("{}.{suffix}", original.name);
    for count in 1.. {
        if module.find(&name).is_none() {
            break;
        }
        name = format!("{}.{suffix}.{count}", original.name);
    }
    let symbol = Symbol { name: name.into(), linkage, visibility, dso_local: true, address, comdat, keep, ..original };
    module.add_symbol(symbol).unwrap_or_else(|twin| twin)
}

fn add_private_symbol(module: &mut Module, id: SymbolId, plan: &Plan) -> SymbolId {
    if module[id].linkage.is_exact() {
        return add_local_copy(module, id, "direct");
    }
    // Any object's body for the same plan does the same, so the linker may keep just one.
    let attributes = &module.attributes[module.function(id).attributes];
    let target = ["target-cpu", "target-features"].map(|key| attributes.get(key));
    let key = format!("{CONVENTION_VERSION} {target:?} {:?} {:?}", plan.new.convention, plan.params);
    let body = add_local_copy(module, id, &format!("direct.{}", BuildHasherDefault::<FxHasher>::new().hash_one(key)));
    let comdat = module.comdats.push(Comdat { name: module[body].name.clone(), deduplicate: true });
    let symbol = &mut module[body];
    (symbol.linkage, symbol.visibility, symbol.comdat) = (Linkage::LinkOnceOdr, Visibility::Hidden, Some(comdat));
    body
}

/// A function with the old signature that is just a call.
fn adapter(module: &Module, id: SymbolId, plan: &Plan) -> Function {
    let mut f = Function::default();
    f.reset(id);
    let block = f.add_block();
    let params: Vec<_> = plan.old.params.iter().map(|param| f.add_param(param.ty)).collect();
    let callee = f.symbol_address(module.ptr_type(), id, 0);
    let mut ir = Builder::at_end(module, &mut f, block);
    let inner = ir.call(callee, module.function(id).signature, &params);
    let results: Vec<_> = match &plan.old.results[..] {
        [_] => vec![inner],
        several => several.iter().zip(0..).map(|(result, position)| ir.extract(inner, position, result.ty)).collect(),
    };
    ir.ret(&results);
    f[inner].aux = Tail::May as u8;
    call(module, &mut f, inner, plan);
    f
}

fn change_params(module: &Module, f: &mut Function, plan: &Plan) {
    let (old_params, start) = (std::mem::take(&mut f.params), f.body_start(Function::ENTRY));
    let mut results = Vec::new();
    for ((old, passing), param) in old_params.into_iter().zip(&plan.params).zip(&plan.old.params) {
        let new = match passing {
            Passing::Kept => f.add_param(param.ty),
            Passing::Dropped => f.poison(param.ty),
            Passing::Pieces { inputs, outputs, size } => {
                let slot = f.add_slot(param.ty, *size, Align::of(16).max(param.align));
                for piece in inputs {
                    let value = f.add_param(piece.ty);
                    let mut ir = Builder::before(module, f, start);
                    let address = ir.offset(slot, piece.offset.into());
                    ir.store(address, value, Align::ONE);
                }
                results.extend(outputs.iter().map(|piece| (slot, piece)));
                slot
            }
        };
        // The sweep that follows makes the users of a `Nop` use its operand.
        f[old] = Inst { op: Op::Nop, aux: 0, args: [new; 3], ..f[old] };
    }
    if plan.keeps_results && results.is_empty() {
        return;
    }
    for end in f.values() {
        if f[end].op == Op::Return && f.block_of(end).is_some() {
            let mut ir = Builder::before(module, f, end);
            let load = |&(slot, piece): &(Value, &Piece)| {
                let address = ir.offset(slot, piece.offset.into());
                ir.load(piece.ty, address, Align::ONE)
            };
            let values: Vec<_> = results.iter().map(load).collect();
            f[end].args = f.list_inst(Op::Return, Type::VOID, &values).args;
        }
    }
}
