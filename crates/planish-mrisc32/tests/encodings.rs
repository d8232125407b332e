//! Words that the upstream assembler made, and what the upstream simulator did with them.

use planish_mrisc32::instruction::{Instruction, Last, Op};

const WORDS: [(&str, u32); 43] = [
    ("ebfu r1, r1, #<23:8>", 0x50210817),
    ("ibf r1, r2, #<23:8>", 0xbc220817),
    ("ebf r1, r2, #<0:8>", 0x4c220800),
    ("lsl r1, r2, #4", 0x54220004),
    ("asr r1, r2, r3", 0x00220613),
    ("mov r1, r2", 0x00200411),
    ("add r1, r2, r3", 0x00220616),
    ("add r1, r2, #-8", 0x58223ff8),
    ("sub r1, r2, r3", 0x00230417),
    ("sub r1, #10, r2", 0x5c22000a),
    ("and r1, r2, #0x7fffffff", 0x40225fff),
    ("xor r1, r2, #0x80000000", 0x48226000),
    ("and.pn r1, r2, r3", 0x00220690),
    ("sltu r1, r2, r3", 0x0022061f),
    ("sel r1, r2, r3", 0x0022062e),
    ("sel.231 r1, r2, r3", 0x002207ae),
    ("madd r1, r2, r3", 0x0022062c),
    ("mulhiu r1, r2, r3", 0x00220631),
    ("div r1, r2, r3", 0x00220628),
    ("remu r1, r2, #10", 0xac22000a),
    ("clz r1, r2", 0x0022027c),
    ("popcnt r1, r2", 0x0022047c),
    ("shuf r1, r2, #0x53", 0x88220053),
    ("ldi r1, #-1", 0xd82fffff),
    ("ldi r1, #0x3f800000", 0xd833f800),
    ("ldea r1, [r2, r3*8]", 0x00220787),
    ("add.b r1, r2, r3", 0x00220696),
    ("ldw r1, [r2, r3*4]", 0x00220703),
    ("ldb r1, [r2, #8]", 0x04220008),
    ("stw lr, [sp, #-4]", 0x2fdd7ffc),
    ("fsub r1, r2, r3", 0x00220651),
    ("fslt r1, r2, r3", 0x00220644),
    ("itof r1, r2, z", 0x00220048),
    ("ftoi r1, r2, z", 0x0022004a),
    ("bnz r2, .-8", 0xdc47fffe),
    ("bs r2, .+8", 0xdc480002),
    ("bl .+8", 0xc7e00002),
    ("ret", 0xc3c00000),
    ("addpchi r1, #.+0x12800@pchi", 0xd4200025),
    ("ldwpc r1, #.+8@pc", 0xc8200002),
    ("nop", 0x00000011),
    ("jl z, #0xffff0004", 0xc41fc001),
    ("jl z, #0xffff0000", 0xc41fc000),
];

#[test]
fn each_word_is_spelled_and_encoded_as_upstream() {
    for (text, word) in WORDS {
        let instruction = Instruction::decode(word).unwrap_or_else(|| panic!("`{text}` is not decoded"));
        assert_eq!(instruction.to_string().replace('\t', " ").replace("#83", "#0x53"), text);
        assert_eq!(instruction.encode(), word, "{text}");
    }
}

#[test]
fn immediates_have_the_reach_that_the_manual_gives() {
    let cases: [(Op, &[i32], &[i32]); 5] = [
        (Op::Ldw, &[-16384, 16383], &[-16385, 16384]),
        (Op::And, &[-8192, 8191, i32::MIN, i32::MAX, 0x7f80_0000], &[-8193, 8192, 0xffff, -0x10000, 0x40000]),
        (Op::Ldi, &[-524_288, 524_287, 0x1234_6000, 0x1234_5fff], &[0x8_0001, 0x1234_5000]),
        (Op::J, &[-4 << 20, (4 << 20) - 4], &[4 << 20, 2]),
        (Op::Bz, &[-512 << 10, (512 << 10) - 4], &[512 << 10, 2]),
    ];
    for (op, fitting, others) in cases {
        for &value in fitting {
            let instruction = Instruction { op, c: Last::Immediate(value), ..Instruction::decode(0x11).unwrap() };
            assert_eq!(Instruction::decode(instruction.encode()), Some(instruction));
        }
        assert!(!others.iter().any(|&value| op.takes(value)), "{op:?}");
    }
}

/// Runs `word` with r1, r2 and r3 as given, and gives r1.
fn run(word: u32, registers: [u32; 3]) -> u32 {
    let mut words = Vec::new();
    for (number, value) in (1..).zip(registers) {
        words.extend([
            0xd810_0000 | number << 21 | value >> 13 << 1,
            0x4400_0000 | number << 21 | number << 16 | value & 0x1fff,
        ]);
    }
    words.extend([word, 0xc41f_c000]);
    let image: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    let console =
        planish_mrisc32::Console { input: &mut std::io::empty(), output: &mut Vec::new(), errors: &mut Vec::new() };
    planish_mrisc32::emulate(&image, &[], console).unwrap().status as u32
}

#[test]
fn the_emulator_computes_what_the_upstream_simulator_did() {
    let (minus, float) = (|number: u32| number.wrapping_neg(), f32::to_bits);
    let cases = [
        ("ebfu", [0x4049_0fdb, 0, 0], 128),
        ("ibf", [0x3fc0_0000, 130, 0], 0x4140_0000),
        ("ebf r1", [0, 0x12ff, 0], minus(1)),
        ("lsl", [0, 3, 0], 48),
        ("asr", [0, minus(8), 2], minus(2)),
        ("mov", [0, 7, 0], 7),
        ("add r1, r2, r3", [0, 5, 7], 12),
        ("add r1, r2, #", [0, 10, 0], 2),
        ("sub r1, r2", [0, 5, 7], minus(2)),
        ("sub r1, #", [0, 3, 0], 7),
        ("and r1", [0, 0xbf80_0000, 0], 0x3f80_0000),
        ("xor", [0, 0x3f80_0000, 0], 0xbf80_0000),
        ("and.pn", [0, 6, 3], 4),
        ("sltu", [0, 1, minus(1)], minus(1)),
        ("sel r1", [minus(1), 5, 7], 5),
        ("sel.231", [1, minus(1), 7], 7),
        ("madd", [1, 5, 7], 36),
        ("mulhiu", [0, minus(1), minus(1)], minus(2)),
        ("div", [0, minus(7), 2], minus(3)),
        ("remu", [0, 123, 0], 3),
        ("clz", [0, 0, 0], 32),
        ("popcnt", [0, 255, 0], 8),
        ("shuf", [0, 0x1234_5678, 0], 0x7856_3412),
        ("ldi r1, #-", [0; 3], minus(1)),
        ("ldi r1, #0x", [0; 3], 0x3f80_0000),
        ("ldea", [0, 100, 3], 124),
        ("add.b", [0, 511, 1], 256),
        ("fsub", [0, float(1.0), float(2.5)], float(-1.5)),
        ("fslt", [0, float(1.0), float(2.5)], minus(1)),
        ("itof", [0, minus(3), 0], float(-3.0)),
        ("ftoi", [0, float(-2.5), 0], minus(2)),
        ("addpchi", [0; 3], 0x218 + 0x12800),
        ("nop", [9, 0, 0], 9),
    ];
    for (start, registers, expected) in cases {
        let (text, word) = WORDS.into_iter().find(|(text, _)| text.starts_with(start)).unwrap();
        assert_eq!(run(word, registers), expected, "{text}");
    }
}
