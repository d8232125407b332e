//! The table of scalar instruction forms.

use crate::form::{Form, Immediate, Quirks, Width};

/// The three forms of an arithmetic or logical operation.
pub struct Alu {
    /// `reg op= rm`
    pub load: Form,
    /// `rm op= reg`
    pub store: Form,
    /// `rm op= immediate`
    pub constant: Form,
}

const fn alu(name: &'static str, number: u8, flags: Quirks) -> Alu {
    let base = number as u32 * 8;
    let constant = Form::integer(name, 0x81).extension(number).immediate(Immediate::Shrinking);
    Alu {
        load: Form::integer(name, base + 3).with(flags).with(Quirks::REVERSIBLE),
        store: Form::integer(name, base + 1).with(flags).with(Quirks::STORES),
        constant: constant.accumulator(number * 8 + 5).with(flags),
    }
}

const CARRIES: Quirks = Quirks::RESULT_FLAGS.union(Quirks::READS_FLAGS);
const FLAGS: Quirks = Quirks::WRITES_FLAGS;

pub static ADD: Alu = alu("add", 0, Quirks::RESULT_FLAGS);
pub static OR: Alu = alu("or", 1, Quirks::RESULT_FLAGS);
pub static ADC: Alu = alu("adc", 2, CARRIES);
pub static SBB: Alu = alu("sbb", 3, CARRIES);
pub static AND: Alu = alu("and", 4, Quirks::RESULT_FLAGS);
pub static SUB: Alu = alu("sub", 5, Quirks::RESULT_FLAGS);
pub static XOR: Alu = alu("xor", 6, Quirks::RESULT_FLAGS);
pub static CMP: Alu = alu("cmp", 7, FLAGS);

/// The forms of a shift or rotation.
pub struct Shift {
    pub constant: Form,
    pub by_cl: Form,
}

const fn shift(name: &'static str, number: u8) -> Shift {
    Shift {
        constant: Form::integer(name, 0xc1).extension(number).immediate(Immediate::Count).with(FLAGS),
        by_cl: Form::integer(name, 0xd3).extension(number).immediate(Immediate::CountInCl).with(FLAGS),
    }
}

const fn double_shift(name: &'static str, opcode: u32) -> Shift {
    let quirks = FLAGS.union(Quirks::STORES);
    Shift {
        constant: Form::sized(name, opcode).immediate(Immediate::Byte).with(quirks),
        by_cl: Form::sized(name, opcode + 1).immediate(Immediate::CountInCl).with(quirks),
    }
}

pub static ROL: Shift = shift("rol", 0);
pub static ROR: Shift = shift("ror", 1);
pub static SHL: Shift = shift("shl", 4);
pub static SHR: Shift = shift("shr", 5);
pub static SAR: Shift = shift("sar", 7);
pub static SHLD: Shift = double_shift("shld", 0x0fa4);
pub static SHRD: Shift = double_shift("shrd", 0x0fac);

pub const fn bmi(name: &'static str, prefix: u8, opcode: u32) -> Form {
    Form::sized(name, opcode).prefix(prefix).with(Quirks::VEX)
}

const fn group(name: &'static str, opcode: u32, extension: u8) -> Form {
    Form::integer(name, opcode).extension(extension)
}

pub const fn bare(name: &'static str, opcode: u32, trailer: u8) -> Form {
    Form::new(name, opcode).extension(trailer).with(Quirks::TRAILER)
}

const fn x87(name: &'static str, opcode: u32, extension: u8) -> Form {
    Form::new(name, opcode).extension(extension)
}

macro_rules! forms {
    ($($(#[$doc:meta])* $name:ident = $form:expr;)*) => { $($(#[$doc])* pub static $name: Form = $form;)* };
}

forms! {
    MOV = Form::integer("mov", 0x8b).with(Quirks::REVERSIBLE);
    MOV_STORE = Form::integer("mov", 0x89).with(Quirks::STORES);
    MOV_CONSTANT = Form::integer("mov", 0xc7).immediate(Immediate::Sized);
    MOV_CONSTANT32 = Form::sized("mov", 0xb8).immediate(Immediate::Sized).with(Quirks::IN_OPCODE);
    MOVZX8 = Form::sized("movzb", 0x0fb6).widths(Width::Sized, Width::Byte);
    MOVZX16 = Form::sized("movzw", 0x0fb7).widths(Width::Sized, Width::Word);
    MOVSX8 = Form::sized("movsb", 0x0fbe).widths(Width::Sized, Width::Byte);
    MOVSX16 = Form::sized("movsw", 0x0fbf).widths(Width::Sized, Width::Word);
    MOVSX32 = Form::sized("movsl", 0x63).widths(Width::Sized, Width::Dword);
    LEA = Form::sized("lea", 0x8d);
    XCHG = Form::integer("xchg", 0x87).with(Quirks::STORES);
    XADD = Form::integer("xadd", 0x0fc1).with(Quirks::STORES).with(FLAGS);
    CMPXCHG = Form::integer("cmpxchg", 0x0fb1).with(Quirks::STORES).with(FLAGS);
    CMPXCHG16B = Form::new("cmpxchg16b", 0x0fc7).extension(1).with(Quirks::WIDE).with(FLAGS);
    PUSH = Form::new("pushq", 0x50).with(Quirks::IN_OPCODE);
    POP = Form::new("popq", 0x58).with(Quirks::IN_OPCODE);
    CMOV = Form::sized("cmov", 0x0f40).with(Quirks::CONDITIONAL).with(Quirks::READS_FLAGS);
    SET = Form::new("set", 0x0f90).with(Quirks::CONDITIONAL).with(Quirks::READS_FLAGS);

    TEST = Form::integer("test", 0x85).with(Quirks::STORES).with(FLAGS);
    TEST_CONSTANT = group("test", 0xf7, 0).immediate(Immediate::Sized).accumulator(0xa9).with(FLAGS);
    BT = Form::sized("bt", 0x0fa3).with(Quirks::STORES).with(FLAGS);
    BTS = Form::sized("bts", 0x0fab).with(Quirks::STORES).with(FLAGS);
    BTR = Form::sized("btr", 0x0fb3).with(Quirks::STORES).with(FLAGS);
    BTC = Form::sized("btc", 0x0fbb).with(Quirks::STORES).with(FLAGS);
    BT_CONSTANT = Form::sized("bt", 0x0fba).extension(4).immediate(Immediate::Byte).with(FLAGS);
    INC = group("inc", 0xff, 0).with(Quirks::RESULT_FLAGS);
    DEC = group("dec", 0xff, 1).with(Quirks::RESULT_FLAGS);
    NOT = group("not", 0xf7, 2);
    NEG = group("neg", 0xf7, 3).with(Quirks::RESULT_FLAGS);
    MUL_WIDE = group("mul", 0xf7, 4).with(FLAGS);
    IMUL_WIDE = group("imul", 0xf7, 5).with(FLAGS);
    DIV = group("div", 0xf7, 6).with(FLAGS);
    IDIV = group("idiv", 0xf7, 7).with(FLAGS);
    IMUL = Form::sized("imul", 0x0faf).with(FLAGS);
    IMUL_CONSTANT = Form::sized("imul", 0x69).immediate(Immediate::Shrinking).with(FLAGS);
    CDQ = Form::new("cltd", 0x99);
    CQO = Form::new("cqto", 0x99).with(Quirks::WIDE);
    BSWAP = Form::sized("bswap", 0x0fc8).with(Quirks::IN_OPCODE);
    BSR = Form::sized("bsr", 0x0fbd).with(FLAGS);
    TZCNT = Form::sized("tzcnt", 0x0fbc).prefix(0xf3).with(FLAGS);
    LZCNT = Form::sized("lzcnt", 0x0fbd).prefix(0xf3).with(FLAGS);
    POPCNT = Form::sized("popcnt", 0x0fb8).prefix(0xf3).with(FLAGS);
    ANDN = bmi("andn", 0, 0x0f38f2).with(FLAGS);
    BLSR = bmi("blsr", 0, 0x0f38f3).extension(1).with(FLAGS);
    BLSMSK = bmi("blsmsk", 0, 0x0f38f3).extension(2).with(FLAGS);
    BLSI = bmi("blsi", 0, 0x0f38f3).extension(3).with(FLAGS);
    BZHI = bmi("bzhi", 0, 0x0f38f5).with(Quirks::VVVV_FIRST).with(FLAGS);
    SHLX = bmi("shlx", 0x66, 0x0f38f7).with(Quirks::VVVV_FIRST);
    SHRX = bmi("shrx", 0xf2, 0x0f38f7).with(Quirks::VVVV_FIRST);
    SARX = bmi("sarx", 0xf3, 0x0f38f7).with(Quirks::VVVV_FIRST);
    RORX = bmi("rorx", 0xf2, 0x0f3af0).immediate(Immediate::Byte);

    CALL = Form::new("callq", 0xff).extension(2).with(Quirks::INDIRECT).with(FLAGS);
    JMP = Form::new("jmpq", 0xff).extension(4).with(Quirks::INDIRECT);
    RET = Form::new("retq", 0xc3);
    UD2 = Form::new("ud2", 0x0f0b);
    INT3 = Form::new("int3", 0xcc);
    STC = Form::new("stc", 0xf9).with(FLAGS);
    RDTSC = Form::new("rdtsc", 0x0f31);
    REP_MOVSB = Form::new("rep movsb", 0xa4).prefix(0xf3);
    MFENCE = bare("mfence", 0x0fae, 0xf0);
    ENDBR = bare("endbr64", 0x0f1e, 0xfa).prefix(0xf3);
    VZEROUPPER = Form::vex("vzeroupper", 0, 0x0f77);

    MOVAPS = Form::sse("movaps", 0, 0x0f28);
    MOVUPS = Form::sse("movups", 0, 0x0f10);
    MOVUPS_STORE = Form::sse("movups", 0, 0x0f11).with(Quirks::STORES);
    /// An integer register or memory to a vector register, zeroing the rest.
    MOVD = Form::sse("movd", 0x66, 0x0f6e).widths(Width::Xmm, Width::Dword);
    MOVQ = Form::sse("movq", 0x66, 0x0f6e).widths(Width::Xmm, Width::Qword).with(Quirks::WIDE);
    MOVD_OUT = Form::sse("movd", 0x66, 0x0f7e).widths(Width::Xmm, Width::Dword).with(Quirks::STORES);
    MOVQ_OUT = Form::sse("movq", 0x66, 0x0f7e).widths(Width::Xmm, Width::Qword).with(Quirks::WIDE).with(Quirks::STORES);
    ANDPS = Form::sse("andps", 0, 0x0f54);
    ANDNPS = Form::sse("andnps", 0, 0x0f55);
    ORPS = Form::sse("orps", 0, 0x0f56);
    XORPS = Form::sse("xorps", 0, 0x0f57);
    PCMPEQD = Form::sse("pcmpeqd", 0x66, 0x0f76);
    CVTSS2SD = Form::sse("cvtss2sd", 0xf3, 0x0f5a).with(Quirks::MERGES);
    CVTSD2SS = Form::sse("cvtsd2ss", 0xf2, 0x0f5a).with(Quirks::MERGES);

    FLD32 = x87("flds", 0xd9, 0);
    FLD64 = x87("fldl", 0xdd, 0);
    FLD80 = x87("fldt", 0xdb, 5);
    FSTP32 = x87("fstps", 0xd9, 3);
    FSTP64 = x87("fstpl", 0xdd, 3);
    FSTP80 = x87("fstpt", 0xdb, 7);
    FILD32 = x87("fildl", 0xdb, 0);
    FILD64 = x87("fildll", 0xdf, 5);
    FISTP64 = x87("fistpll", 0xdf, 7);
    FLDCW = x87("fldcw", 0xd9, 5);
    FNSTCW = x87("fnstcw", 0xd9, 7);
    FADDP = bare("faddp", 0xde, 0xc1);
    FMULP = bare("fmulp", 0xde, 0xc9);
    /// The second on the stack less the top. AT&T syntax has the two subtractions' names exchanged, and so for division.
    FSUBP = bare("fsubrp", 0xde, 0xe9);
    FDIVP = bare("fdivrp", 0xde, 0xf9);
    FCHS = bare("fchs", 0xd9, 0xe0);
    FABS = bare("fabs", 0xd9, 0xe1);
    FSQRT = bare("fsqrt", 0xd9, 0xfa);
    FUCOMIP = bare("fucomip %st(1), %st", 0xdf, 0xe9).with(FLAGS);
    FPOP = bare("fstp %st(0)", 0xdd, 0xd8);
}

/// By locality, from none to the most.
pub static PREFETCH: [Form; 4] = [
    Form::new("prefetchnta", 0x0f18),
    Form::new("prefetcht2", 0x0f18).extension(3),
    Form::new("prefetcht1", 0x0f18).extension(2),
    Form::new("prefetcht0", 0x0f18).extension(1),
];

/// The forms of a scalar float operation, for `float` and then `double`.
pub type Scalar = [Form; 2];

macro_rules! scalar {
    ($before:literal $after:literal, $opcode:literal $(, $method:ident($($argument:expr),*))*) => {
        [
            Form::sse(concat!($before, "ss", $after), 0xf3, $opcode)$(.$method($($argument),*))*,
            Form::sse(concat!($before, "sd", $after), 0xf2, $opcode)$(.$method($($argument),*))*,
        ]
    };
}

/// Only from memory: between registers it merges.
pub static MOVS: Scalar = scalar!("mov" "", 0x0f10);
pub static MOVS_STORE: Scalar = scalar!("mov" "", 0x0f11, with(Quirks::STORES));
pub static ADDS: Scalar = scalar!("add" "", 0x0f58);
pub static MULS: Scalar = scalar!("mul" "", 0x0f59);
pub static SUBS: Scalar = scalar!("sub" "", 0x0f5c);
pub static MINS: Scalar = scalar!("min" "", 0x0f5d);
pub static DIVS: Scalar = scalar!("div" "", 0x0f5e);
pub static MAXS: Scalar = scalar!("max" "", 0x0f5f);
pub static SQRTS: Scalar = scalar!("sqrt" "", 0x0f51, with(Quirks::MERGES));
pub static CMPS: Scalar = scalar!("cmp" "", 0x0fc2, immediate(Immediate::Byte));
pub static CVTSI2S: Scalar = scalar!("cvtsi2" "", 0x0f2a, widths(Width::Xmm, Width::Sized), with(Quirks::SIZED), with(Quirks::SUFFIX), with(Quirks::MERGES));
pub static CVTTS2SI: Scalar = scalar!("cvtt" "2si", 0x0f2c, widths(Width::Sized, Width::Xmm), with(Quirks::SIZED));
pub static UCOMIS: Scalar =
    [Form::sse("ucomiss", 0, 0x0f2e).with(FLAGS), Form::sse("ucomisd", 0x66, 0x0f2e).with(FLAGS)];
pub static ROUNDS: Scalar = [
    Form::sse("roundss", 0x66, 0x0f3a0a).immediate(Immediate::Byte).with(Quirks::MERGES),
    Form::sse("roundsd", 0x66, 0x0f3a0b).immediate(Immediate::Byte).with(Quirks::MERGES),
];
/// `reg += vvvv * rm`
pub static FMADD231S: Scalar =
    [Form::vex("vfmadd231ss", 0x66, 0x0f38b9), Form::vex("vfmadd231sd", 0x66, 0x0f38b9).with(Quirks::WIDE)];
