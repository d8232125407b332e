//! Calls, with their arguments and results flattened.

use planish_ir::{
    Convention, Error, Inst, Op, Param, ParamFlags, Result, SigId, Signature, SymbolId, Tail, Type, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::body::Importer;
use super::intrinsics::Intrinsic;
use super::operations::fast_math;
use super::statepoints::StatepointPart;
use super::values::Flat;
use super::{Binding, overloads, signature};
use crate::syntax::{ConstantKind, GlobalKind, Instruction, ListId, Opcode, Operand, TypeId};

/// All that a call's signature depends on.
#[derive(PartialEq, Eq, Hash)]
pub struct SiteKey {
    ty: TypeId,
    attributes: ListId,
    convention: u16,
    /// The signature of a callee that is named and has the call's type.
    callee: SigId,
    variadic: SmallVec<(Type, TypeId), 2>,
    /// The callee, if it is an intrinsic.
    intrinsic: SymbolId,
}

pub type SignatureCache = FxHashMap<SiteKey, SigId>;

impl Importer<'_> {
    pub fn call(&mut self, instruction: &Instruction, callee: Operand, arguments: &[Operand]) -> Result<Flat> {
        let (result, params, _) = self.types.function(instruction.ty)?;
        let mut key = SiteKey::new(instruction);
        let target = match self.constants.find(callee).map(|constant| &constant.kind) {
            Some(&ConstantKind::Global(index)) => {
                let global = &self.imported.unit.globals[index as usize];
                match self.imported.bindings[index as usize] {
                    Binding::Intrinsic(intrinsic) if instruction.opcode != Opcode::CallBranch => {
                        let flat = self.intrinsic(intrinsic, &global.name, instruction, arguments)?;
                        if instruction.opcode == Opcode::Invoke
                            && intrinsic != Intrinsic::Statepoint(StatepointPart::Call)
                        {
                            self.finish_expanded_invoke(instruction);
                        }
                        return Ok(flat);
                    }
                    Binding::Symbol(symbol) | Binding::Called(symbol)
                        if global.ty == instruction.ty && matches!(global.kind, GlobalKind::Function(_)) =>
                    {
                        key.callee = self.ir.module[symbol].as_function().map_or(SigId::NONE, |found| found.signature);
                    }
                    _ => {}
                }
                match self.imported.bindings[index as usize] {
                    Binding::Called(symbol) => {
                        key.intrinsic = symbol;
                        self.ir.function.symbol_address(self.ir.module.ptr_type(), symbol, 0)
                    }
                    _ => self.scalar(callee)?,
                }
            }
            Some(ConstantKind::Asm(asm)) => {
                let (id, ptr) = (self.ir.module.asms.intern(asm), self.ir.module.ptr_type());
                self.ir.function.constant(Inst::new(Op::Asm, ptr, []).with_payload(id.0))
            }
            _ => self.scalar(callee)?,
        };
        let mut values = std::mem::take(&mut self.buffers.scratch);
        values.clear();
        values.push(target);
        for (position, &argument) in arguments.iter().enumerate() {
            match self.push_leaves(argument, &mut values)? {
                _ if position < params.len() => {}
                Flat::Scalar(value) => key.variadic.push((self.ir.ty(value), TypeId::NONE)),
                Flat::Aggregate(aggregate) if aggregate.ty != TypeId::NONE => {
                    key.variadic.push((Type::VOID, aggregate.ty))
                }
                _ => return Err(Error::unsupported("the result of `cmpxchg` as a variadic argument")),
            }
        }
        let mut signature = self.site_signature(key)?;
        if instruction.variant == Tail::Must as u8 {
            self.check_forwarding(signature)?;
        }
        if instruction.has_bundles {
            signature = self.add_bundles(signature, &mut values)?;
        }
        let ty = match self.types.as_scalar(result) {
            Some(ty) => ty,
            None => self.ir.module.signatures[signature].result_type(),
        };
        let op = match instruction.opcode {
            Opcode::Call => Op::Call,
            Opcode::Invoke => Op::Invoke,
            _ => Op::AsmGoto,
        };
        let call = self.ir.function.list_inst(op, ty, &values).with_payload(signature.0);
        let call = self.ir.add(call.with_aux(instruction.variant).with_flags(fast_math(instruction.flags)));
        self.buffers.scratch = values;
        if op == Op::Call { self.results(call, result) } else { self.finish_call_terminator(instruction, call) }
    }

    /// Between `tailcc` functions, a `tail` call just before the return of its results means what `musttail` does.
    pub fn bind_tail_call(&mut self, ret: Value) {
        let (module, f) = (self.ir.module, &mut *self.ir.function);
        let own = module.signature_of(f.symbol);
        if own.convention != Convention::Tail {
            return;
        }
        let mut earlier = std::iter::successors(f.previous(ret), |&value| f.previous(value));
        let last = earlier.find(|&value| f[value].op != Op::Extract);
        let Some(call) = last.filter(|&last| f[last].op == Op::Call && f[last].tail() == Tail::May) else { return };
        let callee = &module.signatures[f[call].signature()];
        let passing = |result: &Param| (result.ty, result.flags & (ParamFlags::SIGN_EXTEND | ParamFlags::ZERO_EXTEND));
        let is_plain = |signature: &Signature| {
            let special = ParamFlags::BY_VALUE | ParamFlags::RETURN_SLOT | ParamFlags::BUNDLED;
            (signature.convention, signature.site, signature.variadic_after) == (Convention::Tail, None, None)
                && !signature.params.iter().any(|param| param.flags.intersects(special))
        };
        if is_plain(own)
            && is_plain(callee)
            && callee.results.iter().map(passing).eq(own.results.iter().map(passing))
            && f.passes_on(ret, call)
        {
            f[call].aux = Tail::Must as u8;
        }
    }

    /// A variadic `musttail` call passes on whatever registers the caller's own parameters leave.
    fn check_forwarding(&self, call: SigId) -> Result<()> {
        let (call, caller) = (&self.ir.module.signatures[call], self.ir.module.signature_of(self.ir.function.symbol));
        let are_alike = || call.params.iter().map(|param| param.ty).eq(caller.params.iter().map(|param| param.ty));
        match call.variadic_after.is_none() || call.variadic_after == caller.variadic_after && are_alike() {
            true => Ok(()),
            false => Err(Error::new("a variadic `musttail` call must have its caller's parameters")),
        }
    }

    /// The value of type `ty` that a call or landing pad gives.
    pub fn results(&mut self, source: Value, ty: TypeId) -> Result<Flat> {
        match self.types.as_scalar(ty) {
            Some(Type::VOID) => Ok(Flat::Missing),
            Some(_) => Ok(Flat::Scalar(source)),
            None if self.ir.ty(source) != Type::TUPLE => self.build(ty, |_, _, _| source),
            None => {
                let mut positions = 0..;
                self.build(ty, |importer, ty, _| importer.ir.extract(source, positions.next().unwrap_or_default(), ty))
            }
        }
    }

    pub fn site_signature(&mut self, key: SiteKey) -> Result<SigId> {
        if let Some(&known) = self.buffers.signatures.get(&key) {
            return Ok(known);
        }
        let (unit, module) = (&self.imported.unit, self.ir.module);
        let mut signature = signature::signature(unit, key.ty, key.attributes, key.convention)?;
        let (_, params, is_variadic) = self.types.function(key.ty)?;
        if !is_variadic && !key.variadic.is_empty() {
            return Err(Error::new("a call has too many arguments"));
        }
        for (place, &(scalar, aggregate)) in (params.len() as u32 + 1..).zip(&key.variadic) {
            match aggregate.some() {
                Some(ty) => signature::add_leaves(unit, ty, key.attributes, place, &mut signature.params)?,
                None => {
                    signature.params.push(signature::with_attributes(unit, Param::from(scalar), key.attributes, place)?)
                }
            }
        }
        super::statepoints::apply_attributes(unit, key.attributes, true, &mut signature);
        if let Some(callee) = key.callee.some() {
            signature::inherit_passing(&mut signature, &module.signatures[callee]);
        }
        match key.intrinsic.some().map(|symbol| &module[symbol]) {
            None => signature::check_passing(&signature)?,
            Some(callee) if overloads::suits(callee.intrinsic().unwrap_or_default(), &signature) => {}
            Some(callee) => return Err(Error::new(format_args!("`{}` is called with the wrong types", callee.name))),
        }
        let id = module.signatures.intern(&signature);
        self.buffers.signatures.insert(key, id);
        Ok(id)
    }
}

impl SiteKey {
    #[inline]
    pub fn new(call: &Instruction) -> SiteKey {
        let (ty, attributes, convention) = (call.ty, call.attributes, call.convention);
        SiteKey {
            ty,
            attributes,
            convention,
            callee: SigId::NONE,
            variadic: SmallVec::new(),
            intrinsic: SymbolId::NONE,
        }
    }
}
