//! Creates instructions at a position in a function, exactly as asked.

use crate::{
    AccessId, Align, Block, Edge, FloatCond, Function, Inst, IntCond, Loc, Module, Op, SigId, Signature, Type, Value,
};

/// A position in a function, and the source location that new instructions get.
pub struct Builder<'a> {
    pub module: &'a Module,
    pub function: &'a mut Function,
    pub block: Block,
    /// New instructions go before this one, or else at the end of the block.
    pub next: Option<Value>,
    pub loc: Loc,
}

impl<'a> Builder<'a> {
    pub fn at_end(module: &'a Module, function: &'a mut Function, block: Block) -> Self {
        Builder { module, function, block, next: None, loc: Loc::NONE }
    }

    /// Builds just before the placed instruction `next`, at its source location.
    pub fn before(module: &'a Module, function: &'a mut Function, next: Value) -> Self {
        let (block, loc) = (function.block_of(next).unwrap_or_default(), function[next].loc);
        Builder { module, function, block, next: Some(next), loc }
    }

    pub fn move_to_end(&mut self, block: Block) {
        (self.block, self.next) = (block, None);
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    #[inline]
    pub fn add(&mut self, inst: Inst) -> Value {
        match self.next {
            Some(next) => self.function.insert_before(next, inst.at(self.loc)),
            None => self.function.push(self.block, inst.at(self.loc)),
        }
    }

    /// The constant of any type that has `value`, sign-extended or truncated, as the bits of each lane.
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        if ty.fits_word() {
            return self.function.word_constant(ty, value as u64);
        }
        let mut bytes = vec![0; ty.bytes() as usize];
        for bit in 0..ty.total_bits() {
            bytes[bit as usize / 8] |= ((value >> (bit % ty.bits()).min(63) & 1) as u8) << (bit % 8);
        }
        self.constant_from_bytes(ty, &bytes)
    }

    /// The constant that a little-endian load of `bytes` gives. Bits past the type's width must be zero.
    pub fn constant_from_bytes(&mut self, ty: Type, bytes: &[u8]) -> Value {
        debug_assert_eq!(bytes.len(), ty.bytes() as usize);
        if ty.fits_word() {
            let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
            return self.function.word_constant(ty, word);
        }
        self.function.constant(Inst::new(Op::WideConst, ty, []).with_payload(self.module.bytes.intern(bytes).0))
    }

    /// An operation whose result has the type of its first operand.
    #[inline]
    pub fn op<const N: usize>(&mut self, op: Op, operands: [Value; N]) -> Value {
        self.add(Inst::new(op, self.ty(operands[0]), operands))
    }

    /// A binary operation with a constant on the right.
    pub fn op_int(&mut self, op: Op, left: Value, right: i64) -> Value {
        let right = self.int(self.ty(left), right);
        self.op(op, [left, right])
    }

    #[inline]
    pub fn cast(&mut self, op: Op, ty: Type, value: Value) -> Value {
        self.add(Inst::new(op, ty, [value]))
    }

    /// Truncates or extends an integer to `ty`, if it is not of that type already.
    pub fn resize(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        match self.ty(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.cast(Op::Trunc, ty, value),
            std::cmp::Ordering::Less => self.cast(if signed { Op::SExt } else { Op::ZExt }, ty, value),
        }
    }

    pub fn icmp(&mut self, cond: IntCond, left: Value, right: Value) -> Value {
        self.add(Inst::new(Op::ICmp, self.ty(left).with_lane(Type::I1), [left, right]).with_aux(cond as u8))
    }

    pub fn icmp_int(&mut self, cond: IntCond, left: Value, right: i64) -> Value {
        let right = self.int(self.ty(left), right);
        self.icmp(cond, left, right)
    }

    pub fn fcmp(&mut self, cond: FloatCond, left: Value, right: Value) -> Value {
        self.add(Inst::new(Op::FCmp, self.ty(left).with_lane(Type::I1), [left, right]).with_aux(cond.0))
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.add(Inst::new(Op::Select, self.ty(if_true), [condition, if_true, if_false]))
    }

    /// The address `bytes` past `pointer`.
    pub fn offset(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let offset = self.int(self.ty(pointer).as_int(), bytes);
        self.op(Op::PtrAdd, [pointer, offset])
    }

    pub fn load(&mut self, ty: Type, address: Value, align: Align) -> Value {
        self.add(Inst::new(Op::Load, ty, [address]).with_aux(align.0).with_payload(AccessId::NONE.0))
    }

    pub fn store(&mut self, address: Value, value: Value, align: Align) -> Value {
        self.add(Inst::new(Op::Store, Type::VOID, [address, value]).with_aux(align.0).with_payload(AccessId::NONE.0))
    }

    /// A phi at this position, which must be among the block's phis.
    pub fn phi(&mut self, ty: Type, incoming: impl IntoIterator<Item = (Block, Value)>) -> Value {
        let phi = self.function.phi_inst(ty, incoming);
        self.add(phi)
    }

    pub fn call(&mut self, callee: Value, signature: SigId, arguments: &[Value]) -> Value {
        let operands: smallvec::SmallVec<Value, 8> = [callee].iter().chain(arguments).copied().collect();
        let call = self.function.list_inst(Op::Call, self.module.signatures[signature].result_type(), &operands);
        self.add(call.with_payload(signature.0))
    }

    /// Calls a routine of the C library or the compiler's runtime, which does not unwind.
    pub fn call_runtime(&mut self, name: &str, results: &[Type], arguments: &[Value]) -> Value {
        let signature = Signature::runtime(arguments.iter().map(|&argument| self.ty(argument)), results);
        let signature = self.module.signatures.intern(&signature);
        let symbol = self.module.declare_function(name, signature);
        let callee = self.function.symbol_address(self.module.ptr_type(), symbol, 0);
        self.call(callee, signature, arguments)
    }

    pub fn extract(&mut self, tuple: Value, position: u32, ty: Type) -> Value {
        self.add(Inst::new(Op::Extract, ty, [tuple]).with_payload(position))
    }

    pub fn jump(&mut self, target: Block) -> Value {
        self.function.set_edges(self.block, [target]);
        self.add(Inst::new(Op::Jump, Type::VOID, []))
    }

    pub fn branch(&mut self, condition: Value, if_true: impl Into<Edge>, if_false: impl Into<Edge>) -> Value {
        self.function.set_edges(self.block, [if_true.into(), if_false.into()]);
        self.add(Inst::new(Op::Branch, Type::VOID, [condition]))
    }

    pub fn ret(&mut self, results: &[Value]) -> Value {
        let inst = self.function.list_inst(Op::Return, Type::VOID, results);
        self.add(inst)
    }
}
