//! States NEON's intrinsics in terms of plain IR, and of those that work on whole registers.

use planish_codegen::legalize::{Lowering, Values};
use planish_ir::{Align, Inst, Op, Type, Value};

use super::intrinsics::{Shape, neon_name, vector_form};
use super::signatures::suits;

fn whole(ty: Type) -> Type {
    ty.vector(128 / ty.bits())
}

/// A register that starts with a scalar or a short vector.
fn padded(ir: &mut Lowering, value: Value) -> Value {
    let ty = ir.ty(value);
    if ty.is_vector() {
        return ir.shuffle(
            value,
            value,
            (0..whole(ty).lanes()).map(|lane| if lane < ty.lanes() { lane } else { u32::MAX }),
        );
    }
    ir.join_lanes(whole(ty), &[value])
}

/// Does one instruction on whole registers, and keeps as much of its result as `ty` has.
fn native(ir: &mut Lowering, name: &str, ty: Type, arguments: &[Value]) -> Option<Value> {
    let (_, shape) = vector_form(name)?;
    let first = ir.ty(*arguments.first()?);
    let mut operands = Values::from(arguments);
    if name.ends_with('p') && arguments.len() == 2 && first.total_bits() == 64 {
        // The pairs of both operands go in one register.
        operands = [ir.shuffle(arguments[0], arguments[1], 0..2 * first.lanes()); 2].into_iter().collect();
    }
    let count = operands.len() - usize::from(matches!(shape, Shape::Inserting { .. }));
    operands[..count].iter_mut().for_each(|operand| *operand = padded(ir, *operand));
    let result = ir.call(&format!("llvm.aarch64.neon.{name}"), whole(ty), &operands);
    Some(if ty.is_vector() { ir.shuffle(result, result, 0..ty.lanes()) } else { ir.extract(result, 0) })
}

/// Folds neighbouring lanes until one is left, as the instructions for floats do.
fn fold_pairs(ir: &mut Lowering, op: Op, mut vector: Value) -> Value {
    while ir.ty(vector).lanes() > 1 {
        let lanes = ir.ty(vector).lanes();
        let halves = [0, 1].map(|start| ir.shuffle(vector, vector, (start..lanes).step_by(2)));
        vector = ir.op(op, halves);
    }
    ir.extract(vector, 0)
}

fn reduction(ir: &mut Lowering, name: &str, ty: Type, mut vector: Value) -> Option<Value> {
    let is_signed = name.starts_with('s');
    let op = match name {
        "saddv" | "uaddv" => Op::Add,
        "saddlv" | "uaddlv" if ir.ty(vector).lanes() > 1 => {
            let pairs = Type::int(2 * ir.ty(vector).bits()).vector(ir.ty(vector).lanes() / 2);
            vector = native(ir, if is_signed { "saddlp" } else { "uaddlp" }, pairs, &[vector])?;
            Op::Add
        }
        "smaxv" => Op::SMax,
        "umaxv" => Op::UMax,
        "sminv" => Op::SMin,
        "uminv" => Op::UMin,
        "faddv" => return Some(fold_pairs(ir, Op::FAdd, vector)),
        "fmaxv" => return Some(fold_pairs(ir, Op::FMaximum, vector)),
        "fminv" => return Some(fold_pairs(ir, Op::FMinimum, vector)),
        "fmaxnmv" => return Some(fold_pairs(ir, Op::FMaxNum, vector)),
        "fminnmv" => return Some(fold_pairs(ir, Op::FMinNum, vector)),
        _ => return None,
    };
    let total = ir.build(Inst::new(Op::Reduce, ir.ty(vector).lane(), [vector]).with_aux(op as u8));
    Some(ir.resize(total, ty, is_signed))
}

/// `rshrn`, `sqshrn`, `uqrshrn`, `sqshrun` and their like.
fn narrowing_shift(ir: &mut Lowering, name: &str, ty: Type, [value, count]: [Value; 2]) -> Option<Value> {
    let start = name.strip_suffix("shrn").or(name.strip_suffix("shrun"))?;
    let (from, is_signed, count) = (ir.ty(value), start.starts_with('s'), ir.uniform(count)? as i64);
    let shifted = if start.ends_with('r') {
        let counts = ir.int(from, -count);
        native(ir, if is_signed { "srshl" } else { "urshl" }, from, &[value, counts])?
    } else {
        ir.op_int(if is_signed { Op::AShr } else { Op::LShr }, value, count)
    };
    match start {
        "r" => Some(ir.resize(shifted, ty, false)),
        _ if name.ends_with("run") => native(ir, "sqxtun", ty, &[shifted]),
        _ => native(ir, if is_signed { "sqxtn" } else { "uqxtn" }, ty, &[shifted]),
    }
}

/// A look-up in several registers, one after another.
fn look_up(ir: &mut Lowering, ty: Type, mut found: Option<Value>, arguments: &[Value]) -> Option<Value> {
    let (&indices, tables) = arguments.split_last()?;
    for (&table, start) in tables.iter().zip((0..).step_by(16)) {
        let indices = ir.op_int(Op::Sub, indices, start);
        found = match found {
            Some(old) => native(ir, "tbx1", ty, &[old, table, indices]),
            None => native(ir, "tbl1", ty, &[table, indices]),
        };
    }
    found
}

/// `ld3`, `ld1x3` and `ld3r`, where `rest` is what follows `ld`. `part` is the type of each result.
fn load(ir: &mut Lowering, rest: &str, part: Type, address: Value) -> Option<Value> {
    let count = rest
        .trim_start_matches("1x")
        .trim_end_matches('r')
        .parse::<u32>()
        .ok()
        .filter(|count| (2..=4).contains(count))?;
    let (lanes, repeats) = (part.lanes(), rest.ends_with('r'));
    let all = ir.load(part.vector(if repeats { count } else { count * lanes }), address, Align::ONE);
    let source = |which: u32, lane: u32| match rest {
        _ if repeats => which,
        _ if rest.starts_with("1x") => which * lanes + lane,
        _ => lane * count + which,
    };
    let results: Values =
        (0..count).map(|which| ir.shuffle(all, all, (0..lanes).map(|lane| source(which, lane)))).collect();
    Some(ir.tuple(&results))
}

fn store(ir: &mut Lowering, rest: &str, arguments: &[Value]) -> Option<Value> {
    let (&address, parts) = arguments.split_last()?;
    let count = rest
        .trim_start_matches("1x")
        .parse::<u32>()
        .ok()
        .filter(|&count| (2..=4).contains(&count) && count as usize == parts.len())?;
    let lanes = ir.ty(parts[0]).lanes();
    let part = |which: usize| parts[which.min(parts.len() - 1)];
    let [low, high] = [0, 2].map(|first| ir.shuffle(part(first), part(first + 1), 0..2 * lanes));
    let source = |at: u32| if rest.starts_with("1x") { at } else { at % count * lanes + at / count };
    let all = ir.shuffle(low, high, (0..count * lanes).map(source));
    ir.store(address, all, Align::ONE);
    Some(Value::NONE)
}

/// `ld3lane` and `st3lane`, which move one lane of each of several registers.
fn transfer_lanes(ir: &mut Lowering, is_store: bool, parts: &[Value], lane: Value, address: Value) -> Option<Value> {
    let part = ir.ty(*parts.first()?);
    let lane = ir.uniform(lane).filter(|&lane| lane < part.lanes().into())? as u32;
    let mut results = Values::new();
    for (&old, position) in parts.iter().zip(0..) {
        let place = ir.offset(address, position * u64::from(part.lane().bytes()));
        if is_store {
            let value = ir.extract(old, lane);
            ir.store(place, value, Align::ONE);
        } else {
            let value = ir.load(part.lane(), place, Align::ONE);
            results.push(ir.insert(old, value, lane));
        }
    }
    Some(if is_store { Value::NONE } else { ir.tuple(&results) })
}

/// A conversion to or from integers that have `fraction` bits after their point. Scaling by a power of two is exact.
fn convert_fixed(ir: &mut Lowering, op: Op, ty: Type, [value, fraction]: [Value; 2]) -> Option<Value> {
    let is_to_float = ty.lane().is_float();
    let float = if is_to_float { ty } else { ir.ty(value) };
    let fraction = ir.uniform(fraction).filter(|&bits| bits <= 64)? as i32;
    let factor = 2f64.powi(if is_to_float { -fraction } else { fraction });
    let factor = match float.lane() {
        Type::F32 => ir.bits(float, (factor as f32).to_bits().into()),
        Type::F64 => ir.bits(float, factor.to_bits().into()),
        _ => return None,
    };
    let unscaled = if is_to_float { ir.cast(op, ty, value) } else { value };
    let scaled = ir.op(Op::FMul, [unscaled, factor]);
    Some(if is_to_float { scaled } else { ir.cast(op, ty, scaled) })
}

/// The type that an intrinsic's name has first, if that is a vector.
fn named_vector(name: &str) -> Option<Type> {
    let text = name
        .split('.')
        .find_map(|part| part.strip_prefix('v').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit())))?;
    let (lanes, lane) = text.split_at(text.find(['i', 'f'])?);
    let types = [
        ("i8", Type::I8),
        ("i16", Type::I16),
        ("i32", Type::I32),
        ("i64", Type::I64),
        ("f16", Type::F16),
        ("f32", Type::F32),
        ("f64", Type::F64),
    ];
    Some(
        types
            .iter()
            .find(|known| known.0 == lane)?
            .1
            .vector(lanes.parse().ok().filter(|lanes| (1..=16).contains(lanes))?),
    )
}

pub fn expand_intrinsic(ir: &mut Lowering, full_name: &str, ty: Type, arguments: &[Value]) -> Option<Value> {
    let name = neon_name(full_name).filter(|_| suits(full_name, ir.function(), ty, arguments))?;
    match (name.split_at_checked(2)?, arguments) {
        (("ld", rest), &[address]) => load(ir, rest, named_vector(full_name)?, address),
        ((verb @ ("ld" | "st"), "2lane" | "3lane" | "4lane"), &[ref parts @ .., lane, address]) => {
            transfer_lanes(ir, verb == "st", parts, lane, address)
        }
        (("sq", "dmulh.lane" | "dmulh.laneq" | "rdmulh.lane" | "rdmulh.laneq"), &[value, factors, lane]) => {
            let lane = ir.uniform(lane)? as u32;
            let factor = ir.shuffle(factors, factors, (0..ty.lanes()).map(|_| lane));
            native(ir, name.split_once('.')?.0, ty, &[value, factor])
        }
        (("sh", "a1h"), &[word]) => {
            let count = ir.int(ty, 30);
            Some(ir.op(Op::FunnelLeft, [word, word, count]))
        }
        (("sq", "shlu"), &[value, count]) => {
            let positive = ir.op_int(Op::SMax, value, 0);
            native(ir, "uqshl", ty, &[positive, count])
        }
        (("vc", "vtfp2fxs"), &[value, bits]) => convert_fixed(ir, Op::FpToSIntSat, ty, [value, bits]),
        (("vc", "vtfp2fxu"), &[value, bits]) => convert_fixed(ir, Op::FpToUIntSat, ty, [value, bits]),
        (("vc", "vtfxs2fp"), &[value, bits]) => convert_fixed(ir, Op::SIntToFp, ty, [value, bits]),
        (("vc", "vtfxu2fp"), &[value, bits]) => convert_fixed(ir, Op::UIntToFp, ty, [value, bits]),
        (("st", rest), _) => store(ir, rest, arguments),
        (("tb", "l2" | "l3" | "l4"), _) => look_up(ir, ty, None, arguments),
        (("tb", "x2" | "x3" | "x4"), [old, rest @ ..]) => look_up(ir, ty, Some(*old), rest),
        _ if vector_form(name).is_some() => native(ir, name, ty, arguments),
        (_, &[vector]) if ir.ty(vector).is_vector() => reduction(ir, name, ty, vector),
        (("ra", "ddhn") | ("rs", "ubhn"), &[left, right]) => {
            let exact = ir.op(if name == "raddhn" { Op::Add } else { Op::Sub }, [left, right]);
            let count = ir.int(Type::I32, ty.bits().into());
            narrowing_shift(ir, "rshrn", ty, [exact, count])
        }
        (_, &[value, count]) => narrowing_shift(ir, name, ty, [value, count]),
        _ => None,
    }
}
