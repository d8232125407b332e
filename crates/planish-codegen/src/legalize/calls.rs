//! Parameters, arguments and results of illegal types, each of which is passed as its leaves.

use planish_ir::{Align, Convention, Flags, Inst, Op, Param, ParamFlags, SigId, Signature, Tail, Type, Value};

use super::build::{Access, Scratch};
use super::parts::Shape;
use super::{Lowering, Values};

/// A signature with legal types.
struct Split {
    signature: SigId,
    /// The type and offset of each result, if they go through a hidden first parameter.
    in_memory: Vec<(Type, u64)>,
}

impl Lowering<'_> {
    pub(super) fn is_legal_signature(&self, id: SigId) -> bool {
        let Signature { params, results, convention, .. } = &self.ir.module.signatures[id];
        params.iter().chain(results).all(|param| self.limits.is_legal(param.ty))
            && (results.len() <= 1 || self.target.returns_in_registers(*convention, results))
    }

    pub(super) fn is_selected_call(&self, call: Value) -> bool {
        let (module, function) = (self.ir.module, self.function());
        let inst = &function[call];
        if function.callee(call).is_some_and(|callee| module[callee].intrinsic().is_some()) {
            return self.target.selects(module, function, inst, function.operands(call));
        }
        if inst.ty != Type::TUPLE {
            return true;
        }
        let Signature { results, convention, .. } = &module.signatures[inst.signature()];
        let is_assembly = function[function.operands(call)[0]].op == Op::Asm;
        results.iter().all(|result| self.limits.is_legal(result.ty))
            && (is_assembly || self.target.returns_in_registers(*convention, results))
    }

    /// An operand of inline assembly is not passed by the convention.
    fn carrier(&self, ty: Type, is_assembly: bool) -> Type {
        if is_assembly { ty } else { self.target.passed_as(ty) }
    }

    fn is_by_reference(&self, convention: Convention, param: &Param) -> bool {
        !param.flags.intersects(ParamFlags::BUNDLED) && self.target.passes_by_reference(convention, param.ty)
    }

    /// The parameters, with an address for each that is passed by reference.
    fn with_references(&self, convention: Convention, params: &[Param]) -> Vec<Param> {
        let passed = |param: &Param| match self.is_by_reference(convention, param) {
            true => self.ir.module.ptr_type().into(),
            false => param.clone(),
        };
        params.iter().map(passed).collect()
    }

    fn split_params(&self, params: &[Param], convention: Convention, is_assembly: bool) -> Vec<Param> {
        let mut leaves = Vec::with_capacity(params.len());
        for param in params {
            if self.limits.is_legal(param.ty) {
                leaves.push(param.clone());
                continue;
            }
            let first = leaves.len();
            let flags = param.flags
                & (ParamFlags::ZERO_EXTEND | ParamFlags::SIGN_EXTEND | ParamFlags::IN_REGISTER | ParamFlags::BUNDLED);
            let types = self.limits.leaf_types(self.carrier(param.ty, is_assembly));
            leaves.extend(types.iter().map(|&ty| Param { flags, ..ty.into() }));
            if types.len() == 1 {
                leaves[first].flags |= param.flags & ParamFlags::GROUPED;
                leaves[first].align = param.align;
            } else if types.len() == 2 && !param.ty.is_vector() {
                leaves[first].flags |= ParamFlags::GROUPED;
                leaves[first].align = Align::of((2 * self.limits.word.bytes()).into());
            } else if types[0].is_vector() && self.target.joins_halves(convention) {
                let pairs = leaves[first..].as_chunks_mut().0;
                pairs.iter_mut().for_each(|[low, _]| low.flags |= ParamFlags::LOW_HALF | ParamFlags::GROUPED);
            }
        }
        leaves
    }

    fn split_signature(&self, old: &Signature, is_assembly: bool) -> Split {
        let split = |params: &[Param]| self.split_params(params, old.convention, is_assembly);
        let params = self.with_references(old.convention, &old.params);
        let mut new = Signature {
            params: split(&params),
            results: split(&old.results),
            variadic_after: old.variadic_after.map(|named| split(&params[..named as usize]).len() as u32),
            ..*old
        };
        let mut in_memory = Vec::new();
        if !is_assembly && !self.target.returns_in_registers(new.convention, &new.results) {
            let mut end = 0u64;
            for result in &old.results {
                let size = u64::from(result.ty.bytes());
                let offset = end.next_multiple_of(size.next_power_of_two().min(16));
                in_memory.push((result.ty, offset));
                end = offset + size;
            }
            new.results.clear();
            new.params.insert(0, Param { flags: ParamFlags::RETURN_SLOT, ..self.ir.module.ptr_type().into() });
            new.variadic_after = new.variadic_after.map(|named| named + 1);
        }
        Split { signature: self.ir.module.signatures.intern(&new), in_memory }
    }

    /// The leaves of values that leave this function.
    fn outgoing(&mut self, values: &[Value], params: &[Param], is_assembly: bool) -> Values {
        let mut leaves = Values::new();
        for (&value, param) in values.iter().zip(params) {
            let value = match self.limits.shape(param.ty) {
                Shape::Words { .. } if param.flags.contains(ParamFlags::SIGN_EXTEND) => {
                    self.resize(value, self.limits.container(param.ty), true)
                }
                _ if let carrier = self.carrier(param.ty, is_assembly)
                    && carrier != param.ty =>
                {
                    self.bitcast(carrier, value)
                }
                _ => value,
            };
            leaves.extend(self.leaves(value));
        }
        leaves
    }

    fn incoming(&mut self, ty: Type, leaves: &mut impl Iterator<Item = Value>, is_assembly: bool) -> Value {
        let value = self.join_leaves(self.carrier(ty, is_assembly), leaves);
        if self.ty(value) == ty { self.normalize(value) } else { self.bitcast(ty, value) }
    }

    /// Gives the function parameters of legal types, and returns its new signature.
    pub(super) fn legalize_params(&mut self, id: SigId) -> SigId {
        if self.is_legal_signature(id) {
            return id;
        }
        let module = self.ir.module;
        let split = self.split_signature(&module.signatures[id], false);
        let old_params = std::mem::take(&mut self.ir.function.params);
        let new_params =
            module.signatures[split.signature].params.iter().map(|param| self.ir.function.add_param(param.ty));
        let mut leaves = new_params.collect::<Values>().into_iter();
        if !split.in_memory.is_empty() {
            self.return_slot = leaves.next();
        }
        let old = &module.signatures[id];
        for (value, param) in old_params.into_iter().zip(&old.params) {
            let copy = self.is_by_reference(old.convention, param).then(|| leaves.next()).flatten();
            self.own_copies.push(copy.unwrap_or(Value::NONE));
            self.tables.replacements[value] = match copy {
                Some(address) => self.load(param.ty, address, Align::of(self.limits.word.bytes().into())),
                None => self.incoming(param.ty, &mut leaves, false),
            };
            self.ir.function[value].op = Op::Nop;
        }
        split.signature
    }

    pub(super) fn lower_return(&mut self, ret: Value) -> Value {
        let signature = self.ir.module.signature_of(self.ir.function.symbol);
        let values = Values::from(self.ir.function.operands(ret));
        let mut leaves = Values::new();
        let function = self.function();
        if function
            .previous(ret)
            .is_some_and(|last| function[last].op == Op::Call && function[last].tail() == Tail::Must)
        {
            let results = &self.ir.module.signatures[self.split_signature(signature, false).signature].results;
            leaves = results.iter().map(|result| self.undef(result.ty)).collect();
        } else if let Some(address) = self.return_slot {
            let slot = Access { address, align: Align::ONE, flags: Flags::empty() };
            for (&value, (_, offset)) in values.iter().zip(self.split_signature(signature, false).in_memory) {
                self.store_at(slot, offset, value);
            }
        } else {
            leaves = self.outgoing(&values, &signature.results, false);
        }
        self.ir.function[ret].args = self.ir.function.list_inst(Op::Return, Type::VOID, &leaves).args;
        ret
    }

    pub(super) fn lower_call(&mut self, call: Value) -> Value {
        let (module, inst) = (self.ir.module, self.ir.function[call]);
        let operands = Values::from(self.ir.function.operands(call));
        match self.ir.function.callee(call).and_then(|callee| module[callee].intrinsic()) {
            Some(name) if inst.op == Op::Call => self.lower_intrinsic(name, inst, &operands[1..]),
            Some(name) => self.refuse(format_args!("invoking the intrinsic `llvm.{name}`"), inst.ty),
            None => self.split_call(inst, operands[0], &module.signatures[inst.signature()], &operands[1..]),
        }
    }

    /// Calls a routine of the runtime libraries, or an intrinsic that the target selects. `result` may be void.
    pub fn call(&mut self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let module = self.ir.module;
        let results = if result == Type::VOID { &[][..] } else { &[result] };
        let signature = Signature::runtime(arguments.iter().map(|&argument| self.ty(argument)), results);
        let symbol =
            module.find(name).unwrap_or_else(|| module.declare_function(name, module.signatures.intern(&signature)));
        let callee = self.ir.function.symbol_address(module.ptr_type(), symbol, 0);
        let is_far_from_frame =
            |&argument: &Value| !self.ty(argument).is_pointer() || self.function()[argument].op.is_constant();
        let tail = if arguments.iter().all(is_far_from_frame) { Tail::May } else { Tail::No };
        self.split_call(Inst::new(Op::Call, result, []).with_aux(tail as u8), callee, &signature, arguments)
    }

    /// Replaces each argument that is passed by reference with the address of a copy, and says whether there is any.
    /// A `musttail` call reuses the copies that this function got.
    fn copy_arguments(&mut self, call: Inst, signature: &Signature, arguments: &[Value]) -> (Values, bool) {
        let (mut passed, mut has_copies) = (Values::from(arguments), false);
        for (position, (argument, param)) in passed.iter_mut().zip(&signature.params).enumerate() {
            if self.is_by_reference(signature.convention, param) {
                let own =
                    self.own_copies.get(position).and_then(|own| own.some()).filter(|_| call.tail() == Tail::Must);
                let copy =
                    own.unwrap_or_else(|| self.scratch(Scratch::Call(1 + position as u32), param.ty.bytes()).address);
                self.store(copy, *argument, Align::of(self.limits.word.bytes().into()));
                (*argument, has_copies) = (copy, true);
            }
        }
        (passed, has_copies)
    }

    /// Builds a call of the same kind as `like`.
    fn split_call(&mut self, like: Inst, callee: Value, old: &Signature, arguments: &[Value]) -> Value {
        let (module, is_assembly) = (self.ir.module, self.ir.function[callee].op == Op::Asm);
        let mut types = old.params.iter().chain(&old.results).map(|param| param.ty);
        if is_assembly && let Some(ty) = types.find(|&ty| self.limits.leaf_types(ty).len() > 1) {
            self.refuse(format_args!("an operand of inline assembly with the type `{ty}`"), ty);
        }
        let split = self.split_signature(old, is_assembly);
        let new = &module.signatures[split.signature];
        let (passed, has_copies) = self.copy_arguments(like, old, arguments);
        let mut operands = self.outgoing(&passed, &self.with_references(old.convention, &old.params), is_assembly);
        // The callee of a jump gives its results to this function's caller, so nothing here may work on them.
        let is_jump = like.op == Op::Call && like.tail() == Tail::Must;
        let in_memory = split.in_memory.last().filter(|_| !is_jump);
        let slot = in_memory.map(|&(ty, offset)| self.scratch(Scratch::Call(0), offset as u32 + ty.bytes()));
        let hidden = if is_jump { self.return_slot } else { slot.map(|slot| slot.address) };
        operands.splice(..0, [callee].into_iter().chain(hidden));
        let tail = if (slot.is_some() || has_copies) && like.tail() == Tail::May { Tail::No } else { like.tail() };
        let call = self.ir.function.list_inst(like.op, new.result_type(), &operands);
        let call = self.ir.add(call.with_payload(split.signature.0).with_aux(tail as u8).with_flags(like.flags));
        if like.op.is_terminator() && !old.results.is_empty() {
            self.move_past_terminator();
        }

        let results: Values = if is_jump {
            old.results.iter().map(|result| self.undef(result.ty)).collect()
        } else if let Some(slot) = slot {
            split.in_memory.iter().map(|&(ty, offset)| self.load_at(ty, slot, offset)).collect()
        } else {
            let leaves: Values = match &new.results[..] {
                [_] => [call].into_iter().collect(),
                several => {
                    several.iter().zip(0..).map(|(leaf, position)| self.ir.extract(call, position, leaf.ty)).collect()
                }
            };
            let mut leaves = leaves.into_iter();
            old.results.iter().map(|result| self.incoming(result.ty, &mut leaves, is_assembly)).collect()
        };
        match results[..] {
            [] => call,
            [only] => only,
            _ => self.join(Type::TUPLE, &results),
        }
    }

    /// Moves to where the results of this block's terminator are first available.
    fn move_past_terminator(&mut self) {
        let (block, function) = (self.ir.block, &mut *self.ir.function);
        let mut next = function.edges(block)[0].target;
        // A phi may use the results, so they must be ready before it.
        if function.phis(next).next().is_some() {
            next = function.split_edge(block, next);
        }
        (self.ir.block, self.ir.next) = (next, function.first(next));
    }
}
