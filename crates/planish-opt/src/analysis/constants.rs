//! Reads the contents of variables that never change.

use planish_ir::eval::Datum;
use planish_ir::{Function, Initializer, Inst, Kind, Module, Op, Place, SymbolId, Type, Value};

/// The contents and size of a variable that is constant, and sure to be this module's.
fn contents(module: &Module, symbol: SymbolId) -> Option<(&Initializer, u64)> {
    let variable = module[symbol].as_variable()?;
    let is_fixed = variable.is_constant && !variable.externally_initialized && !module.is_interposable(symbol);
    Some((variable.initializer.as_ref().filter(|_| is_fixed)?, variable.size))
}

/// The `size` bytes at `offset` in a constant, if no address is among them. Zeros may be missing from the end.
pub fn constant_bytes(module: &Module, symbol: SymbolId, offset: i64, size: u64) -> Option<&[u8]> {
    let (initializer, total) = contents(module, symbol)?;
    let start = u64::try_from(offset).ok()?;
    let end = start.checked_add(size).filter(|&end| end <= total)?;
    let next = initializer.addresses.partition_point(|address| address.offset + u64::from(address.size) <= start);
    if initializer.addresses.get(next).is_some_and(|address| address.offset < end) {
        return None;
    }
    let clamp = |position: u64| position.min(initializer.bytes.len() as u64) as usize;
    Some(&initializer.bytes[clamp(start)..clamp(end)])
}

/// The characters before the terminating zero, if `address` is that of a constant C string.
pub fn constant_string<'a>(module: &'a Module, address: &Inst) -> Option<&'a [u8]> {
    let (_, total) = (address.op == Op::Symbol).then(|| contents(module, address.symbol()))??;
    let size = total.checked_sub(address.word())?;
    let bytes = constant_bytes(module, address.symbol(), address.word() as i64, size)?;
    let length = bytes.iter().position(|&byte| byte == 0).or(((bytes.len() as u64) < size).then_some(bytes.len()))?;
    Some(&bytes[..length])
}

/// What a load from `offset` in `symbol` gives, if that is a constant.
pub fn load_constant(module: &Module, f: &mut Function, symbol: SymbolId, offset: i64, ty: Type) -> Option<Value> {
    if let Some(bytes) = constant_bytes(module, symbol, offset, ty.bytes().into()) {
        let is_forged = ty.kind() == Kind::Ref && bytes.iter().any(|&byte| byte != 0);
        return (!is_forged).then(|| Datum::from_bytes(ty, bytes).to_constant(module, f));
    }
    let addresses = &contents(module, symbol)?.0.addresses;
    let address = addresses[addresses.binary_search_by_key(&(offset as u64), |address| address.offset).ok()?];
    if ty != module.ptr_type() || u32::from(address.size) != ty.bytes() || address.base.is_some() {
        return None;
    }
    match address.target {
        Place::Symbol(target) => Some(f.symbol_address(ty, target, address.addend)),
        Place::Label(function, label) => (address.addend == 0)
            .then(|| f.constant(Inst::new(Op::BlockAddress, ty, []).with_word(label.into()).with_payload(function.0))),
    }
}
