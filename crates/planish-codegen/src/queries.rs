//! What several targets ask of an instruction, to decide whether and how to select it.

use planish_ir::{BytesId, Flags, Function, Inst, Module, Op, Type, Value};

/// How many callers up `llvm.frameaddress` and `llvm.returnaddress` may look.
pub const MAX_FRAME_DEPTH: u64 = 1024;
/// Frame offsets and symbols' addresses are added to an address's offset later, so it keeps well within 32 bits.
pub const MAX_OFFSET: i64 = 1 << 28;

/// The type that an instruction works on: that of the value for a store, and else of its first operand, if any.
#[inline]
pub fn source_type(function: &Function, inst: &Inst, operands: &[Value]) -> Option<Type> {
    operands.get(usize::from(inst.op == Op::Store)).map(|&operand| function.ty(operand))
}

/// Whether an access to a value of the legal type `ty` is as atomic as it must be, if one instruction makes it.
#[inline]
pub fn is_single_access(ty: Type, access: &Inst) -> bool {
    !access.flags.intersects(Flags::ORDERING)
        || (ty.is_int() || ty.is_pointer()) && access.align().bytes() >= ty.bytes().into()
}

/// Whether `index` is a constant that names a lane of a `vector`.
pub fn is_known_lane(function: &Function, index: Value, vector: Type) -> bool {
    function.as_word(index).is_some_and(|index| index < vector.lanes().into())
}

/// The bits of each lane of `bytes`, taken as a vector of type `ty`, if they are all the same.
pub fn uniform_lane(bytes: &[u8], ty: Type) -> Option<u64> {
    let mut lanes = bytes.chunks(ty.lane().bytes() as usize);
    let first = lanes.next()?;
    lanes.all(|lane| lane == first).then(|| first.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}

/// The same for a value, if it is a constant vector.
pub fn uniform_constant(module: &Module, function: &Function, value: Value) -> Option<u64> {
    let constant = Some(&function[value]).filter(|constant| constant.op == Op::WideConst)?;
    uniform_lane(&module.bytes[BytesId(constant.payload())], constant.ty)
}
