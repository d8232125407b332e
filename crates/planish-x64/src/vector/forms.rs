//! The table of vector instruction forms. An array has one form for each lane size, from the smallest.

use crate::form::{Form, Immediate, Quirks, Width};

/// An integer instruction, or one on doubles.
pub const fn packed(name: &'static str, opcode: u32) -> Form {
    Form::sse(name, 0x66, opcode)
}

/// An instruction on floats.
pub const fn single(name: &'static str, opcode: u32) -> Form {
    Form::sse(name, 0, opcode)
}

pub const fn avx(name: &'static str, opcode: u32) -> Form {
    Form::vex(name, 0x66, opcode)
}

pub const fn with_byte(form: Form) -> Form {
    form.immediate(Immediate::Byte)
}

/// Its source is half as wide as its result, or less.
pub const fn widening(form: Form) -> Form {
    form.widths(Width::Vector, Width::Xmm)
}

pub const fn narrowing(form: Form) -> Form {
    form.widths(Width::Xmm, Width::Vector)
}

const fn wide(form: Form) -> Form {
    form.with(Quirks::WIDE)
}

const fn insert(name: &'static str, opcode: u32, from: Width) -> Form {
    with_byte(packed(name, opcode)).widths(Width::Xmm, from)
}

const fn extract(name: &'static str, opcode: u32, to: Width) -> Form {
    insert(name, opcode, to).with(Quirks::STORES)
}

const fn sign_bits(form: Form) -> Form {
    form.widths(Width::Dword, Width::Vector)
}

pub struct Shift {
    pub constant: Form,
    /// By the low 64 bits of a register.
    pub uniform: Form,
}

const fn shift(name: &'static str, constant: u32, extension: u8, uniform: u32) -> Shift {
    Shift { constant: with_byte(packed(name, constant)).extension(extension), uniform: widening(packed(name, uniform)) }
}

/// The forms for floats and for doubles.
macro_rules! floats {
    ($name:literal, $opcode:literal) => {
        [single(concat!($name, "ps"), $opcode), packed(concat!($name, "pd"), $opcode)]
    };
}

macro_rules! fused {
    ($name:literal, $opcode:literal) => {
        [avx(concat!($name, "ps"), $opcode), wide(avx(concat!($name, "pd"), $opcode))]
    };
}

/// The forms for lanes with these letters.
macro_rules! integers {
    ($name:literal, $($letter:literal $opcode:literal),*) => { [$(packed(concat!($name, $letter), $opcode)),*] };
}

macro_rules! table {
    ($($(#[$doc:meta])* $name:ident: $ty:ty = $form:expr;)*) => { $($(#[$doc])* pub static $name: $ty = $form;)* };
}

table! {
    PADD: [Form; 4] = integers!("padd", "b" 0x0ffc, "w" 0x0ffd, "d" 0x0ffe, "q" 0x0fd4);
    PSUB: [Form; 4] = integers!("psub", "b" 0x0ff8, "w" 0x0ff9, "d" 0x0ffa, "q" 0x0ffb);
    PADDS: [Form; 2] = integers!("padds", "b" 0x0fec, "w" 0x0fed);
    PADDUS: [Form; 2] = integers!("paddus", "b" 0x0fdc, "w" 0x0fdd);
    PSUBS: [Form; 2] = integers!("psubs", "b" 0x0fe8, "w" 0x0fe9);
    PSUBUS: [Form; 2] = integers!("psubus", "b" 0x0fd8, "w" 0x0fd9);
    PMINS: [Form; 3] = integers!("pmins", "b" 0x0f3838, "w" 0x0fea, "d" 0x0f3839);
    PMINU: [Form; 3] = integers!("pminu", "b" 0x0fda, "w" 0x0f383a, "d" 0x0f383b);
    PMAXS: [Form; 3] = integers!("pmaxs", "b" 0x0f383c, "w" 0x0fee, "d" 0x0f383d);
    PMAXU: [Form; 3] = integers!("pmaxu", "b" 0x0fde, "w" 0x0f383e, "d" 0x0f383f);
    PABS: [Form; 3] = integers!("pabs", "b" 0x0f381c, "w" 0x0f381d, "d" 0x0f381e);
    PCMPEQ: [Form; 4] = integers!("pcmpeq", "b" 0x0f74, "w" 0x0f75, "d" 0x0f76, "q" 0x0f3829);
    PCMPGT: [Form; 4] = integers!("pcmpgt", "b" 0x0f64, "w" 0x0f65, "d" 0x0f66, "q" 0x0f3837);
    PMULLW: Form = packed("pmullw", 0x0fd5);
    PMULLD: Form = packed("pmulld", 0x0f3840);
    PMULHW: Form = packed("pmulhw", 0x0fe5);
    PMULHUW: Form = packed("pmulhuw", 0x0fe4);
    PMULDQ: Form = packed("pmuldq", 0x0f3828);
    PMULUDQ: Form = packed("pmuludq", 0x0ff4);
    PAVG: [Form; 2] = integers!("pavg", "b" 0x0fe0, "w" 0x0fe3);
    PMADDUBSW: Form = packed("pmaddubsw", 0x0f3804);
    PMADDWD: Form = packed("pmaddwd", 0x0ff5);
    PSADBW: Form = packed("psadbw", 0x0ff6);
    PAND: Form = packed("pand", 0x0fdb);
    PANDN: Form = packed("pandn", 0x0fdf);
    POR: Form = packed("por", 0x0feb);
    PXOR: Form = packed("pxor", 0x0fef);

    /// From words up.
    PSLL: [Shift; 3] = [shift("psllw", 0x0f71, 6, 0x0ff1), shift("pslld", 0x0f72, 6, 0x0ff2), shift("psllq", 0x0f73, 6, 0x0ff3)];
    PSRL: [Shift; 3] = [shift("psrlw", 0x0f71, 2, 0x0fd1), shift("psrld", 0x0f72, 2, 0x0fd2), shift("psrlq", 0x0f73, 2, 0x0fd3)];
    PSRA: [Shift; 2] = [shift("psraw", 0x0f71, 4, 0x0fe1), shift("psrad", 0x0f72, 4, 0x0fe2)];
    /// From doublewords up.
    VPSLLV: [Form; 2] = [avx("vpsllvd", 0x0f3847), wide(avx("vpsllvq", 0x0f3847))];
    VPSRLV: [Form; 2] = [avx("vpsrlvd", 0x0f3845), wide(avx("vpsrlvq", 0x0f3845))];
    VPSRAVD: Form = avx("vpsravd", 0x0f3846);
    PSLLDQ: Form = with_byte(packed("pslldq", 0x0f73)).extension(7);
    PSRLDQ: Form = with_byte(packed("psrldq", 0x0f73)).extension(3);

    ADDP: [Form; 2] = floats!("add", 0x0f58);
    MULP: [Form; 2] = floats!("mul", 0x0f59);
    SUBP: [Form; 2] = floats!("sub", 0x0f5c);
    MINP: [Form; 2] = floats!("min", 0x0f5d);
    DIVP: [Form; 2] = floats!("div", 0x0f5e);
    MAXP: [Form; 2] = floats!("max", 0x0f5f);
    SQRTP: [Form; 2] = floats!("sqrt", 0x0f51);
    CMPP: [Form; 2] = [with_byte(single("cmpps", 0x0fc2)), with_byte(packed("cmppd", 0x0fc2))];
    ROUNDP: [Form; 2] = [with_byte(packed("roundps", 0x0f3a08)), with_byte(packed("roundpd", 0x0f3a09))];
    /// `reg = ±(vvvv * reg) ± rm`, and `reg = ±(vvvv * rm) ± reg`: with no negation, the addend's, the product's, both.
    FUSED213: [[Form; 2]; 4] = [fused!("vfmadd213", 0x0f38a8), fused!("vfmsub213", 0x0f38aa), fused!("vfnmadd213", 0x0f38ac), fused!("vfnmsub213", 0x0f38ae)];
    FUSED231: [[Form; 2]; 4] = [fused!("vfmadd231", 0x0f38b8), fused!("vfmsub231", 0x0f38ba), fused!("vfnmadd231", 0x0f38bc), fused!("vfnmsub231", 0x0f38be)];

    /// To floats and to doubles, and back.
    CVTDQ2P: [Form; 2] = [single("cvtdq2ps", 0x0f5b), widening(Form::sse("cvtdq2pd", 0xf3, 0x0fe6))];
    CVTTP2DQ: [Form; 2] = [Form::sse("cvttps2dq", 0xf3, 0x0f5b), narrowing(packed("cvttpd2dq", 0x0fe6))];
    CVTPS2PD: Form = widening(single("cvtps2pd", 0x0f5a));
    CVTPD2PS: Form = narrowing(packed("cvtpd2ps", 0x0f5a));
    VCVTPH2PS: Form = widening(avx("vcvtph2ps", 0x0f3813));
    VCVTPS2PH: Form = widening(with_byte(avx("vcvtps2ph", 0x0f3a1d))).with(Quirks::STORES);
    PMOVSX: [Form; 6] = extensions(["pmovsxbw", "pmovsxbd", "pmovsxbq", "pmovsxwd", "pmovsxwq", "pmovsxdq"], 0x0f3820);
    PMOVZX: [Form; 6] = extensions(["pmovzxbw", "pmovzxbd", "pmovzxbq", "pmovzxwd", "pmovzxwq", "pmovzxdq"], 0x0f3830);

    PUNPCKLBW: Form = packed("punpcklbw", 0x0f60);
    PUNPCKLWD: Form = packed("punpcklwd", 0x0f61);
    PUNPCKLDQ: Form = packed("punpckldq", 0x0f62);
    PUNPCKLQDQ: Form = packed("punpcklqdq", 0x0f6c);
    PUNPCKHBW: Form = packed("punpckhbw", 0x0f68);
    PUNPCKHWD: Form = packed("punpckhwd", 0x0f69);
    PUNPCKHDQ: Form = packed("punpckhdq", 0x0f6a);
    PUNPCKHQDQ: Form = packed("punpckhqdq", 0x0f6d);
    UNPCKLPS: Form = single("unpcklps", 0x0f14);
    UNPCKHPS: Form = single("unpckhps", 0x0f15);
    UNPCKLPD: Form = packed("unpcklpd", 0x0f14);
    UNPCKHPD: Form = packed("unpckhpd", 0x0f15);
    PACKSSWB: Form = packed("packsswb", 0x0f63);
    PACKUSWB: Form = packed("packuswb", 0x0f67);
    PACKSSDW: Form = packed("packssdw", 0x0f6b);
    PACKUSDW: Form = packed("packusdw", 0x0f382b);
    PSHUFB: Form = packed("pshufb", 0x0f3800);
    PSHUFD: Form = with_byte(packed("pshufd", 0x0f70));
    PSHUFLW: Form = with_byte(Form::sse("pshuflw", 0xf2, 0x0f70));
    PSHUFHW: Form = with_byte(Form::sse("pshufhw", 0xf3, 0x0f70));
    SHUFPS: Form = with_byte(single("shufps", 0x0fc6));
    PALIGNR: Form = with_byte(packed("palignr", 0x0f3a0f));
    BLENDPS: Form = with_byte(packed("blendps", 0x0f3a0c));
    PBLENDW: Form = with_byte(packed("pblendw", 0x0f3a0e));
    /// Replaces the first float or double. Only between registers: from memory it clears the rest.
    MERGE: [Form; 2] = [Form::sse("movss", 0xf3, 0x0f10), Form::sse("movsd", 0xf2, 0x0f10)];
    /// By the signs of bytes, floats and doubles: in `xmm0`, and with AVX in any register.
    BLENDV: [Form; 3] = [packed("pblendvb", 0x0f3810), packed("blendvps", 0x0f3814), packed("blendvpd", 0x0f3815)];
    VBLENDV: [Form; 3] = [
        avx("vpblendvb", 0x0f3a4c).immediate(Immediate::Register),
        avx("vblendvps", 0x0f3a4a).immediate(Immediate::Register),
        avx("vblendvpd", 0x0f3a4b).immediate(Immediate::Register),
    ];
    VPERMILPS: Form = with_byte(avx("vpermilps", 0x0f3a04));
    VPERMD: Form = avx("vpermd", 0x0f3836);
    VPERMQ: Form = wide(with_byte(avx("vpermq", 0x0f3a00)));
    VPERM2F128: Form = with_byte(avx("vperm2f128", 0x0f3a06));
    VINSERTF128: Form = widening(with_byte(avx("vinsertf128", 0x0f3a18)));
    VEXTRACTF128: Form = widening(with_byte(avx("vextractf128", 0x0f3a19))).with(Quirks::STORES);
    VPBROADCAST: [Form; 4] = [
        widening(avx("vpbroadcastb", 0x0f3878)),
        widening(avx("vpbroadcastw", 0x0f3879)),
        widening(avx("vpbroadcastd", 0x0f3858)),
        widening(avx("vpbroadcastq", 0x0f3859)),
    ];
    VBROADCASTSS: Form = widening(avx("vbroadcastss", 0x0f3818));

    PINSR: [Form; 4] = [
        insert("pinsrb", 0x0f3a20, Width::Dword),
        insert("pinsrw", 0x0fc4, Width::Dword),
        insert("pinsrd", 0x0f3a22, Width::Dword),
        wide(insert("pinsrq", 0x0f3a22, Width::Qword)),
    ];
    PEXTR: [Form; 4] = [
        extract("pextrb", 0x0f3a14, Width::Dword),
        with_byte(packed("pextrw", 0x0fc5)).widths(Width::Dword, Width::Xmm),
        extract("pextrd", 0x0f3a16, Width::Dword),
        wide(extract("pextrq", 0x0f3a16, Width::Qword)),
    ];
    INSERTPS: Form = with_byte(packed("insertps", 0x0f3a21));
    /// For bytes, floats and doubles.
    MOVMSK: [Form; 3] =
        [sign_bits(packed("pmovmskb", 0x0fd7)), sign_bits(single("movmskps", 0x0f50)), sign_bits(packed("movmskpd", 0x0f50))];
}

/// Six forms with consecutive opcodes.
const fn extensions(names: [&'static str; 6], first: u32) -> [Form; 6] {
    let (mut forms, mut position) = ([packed("", first); 6], 0);
    while position < 6 {
        forms[position] = widening(packed(names[position], first + position as u32));
        position += 1;
    }
    forms
}
