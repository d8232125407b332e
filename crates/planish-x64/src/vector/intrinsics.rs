//! The `llvm.x86.*` intrinsics that are one instruction each.

use planish_codegen::{Role, Vreg};
use planish_ir::{Function, Param, Type, Value};
use smallvec::SmallVec;

use super::emit::{Input, Vectors};
use super::forms::*;
use crate::form::{Cond, Form, Immediate, Map, Quirks, Width};
use crate::forms::{self as scalar, bare, bmi};
use crate::inst::{Draft, Field, Source};
use crate::registers::{RAX, RCX, RDX, xmm};
use crate::select::Selector;

/// How an intrinsic's arguments and result map to its instruction. Any may end with an immediate.
#[derive(Clone, Copy)]
enum Shape {
    Unary,
    /// The result is in `rm`.
    UnaryOut,
    Binary,
    Commuting,
    /// The instruction takes the operands in the other order.
    Reversed,
    /// It changes only the first lane of its one operand.
    InPlace,
    Fused,
    /// By the position in [`BLENDV`].
    Blend(usize),
    /// The third operand is in `xmm0`.
    Rounds,
    ToInteger,
    /// The result is a condition on the flags.
    Test(Cond),
    /// A comparison of strings, perhaps with their lengths, which gives an index, a mask or a condition.
    Strings(Option<Cond>),
    /// A load or a store of the lanes whose mask is negative.
    Masked,
    /// Two integers give one.
    Integers,
    Checksum,
    /// No operands, or only an address.
    Command,
    /// It gives a value and whether that is valid.
    Random,
    /// It reads the register that its operand names into `edx:eax`.
    Control,
    /// It reads the time into `edx:eax`, and the processor's number into `ecx`.
    Time,
}

const fn f2(name: &'static str, opcode: u32) -> Form {
    Form::sse(name, 0xf2, opcode)
}

const fn f3(name: &'static str, opcode: u32) -> Form {
    Form::sse(name, 0xf3, opcode)
}

const fn sha(name: &'static str, opcode: u32) -> Form {
    Form::new(name, opcode).widths(Width::Vector, Width::Vector)
}

const fn to_integer(form: Form) -> Form {
    form.widths(Width::Sized, Width::Xmm).with(Quirks::SIZED)
}

const fn crc(name: &'static str, opcode: u32, from: Width) -> Form {
    Form::new(name, opcode).prefix(0xf2).widths(Width::Dword, from)
}

static PTEST: Form = packed("ptest", 0x0f3817);
static VTESTP: [Form; 2] = [avx("vtestps", 0x0f380e), avx("vtestpd", 0x0f380f)];
static PCMPESTRI: Form = with_byte(packed("pcmpestri", 0x0f3a61));
static PCMPISTRI: Form = with_byte(packed("pcmpistri", 0x0f3a63));

/// The names of intrinsics without `llvm.x86.`, with the instruction that they share.
#[rustfmt::skip]
static TABLE: &[(&[&str], &Form, Shape)] = {
    use Shape::*;
    &[
        (&["sse2.pmadd.wd", "avx2.pmadd.wd"], &PMADDWD, Commuting),
        (&["ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw"], &PMADDUBSW, Binary),
        (&["ssse3.pmul.hr.sw.128", "avx2.pmul.hr.sw"], &packed("pmulhrsw", 0x0f380b), Commuting),
        (&["sse2.psad.bw", "avx2.psad.bw"], &PSADBW, Commuting),
        (&["sse41.mpsadbw", "avx2.mpsadbw"], &with_byte(packed("mpsadbw", 0x0f3a42)), Binary),
        (&["sse2.pavg.b", "avx2.pavg.b"], &PAVG[0], Commuting),
        (&["sse2.pavg.w", "avx2.pavg.w"], &PAVG[1], Commuting),
        (&["sse2.packsswb.128", "avx2.packsswb"], &PACKSSWB, Binary),
        (&["sse2.packssdw.128", "avx2.packssdw"], &PACKSSDW, Binary),
        (&["sse2.packuswb.128", "avx2.packuswb"], &PACKUSWB, Binary),
        (&["sse41.packusdw", "avx2.packusdw"], &PACKUSDW, Binary),
        (&["ssse3.pshuf.b.128", "avx2.pshuf.b"], &PSHUFB, Binary),
        (&["ssse3.phadd.w.128", "avx2.phadd.w"], &packed("phaddw", 0x0f3801), Binary),
        (&["ssse3.phadd.d.128", "avx2.phadd.d"], &packed("phaddd", 0x0f3802), Binary),
        (&["ssse3.phadd.sw.128", "avx2.phadd.sw"], &packed("phaddsw", 0x0f3803), Binary),
        (&["ssse3.phsub.w.128", "avx2.phsub.w"], &packed("phsubw", 0x0f3805), Binary),
        (&["ssse3.phsub.d.128", "avx2.phsub.d"], &packed("phsubd", 0x0f3806), Binary),
        (&["ssse3.phsub.sw.128", "avx2.phsub.sw"], &packed("phsubsw", 0x0f3807), Binary),
        (&["ssse3.psign.b.128", "avx2.psign.b"], &packed("psignb", 0x0f3808), Binary),
        (&["ssse3.psign.w.128", "avx2.psign.w"], &packed("psignw", 0x0f3809), Binary),
        (&["ssse3.psign.d.128", "avx2.psign.d"], &packed("psignd", 0x0f380a), Binary),
        (&["sse41.phminposuw"], &packed("phminposuw", 0x0f3841), Unary),
        (&["sse2.psll.w", "avx2.psll.w"], &PSLL[0].uniform, Binary),
        (&["sse2.psll.d", "avx2.psll.d"], &PSLL[1].uniform, Binary),
        (&["sse2.psll.q", "avx2.psll.q"], &PSLL[2].uniform, Binary),
        (&["sse2.psrl.w", "avx2.psrl.w"], &PSRL[0].uniform, Binary),
        (&["sse2.psrl.d", "avx2.psrl.d"], &PSRL[1].uniform, Binary),
        (&["sse2.psrl.q", "avx2.psrl.q"], &PSRL[2].uniform, Binary),
        (&["sse2.psra.w", "avx2.psra.w"], &PSRA[0].uniform, Binary),
        (&["sse2.psra.d", "avx2.psra.d"], &PSRA[1].uniform, Binary),
        (&["avx2.psllv.d", "avx2.psllv.d.256"], &VPSLLV[0], Binary),
        (&["avx2.psllv.q", "avx2.psllv.q.256"], &VPSLLV[1], Binary),
        (&["avx2.psrlv.d", "avx2.psrlv.d.256"], &VPSRLV[0], Binary),
        (&["avx2.psrlv.q", "avx2.psrlv.q.256"], &VPSRLV[1], Binary),
        (&["avx2.psrav.d", "avx2.psrav.d.256"], &VPSRAVD, Binary),
        (&["avx2.permd", "avx2.permps"], &VPERMD, Reversed),
        (&["avx.vpermilvar.ps", "avx.vpermilvar.ps.256"], &avx("vpermilps", 0x0f380c), Binary),
        (&["avx.vpermilvar.pd", "avx.vpermilvar.pd.256"], &avx("vpermilpd", 0x0f380d), Binary),
        (&["avx.maskload.ps", "avx.maskload.ps.256", "avx2.maskload.d", "avx2.maskload.d.256"], &avx("vmaskmovps", 0x0f382c), Masked),
        (&["avx.maskload.pd", "avx.maskload.pd.256", "avx2.maskload.q", "avx2.maskload.q.256"], &avx("vmaskmovpd", 0x0f382d), Masked),
        (&["avx.maskstore.ps", "avx.maskstore.ps.256", "avx2.maskstore.d", "avx2.maskstore.d.256"], &avx("vmaskmovps", 0x0f382e).with(Quirks::STORES), Masked),
        (&["avx.maskstore.pd", "avx.maskstore.pd.256", "avx2.maskstore.q", "avx2.maskstore.q.256"], &avx("vmaskmovpd", 0x0f382f).with(Quirks::STORES), Masked),
        (&["sse41.insertps"], &INSERTPS, Binary),
        (&["sse41.pblendvb", "avx2.pblendvb"], &BLENDV[0], Blend(0)),
        (&["sse41.blendvps", "avx.blendv.ps.256"], &BLENDV[1], Blend(1)),
        (&["sse41.blendvpd", "avx.blendv.pd.256"], &BLENDV[2], Blend(2)),
        (&["sse2.pmovmskb.128", "avx2.pmovmskb"], &MOVMSK[0], ToInteger),
        (&["sse.movmsk.ps", "avx.movmsk.ps.256"], &MOVMSK[1], ToInteger),
        (&["sse2.movmsk.pd", "avx.movmsk.pd.256"], &MOVMSK[2], ToInteger),
        (&["sse41.ptestz", "avx.ptestz.256"], &PTEST, Test(Cond::EQUAL)),
        (&["sse41.ptestc", "avx.ptestc.256"], &PTEST, Test(Cond::BELOW)),
        (&["sse41.ptestnzc", "avx.ptestnzc.256"], &PTEST, Test(Cond::ABOVE)),
        (&["avx.vtestz.ps", "avx.vtestz.ps.256"], &VTESTP[0], Test(Cond::EQUAL)),
        (&["avx.vtestc.ps", "avx.vtestc.ps.256"], &VTESTP[0], Test(Cond::BELOW)),
        (&["avx.vtestnzc.ps", "avx.vtestnzc.ps.256"], &VTESTP[0], Test(Cond::ABOVE)),
        (&["avx.vtestz.pd", "avx.vtestz.pd.256"], &VTESTP[1], Test(Cond::EQUAL)),
        (&["avx.vtestc.pd", "avx.vtestc.pd.256"], &VTESTP[1], Test(Cond::BELOW)),
        (&["avx.vtestnzc.pd", "avx.vtestnzc.pd.256"], &VTESTP[1], Test(Cond::ABOVE)),

        (&["sse.min.ps", "avx.min.ps.256"], &MINP[0], Binary),
        (&["sse2.min.pd", "avx.min.pd.256"], &MINP[1], Binary),
        (&["sse.max.ps", "avx.max.ps.256"], &MAXP[0], Binary),
        (&["sse2.max.pd", "avx.max.pd.256"], &MAXP[1], Binary),
        (&["sse.cmp.ps", "avx.cmp.ps.256"], &CMPP[0], Binary),
        (&["sse2.cmp.pd", "avx.cmp.pd.256"], &CMPP[1], Binary),
        (&["sse.min.ss"], &scalar::MINS[0], Binary),
        (&["sse2.min.sd"], &scalar::MINS[1], Binary),
        (&["sse.max.ss"], &scalar::MAXS[0], Binary),
        (&["sse2.max.sd"], &scalar::MAXS[1], Binary),
        (&["sse.cmp.ss"], &scalar::CMPS[0], Binary),
        (&["sse2.cmp.sd"], &scalar::CMPS[1], Binary),
        (&["sse.rcp.ps", "avx.rcp.ps.256"], &single("rcpps", 0x0f53), Unary),
        (&["sse.rsqrt.ps", "avx.rsqrt.ps.256"], &single("rsqrtps", 0x0f52), Unary),
        (&["sse.rcp.ss"], &f3("rcpss", 0x0f53), InPlace),
        (&["sse.rsqrt.ss"], &f3("rsqrtss", 0x0f52), InPlace),
        (&["sse3.addsub.ps", "avx.addsub.ps.256"], &f2("addsubps", 0x0fd0), Binary),
        (&["sse3.addsub.pd", "avx.addsub.pd.256"], &packed("addsubpd", 0x0fd0), Binary),
        (&["sse3.hadd.ps", "avx.hadd.ps.256"], &f2("haddps", 0x0f7c), Binary),
        (&["sse3.hadd.pd", "avx.hadd.pd.256"], &packed("haddpd", 0x0f7c), Binary),
        (&["sse3.hsub.ps", "avx.hsub.ps.256"], &f2("hsubps", 0x0f7d), Binary),
        (&["sse3.hsub.pd", "avx.hsub.pd.256"], &packed("hsubpd", 0x0f7d), Binary),
        (&["sse41.dpps", "avx.dp.ps.256"], &with_byte(packed("dpps", 0x0f3a40)), Binary),
        (&["sse41.dppd"], &with_byte(packed("dppd", 0x0f3a41)), Binary),
        (&["sse41.round.ps", "avx.round.ps.256"], &ROUNDP[0], Unary),
        (&["sse41.round.pd", "avx.round.pd.256"], &ROUNDP[1], Unary),
        (&["sse41.round.ss"], &with_byte(packed("roundss", 0x0f3a0a)), Binary),
        (&["sse41.round.sd"], &with_byte(packed("roundsd", 0x0f3a0b)), Binary),
        (&["fma.vfmaddsub.ps", "fma.vfmaddsub.ps.256"], &avx("vfmaddsub213ps", 0x0f38a6), Fused),
        (&["fma.vfmaddsub.pd", "fma.vfmaddsub.pd.256"], &avx("vfmaddsub213pd", 0x0f38a6).with(Quirks::WIDE), Fused),

        (&["sse2.cvtps2dq", "avx.cvt.ps2dq.256"], &packed("cvtps2dq", 0x0f5b), Unary),
        (&["sse2.cvttps2dq", "avx.cvtt.ps2dq.256"], &CVTTP2DQ[0], Unary),
        (&["sse2.cvtpd2dq", "avx.cvt.pd2dq.256"], &narrowing(f2("cvtpd2dq", 0x0fe6)), Unary),
        (&["sse2.cvttpd2dq", "avx.cvtt.pd2dq.256"], &CVTTP2DQ[1], Unary),
        (&["sse2.cvtpd2ps", "avx.cvt.pd2.ps.256"], &CVTPD2PS, Unary),
        (&["sse2.cvtsd2ss"], &f2("cvtsd2ss", 0x0f5a), Binary),
        (&["sse.cvtss2si", "sse.cvtss2si64"], &to_integer(f3("cvtss2si", 0x0f2d)), ToInteger),
        (&["sse2.cvtsd2si", "sse2.cvtsd2si64"], &to_integer(f2("cvtsd2si", 0x0f2d)), ToInteger),
        (&["sse.cvttss2si", "sse.cvttss2si64"], &scalar::CVTTS2SI[0], ToInteger),
        (&["sse2.cvttsd2si", "sse2.cvttsd2si64"], &scalar::CVTTS2SI[1], ToInteger),
        (&["vcvtph2ps.128", "vcvtph2ps.256"], &VCVTPH2PS, Unary),
        (&["vcvtps2ph.128", "vcvtps2ph.256"], &VCVTPS2PH, UnaryOut),

        (&["sse42.pcmpestrm128"], &with_byte(packed("pcmpestrm", 0x0f3a60)), Strings(None)),
        (&["sse42.pcmpistrm128"], &with_byte(packed("pcmpistrm", 0x0f3a62)), Strings(None)),
        (&["sse42.pcmpestri128"], &PCMPESTRI, Strings(None)),
        (&["sse42.pcmpestria128"], &PCMPESTRI, Strings(Some(Cond::ABOVE))),
        (&["sse42.pcmpestric128"], &PCMPESTRI, Strings(Some(Cond::BELOW))),
        (&["sse42.pcmpestrio128"], &PCMPESTRI, Strings(Some(Cond::OVERFLOW))),
        (&["sse42.pcmpestris128"], &PCMPESTRI, Strings(Some(Cond::SIGN))),
        (&["sse42.pcmpestriz128"], &PCMPESTRI, Strings(Some(Cond::EQUAL))),
        (&["sse42.pcmpistri128"], &PCMPISTRI, Strings(None)),
        (&["sse42.pcmpistria128"], &PCMPISTRI, Strings(Some(Cond::ABOVE))),
        (&["sse42.pcmpistric128"], &PCMPISTRI, Strings(Some(Cond::BELOW))),
        (&["sse42.pcmpistrio128"], &PCMPISTRI, Strings(Some(Cond::OVERFLOW))),
        (&["sse42.pcmpistris128"], &PCMPISTRI, Strings(Some(Cond::SIGN))),
        (&["sse42.pcmpistriz128"], &PCMPISTRI, Strings(Some(Cond::EQUAL))),
        (&["sse42.crc32.32.8"], &crc("crc32b", 0x0f38f0, Width::Byte), Checksum),
        (&["sse42.crc32.32.16"], &crc("crc32w", 0x0f38f1, Width::Word).with(Quirks::SIZED), Checksum),
        (&["sse42.crc32.32.32"], &crc("crc32l", 0x0f38f1, Width::Dword), Checksum),
        (&["sse42.crc32.64.64"], &Form::sized("crc32", 0x0f38f1).prefix(0xf2), Checksum),

        (&["aesni.aesenc"], &packed("aesenc", 0x0f38dc), Binary),
        (&["aesni.aesenclast"], &packed("aesenclast", 0x0f38dd), Binary),
        (&["aesni.aesdec"], &packed("aesdec", 0x0f38de), Binary),
        (&["aesni.aesdeclast"], &packed("aesdeclast", 0x0f38df), Binary),
        (&["aesni.aesimc"], &packed("aesimc", 0x0f38db), Unary),
        (&["aesni.aeskeygenassist"], &with_byte(packed("aeskeygenassist", 0x0f3adf)), Unary),
        (&["pclmulqdq"], &with_byte(packed("pclmulqdq", 0x0f3a44)), Binary),
        (&["sha1rnds4"], &with_byte(sha("sha1rnds4", 0x0f3acc)), Binary),
        (&["sha1nexte"], &sha("sha1nexte", 0x0f38c8), Binary),
        (&["sha1msg1"], &sha("sha1msg1", 0x0f38c9), Binary),
        (&["sha1msg2"], &sha("sha1msg2", 0x0f38ca), Binary),
        (&["sha256rnds2"], &sha("sha256rnds2", 0x0f38cb), Rounds),
        (&["sha256msg1"], &sha("sha256msg1", 0x0f38cc), Binary),
        (&["sha256msg2"], &sha("sha256msg2", 0x0f38cd), Binary),

        (&["bmi.bextr.32", "bmi.bextr.64"], &bmi("bextr", 0, 0x0f38f7).with(Quirks::VVVV_FIRST), Integers),
        (&["bmi.bzhi.32", "bmi.bzhi.64"], &scalar::BZHI, Integers),
        (&["bmi.pdep.32", "bmi.pdep.64"], &bmi("pdep", 0xf2, 0x0f38f5), Integers),
        (&["bmi.pext.32", "bmi.pext.64"], &bmi("pext", 0xf3, 0x0f38f5), Integers),

        (&["sse2.pause"], &Form::new("pause", 0x90).prefix(0xf3), Command),
        (&["sse2.lfence"], &bare("lfence", 0x0fae, 0xe8), Command),
        (&["sse2.mfence"], &scalar::MFENCE, Command),
        (&["sse.sfence"], &bare("sfence", 0x0fae, 0xf8), Command),
        (&["sse2.clflush"], &Form::new("clflush", 0x0fae).extension(7), Command),
        (&["clflushopt"], &Form::new("clflushopt", 0x0fae).prefix(0x66).extension(7), Command),
        (&["clwb"], &Form::new("clwb", 0x0fae).prefix(0x66).extension(6), Command),
        (&["sse.ldmxcsr"], &single("ldmxcsr", 0x0fae).extension(2), Command),
        (&["sse.stmxcsr"], &single("stmxcsr", 0x0fae).extension(3), Command),
        (&["rdrand.16", "rdrand.32", "rdrand.64"], &Form::sized("rdrand", 0x0fc7).extension(6), Random),
        (&["rdseed.16", "rdseed.32", "rdseed.64"], &Form::sized("rdseed", 0x0fc7).extension(7), Random),
        (&["xgetbv"], &bare("xgetbv", 0x0f01, 0xd0), Control),
        (&["rdpmc"], &Form::new("rdpmc", 0x0f33), Control),
        (&["rdtscp"], &bare("rdtscp", 0x0f01, 0xf9), Time),
    ]
};

/// An intrinsic of the table, with arguments that suit it.
pub struct Intrinsic<'a> {
    form: &'static Form,
    shape: Shape,
    operands: &'a [Value],
    immediate: u8,
}

/// All that matters of the type of an intrinsic's operand or result.
fn outline(ty: Type) -> Type {
    match ty.is_vector() {
        true if ty.bits() >= 8 => Type::I8.vector(ty.bytes()),
        false if ty.is_pointer() => ADDRESS,
        _ => ty,
    }
}

/// Stands for any pointer in an [`outline`]. No operand has this type.
const ADDRESS: Type = Type::VOID;

/// The outlines of the results and of the operands, less any immediate, of an intrinsic that has one of `names`.
fn outlines(name: &str, names: &[&str], form: &Form, shape: Shape) -> [SmallVec<Type, 4>; 2] {
    // Of AVX2's intrinsics, those that also work on 128 bits have a second name for 256.
    let has_wider = || names.iter().any(|other| other.strip_suffix(".256") == Some(name));
    let is_wide = name.ends_with(".256") || name.starts_with("avx2.") && !has_wider();
    let [reg, rm] =
        [form.reg, form.rm].map(|width| Type::I8.vector(if is_wide && width == Width::Vector { 32 } else { 16 }));
    let word = if name.ends_with("64") { Type::I64 } else { Type::I32 };
    let named = || name.rsplit('.').next().and_then(|bits| bits.parse().ok()).map_or(word, Type::int);
    let (results, operands): (&[Type], &[Type]) = match shape {
        Shape::Unary | Shape::InPlace => (&[reg], &[rm]),
        Shape::UnaryOut => (&[rm], &[reg]),
        Shape::Binary | Shape::Commuting | Shape::Reversed => (&[reg], &[reg, rm]),
        Shape::Fused | Shape::Blend(_) | Shape::Rounds => (&[reg], &[reg; 3]),
        Shape::ToInteger => (&[word], &[rm]),
        Shape::Test(_) => (&[Type::I32], &[reg, rm]),
        Shape::Strings(_) => (
            &[if name.ends_with("m128") { reg } else { Type::I32 }],
            if name.contains("estr") { &[reg, Type::I32, rm, Type::I32] } else { &[reg, rm] },
        ),
        Shape::Masked if form.has(Quirks::STORES) => (&[], &[ADDRESS, reg, reg]),
        Shape::Masked => (&[reg], &[ADDRESS, reg]),
        Shape::Integers => (&[word], &[word; 2]),
        Shape::Checksum => (&[word], &[word, named()]),
        Shape::Command if form.has(Quirks::TRAILER) || form.map == Map::Legacy => (&[], &[]),
        Shape::Command => (&[], &[ADDRESS]),
        Shape::Random => (&[named(), Type::I32], &[]),
        Shape::Control => (&[Type::I64], &[Type::I32]),
        Shape::Time => (&[Type::I64, Type::I32], &[]),
    };
    [results, operands].map(SmallVec::from)
}

impl<'a> Intrinsic<'a> {
    /// `name` is without its `llvm.`.
    pub fn find(name: &str, function: &Function, results: &[Param], arguments: &'a [Value]) -> Option<Self> {
        let name = name.strip_prefix("x86.")?;
        let &(names, form, shape) = TABLE.iter().find(|(names, ..)| names.contains(&name))?;
        let (immediate, operands) = match (form.immediate, arguments) {
            (Immediate::None, _) => (0, arguments),
            (_, [rest @ .., last]) if function.ty(*last).is_int() => (function.as_word(*last)? as u8, rest),
            _ => return None,
        };
        let [gives, takes] = outlines(name, names, form, shape);
        let suits = results.iter().map(|result| outline(result.ty)).eq(gives)
            && operands.iter().map(|&operand| outline(function.ty(operand))).eq(takes);
        suits.then_some(Intrinsic { form, shape, operands, immediate })
    }

    pub fn select(&self, selector: &mut Selector, call: Value) {
        let Intrinsic { form, operands, immediate, .. } = *self;
        let (function, ty) = (selector.function, selector.function.ty(call));
        let widest = operands.iter().map(|&operand| function.ty(operand)).chain([ty]).max_by_key(|ty| ty.total_bits());
        let mut vectors = Vectors::new(selector, widest.unwrap_or(ty));
        let input = |position: usize| Input::Value(operands[position]);
        let result = match self.shape {
            Shape::Unary => vectors.unary_with(form, input(0), immediate),
            Shape::UnaryOut => vectors.read_out(form, ty, input(0), immediate),
            // From memory, this one takes a single float.
            Shape::Binary if *form == INSERTPS => {
                let source = Source::Register(vectors.reg(input(1)));
                vectors.step(|vectors, result| vectors.start(form, result, input(0)).rm(source).immediate(immediate))
            }
            Shape::Binary => vectors.binary_with(form, input(0), input(1), immediate),
            Shape::Commuting => vectors.commuting(form, input(0), input(1)),
            Shape::Reversed => vectors.binary(form, input(1), input(0)),
            Shape::InPlace => vectors.binary(form, input(0), input(0)),
            Shape::Fused => vectors.fused(form, [operands[0], operands[1], operands[2]]),
            Shape::Blend(kind) => vectors.blend_by_signs(kind, input(2), input(1), input(0)),
            Shape::Rounds => vectors.step(|vectors, result| {
                let (source, words) = (vectors.rm(form, input(1)), vectors.reg(input(2)));
                vectors.start(form, result, input(0)).rm(source).fixed_use(words, xmm(0))
            }),
            Shape::ToInteger => vectors.read_out(form, ty, input(0), 0),
            Shape::Test(cond) => {
                let draft = Draft::new(form, vectors.size()).reg(vectors.reg(input(0))).rm(vectors.rm(form, input(1)));
                vectors.selector.emit(draft);
                vectors.step_of(ty, |vectors, result| flag(vectors.selector, cond, result))
            }
            Shape::Masked => {
                let draft = Draft::new(form, vectors.size())
                    .vvvv(vectors.reg(input(1)))
                    .rm(vectors.selector.address(operands[0]));
                let Some(&value) = operands.get(2) else {
                    let draft = draft.def(selector.reg(call));
                    return selector.emit(draft);
                };
                let draft = draft.reg(selector.reg(value));
                return selector.emit(draft);
            }
            Shape::Strings(cond) => self.compare_strings(&mut vectors, ty, cond),
            _ => return self.select_scalar(selector, call),
        };
        vectors.finish(result);
    }

    fn compare_strings(&self, vectors: &mut Vectors, ty: Type, cond: Option<Cond>) -> Input {
        let operands: SmallVec<Vreg, 4> = self.operands.iter().map(|&operand| vectors.reg(operand)).collect();
        let result = vectors.step_of(ty, |_, result| {
            let draft = Draft::new(self.form, 16).fixed_def(result, if ty.is_vector() { xmm(0) } else { RCX });
            let draft = draft.reg(operands[0]).rm(operands[operands.len() / 2]).immediate(self.immediate);
            if operands.len() == 4 { draft.fixed_use(operands[1], RAX).fixed_use(operands[3], RDX) } else { draft }
        });
        cond.map_or(result, |cond| vectors.step_of(ty, |vectors, result| flag(vectors.selector, cond, result)))
    }

    fn select_scalar(&self, selector: &mut Selector, call: Value) {
        let Intrinsic { form, operands, .. } = *self;
        let size = |position: usize| selector.function.ty(operands[position]).bytes() as u8;
        let draft = match (self.shape, operands) {
            (Shape::Integers, &[first, second]) => {
                let (in_rm, in_vvvv) = if form.has(Quirks::VVVV_FIRST) { (first, second) } else { (second, first) };
                Draft::new(form, size(0)).def(selector.reg(call)).vvvv(selector.reg(in_vvvv)).rm(selector.source(in_rm))
            }
            (Shape::Checksum, &[sum, data]) => Draft::new(form, size(1))
                .tied(Field::Reg, selector.reg(call), selector.reg(sum))
                .rm(selector.source(data)),
            (Shape::Command, &[address]) => Draft::new(form, 0).rm(selector.address(address)),
            (Shape::Command, _) => Draft::new(form, 0),
            (Shape::Random, _) => {
                let ty = selector.module.signatures[selector.function[call].signature()].results[0].ty;
                let (value, is_valid) = (selector.part(call, 0, ty), selector.part(call, 1, Type::I32));
                selector.emit(Draft::new(form, ty.bytes() as u8).operand(Role::Def, Field::Rm, value));
                flag(selector, Cond::BELOW, is_valid)
            }
            _ => {
                let draft = Draft::new(form, 0);
                let (draft, result) = match operands {
                    &[register] => (draft.fixed_use(selector.reg(register), RCX), selector.reg(call)),
                    _ => (draft.fixed_def(selector.part(call, 1, Type::I32), RCX), selector.part(call, 0, Type::I64)),
                };
                selector.read_two_halves(draft, result)
            }
        };
        selector.emit(draft);
    }
}

/// Reads a condition from the flags, and gives the instruction that makes `result` 0 or 1 from that.
fn flag(selector: &mut Selector, cond: Cond, result: Vreg) -> Draft {
    let byte = selector.temp(Type::I8);
    selector.set(byte, cond);
    Draft::new(&scalar::MOVZX8, 4).def(result).rm(byte)
}
