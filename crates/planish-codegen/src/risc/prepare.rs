//! States in the IR what a convention or the stack protector adds to a function.

use planish_ir::{
    Align, Builder, Edge, Flags, Function, Inst, IntCond, Module, Op, Symbol, SymbolKind, Tail, Type, Value, Variable,
};

use crate::{copied_bytes, needs_canary};

/// Passes each `byval` argument as the address of a copy.
pub(super) fn copy_arguments(module: &Module, function: &mut Function) {
    for call in function.values() {
        if !matches!(function[call].op, Op::Call | Op::Invoke) || function.block_of(call).is_none() {
            continue;
        }
        // A `musttail` call passes on the copies that its caller got.
        let params = module.signatures[function[call].signature()].params.iter();
        for (position, param) in params.enumerate().filter(|(_, param)| param.pointee.is_some()) {
            let Some((bytes, align)) = copied_bytes(param).filter(|_| function[call].tail() != Tail::Must) else {
                continue;
            };
            let copy = function.add_slot(module.ptr_type(), bytes.into(), align);
            let source = std::mem::replace(&mut function.operands_mut(call)[1 + position], copy);
            function[call].aux = Tail::No as u8;
            let mut ir = Builder::before(module, function, call);
            let size = ir.int(module.size_type(), bytes.into());
            ir.add(Inst::new(Op::MemCopy, Type::VOID, [copy, source, size]).with_aux(param.align.0));
        }
    }
}

/// Adds the stack protector's checks, if the function is to have them. Gives the canary's slot.
pub(super) fn guard_stack(module: &Module, function: &mut Function) -> Value {
    if !needs_canary(function, module.signature_of(function.symbol).flags) {
        return Value::NONE;
    }
    let (word, align) = (module.size_type(), Align::of(module.size_type().bytes().into()));
    let symbol = module.declare("__stack_chk_guard", || {
        let variable = Variable {
            size: align.bytes(),
            is_constant: false,
            externally_initialized: false,
            string_unit: None,
            initializer: None,
        };
        Symbol::new("__stack_chk_guard", SymbolKind::Variable(variable))
    });
    let guard = function.symbol_address(module.ptr_type(), symbol, 0);
    let canary = function.add_slot(module.ptr_type(), align.bytes(), align);
    let load = |ir: &mut Builder, address: Value| {
        let loaded = ir.load(word, address, align);
        ir.function[loaded].flags = Flags::VOLATILE;
        loaded
    };
    let returns: Vec<Value> = function
        .blocks()
        .filter_map(|block| function.last(block))
        .filter(|&last| function[last].op == Op::Return)
        .collect();
    let first = function.first(Function::ENTRY).expect("a block has a terminator");
    let mut ir = Builder::before(module, function, first);
    let expected = load(&mut ir, guard);
    ir.store(canary, expected, align);

    let failure = function.add_block();
    let mut ir = Builder::at_end(module, function, failure);
    ir.call_runtime("__stack_chk_fail", &[], &[]);
    ir.add(Inst::new(Op::Unreachable, Type::VOID, []));
    for ret in returns {
        let mut earlier = std::iter::successors(function.previous(ret), |&value| function.previous(value));
        let last = earlier.find(|&value| !matches!(function[value].op, Op::LifetimeEnd | Op::Extract));
        let is_tail_call =
            |&call: &Value| function[call].op == Op::Call && matches!(function[call].tail(), Tail::May | Tail::Must);
        let leaving = last.filter(is_tail_call).unwrap_or(ret);
        let head = function.block_of(ret).expect("a return is placed");
        let rest = function.split_block(leaving);
        let mut ir = Builder::at_end(module, function, head);
        let (expected, found) = (load(&mut ir, guard), load(&mut ir, canary));
        let is_intact = ir.icmp(IntCond::Eq, expected, found);
        ir.branch(is_intact, Edge::from(rest), Edge::from(failure));
    }
    canary
}
