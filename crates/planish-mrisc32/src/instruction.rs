//! The instructions: one table, from which they are encoded, decoded and spelled.

use std::fmt;

use planish_codegen::Reg;

pub const Z: Reg = Reg(0);
pub const FP: Reg = Reg(28);
pub const SP: Reg = Reg(29);
pub const LR: Reg = Reg(30);
/// As the base of a jump. Elsewhere it is the vector length.
pub const PC: Reg = Reg(31);

/// How an instruction's operands are encoded and written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A base, and a scaled index or a 15-bit offset.
    Memory,
    /// Two registers, and a third or a 14-bit immediate that is at the low or the high end of the word.
    Binary,
    /// Three registers.
    Registers,
    /// Two registers. The code's upper byte is the function field.
    Unary,
    /// A register and 21 bits.
    Long,
    /// A register and 18 bits.
    Branch,
}

macro_rules! instructions {
    ($($form:ident { $($op:ident $name:literal $code:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op { $($($op,)*)* }

        const TABLE: &[(Op, &str, Form, u16)] = &[$($((Op::$op, $name, Form::$form, $code),)*)*];
    };
}

instructions! {
    Memory {
        Ldb "ldb" 1, Ldh "ldh" 2, Ldw "ldw" 3, Ldub "ldub" 5, Lduh "lduh" 6, Ldea "ldea" 7,
        Stb "stb" 9, Sth "sth" 10, Stw "stw" 11,
    }
    Binary {
        And "and" 16, Or "or" 17, Xor "xor" 18, Ebf "ebf" 19, Ebfu "ebfu" 20, Mkbf "mkbf" 21,
        Add "add" 22, Sub "sub" 23, Min "min" 24, Max "max" 25, Minu "minu" 26, Maxu "maxu" 27,
        Seq "seq" 28, Sne "sne" 29, Slt "slt" 30, Sltu "sltu" 31, Sle "sle" 32, Sleu "sleu" 33,
        Shuf "shuf" 34, Mul "mul" 39, Div "div" 40, Divu "divu" 41, Rem "rem" 42, Remu "remu" 43,
        Madd "madd" 44, Sel "sel" 46, Ibf "ibf" 47,
    }
    Registers {
        Mulhi "mulhi" 48, Mulhiu "mulhiu" 49, Adds "adds" 96, Addsu "addsu" 97, Subs "subs" 102, Subsu "subsu" 103,
        Fmin "fmin" 64, Fmax "fmax" 65, Fseq "fseq" 66, Fsne "fsne" 67, Fslt "fslt" 68, Fsle "fsle" 69,
        Fsunord "fsunord" 70, Fsord "fsord" 71, Itof "itof" 72, Utof "utof" 73, Ftoi "ftoi" 74, Ftou "ftou" 75,
        Ftoir "ftoir" 76, Ftour "ftour" 77, Fadd "fadd" 80, Fsub "fsub" 81, Fmul "fmul" 82, Fdiv "fdiv" 83,
    }
    Unary { Rev "rev" 0x007c, Clz "clz" 0x017c, Popcnt "popcnt" 0x027c, Sync "sync" 0x017e, }
    Long { J "j" 0, Jl "jl" 1, Ldwpc "ldwpc" 2, Stwpc "stwpc" 3, Addpc "addpc" 4, Addpchi "addpchi" 5, Ldi "ldi" 6, }
    Branch { Bz "bz" 0, Bnz "bnz" 1, Bs "bs" 2, Bns "bns" 3, Blt "blt" 4, Bge "bge" 5, Ble "ble" 6, Bgt "bgt" 7, }
}

/// The major opcodes of the first long form, and of the branches.
const FIRST_LONG: u32 = 48;
const BRANCHES: u32 = 55;

impl Op {
    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    pub fn form(self) -> Form {
        TABLE[self as usize].2
    }

    fn code(self) -> u32 {
        TABLE[self as usize].3.into()
    }

    fn find(code: u32, forms: &[Form]) -> Option<Op> {
        TABLE.iter().find(|row| u32::from(row.3) == code && forms.contains(&row.2)).map(|row| row.0)
    }

    /// The branch that is taken when this one is not.
    pub fn opposite(self) -> Op {
        Op::find(self.code() ^ 1, &[Form::Branch]).expect("branches come in pairs")
    }

    /// The field that holds `value` as this instruction's immediate, if there is one. Distances are in bytes.
    pub fn immediate_field(self, value: i32) -> Option<u32> {
        let low = |value: i32, bits: u32| (signed(value as u32, bits) == value).then(|| value as u32 & !(!0 << bits));
        let either_end = |bits: u32| {
            let field = value as u32 >> (32 - bits);
            low(value, bits).or((high(field, bits) == value).then_some(field | 1 << bits))
        };
        match (self.form(), self) {
            (Form::Memory, _) => low(value, 15),
            (Form::Binary, _) => either_end(14),
            (_, Op::Ldi) => either_end(20),
            (_, Op::Addpchi) => (value % 2048 == 0).then_some(value as u32 >> 11),
            (Form::Long, _) if value % 4 == 0 => low(value / 4, 21),
            (Form::Branch, _) if value % 4 == 0 => low(value / 4, 18),
            _ => None,
        }
    }

    pub fn takes(self, immediate: i32) -> bool {
        self.immediate_field(immediate).is_some()
    }

    /// The immediate of an instruction with this operation.
    fn immediate_in(self, word: u32) -> i32 {
        let either_end = |bits: u32| if word >> bits & 1 == 0 { signed(word, bits) } else { high(word, bits) };
        match (self.form(), self) {
            (Form::Memory, _) => signed(word, 15),
            (Form::Binary, _) => either_end(14),
            (_, Op::Ldi) => either_end(20),
            (_, Op::Addpchi) => (word << 11) as i32,
            (Form::Long, _) => 4 * signed(word, 21),
            _ => 4 * signed(word, 18),
        }
    }
}

/// The low `bits` of a word, with their sign extended.
fn signed(word: u32, bits: u32) -> i32 {
    (word << (32 - bits)) as i32 >> (32 - bits)
}

/// The low `bits` of a word at the high end, with the lowest repeated below them.
fn high(word: u32, bits: u32) -> i32 {
    (word << (32 - bits) | (word & 1).wrapping_neg() >> bits) as i32
}

/// The control word of a bit-field instruction. With a width of 0 or 32, that is a shift.
pub fn field(offset: u32, width: u32) -> i32 {
    ((width % 32) << 8 | offset) as i32
}

/// An instruction's last operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Last {
    /// With the T field: a scale, a negation, an order of operands or a lane width.
    Register(Reg, u8),
    Immediate(i32),
}

impl From<Reg> for Last {
    fn from(reg: Reg) -> Last {
        Last::Register(reg, 0)
    }
}

impl From<i32> for Last {
    fn from(immediate: i32) -> Last {
        Last::Immediate(immediate)
    }
}

/// The operands that a form lacks are `Z`. Note that `sub` computes `c - b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub op: Op,
    pub a: Reg,
    pub b: Reg,
    pub c: Last,
}

impl Instruction {
    pub fn new(op: Op, a: Reg, b: Reg, c: impl Into<Last>) -> Instruction {
        Instruction { op, a, b, c: c.into() }
    }

    /// # Panics
    /// If the operation does not [take](Op::takes) the immediate.
    pub fn encode(self) -> u32 {
        let (code, registers) = (self.op.code(), u32::from(self.a.0) << 21 | u32::from(self.b.0) << 16);
        let immediate = match self.c {
            Last::Register(c, variant) => {
                return registers | (u32::from(c.0) | code >> 8) << 9 | u32::from(variant) << 7 | code & 0x7f;
            }
            Last::Immediate(value) => self.op.immediate_field(value).expect("the immediate fits"),
        };
        registers
            | immediate
            | match self.op.form() {
                Form::Long => (FIRST_LONG + code) << 26,
                Form::Branch => BRANCHES << 26 | code << 18,
                _ => code << 26,
            }
    }

    /// `None` for a vector instruction, and for any other that is not in the table.
    pub fn decode(word: u32) -> Option<Instruction> {
        let [a, b, c] = [21, 16, 9].map(|shift| Reg((word >> shift & 31) as u8));
        let (major, minor, variant) = (word >> 26, word & 0x7f, (word >> 7 & 3) as u8);
        let with_immediate = |op: Op, b: Reg| Instruction::new(op, a, b, op.immediate_in(word));
        Some(match major {
            0..FIRST_LONG if word & 1 << 15 != 0 => return None,
            0 if let Some(op) = Op::find((word >> 9 & 63) << 8 | minor, &[Form::Unary]) => {
                Instruction::new(op, a, b, Last::Register(Z, variant))
            }
            0 => {
                let op =
                    Op::find(minor, &[Form::Memory, Form::Binary, Form::Registers]).filter(|_| word & 1 << 14 == 0)?;
                Instruction::new(op, a, b, Last::Register(c, variant))
            }
            1..FIRST_LONG => with_immediate(Op::find(major, &[Form::Memory, Form::Binary])?, b),
            BRANCHES => with_immediate(Op::find(word >> 18 & 7, &[Form::Branch])?, Z),
            _ => with_immediate(Op::find(major - FIRST_LONG, &[Form::Long])?, Z),
        })
    }
}

/// A register's name.
pub struct Name(pub Reg);

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.0 {
            0 => f.write_str("z"),
            number @ 27.. => f.write_str(["tp", "fp", "sp", "lr", "vl"][usize::from(number) - 27]),
            number => write!(f, "r{number}"),
        }
    }
}

fn number(value: i32) -> String {
    if (-0x4000..0x4000).contains(&value) { format!("#{value}") } else { format!("#{value:#x}") }
}

/// The syntax of the GNU assembler, with its shorthands.
impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Op::*;
        let (op, a, b) = (self.op, Name(self.a), Name(self.b));
        let (mut name, is_field) = (op.name(), matches!(op, Ebf | Ebfu | Mkbf | Ibf));
        let (c, variant, immediate) = match self.c {
            Last::Register(c, variant) => (Name(c).to_string(), usize::from(variant), None),
            Last::Immediate(value) if is_field && value >> 8 != 0 && value & !0x1f1f == 0 => {
                (format!("#<{}:{}>", value & 31, value >> 8), 0, Some(value))
            }
            Last::Immediate(value) => (number(value), 0, Some(value)),
        };
        if is_field && op != Ibf && immediate.is_none_or(|value| value >> 8 == 0) {
            name = ["asr", "lsr", "lsl"][op as usize - Ebf as usize];
        }
        let suffix = match op {
            And | Or | Xor => ["", ".pn", ".np", ".nn"][variant],
            Sel => ["", ".132", ".213", ".231"][variant],
            _ => ["", ".b", ".h", ".?"][variant],
        };
        let distance = immediate.unwrap_or(0);
        match (op.form(), op) {
            (_, Or) if (self.a, self.b, self.c) == (Z, Z, Z.into()) => f.write_str("nop"),
            (_, Or) if self.b == Z && variant == 0 => write!(f, "mov\t{a}, {c}"),
            (_, Sub) => write!(f, "sub{suffix}\t{a}, {c}, {b}"),
            (_, Sync) => f.write_str(name),
            (_, J) if (self.a, distance) == (LR, 0) => f.write_str("ret"),
            (_, J | Jl) if self.a == PC => write!(f, "{}\t.{distance:+}", if op == J { "b" } else { "bl" }),
            (_, J | Jl | Ldi) => write!(f, "{name}\t{a}, {c}"),
            (_, Addpchi) => write!(f, "{name}\t{a}, #.+{distance:#x}@pchi"),
            (Form::Long, _) => write!(f, "{name}\t{a}, #.{distance:+}@pc"),
            (Form::Branch, _) => write!(f, "{name}\t{a}, .{distance:+}"),
            (Form::Memory, _) => write!(f, "{name}\t{a}, [{b}, {c}{}]", ["", "*2", "*4", "*8"][variant]),
            (Form::Unary, _) => write!(f, "{name}{suffix}\t{a}, {b}"),
            _ => write!(f, "{name}{suffix}\t{a}, {b}, {c}"),
        }
    }
}

/// The numbers of the ELF relocations.
pub mod relocation {
    pub const WORD: u32 = 1;
    pub const PCREL_18X4: u32 = 3;
    pub const PCREL_21X4: u32 = 4;
    pub const PCREL_HI21: u32 = 5;
    pub const PCREL_LO11: u32 = 6;
    pub const PCREL_LO9X4: u32 = 7;
    pub const I14: u32 = 8;
    pub const I15: u32 = 10;
    pub const IHI19: u32 = 13;
    pub const ILO13: u32 = 14;
    pub const ILO11X4: u32 = 15;
    pub const I21X4: u32 = 16;
}
