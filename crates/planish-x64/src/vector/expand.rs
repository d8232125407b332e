//! The `llvm.x86.*` intrinsics that are rewritten as portable operations, or as narrower intrinsics.
//!
//! That covers the AVX-512 ones which libraries use behind a check of the processor, so those libraries work.

use planish_codegen::legalize::{Addressing, Lowering, Values};
use planish_ir::{Align, FloatCond, IntCond, Op, Type, Value};
use smallvec::SmallVec;

use super::Intrinsic;
use super::signatures::{is_register, suits};

/// Wide intrinsics by how their names start, each with the one that does a part of its work and that part's width.
const SPLIT: &[(&str, &str, u32)] = &[
    ("aesni.aesdec.", "aesni.aesdec", 128),
    ("aesni.aesdeclast.", "aesni.aesdeclast", 128),
    ("aesni.aesenc.", "aesni.aesenc", 128),
    ("aesni.aesenclast.", "aesni.aesenclast", 128),
    ("pclmulqdq.", "pclmulqdq", 128),
    ("avx512.packssdw.", "avx2.packssdw", 256),
    ("avx512.packsswb.", "avx2.packsswb", 256),
    ("avx512.packusdw.", "avx2.packusdw", 256),
    ("avx512.packuswb.", "avx2.packuswb", 256),
    ("avx512.pavg.b.", "avx2.pavg.b", 256),
    ("avx512.pavg.w.", "avx2.pavg.w", 256),
    ("avx512.pmaddubs.w.", "avx2.pmadd.ub.sw", 256),
    ("avx512.pmaddw.d.", "avx2.pmadd.wd", 256),
    ("avx512.pmul.hr.sw.", "avx2.pmul.hr.sw", 256),
    ("avx512.psad.bw.", "avx2.psad.bw", 256),
    ("avx512.pshuf.b.", "avx2.pshuf.b", 256),
    ("avx512.vpermilvar.ps.", "avx.vpermilvar.ps.256", 256),
    ("avx512.vpermilvar.pd.", "avx.vpermilvar.pd.256", 256),
];

/// The rounding operand that asks for the current mode.
const CURRENT_ROUNDING: u128 = 4;

/// `name` is without its `llvm.x86.`.
pub fn expand(ir: &mut Lowering, name: &str, ty: Type, arguments: &[Value]) -> Option<Value> {
    if let Some(&(_, narrower, bits)) = SPLIT.iter().find(|(start, ..)| name.starts_with(start)) {
        return split(ir, narrower, bits, ty, arguments);
    }
    let mut words = name.split('.').filter(|&word| word != "mask");
    let (family, operation, variant) = (words.next()?, words.next()?, words.next().unwrap_or_default());
    let params: SmallVec<Type, 8> = arguments.iter().map(|&argument| ir.ty(argument)).collect();
    if !suits(family, operation, variant, ty, &params) {
        return None;
    }
    Some(match (family, operation, arguments) {
        ("addcarry" | "addcarryx", _, &[carry, left, right]) => with_carry(ir, Op::Add, carry, left, right),
        ("subborrow", _, &[carry, left, right]) => with_carry(ir, Op::Sub, carry, left, right),
        ("sse2" | "avx2", "pslli" | "psrli" | "psrai", &[value, count]) if ir.uniform(count).is_none() => {
            let zero = ir.int(Type::I32.vector(4), 0);
            let count = ir.insert(zero, count, 0);
            call_selected(ir, &format!("{family}.{}.{variant}", operation.trim_end_matches('i')), ty, &[value, count])?
        }
        ("avx", "vzeroupper" | "vzeroall", []) => Value::NONE,
        (_, "pslli" | "psllv" | "psll", &[value, count]) => shift(ir, Op::Shl, operation, value, count),
        (_, "psrli" | "psrlv" | "psrl", &[value, count]) => shift(ir, Op::LShr, operation, value, count),
        (_, "psrai" | "psrav" | "psra", &[value, count]) => shift(ir, Op::AShr, operation, value, count),
        (_, "pmulh", &[left, right]) => ir.op(Op::SMulHi, [left, right]),
        (_, "pmulhu", &[left, right]) => ir.op(Op::UMulHi, [left, right]),
        ("sse" | "sse2", _, &[left, right]) if operation.contains("comi") => {
            let cond = match operation.split_once("comi")?.1 {
                "eq" => FloatCond::OEQ,
                "neq" => FloatCond::UNE,
                "lt" => FloatCond::OLT,
                "le" => FloatCond::OLE,
                "gt" => FloatCond::OGT,
                _ => FloatCond::OGE,
            };
            let [left, right] = [left, right].map(|vector| ir.extract(vector, 0));
            let holds = ir.fcmp(cond, left, right);
            ir.resize(holds, ty, false)
        }
        ("sse3" | "avx", "ldu", &[address]) => ir.load(ty, address, Align::ONE),
        ("sse2", "maskmov", &[value, mask, address]) => {
            let mask = is_negative(ir, mask);
            ir.masked(Addressing::Consecutive, address, mask, value, Op::Store)?
        }
        ("avx2" | "avx512", _, &[inactive, base, indices, mask, scale]) if operation.starts_with("gather") => {
            let mask = if family == "avx2" { is_negative(ir, mask) } else { mask };
            indexed(ir, Op::Load, inactive, [base, indices, mask, scale])?
        }
        ("avx512", _, &[base, mask, indices, value, scale]) if operation.starts_with("scatter") => {
            indexed(ir, Op::Store, value, [base, indices, mask, scale])?
        }
        ("avx512", ..) => return expand_avx512(ir, operation, variant, ty, arguments),
        _ => return None,
    })
}

/// A portable masked load or store that AVX has an instruction for. `name` is without its `llvm.`.
pub fn masked_move(ir: &mut Lowering, name: &str, arguments: &[Value]) -> Option<Value> {
    let (operation, address, mask, vector) = match (name.strip_prefix("masked.")?.split('.').next()?, arguments) {
        ("load", &[address, .., mask, inactive]) => ("load", address, mask, inactive),
        ("store", &[value, address, .., mask]) => ("store", address, mask, value),
        _ => return None,
    };
    let ty = Some(ir.ty(vector)).filter(|ty| matches!((ty.bits(), ty.total_bits()), (32 | 64, 128 | 256)))?;
    let (lanes, width) = (if ty.bits() == 32 { "ps" } else { "pd" }, if ty.total_bits() == 256 { ".256" } else { "" });
    let name = format!("llvm.x86.avx.mask{operation}.{lanes}{width}");
    let signs = ir.resize(mask, ty.as_int(), true);
    if operation == "store" {
        return Some(ir.call(&name, Type::VOID, &[address, signs, vector]));
    }
    let loaded = ir.call(&name, ty, &[address, signs]);
    let keeps_nothing = ir.uniform(vector) == Some(0) || matches!(ir.function()[vector].op, Op::Undef | Op::Poison);
    Some(if keeps_nothing { loaded } else { ir.select(mask, loaded, vector) })
}

fn expand_avx512(ir: &mut Lowering, operation: &str, variant: &str, ty: Type, arguments: &[Value]) -> Option<Value> {
    Some(match (operation, arguments) {
        ("pternlog", &[first, second, third, table]) => {
            truth_table(ir, ir.uniform(table)? as u8, &[first, second, third], ty)
        }
        ("vpdpbusd", &[sums, left, right]) => dot_product(ir, sums, [(left, false), (right, true)], Type::I8),
        ("vpdpwssd", &[sums, left, right]) => dot_product(ir, sums, [(left, true), (right, true)], Type::I16),
        ("permvar", &[table, indices]) => look_up(ir, table, indices),
        ("vpermi2var", &[low, indices, high]) => {
            let table = ir.shuffle(low, high, 0..2 * ty.lanes());
            look_up(ir, table, indices)
        }
        ("compress", &[values, inactive, mask]) => ir.through_memory(Op::Store, values, mask, inactive)?,
        ("expand", &[values, inactive, mask]) => ir.through_memory(Op::Load, values, mask, inactive)?,
        ("pmultishift", &[counts, fields]) => {
            let fields = ir.bitcast(Type::I64.vector(ty.lanes() / 8), fields);
            let fields = ir.shuffle(fields, fields, (0..ty.lanes()).map(|lane| lane / 8));
            let counts = ir.resize(counts, Type::I64, false);
            let rotated = ir.op(Op::FunnelRight, [fields, fields, counts]);
            ir.resize(rotated, ty, false)
        }
        ("add" | "sub" | "mul" | "div" | "min" | "max", &[left, right, rounding])
            if variant.starts_with('p') && ir.uniform(rounding) == Some(CURRENT_ROUNDING) =>
        {
            match operation {
                "add" => ir.op(Op::FAdd, [left, right]),
                "sub" => ir.op(Op::FSub, [left, right]),
                "mul" => ir.op(Op::FMul, [left, right]),
                "div" => ir.op(Op::FDiv, [left, right]),
                _ => split(ir, &format!("avx.{operation}.{variant}.256"), 256, ty, &[left, right])?,
            }
        }
        ("cmp", &[left, right, predicate, mask, ..]) if variant.starts_with('p') => {
            const CONDS: [u8; 16] = [1, 4, 5, 8, 14, 11, 10, 7, 9, 12, 13, 0, 6, 3, 2, 15];
            let holds = ir.fcmp(FloatCond(CONDS[ir.uniform(predicate)? as usize % 16]), left, right);
            ir.op(Op::And, [holds, mask])
        }
        _ => return None,
    })
}

/// Calls an intrinsic that is one instruction, if it takes these arguments. `name` is without its `llvm.x86.`.
fn call_selected(ir: &mut Lowering, name: &str, ty: Type, arguments: &[Value]) -> Option<Value> {
    Intrinsic::find(&format!("x86.{name}"), ir.function(), &[ty.into()], arguments)?;
    Some(ir.call(&format!("llvm.x86.{name}"), ty, arguments))
}

/// Applies the intrinsic `narrower` to each run of `bits` bits of the vector arguments.
fn split(ir: &mut Lowering, narrower: &str, bits: u32, ty: Type, arguments: &[Value]) -> Option<Value> {
    let is_whole = |other: Type| !other.is_vector() || is_register(other) && other.total_bits() == ty.total_bits();
    let are_whole = is_register(ty) && arguments.iter().all(|&argument| is_whole(ir.ty(argument)));
    let count = Some(ty.total_bits() / bits).filter(|&count| are_whole && count > 1)?;
    let run = |position: u32| {
        let piece = |&argument: &Value| match ir.ty(argument).lanes() / count {
            0 => argument,
            lanes => ir.shuffle(argument, argument, position * lanes..(position + 1) * lanes),
        };
        let pieces: Values = arguments.iter().map(piece).collect();
        call_selected(ir, narrower, ty.vector(ty.lanes() / count), &pieces)
    };
    let mut results: Values = (0..count).map(run).collect::<Option<_>>()?;
    while results.len() > 1 {
        results = results.chunks(2).map(|pair| ir.shuffle(pair[0], pair[1], 0..2 * ir.ty(pair[0]).lanes())).collect();
    }
    Some(results[0])
}

fn with_carry(ir: &mut Lowering, op: Op, carry: Value, left: Value, right: Value) -> Value {
    let extended = &ir.function()[carry];
    let boolean = Some(extended.args[0]).filter(|&inner| extended.op == Op::ZExt && ir.ty(inner) == Type::I1);
    let carry = boolean.unwrap_or_else(|| ir.icmp_int(IntCond::Ne, carry, 0));
    let (result, carry) = ir.with_carry(op, left, right, carry);
    let carry = ir.resize(carry, Type::I8, false);
    ir.tuple(&[carry, result])
}

/// A shift that is defined for any count. The last letter of `name` says how the count is given.
fn shift(ir: &mut Lowering, op: Op, name: &str, value: Value, mut count: Value) -> Value {
    let ty = ir.ty(value);
    if !name.ends_with(['i', 'v']) {
        let words = ir.bitcast(Type::I64.vector(2), count);
        count = ir.extract(words, 0);
    }
    let last = i64::from(ty.bits()) - 1;
    let (is_small, count) = (ir.icmp_int(IntCond::Ule, count, last), ir.op_int(Op::UMin, count, last));
    let count = ir.resize(count, ty, false);
    let count = if ir.ty(count) == ty { count } else { ir.cast(Op::Splat, ty, count) };
    let (shifted, zero) = (ir.op(op, [value, count]), ir.int(ty, 0));
    if op == Op::AShr { shifted } else { ir.select(is_small, shifted, zero) }
}

fn is_negative(ir: &mut Lowering, value: Value) -> Value {
    let bits = ir.as_int(value);
    ir.icmp_int(IntCond::Slt, bits, 0)
}

/// A gather or scatter of as many lanes as both `vector` and the indices have. A gather clears the other lanes.
fn indexed(ir: &mut Lowering, op: Op, vector: Value, [base, indices, mask, scale]: [Value; 4]) -> Option<Value> {
    let (ty, lanes) = (ir.ty(vector), ir.ty(vector).lanes().min(ir.ty(indices).lanes()));
    let [vector, indices, mask] = [vector, indices, mask].map(|operand| ir.shuffle(operand, operand, 0..lanes));
    let scale = ir.uniform(scale)? as i64;
    let addresses = ir.map_lanes(ir.ty(base).vector(lanes), &[indices], |ir, index| {
        let index = ir.resize(index[0], Type::I64, true);
        let offset = ir.op_int(Op::Mul, index, scale);
        ir.op(Op::PtrAdd, [base, offset])
    });
    let result = ir.masked(Addressing::Scattered, addresses, mask, vector, op)?;
    let zero = ir.int(ty.vector(lanes), 0);
    Some(if op == Op::Load { ir.shuffle(result, zero, 0..ty.lanes()) } else { result })
}

/// The function of `inputs` with this truth table, in which the first input picks the upper or the lower half.
fn truth_table(ir: &mut Lowering, table: u8, inputs: &[Value], ty: Type) -> Value {
    let Some((&first, rest)) = inputs.split_first() else { return ir.int(ty, -i64::from(table & 1)) };
    let (low, high) = (table, table >> (1 << rest.len()));
    let [base, change] = [low, low ^ high].map(|table| truth_table(ir, table, rest, ty));
    let change = ir.op(Op::And, [first, change]);
    ir.op(Op::Xor, [base, change])
}

/// Adds to each sum the products of the fields of type `field` beside it. Each factor says whether it is signed.
fn dot_product(ir: &mut Lowering, sums: Value, factors: [(Value, bool); 2], field: Type) -> Value {
    let (ty, bits) = (ir.ty(sums), i64::from(field.bits()));
    (0..32).step_by(bits as usize).fold(sums, |sums, start| {
        let fields = factors.map(|(factor, signed)| {
            let lanes = ir.bitcast(ty, factor);
            let raised = ir.op_int(Op::Shl, lanes, 32 - bits - start);
            ir.op_int(if signed { Op::AShr } else { Op::LShr }, raised, 32 - bits)
        });
        let product = ir.op(Op::Mul, fields);
        ir.op(Op::Add, [sums, product])
    })
}

/// The lanes of `table` at the positions in the low bits of `indices`.
fn look_up(ir: &mut Lowering, table: Value, indices: Value) -> Value {
    let indices = ir.op_int(Op::And, indices, (ir.ty(table).lanes() - 1).into());
    ir.permute(table, indices)
}
