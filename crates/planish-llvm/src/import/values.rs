//! What LLVM's values have become: an aggregate is a list of scalars, and a constant is created at its first use.

use std::ops::Range;

use planish_ir::{Align, Error, Inst, Op, Place, Result, Type, Value};

use super::body::Importer;
use super::constants::{Sum, write_bits};
use crate::syntax::{Constant, ConstantKind, MAX_LEAVES, MAX_NESTING, Operand, TypeId};

#[derive(Clone, Copy, Default)]
pub enum Flat {
    /// Not defined yet, or void.
    #[default]
    Missing,
    Scalar(Value),
    Aggregate(Aggregate),
    /// The leaves are slots that hold the scalars. An `asm goto` defines its results on each of several edges.
    InSlots(Aggregate),
}

#[derive(Clone, Copy)]
pub struct Aggregate {
    /// `TypeId::NONE` for a struct of scalars whose type the instruction does not name.
    pub ty: TypeId,
    pub start: u32,
    pub len: u32,
}

impl Aggregate {
    pub fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

#[derive(Clone, Copy, Default)]
pub struct Cached {
    generation: u32,
    value: Value,
}

impl Importer<'_> {
    #[inline(always)]
    pub fn define(&mut self, local: u32, flat: Flat) -> Result<()> {
        self.buffers.locals[local as usize] = flat;
        match self.body.stated_types.get(local as usize) {
            Some(&stated) if stated != TypeId::NONE => self.expect_type(flat, stated),
            _ => Ok(()),
        }
    }

    pub fn expect_type(&self, flat: Flat, expected: TypeId) -> Result<()> {
        let found = match flat {
            Flat::Scalar(value) if Some(self.ir.ty(value)) == self.types.as_scalar(expected) => return Ok(()),
            Flat::Scalar(value) => self.ir.ty(value).to_string(),
            Flat::Aggregate(Aggregate { ty, len, .. }) | Flat::InSlots(Aggregate { ty, len, .. }) => match ty.some() {
                _ if ty == expected => return Ok(()),
                None if self.types[expected].leaves == len => return Ok(()),
                None => "{ ... }".to_owned(),
                Some(ty) => self.types.describe(ty),
            },
            Flat::Missing => "void".to_owned(),
        };
        let expected = self.types.describe(expected);
        Err(Error::new(format_args!("a value of type `{found}` is used as `{expected}`")))
    }

    #[inline(always)]
    pub fn scalar(&mut self, operand: Operand) -> Result<Value> {
        match self.buffers.locals.get(operand.local_index()) {
            Some(&Flat::Scalar(value)) => Ok(value),
            _ => self.other_scalar(operand),
        }
    }

    fn other_scalar(&mut self, operand: Operand) -> Result<Value> {
        match self.flat(operand)? {
            Flat::Scalar(value) => Ok(value),
            _ => Err(Error::new("expected a scalar or vector, found an aggregate")),
        }
    }

    /// Gives a scalar or an aggregate.
    #[inline]
    pub fn flat(&mut self, operand: Operand) -> Result<Flat> {
        match self.buffers.locals.get(operand.local_index()) {
            Some(&flat @ (Flat::Scalar(_) | Flat::Aggregate(_))) => Ok(flat),
            Some(&Flat::InSlots(slots)) => {
                let mut next = slots.range();
                self.build(slots.ty, |importer, ty, _| {
                    let slot = importer.buffers.leaves[next.next().unwrap_or_default()];
                    importer.ir.load(ty, slot, Align::ONE)
                })
            }
            _ => match self.buffers.module_constants.get(operand.0 as usize) {
                Some(cached) if cached.generation == self.buffers.generation => Ok(Flat::Scalar(cached.value)),
                _ => self.first_use(operand),
            },
        }
    }

    fn first_use(&mut self, operand: Operand) -> Result<Flat> {
        let constant = self.constants.find(operand);
        let constant = constant.ok_or_else(|| Error::new("a value is used where its definition does not dominate"))?;
        let flat = self.constant(operand, constant)?;
        if let Flat::Scalar(value) = flat
            && self.ir.function[value].op.is_floating()
        {
            match self.buffers.module_constants.get_mut(operand.0 as usize) {
                Some(cached) => *cached = Cached { generation: self.buffers.generation, value },
                None => self.buffers.locals[operand.local_index()] = flat,
            }
        }
        Ok(flat)
    }

    /// Appends the scalars of an operand to `values`.
    #[inline]
    pub fn push_leaves(&mut self, operand: Operand, values: &mut Vec<Value>) -> Result<Flat> {
        let flat = self.flat(operand)?;
        values.extend_from_slice(self.leaves(&flat));
        Ok(flat)
    }

    #[inline]
    pub fn leaves<'s>(&'s self, flat: &'s Flat) -> &'s [Value] {
        match flat {
            Flat::Scalar(value) => std::slice::from_ref(value),
            Flat::Aggregate(aggregate) => &self.buffers.leaves[aggregate.range()],
            Flat::Missing | Flat::InSlots(_) => &[],
        }
    }

    pub fn aggregate(&mut self, ty: TypeId, values: &[Value]) -> Flat {
        let start = self.buffers.leaves.len() as u32;
        self.buffers.leaves.extend_from_slice(values);
        Flat::Aggregate(Aggregate { ty, start, len: values.len() as u32 })
    }

    /// A value of type `ty`, each of whose scalars `make` creates from its type and its offset in memory.
    #[inline(always)]
    pub fn build(&mut self, ty: TypeId, mut make: impl FnMut(&mut Self, Type, u64) -> Value) -> Result<Flat> {
        match self.types.as_scalar(ty) {
            Some(Type::VOID) => Err(Error::new("a value cannot have the type `void`")),
            Some(scalar) => Ok(Flat::Scalar(make(self, scalar, 0))),
            None => self.build_aggregate(ty, &mut make),
        }
    }

    fn build_aggregate(&mut self, ty: TypeId, make: &mut dyn FnMut(&mut Self, Type, u64) -> Value) -> Result<Flat> {
        let start = self.buffers.leaves.len() as u32;
        for (scalar, offset) in self.types.leaves(ty)? {
            let value = make(self, scalar, offset);
            self.buffers.leaves.push(value);
        }
        Ok(Flat::Aggregate(Aggregate { ty, start, len: self.buffers.leaves.len() as u32 - start }))
    }

    /// Creates a constant, with instructions at the current position if it needs any.
    fn constant(&mut self, operand: Operand, constant: &Constant) -> Result<Flat> {
        let function = &mut *self.ir.function;
        Ok(Flat::Scalar(match (&constant.kind, self.types.as_scalar(constant.ty)) {
            (ConstantKind::Word(word), Some(ty)) if ty.fits_word() && ty.bits() > 0 => {
                function.word_constant(ty, *word)
            }
            (ConstantKind::Zero, _) => return self.build(constant.ty, |importer, ty, _| importer.ir.int(ty, 0)),
            (ConstantKind::Undef, _) => {
                return self.build(constant.ty, |importer, ty, _| importer.ir.function.undef(ty));
            }
            (ConstantKind::Poison, _) => {
                return self.build(constant.ty, |importer, ty, _| importer.ir.function.poison(ty));
            }
            (ConstantKind::Global(global), _) => self.address(Place::Symbol(self.imported.symbol(*global)?), 0),
            (ConstantKind::Unsupported(name), _) => return Err(Error::unsupported(name)),
            (_, Some(ty)) if ty.bits() == 0 => return Err(Error::new("a constant has a type without values")),
            (_, Some(ty)) => match self.constants.evaluate(operand) {
                Some(sum) if let Some(number) = sum.as_number() => function.word_constant(ty, number as u64),
                Some(Sum { target: Some(place), base: None, addend }) if ty == self.ir.module.ptr_type() => {
                    self.address(place, addend)
                }
                _ if let Some(bytes) = self.constants.bytes(constant, ty) => self.ir.constant_from_bytes(ty, &bytes),
                _ => return self.nested_constant(constant),
            },
            (ConstantKind::Data(data), None) => {
                return self.build(constant.ty, |importer, ty, offset| {
                    let mut bytes = vec![0; ty.bytes() as usize];
                    write_bits(&mut bytes, 0, data.get(offset as usize..).unwrap_or_default(), ty.total_bits());
                    importer.ir.constant_from_bytes(ty, &bytes)
                });
            }
            (_, None) => return self.nested_constant(constant),
        }))
    }

    fn address(&mut self, place: Place, offset: i64) -> Value {
        let ptr = self.ir.module.ptr_type();
        let base = match place {
            Place::Symbol(symbol) if self.ir.module[symbol].thread_local.is_none() => {
                return self.ir.function.symbol_address(ptr, symbol, offset);
            }
            Place::Symbol(symbol) => {
                let variable = self.ir.function.symbol_address(ptr, symbol, 0);
                self.ir.op(Op::ThreadAddress, [variable])
            }
            Place::Label(symbol, label) => {
                let address = Inst::new(Op::BlockAddress, ptr, []).with_word(label.into()).with_payload(symbol.0);
                self.ir.function.constant(address)
            }
        };
        self.ir.offset(base, offset)
    }

    /// A constant that is made of others. Shared parts are expanded again, so their number is limited as a whole.
    fn nested_constant(&mut self, constant: &Constant) -> Result<Flat> {
        self.depth += 1;
        self.parts = if self.depth == 1 { 0 } else { self.parts + 1 };
        if self.depth > MAX_NESTING || self.parts > 4 * MAX_LEAVES {
            return Err(Error::unsupported("a constant that is nested so deeply"));
        }
        let flat = match (&constant.kind, self.types.as_scalar(constant.ty)) {
            (ConstantKind::Same(other), _) => self.flat(*other)?,
            (ConstantKind::Expression(expression), _) => self.compute(&expression.0, &expression.1)?,
            (ConstantKind::Aggregate(lanes), Some(ty)) => {
                let mut vector = self.ir.function.poison(ty);
                for (index, &lane) in (0..).zip(lanes) {
                    let (lane, index) = (self.scalar(lane)?, self.ir.int(Type::I32, index));
                    vector = self.ir.op(Op::InsertLane, [vector, lane, index]);
                }
                Flat::Scalar(vector)
            }
            (ConstantKind::Aggregate(members), None) => {
                let (expected, mut values) = (self.types.leaves(constant.ty)?.len(), Vec::new());
                members.iter().try_for_each(|&member| self.push_leaves(member, &mut values).map(drop))?;
                if values.len() != expected {
                    return Err(Error::new("a constant does not have the members of its type"));
                }
                self.aggregate(constant.ty, &values)
            }
            (ConstantKind::Asm(_), _) => return Err(Error::new("inline assembly can only be called")),
            _ => {
                return Err(self.types.scalar(constant.ty).err().unwrap_or_else(|| Error::new("a malformed constant")));
            }
        };
        self.depth -= 1;
        Ok(flat)
    }
}
