//! The intrinsics that are one instruction each.

use planish_codegen::legalize::{PAIR_EXCHANGE, PAIR_LOAD};
use planish_codegen::risc::Form;
use planish_ir::{Function, Result, Type, Value, machine_intrinsic, stem};

use super::vector::{lanes_of, left_shift, right_shift};
use super::{emit, float, memory, perform, signatures, size, step};
use crate::forms::{self, FULL};
use crate::{Code, Draft, Selector};

/// What decides the bits of an instruction that are not registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Fixed,
    /// The lanes of the first operand.
    Lanes,
    /// Those lanes, in the low half of its register.
    Widening,
    /// The lanes of the result, in the low half of its register.
    Narrowing,
    /// The first operand is the result's old value.
    Updating,
    /// The same, with a last operand that is a shift to the left or right.
    Inserting {
        is_left: bool,
    },
    /// Its one operand is a constant, whose field starts at this bit.
    Numbered(u32),
    /// The type of a scalar float.
    Float,
}

/// The instruction for an intrinsic that takes and gives whole vectors, by the end of its name.
pub fn vector_form(name: &str) -> Option<(&'static Form, Shape)> {
    macro_rules! table {
        ($($shape:expr => $($name:literal $form:ident),*;)*) => {
            match name { $($($name => Some((&forms::$form, $shape)),)*)* _ => None }
        };
    }
    table! {
        Shape::Lanes =>
            "shadd" V_SHADD, "uhadd" V_UHADD, "srhadd" V_SRHADD, "urhadd" V_URHADD, "shsub" V_SHSUB, "uhsub" V_UHSUB,
            "sqadd" V_SQADD, "uqadd" V_UQADD, "sqsub" V_SQSUB, "uqsub" V_UQSUB, "sabd" V_SABD, "uabd" V_UABD,
            "smax" V_SMAX, "umax" V_UMAX, "smin" V_SMIN, "umin" V_UMIN, "abs" V_ABS, "sqabs" V_SQABS, "sqneg" V_SQNEG,
            "sshl" V_SSHL, "ushl" V_USHL, "srshl" V_SRSHL, "urshl" V_URSHL, "sqshl" V_SQSHL, "uqshl" V_UQSHL,
            "sqrshl" V_SQRSHL, "uqrshl" V_UQRSHL, "sqdmulh" V_SQDMULH, "sqrdmulh" V_SQRDMULH, "pmul" V_PMUL,
            "addp" V_ADDP, "smaxp" V_SMAXP, "umaxp" V_UMAXP, "sminp" V_SMINP, "uminp" V_UMINP, "cls" V_CLS,
            "saddlp" V_SADDLP, "uaddlp" V_UADDLP, "tbl1" V_TBL, "fmax" V_FMAX, "fmin" V_FMIN, "fmaxnm" V_FMAXNM,
            "fminnm" V_FMINNM, "fabd" V_FABD, "fmulx" V_FMULX, "facge" V_FACGE, "facgt" V_FACGT, "faddp" V_FADDP,
            "fmaxp" V_FMAXP, "fminp" V_FMINP, "frecpe" V_FRECPE, "frecps" V_FRECPS, "frsqrte" V_FRSQRTE,
            "frsqrts" V_FRSQRTS, "fcvtzs" V_FCVTZS, "fcvtzu" V_FCVTZU, "fcvtns" V_FCVTNS, "fcvtnu" V_FCVTNU,
            "fcvtas" V_FCVTAS, "fcvtau" V_FCVTAU, "fcvtms" V_FCVTMS, "fcvtmu" V_FCVTMU, "fcvtps" V_FCVTPS,
            "fcvtpu" V_FCVTPU, "fmaxnmp" V_FMAXNMP, "fminnmp" V_FMINNMP;
        Shape::Widening => "smull" V_SMULL, "umull" V_UMULL, "sqdmull" V_SQDMULL, "pmull" V_PMULL;
        Shape::Narrowing => "sqxtn" V_SQXTN, "uqxtn" V_UQXTN, "sqxtun" V_SQXTUN;
        Shape::Fixed =>
            "aesmc" AESMC, "aesimc" AESIMC, "pmull64" V_PMULL64, "vcvtfp2hf" V_FCVTN_HALVES, "vcvthf2fp" V_FCVTL_HALVES;
        Shape::Updating =>
            "tbx1" V_TBX, "sdot" V_SDOT, "udot" V_UDOT, "aese" AESE, "aesd" AESD, "sha256h" SHA256H,
            "sha256h2" SHA256H2, "sha256su0" SHA256SU0, "sha256su1" SHA256SU1, "sha1c" SHA1C, "sha1p" SHA1P,
            "sha1m" SHA1M, "sha1su0" SHA1SU0, "sha1su1" SHA1SU1;
        Shape::Inserting { is_left: true } => "vsli" V_SLI;
        Shape::Inserting { is_left: false } => "vsri" V_SRI;
    }
}

/// The end of the name of one of NEON's intrinsics, without its types.
pub fn neon_name(name: &str) -> Option<&str> {
    let (family, rest) = name.strip_prefix("aarch64.")?.split_once('.')?;
    matches!(family, "neon" | "crypto" | "sisd").then(|| stem(rest))
}

fn find(name: &str, function: &Function, ty: Type, arguments: &[Value]) -> Option<(&'static Form, Shape)> {
    let first = arguments.first().map_or(ty, |&first| function.ty(first));
    let is_whole = |ty: Type| ty.is_vector() && ty.total_bits() == 128;
    if let Some(name) = neon_name(name) {
        let (form, shape) = vector_form(name).filter(|_| is_whole(ty) && is_whole(first))?;
        let counted = &arguments[..arguments.len() - usize::from(matches!(shape, Shape::Inserting { .. }))];
        let is_tied = matches!(shape, Shape::Updating | Shape::Inserting { .. });
        let is_fit = counted.len() + usize::from(!is_tied) == form.registers.into();
        return (is_fit && counted.iter().all(|&argument| is_whole(function.ty(argument)))).then_some((form, shape));
    }
    let is_hardware = matches!(first, Type::F32 | Type::F64);
    let (form, shape) = match stem(name) {
        "aarch64.crc32b" => (&forms::CRC32B, Shape::Fixed),
        "aarch64.crc32h" => (&forms::CRC32H, Shape::Fixed),
        "aarch64.crc32w" => (&forms::CRC32W, Shape::Fixed),
        "aarch64.crc32x" => (&forms::CRC32X, Shape::Fixed),
        "aarch64.crc32cb" => (&forms::CRC32CB, Shape::Fixed),
        "aarch64.crc32ch" => (&forms::CRC32CH, Shape::Fixed),
        "aarch64.crc32cw" => (&forms::CRC32CW, Shape::Fixed),
        "aarch64.crc32cx" => (&forms::CRC32CX, Shape::Fixed),
        "aarch64.hint" => (&forms::HINT, Shape::Numbered(5)),
        "aarch64.dmb" => (&forms::DMB, Shape::Numbered(8)),
        "aarch64.dsb" => (&forms::DSB, Shape::Numbered(8)),
        "aarch64.isb" => (&forms::ISB, Shape::Numbered(8)),
        "aarch64.get.fpcr" => (&forms::READ_FPCR, Shape::Fixed),
        "thread.pointer" => (&forms::READ_THREAD, Shape::Fixed),
        "readcyclecounter" | "readsteadycounter" => (&forms::READ_COUNTER, Shape::Fixed),
        "rint" | "lrint" | "llrint" if is_hardware => (&forms::FRINTX, Shape::Float),
        "nearbyint" if is_hardware => (&forms::FRINTI, Shape::Float),
        "lround" | "llround" if is_hardware => (&forms::FCVTAS, Shape::Float),
        _ => return None,
    };
    (arguments.len() + 1 == form.registers.into() || matches!((shape, arguments), (Shape::Numbered(_), [_])))
        .then_some((form, shape))
}

/// Whether a call to the intrinsic `name`, which is without `llvm.`, is selected.
pub fn is_intrinsic(name: &str, function: &Function, ty: Type, arguments: &[Value]) -> bool {
    find(name, function, ty, arguments).is_some() && signatures::suits(name, function, ty, arguments)
}

fn prefetch(s: &mut Selector, arguments: &[Value]) {
    let [writes, locality, is_data] =
        [1, 2, 3].map(|at| arguments.get(at).and_then(|&it| s.function.as_word(it)).unwrap_or(0) as u32);
    let (level, address) = (if locality == 0 { 1 } else { (3 - locality.min(3)) << 1 }, s.reg(arguments[0]));
    perform(s, &forms::PRFM, [address], (writes & 1) << 4 | u32::from(is_data == 0) << 3 | level);
}

pub fn select(s: &mut Selector, value: Value) -> Result<()> {
    let (name, ty) = (s.function.intrinsic(s.module, value).unwrap_or_default(), s.function.ty(value));
    let arguments = &s.function.operands(value)[1..];
    let Some((form, shape)) = find(name, s.function, ty, arguments) else {
        match machine_intrinsic(name).unwrap_or(name) {
            "prefetch" => prefetch(s, arguments),
            PAIR_EXCHANGE => memory::select_pair(s, value, Code::ExchangePair),
            PAIR_LOAD => memory::select_pair(s, value, Code::LoadPair),
            _ => return s.select_usual(value),
        }
        return Ok(());
    };
    let first = arguments.first().map_or(ty, |&first| s.function.ty(first));
    let last = arguments.last().and_then(|&last| s.function.as_word(last)).unwrap_or(0);
    let extra = match shape {
        Shape::Fixed => 0,
        Shape::Lanes => lanes_of(first),
        Shape::Widening => lanes_of(first) & !FULL,
        Shape::Narrowing => lanes_of(ty) & !FULL,
        Shape::Updating => FULL,
        Shape::Inserting { is_left } => {
            if is_left { left_shift(ty, last) } else { right_shift(ty, last) }.ok_or_else(|| s.refuse(value))?
        }
        Shape::Numbered(start) => {
            perform(s, form, [], (last as u32) << start & 0xfe0);
            return Ok(());
        }
        Shape::Float => float::kind(first) | if form.syntax.contains("{r0}") { size(ty) } else { 0 },
    };
    let result = s.reg(value);
    match shape {
        Shape::Updating | Shape::Inserting { .. } => {
            let mut draft = Draft::new(Code::Form(form)).tied(result, s.reg(arguments[0])).immediate(extra);
            for &argument in &arguments[1..form.registers.into()] {
                draft = draft.read(s.reg(argument));
            }
            s.emit(draft);
        }
        Shape::Float if ty.is_int() && std::ptr::eq(form, &forms::FRINTX) => {
            let source = s.reg(arguments[0]);
            let whole = step(s, form, first, [source], extra);
            emit(s, &forms::FCVTZS, result, [whole], extra | size(ty));
        }
        _ => s.emit_form(Code::Form(form), form, result, arguments, extra),
    }
    Ok(())
}
