//! Mutates LLVM text by its words and lines. Most changes to single bytes get no further than the lexer.

use fastrand::Rng;

/// Any word of a group may stand where another does.
const KINDS: &[&str] = &[
    "i1 i2 i7 i8 i16 i24 i32 i33 i64 i65 i128 i200 i256 i4096 half bfloat float double x86_fp80 fp128 ptr \
     ptr~addrspace(1) <1~x~i64> <2~x~i1> <3~x~i8> <4~x~i32> <16~x~i8> <2~x~i128> <5~x~i7> <64~x~i1> <2~x~double> \
     <3~x~half> <2~x~ptr> <2~x~ptr~addrspace(1)> {} {i8,ptr} [0~x~i8] [3~x~i64] void token label metadata",
    "0 1 -1 2 3 7 8 31 32 63 64 65 127 128 255 256 4095 4096 32768 65535 65536 2147483647 2147483648 -2147483648 \
     4294967295 4294967296 9223372036854775807 -9223372036854775808 null undef poison zeroinitializer true false",
    "add sub mul udiv sdiv urem srem shl lshr ashr and or xor xchg nand max min umax umin",
    "fadd fsub fmul fdiv frem fmax fmin",
    "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr bitcast addrspacecast",
    "eq ne ugt uge ult ule sgt sge slt sle oeq ogt ole one ord uno ueq une",
    "unordered monotonic acquire release acq_rel seq_cst",
    "private internal external weak weak_odr linkonce_odr common appending available_externally extern_weak dso_local \
     hidden thread_local unnamed_addr",
    "nounwind noinline alwaysinline naked noreturn optnone optsize cold returns_twice willreturn memory(none) ssp",
    "noundef nonnull noalias signext zeroext inreg nest returned byval(i64) sret(i64) readonly",
    "call tail~call musttail~call call~fastcc call~preserve_allcc call~win64cc",
];

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"%@!#_.-$".contains(&byte)
}

/// Gives `None` if the change that it chose does not apply.
pub fn mutate(text: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    if random.u8(..4) == 0 {
        let mut lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
        let (from, to) = (random.choice(0..lines.len())?, random.choice(0..lines.len())?);
        match random.u8(..3) {
            0 => _ = lines.remove(from),
            1 => lines.insert(to, lines[from]),
            _ => lines.swap(from, from.saturating_sub(1 + to % 3)),
        }
        return Some(lines.concat());
    }

    let mut pieces: Vec<_> = text.chunk_by(|&a, &b| is_in_word(a) == is_in_word(b)).collect();
    let words: Vec<_> = (0..pieces.len()).filter(|&at| is_in_word(pieces[at][0])).collect();
    let at = *random.choice(&words)?;
    let old = pieces[at];
    let kind = KINDS.iter().find(|kind| kind.split(' ').any(|word| word.as_bytes() == old));
    let kind = kind.or(old[0].is_ascii_digit().then_some(&KINDS[1]));
    let new = match kind.or((old[0] == b'%' && random.u8(..4) == 0).then_some(&KINDS[1])) {
        Some(kind) => random.choice(kind.split(' ').collect::<Vec<_>>())?.replace('~', " ").into_bytes(),
        // A name becomes another of its sort.
        None => {
            let names = words.iter().map(|&at| pieces[at]).filter(|word| word[0] == old[0]);
            random.choice(names.collect::<Vec<_>>())?.to_vec()
        }
    };
    // A type must change everywhere for the module to stay well formed.
    match random.bool() && kind.is_some() {
        true => pieces.iter_mut().filter(|piece| **piece == old).for_each(|piece| *piece = &new),
        false => pieces[at] = &new,
    }
    Some(pieces.concat())
}
