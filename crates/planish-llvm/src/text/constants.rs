//! Operands: constants of every kind, and references to locals and globals.

use planish_ir::{Error, InlineAsm, Kind as TypeKind, Result, Type};
use rustc_apfloat::{Float, FloatConvert, ieee};
use rustc_hash::FxBuildHasher;

use super::Parser;
use super::lexer::Kind;
use crate::syntax::{ABSENT, Constant, ConstantKind, Operand, Shape, TypeId};

const MAX_SHARED_WORDS: usize = 4096;
/// Converting a number takes more than linear time. The longest exact `fp128` has under 11,600 digits.
const MAX_DIGITS: usize = 16_384;

#[derive(Default)]
pub struct Tables {
    /// By type and bits.
    words: indexmap::IndexMap<(TypeId, u64), Operand, FxBuildHasher>,
}

/// The low `bits` bits of a decimal or hexadecimal integer, in little-endian order.
fn wide_integer(text: &str, bits: u32) -> Option<Vec<u8>> {
    let (digits, radix) =
        text.strip_prefix("u0x").or(text.strip_prefix("s0x")).map_or((text, 10), |digits| (digits, 16));
    let (digits, is_negative) = digits.strip_prefix('-').map_or((digits, false), |digits| (digits, true));
    let mut bytes = vec![0u8; bits.div_ceil(8) as usize];
    for digit in digits.chars() {
        let digit = digit.to_digit(radix)? as i32;
        let mut carry = if is_negative { -digit } else { digit };
        for byte in &mut bytes {
            carry += i32::from(*byte) * radix as i32;
            (*byte, carry) = (carry as u8, carry >> 8);
        }
    }
    // The sign of a signed hexadecimal number is its highest one.
    if text.starts_with('s')
        && let Some(top) = bytes.iter().rposition(|&byte| byte != 0)
    {
        bytes[top] |= u8::MAX << bytes[top].ilog2();
        bytes[top + 1..].fill(u8::MAX);
    }
    (!digits.is_empty()).then_some(bytes)
}

/// `+inf`, `-qnan`, `+snan(0x1)` and the like, as LLVM 23 has them.
fn special_float<F: Float>(text: &str) -> Option<F> {
    let (sign, rest) = text.split_at_checked(1).filter(|(sign, _)| matches!(*sign, "+" | "-"))?;
    let (name, digits) = rest.split_once("(0x").unwrap_or((rest, "0)"));
    let payload = u128::from_str_radix(digits.strip_suffix(')')?, 16).ok()?;
    let value = match name {
        "inf" => F::INFINITY,
        "qnan" | "nan" => F::qnan(Some(payload)),
        "snan" => F::snan(Some(payload)),
        _ => return None,
    };
    Some(if sign == "-" { -value } else { value })
}

fn float<F: Float>(text: &str) -> Option<u128>
where
    ieee::Double: FloatConvert<F>,
{
    if let Some(special) = special_float::<F>(text) {
        return Some(special.to_bits());
    }
    let Some(digits) = text.strip_prefix("0x").filter(|digits| !digits.contains(['p', 'P'])) else {
        let is_number = text.contains(['.', 'e', 'E', 'p', 'P']);
        return text.parse::<F>().ok().filter(|_| is_number).map(F::to_bits);
    };
    // These are the bits of a `double` with the same value. A conversion would quieten a NaN.
    let bits = u64::from_str_radix(digits, 16).ok()?;
    let converted: F = ieee::Double::from_bits(bits.into()).convert(&mut false).value;
    let is_signalling = f64::from_bits(bits).is_nan() && bits >> 51 & 1 == 0;
    Some(converted.to_bits() & !(u128::from(is_signalling) << (F::PRECISION - 2)))
}

fn float_bits(text: &str, ty: Type) -> Option<u128> {
    let exact = |prefix: &str| u128::from_str_radix(text.strip_prefix(prefix)?, 16).ok();
    exact("f0x").or_else(|| match ty.kind() {
        TypeKind::F16 => exact("0xH").or_else(|| float::<ieee::Half>(text)),
        TypeKind::BF16 => exact("0xR").or_else(|| float::<ieee::BFloat>(text)),
        TypeKind::F32 => float::<ieee::Single>(text),
        TypeKind::F64 => float::<ieee::Double>(text),
        TypeKind::F80 => exact("0xK").or_else(|| float::<ieee::X87DoubleExtended>(text)),
        _ => exact("0xL").map(|halves| halves.rotate_left(64)).or_else(|| float::<ieee::Quad>(text)),
    })
}

impl Parser<'_> {
    pub(super) fn add_constant(&mut self, ty: TypeId, kind: ConstantKind) -> Operand {
        self.unit.constants.push(Constant { ty, kind });
        Operand::constant(self.unit.constants.len() as u32 - 1)
    }

    pub(super) fn word_constant(&mut self, ty: TypeId, word: u64) -> Operand {
        if let Some(&known) = self.constants.words.get(&(ty, word)) {
            return known;
        }
        // Sharing only saves space, and a larger table would cost a cache miss for each number of a long array.
        if self.constants.words.len() >= MAX_SHARED_WORDS && !self.function.is_open {
            self.constants.words.clear();
        }
        self.unit.constants.push(Constant { ty, kind: ConstantKind::Word(word) });
        *self.constants.words.entry((ty, word)).or_insert(Operand::constant(self.unit.constants.len() as u32 - 1))
    }

    pub(super) fn typed_operand(&mut self) -> Result<(TypeId, Operand)> {
        let ty = self.ty()?;
        Ok((ty, self.operand(ty)?))
    }

    pub(super) fn operand(&mut self, ty: TypeId) -> Result<Operand> {
        match self.token.kind {
            Kind::Named(b'%') if self.function.is_open => self.local(ty),
            _ if matches!(self.unit.types[ty].shape, Shape::Metadata) => self.node().map(Operand::node),
            _ => self.constant(ty),
        }
    }

    pub(super) fn typed_constant(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    fn not_of_type(&self, ty: TypeId) -> Error {
        self.expected(format_args!("a value of type `{}`", self.unit.types.describe(ty)))
    }

    pub(super) fn constant(&mut self, ty: TypeId) -> Result<Operand> {
        let scalar = self.unit.types.as_scalar(ty).unwrap_or(Type::VOID);
        let word = self.word();
        let is_number = word.starts_with(|first: char| first.is_ascii_digit() || first == '-' || first == '+')
            || word.get(1..3) == Some("0x");
        let operand = match word {
            _ if self.token.kind == Kind::Named(b'@') && scalar.is_pointer() => self.global_reference(),
            _ if is_number && matches!(self.unit.types[ty].shape, Shape::Unsupported(_)) => {
                self.add_constant(ty, ConstantKind::Zero)
            }
            _ if is_number && word.len() > MAX_DIGITS => {
                return Err(Error::unsupported(format_args!("a number of more than {MAX_DIGITS} digits")));
            }
            "+nan" | "-nan" | "+snan" | "-snan" => {
                let (_, (), payload) = (self.advance(), self.expect("(")?, self.advance());
                let nan = self.number_constant(&format!("{word}({})", payload.text), ty, scalar);
                nan.filter(|_| self.word() == ")")
                    .ok_or_else(|| self.error_at(payload, "expected the payload of a NaN"))?
            }
            _ if is_number => self.number_constant(word, ty, scalar).ok_or_else(|| self.not_of_type(ty))?,
            "true" | "false" if scalar == Type::I1 => self.word_constant(ty, u64::from(word == "true")),
            "null" if scalar.is_pointer() => self.word_constant(ty, 0),
            "null" if matches!(self.unit.types[ty].shape, Shape::Unsupported(_)) => {
                self.add_constant(ty, ConstantKind::Zero)
            }
            "zeroinitializer" | "none" => self.add_constant(ty, ConstantKind::Zero),
            "undef" => self.add_constant(ty, ConstantKind::Undef),
            "poison" => self.add_constant(ty, ConstantKind::Poison),
            _ => {
                let kind = self.nested(|parser| parser.compound_constant(ty, scalar))?;
                return Ok(self.add_constant(ty, kind));
            }
        };
        self.advance();
        Ok(operand)
    }

    fn number_constant(&mut self, text: &str, ty: TypeId, scalar: Type) -> Option<Operand> {
        let bytes = match text.parse::<i64>() {
            Ok(number) if scalar.is_int() && scalar.fits_word() => return Some(self.word_constant(ty, number as u64)),
            _ if scalar.is_int() => wide_integer(text, scalar.bits().max(64))?,
            _ if scalar.is_float() => float_bits(text, scalar)?.to_le_bytes().into(),
            _ => return None,
        };
        Some(match scalar.fits_word() {
            true => self.word_constant(ty, u64::from_le_bytes(*bytes.first_chunk()?)),
            false => self.add_constant(ty, ConstantKind::Wide(bytes.into())),
        })
    }

    fn compound_constant(&mut self, ty: TypeId, scalar: Type) -> Result<ConstantKind> {
        let token = self.token;
        let types = &self.unit.types;
        Ok(match (self.word(), &types[ty].shape) {
            (_, &Shape::Array(element, count))
                if token.kind == Kind::Bytes && types.as_scalar(element) == Some(Type::I8) =>
            {
                let bytes = self.advance().bytes();
                if bytes.len() as u64 != count {
                    return Err(self.error_at(token, format_args!("the string has {} bytes, not {count}", bytes.len())));
                }
                ConstantKind::Data(bytes.into())
            }
            ("[", Shape::Array(..)) => self.members(ty, "]")?,
            ("{", Shape::Struct { packed: false, .. }) => self.members(ty, "}")?,
            ("<", Shape::Struct { packed: true, .. }) if self.peek().text == "{" => {
                self.advance();
                let members = self.members(ty, "}")?;
                self.expect(">").map(|()| members)?
            }
            ("<", _) if scalar.is_vector() => self.members(ty, ">")?,
            ("splat", _) if scalar.is_vector() => {
                self.advance();
                let lane_type = self.unit.types.intern(Shape::Scalar(scalar.lane()))?;
                let lane = self.parenthesized(|parser| parser.member(lane_type))?;
                ConstantKind::Aggregate(vec![lane; scalar.lanes() as usize].into())
            }
            ("dso_local_equivalent" | "no_cfi", _) => {
                self.advance();
                ConstantKind::Same(self.constant(ty)?)
            }
            ("blockaddress", _) if scalar.is_pointer() => {
                self.advance();
                self.expect("(")?;
                let function = self.constant(ty)?;
                self.expect(",")?;
                let label = self.take(Kind::Named(b'%'), "a label")?;
                self.globals.block_addresses.push((self.unit.constants.len(), label));
                self.expect(")").map(|()| ConstantKind::BlockAddress { function, block: ABSENT })?
            }
            ("asm", _) if scalar.is_pointer() => ConstantKind::Asm(Box::new(self.inline_asm()?)),
            ("ptrauth", _) => return Err(Error::unsupported("a signed pointer")),
            (_, Shape::Unsupported(name)) => return Err(Error::unsupported(name)),
            _ => match self.constant_expression()? {
                Some(expression) => ConstantKind::Expression(Box::new(expression)),
                None => return Err(self.not_of_type(ty)),
            },
        })
    }

    fn member(&mut self, expected: TypeId) -> Result<Operand> {
        let token = self.token;
        if self.ty()? != expected {
            return Err(
                self.error_at(token, format_args!("expected the type `{}`", self.unit.types.describe(expected)))
            );
        }
        self.constant(expected)
    }

    fn members(&mut self, ty: TypeId, close: &str) -> Result<ConstantKind> {
        let (open, mut members) = (self.advance(), Vec::new());
        let (lane, count) = match self.unit.types.as_scalar(ty) {
            Some(vector) => (Some(self.unit.types.intern(Shape::Scalar(vector.lane()))?), vector.lanes().into()),
            None => (None, self.unit.types.member_count(ty)),
        };
        self.list(close, |parser| {
            let member = || parser.unit.types.member(ty, members.len() as u64).map(|member| member.0);
            members.push(parser.member(lane.map_or_else(member, Ok)?)?);
            Ok(())
        })?;
        if members.len() as u64 != count {
            return Err(self.error_at(open, format_args!("the constant has {} members, not {count}", members.len())));
        }
        Ok(ConstantKind::Aggregate(members.into()))
    }

    fn inline_asm(&mut self) -> Result<InlineAsm> {
        self.advance();
        let [has_side_effects, aligns_stack, intel_dialect, can_unwind] =
            ["sideeffect", "alignstack", "inteldialect", "unwind"].map(|mark| self.eat(mark));
        let (template, (), constraints) = (self.assembly()?.into(), self.expect(",")?, self.string()?.into());
        Ok(InlineAsm { template, constraints, has_side_effects, aligns_stack, intel_dialect, can_unwind })
    }
}
