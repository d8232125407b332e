//! Makes roots of the references that stay in frame memory.
//!
//! Such a slot is listed at every safepoint of its function, so it starts as null and shares its memory with nothing.

use planish_ir::{
    Align, Builder, Error, Flow, Function, Inst, Kind, MaskId, Module, Op, ParamFlags, Result, Type, Value,
};
use rustc_hash::FxHashMap;

use crate::edit::{placed, substitute};

/// What an address is a constant distance from, and that distance if it is constant.
fn object_of(function: &Function, mut address: Value) -> (Value, Option<i64>) {
    let mut offset = Some(0i64);
    while function[address].op == Op::PtrAdd {
        offset = offset.and_then(|offset| offset.checked_add(function.as_signed(function[address].args[1])?));
        address = function[address].args[0];
    }
    (address, offset)
}

pub fn prepare(module: &Module, function: &mut Function, has_safepoints: bool) -> Result<()> {
    let offsets = find_references(module, function);
    let mut objects: Vec<(Value, Vec<u32>)> = offsets.into_iter().collect();
    objects.sort_unstable();
    let mut replacements = FxHashMap::default();
    let (mut roots, mut copies, mut flow) = (Vec::new(), Vec::new(), Flow::default());
    for (object, mut offsets) in objects {
        offsets.sort_unstable();
        offsets.dedup();
        let slot = match function[object].op {
            Op::Slot if !has_safepoints => {
                function[object] = function[object].with_payload(MaskId::NONE.0);
                continue;
            }
            _ if !has_safepoints => continue,
            Op::Slot => object,
            _ => fixed_slot(module, function, &mut flow, object)?,
        };
        function[slot] = function[slot].with_payload(module.masks.intern(&offsets).0);
        if slot != object {
            replacements.insert(object, slot);
        }
        match function[object].op {
            Op::Param => copies.push((slot, object)),
            _ => roots.push((slot, offsets)),
        }
    }
    if roots.is_empty() && copies.is_empty() {
        return Ok(());
    }
    substitute(function, &replacements);
    let is_root = |function: &Function, slot: Value| !function[slot].reference_offsets(module).is_empty();
    for value in placed(function) {
        if matches!(function[value].op, Op::LifetimeStart | Op::LifetimeEnd)
            && is_root(function, function[value].args[0])
        {
            function.remove(value);
        }
    }
    let start = function.body_start(Function::ENTRY);
    let mut builder = Builder::before(module, function, start);
    let null = builder.int(Type::reference(module.pointer_bits), 0);
    for (slot, offsets) in roots {
        for offset in offsets {
            let field = builder.offset(slot, offset.into());
            builder.store(field, null, Align::ONE);
        }
    }
    for (slot, param) in copies {
        let size = builder.int(module.size_type(), builder.function[slot].word() as i64);
        builder.add(Inst::new(Op::MemCopy, Type::VOID, [slot, param, size]));
    }
    Ok(())
}

/// The offsets of the references in each piece of the frame: those that its type had, and those that are accessed.
fn find_references(module: &Module, function: &Function) -> FxHashMap<Value, Vec<u32>> {
    let mut found: FxHashMap<Value, Vec<u32>> = FxHashMap::default();
    let params = &module.signature_of(function.symbol).params;
    let size_of = |object: Value| match &function[object] {
        inst if inst.op == Op::Slot => Some(inst.word()),
        inst if inst.op == Op::DynamicAlloca => function.as_word(inst.args[0]),
        inst if inst.op == Op::Param => {
            let param = params.get(inst.payload() as usize).filter(|param| param.flags.contains(ParamFlags::BY_VALUE));
            Some(param?.pointee.as_ref()?.size)
        }
        _ => None,
    };
    for value in placed(function) {
        let inst = &function[value];
        for &operand in function
            .operands(value)
            .iter()
            .filter(|&&operand| matches!(function[operand].op, Op::Slot | Op::DynamicAlloca))
        {
            let typed = function[operand].reference_offsets(module);
            if !typed.is_empty() && !matches!(inst.op, Op::LifetimeStart | Op::LifetimeEnd) {
                found.entry(operand).or_insert_with(|| typed.to_vec());
            }
        }
        let ty = match inst.op {
            Op::Load | Op::AtomicRmw | Op::CompareExchange => inst.ty,
            Op::Store => function.ty(inst.args[1]),
            _ => continue,
        };
        let (object, offset) = object_of(function, inst.args[0]);
        let fits =
            |&offset: &u32| size_of(object).is_some_and(|size| u64::from(offset) + u64::from(ty.bytes()) <= size);
        if let Some(offset) =
            offset.and_then(|offset| u32::try_from(offset).ok()).filter(|offset| ty.kind() == Kind::Ref && fits(offset))
        {
            let typed = || {
                if function[object].op == Op::Param {
                    Vec::new()
                } else {
                    function[object].reference_offsets(module).to_vec()
                }
            };
            found
                .entry(object)
                .or_insert_with(typed)
                .extend((0..ty.lanes()).map(|lane| offset + lane * ty.lane().bytes()));
        }
    }
    found
}

/// A slot to stand for an argument that was passed by value, or for an `alloca` that runs at most once.
fn fixed_slot(module: &Module, function: &mut Function, flow: &mut Flow, object: Value) -> Result<Value> {
    let inst = function[object];
    if inst.op == Op::Param {
        let param = &module.signature_of(function.symbol).params[inst.payload() as usize];
        let (size, align) = param.pointee.as_ref().map_or((0, Align::ONE), |pointee| (pointee.size, pointee.align));
        return Ok(function.add_slot(inst.ty, size, align.max(param.align)));
    }
    let loops = &flow.update_loops(function).loops;
    let runs_once = loops.is_reducible() && function.block_of(object).is_some_and(|block| loops.depth(block) == 0);
    let size = function.as_word(inst.args[0]).filter(|_| runs_once);
    let size =
        size.ok_or_else(|| Error::unsupported("an `alloca` in a loop that holds references and stays in memory"))?;
    Ok(function.add_slot(inst.ty, size, inst.align()))
}
