//! What constants are worth before the program runs: numbers, addresses, and the bytes of initializers.

use planish_ir::{DataAddress, Error, Initializer, Place, Result, SymbolId, Type};

use super::Imported;
use super::operations::{binary, cast};
use crate::syntax::{Constant, ConstantKind, GlobalKind, MAX_NESTING, Opcode, Operand, Shape, TypeId};

/// The constants of a module, and perhaps of one of its functions.
#[derive(Clone, Copy)]
pub struct Constants<'a> {
    pub imported: &'a Imported,
    pub local: &'a [Constant],
    pub first_local: u32,
}

/// `target + addend - base`.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub target: Option<Place>,
    pub base: Option<Place>,
    pub addend: i64,
}

impl Sum {
    fn number(addend: i64) -> Sum {
        Sum { addend, ..Sum::default() }
    }

    pub fn as_number(self) -> Option<i64> {
        self.target.or(self.base).is_none().then_some(self.addend)
    }

    fn plus(self, other: Sum) -> Option<Sum> {
        let at_most_one = |a: Option<Place>, b| if a.and(b).is_some() { None } else { Some(a.or(b)) };
        let (target, base) = (at_most_one(self.target, other.target)?, at_most_one(self.base, other.base)?);
        let addend = self.addend.wrapping_add(other.addend);
        Some(if target == base { Sum::number(addend) } else { Sum { target, base, addend } })
    }

    fn negated(self) -> Sum {
        Sum { target: self.base, base: self.target, addend: self.addend.wrapping_neg() }
    }
}

/// Copies `bits` bits from the start of `source`, which continues with zeros, to bit `at` of the zeroed `bytes`.
pub fn write_bits(bytes: &mut [u8], at: u32, source: &[u8], bits: u32) {
    if (at | bits).is_multiple_of(8) {
        let len = source.len().min(bits as usize / 8);
        bytes[at as usize / 8..][..len].copy_from_slice(&source[..len]);
        return;
    }
    for bit in 0..bits.min(source.len() as u32 * 8) {
        bytes[(at + bit) as usize / 8] |= (source[bit as usize / 8] >> (bit % 8) & 1) << ((at + bit) % 8);
    }
}

impl<'a> Constants<'a> {
    #[inline]
    pub fn find(self, operand: Operand) -> Option<&'a Constant> {
        let of_module = self.imported.unit.constants.get(operand.0 as usize);
        of_module.or_else(|| self.local.get(operand.local_index().wrapping_sub(self.first_local as usize)))
    }

    pub fn get(self, operand: Operand) -> Result<&'a Constant> {
        self.find(operand).ok_or_else(|| Error::new("expected a constant"))
    }

    /// The zero-extended bits of a literal scalar that fits in a word.
    #[inline]
    pub fn word(self, operand: Operand) -> Option<u64> {
        self.literal(operand).map(|(_, word)| word)
    }

    #[inline]
    pub fn literal(self, operand: Operand) -> Option<(Type, u64)> {
        let constant = self.find(operand)?;
        let ty = self.imported.unit.types.as_scalar(constant.ty).filter(|ty| ty.fits_word() && ty.bits() > 0)?;
        match constant.kind {
            ConstantKind::Zero => Some((ty, 0)),
            ConstantKind::Word(word) => Some((ty, word & ty.mask())),
            _ => None,
        }
    }

    /// Text makes a new constant each time that it spells one, unless that is a word or a symbol.
    pub fn may_be_same(self, one: Operand, other: Operand) -> bool {
        let summary = |operand| self.find(operand).map(|_| (self.word(operand), self.global(operand)));
        one == other || summary(one).is_some_and(|first| Some(first) == summary(other))
    }

    #[inline]
    pub fn global(self, operand: Operand) -> Option<u32> {
        match self.find(operand)?.kind {
            ConstantKind::Global(global) => Some(global),
            _ => None,
        }
    }

    /// The global and the block of a block's address.
    pub fn label(self, constant: &Constant) -> Option<(u32, u32)> {
        match constant.kind {
            ConstantKind::BlockAddress { function, block } => Some((self.global(function)?, block)),
            _ => None,
        }
    }

    /// `None` for null.
    pub fn symbol(self, operand: Operand) -> Result<Option<SymbolId>> {
        match self.evaluate(operand) {
            Some(Sum { target: Some(Place::Symbol(symbol)), base: None, addend: 0 }) => Ok(Some(symbol)),
            Some(sum) if sum.as_number() == Some(0) => Ok(None),
            _ => Err(self.not_static(operand)),
        }
    }

    /// The symbol that is not an alias, and the offset from it, which an alias stands for.
    pub fn aliasee(self, mut operand: Operand) -> Result<(SymbolId, i64)> {
        let mut offset = 0i64;
        for _ in 0..MAX_NESTING {
            let Some(Sum { target: Some(Place::Symbol(symbol)), base: None, addend }) = self.evaluate(operand) else {
                return Err(self.not_static(operand));
            };
            offset = offset.wrapping_add(addend);
            let symbol = self.imported.own_definition(symbol)?;
            let (_, global) =
                self.imported.definition_of(symbol).ok_or_else(|| Error::new("its target is only declared"))?;
            match global.kind {
                GlobalKind::Alias(next) => operand = next,
                _ => return Ok((symbol, offset)),
            }
        }
        Err(Error::new(format_args!("aliases form a cycle, or a chain of more than {MAX_NESTING}")))
    }

    fn not_static(self, operand: Operand) -> Error {
        match self.find(operand).map(|constant| &constant.kind) {
            Some(ConstantKind::Unsupported(name)) => Error::unsupported(name),
            Some(&ConstantKind::Global(global)) if let Err(error) = self.imported.symbol(global) => error,
            _ => Error::unsupported("a constant that is not a number, an address or a difference of addresses"),
        }
    }

    /// The value of a scalar of at most 64 bits, if the linker can compute it. A number is sign-extended.
    pub fn evaluate(self, operand: Operand) -> Option<Sum> {
        self.evaluate_within(operand, &mut { MAX_NESTING })
    }

    fn evaluate_within(self, operand: Operand, fuel: &mut u32) -> Option<Sum> {
        *fuel = fuel.checked_sub(1)?;
        let (constant, types) = (self.find(operand)?, &self.imported.unit.types);
        let ty = types.as_scalar(constant.ty).filter(|ty| ty.fits_word() && ty.bits() > 0)?;
        let place = |place| Sum { target: Some(place), ..Sum::default() };
        let sum = match &constant.kind {
            ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison => Sum::default(),
            ConstantKind::Word(word) => Sum::number(*word as i64),
            ConstantKind::Global(global) => place(Place::Symbol(self.imported.symbol(*global).ok()?)),
            ConstantKind::Same(other) => self.evaluate_within(*other, fuel)?,
            ConstantKind::BlockAddress { function, block } => {
                let symbol = self.imported.symbol(self.global(*function)?).ok()?;
                self.imported.definition(symbol).ok()?;
                place(Place::Label(symbol, *block))
            }
            ConstantKind::Expression(expression) => {
                let (instruction, operands) = &**expression;
                let mut part = |index: usize| self.evaluate_within(*operands.get(index)?, fuel);
                match (instruction.opcode, instruction.variant) {
                    (Opcode::Binary, binary::ADD) => part(0)?.plus(part(1)?)?,
                    (Opcode::Binary, binary::SUB) => part(0)?.plus(part(1)?.negated())?,
                    (Opcode::Binary, binary::MUL) => {
                        Sum::number(part(0)?.as_number()?.wrapping_mul(part(1)?.as_number()?))
                    }
                    (Opcode::Binary, binary::XOR) => Sum::number(part(0)?.as_number()? ^ part(1)?.as_number()?),
                    (Opcode::Cast, cast::TRUNC | cast::ZEXT | cast::PTR_TO_INT..) => {
                        let (value, from) = (part(0)?, types.as_scalar(self.find(operands[0])?.ty)?);
                        match value.as_number() {
                            Some(number) => Sum::number(number & from.mask() as i64),
                            None => (ty.bits() <= from.bits()).then_some(value)?,
                        }
                    }
                    (Opcode::ElementPointer, _) => {
                        let (mut offset, mut current) = (0i64, instruction.ty);
                        for position in 1..operands.len() {
                            let (index, start);
                            index = part(position)?.as_number()?;
                            (current, start) = match types[current].shape {
                                _ if position == 1 => (current, index.wrapping_mul(types[current].size as i64)),
                                Shape::Array(element, _) => (element, index.wrapping_mul(types[element].size as i64)),
                                Shape::Scalar(ty) if ty.is_vector() => {
                                    (current, index.wrapping_mul(ty.lane().bytes().into()))
                                }
                                _ => types.member(current, index as u64).map(|field| (field.0, field.1 as i64)).ok()?,
                            };
                            offset = offset.wrapping_add(start);
                        }
                        part(0)?.plus(Sum::number(offset))?
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(sum.as_number().map_or(sum, |number| Sum::number(ty.sign_extend(number as u64))))
    }

    /// The bytes of a scalar or vector that holds no address. An undefined lane repeats the first defined one.
    pub fn bytes(self, constant: &Constant, ty: Type) -> Option<Vec<u8>> {
        let mut bytes = vec![0; ty.bytes() as usize];
        let mut fill = |source: &[u8]| {
            (0..ty.lanes()).for_each(|lane| write_bits(&mut bytes, lane * ty.bits(), source, ty.bits()));
        };
        match &constant.kind {
            ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison => {}
            ConstantKind::Word(word) => fill(&word.to_le_bytes()),
            ConstantKind::Wide(source) => fill(source),
            ConstantKind::Data(source) => write_bits(&mut bytes, 0, source, ty.total_bits()),
            ConstantKind::Aggregate(lanes) if lanes.len() == ty.lanes() as usize => {
                let first = lanes.iter().find(|&&lane| !self.is_undefined(lane)).unwrap_or(&lanes[0]);
                for (index, lane) in (0..).zip(lanes) {
                    let lane = *if self.is_undefined(*lane) { first } else { lane };
                    match &self.find(lane)?.kind {
                        ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison => {}
                        ConstantKind::Wide(source) => write_bits(&mut bytes, index * ty.bits(), source, ty.bits()),
                        _ => {
                            let number = self.evaluate(lane)?.as_number()?;
                            write_bits(&mut bytes, index * ty.bits(), &number.to_le_bytes(), ty.bits());
                        }
                    }
                }
            }
            _ => return None,
        }
        Some(bytes)
    }

    pub fn is_undefined(self, operand: Operand) -> bool {
        self.find(operand).is_some_and(|constant| matches!(constant.kind, ConstantKind::Undef | ConstantKind::Poison))
    }

    pub fn initializer(self, contents: Operand, ty: TypeId) -> Result<Initializer> {
        let types = &self.imported.unit.types;
        let mut initializer = Initializer::default();
        let mut pending = vec![(contents, ty, 0)];
        while let Some((operand, ty, offset)) = pending.pop() {
            let constant = self.get(operand)?;
            if constant.ty != ty {
                return Err(Error::new(format_args!("expected a constant of type `{}`", types.describe(ty))));
            }
            let mut write = |bytes: &[u8]| {
                let len = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
                if len > 0 {
                    initializer.bytes.resize(offset as usize, 0);
                    initializer.bytes.extend_from_slice(&bytes[..len]);
                }
            };
            match (&constant.kind, types.as_scalar(ty)) {
                (ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison, _) => {}
                _ if types[ty].size == 0 => {}
                (ConstantKind::Data(bytes), None) if bytes.len() as u64 == types[ty].size => write(bytes),
                (ConstantKind::Aggregate(members), None) => {
                    for (index, &member) in members.iter().enumerate().rev() {
                        let (ty, start, _) = types.member(ty, index as u64)?;
                        pending.push((member, ty, offset + start));
                    }
                }
                (_, Some(scalar)) if scalar.fits_word() => match self.evaluate(operand) {
                    Some(sum) if let Some(number) = sum.as_number() => {
                        write(&(number as u64 & scalar.mask()).to_le_bytes());
                    }
                    Some(Sum { target: Some(target), base, addend }) if matches!(scalar.bits(), 8 | 16 | 32 | 64) => {
                        let size = scalar.bytes() as u8;
                        initializer.addresses.push(DataAddress { offset, size, target, addend, base });
                    }
                    _ => return Err(self.not_static(operand)),
                },
                (_, Some(scalar)) if let Some(bytes) = self.bytes(constant, scalar) => write(&bytes),
                (ConstantKind::Aggregate(lanes), Some(vector)) if lanes.len() == vector.lanes() as usize => {
                    for (index, &lane) in lanes.iter().enumerate().rev() {
                        let ty = self.get(lane)?.ty;
                        if types.as_scalar(ty) != Some(vector.lane()) || !vector.is_vector() || vector.bits() % 8 != 0 {
                            return Err(self.not_static(operand));
                        }
                        pending.push((lane, ty, offset + index as u64 * u64::from(vector.lane().bytes())));
                    }
                }
                _ => return Err(self.not_static(operand)),
            }
        }
        Ok(initializer)
    }

    /// The width of the elements, if the contents are a string whose only zero ends it.
    pub fn string_unit(self, ty: TypeId, contents: &Initializer) -> Option<u8> {
        let types = &self.imported.unit.types;
        let Shape::Array(element, count) = types[ty].shape else { return None };
        let unit = types.as_scalar(element).filter(|ty| matches!(*ty, Type::I8 | Type::I16 | Type::I32))?.bytes();
        let mut characters = contents.bytes.chunks(unit as usize);
        let is_string = characters.len() as u64 + 1 == count && characters.all(|bytes| bytes.iter().any(|&b| b != 0));
        (is_string && contents.addresses.is_empty()).then_some(unit as u8)
    }
}
