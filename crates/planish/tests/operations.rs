//! Runs random operations on random types, and compares each result with the IR's own definition.
//!
//! `PLANISH_SEEDS=FIRST..END` runs other seeds than the usual ones.

use std::io::Read;
use std::path::Path;
use std::process::Command;

use planish::ir::eval::{self, Datum, Lane};
use planish::ir::{
    Align, Attributes, Builder, FnFlags, Function, IdVec, Inst, IntCond, Kind, Module, Op, Program, Signature,
    SymbolId, SymbolKind, Type, Value,
};
use planish::{Emit, Input, Level, Options};
use planish_random::Random;

const FUNCTIONS: usize = 40;
const RUNS: usize = 12;
/// The room for each input and output.
const STRIDE: usize = 2048;

const INTEGER_OPS: &[Op] = {
    use Op::*;
    &[
        Add,
        Sub,
        Mul,
        UDiv,
        SDiv,
        URem,
        SRem,
        And,
        Or,
        Xor,
        Shl,
        LShr,
        AShr,
        UMin,
        UMax,
        SMin,
        SMax,
        UAddSat,
        SAddSat,
        USubSat,
        SSubSat,
        UMulHi,
        SMulHi,
        UAddOverflow,
        SAddOverflow,
        USubOverflow,
        SSubOverflow,
        UMulOverflow,
        SMulOverflow,
        Abs,
        CountOnes,
        LeadingZeros,
        TrailingZeros,
        SwapBytes,
        ReverseBits,
        FunnelLeft,
        FunnelRight,
        ICmp,
        ICmp,
        ICmp,
        Trunc,
        Trunc,
        Trunc,
        ZExt,
        ZExt,
        SExt,
        SExt,
        UIntToFp,
        SIntToFp,
    ]
};
const FLOAT_OPS: &[Op] = {
    use Op::*;
    &[
        FAdd,
        FSub,
        FMul,
        FDiv,
        FRem,
        FMinNum,
        FMaxNum,
        FMinimum,
        FMaximum,
        CopySign,
        FNeg,
        FAbs,
        Sqrt,
        Floor,
        Ceil,
        RoundToZero,
        RoundEven,
        RoundAway,
        Fma,
        FCmp,
        FCmp,
        FCmp,
        FpTrunc,
        FpExt,
        FpToUInt,
        FpToSInt,
        FpToUIntSat,
        FpToSIntSat,
    ]
};
const ANY_OPS: &[Op] = &[Op::Select, Op::Select, Op::Freeze, Op::Bitcast, Op::Bitcast, Op::Splat, Op::Call, Op::Phi];
const VECTOR_OPS: &[Op] = &[Op::ExtractLane, Op::InsertLane, Op::Shuffle, Op::Shuffle, Op::Shuffle, Op::Reduce];

/// Chooses types and values.
struct Chooser {
    random: Random,
    /// Those that the target and its library have.
    unusual_floats: [Type; 4],
}

impl std::ops::Deref for Chooser {
    type Target = Random;

    fn deref(&self) -> &Random {
        &self.random
    }
}

impl Chooser {
    fn integer_type(&self) -> Type {
        Type::int(match self.below(10) {
            0 => self.pick(&[1, 2, 3, 7, 12, 24, 31, 33, 40, 48, 56, 63]),
            1 => self.pick(&[1, 65, 96, 127, 128, 128, 128, 128, 129, 192, 256, 272]),
            _ => self.pick(&[8, 16, 32, 64]),
        })
    }

    fn float_type(&self) -> Type {
        match self.below(4) {
            0 => self.pick(&self.unusual_floats),
            _ => self.pick(&[Type::F32, Type::F64]),
        }
    }

    /// Mostly as many lanes as fill a register or two.
    fn lane_count(&self, lane: Type) -> u32 {
        match self.below(4) {
            0 => self.pick(&[1, 2, 2, 3, 4, 4, 5, 7, 8, 12, 16]),
            _ => (self.pick(&[64, 128, 128, 128, 256, 256, 512]) / lane.bits()).clamp(2, 32),
        }
    }

    /// Favours the edges of each type, and small numbers.
    fn lane(&self, module: &Module, ty: Type) -> Lane {
        if ty.is_float() {
            let special = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 1.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
            let number = match self.below(6) {
                0 => self.pick(&special),
                1 => self.pick(&[1.0, -1.0]) * 2f64.powi(self.pick(&[7, 8, 15, 16, 31, 32, 63, 64, 127, 128, 200])),
                2 => f64::from(self.below(600)) / 4.0 - 50.0,
                _ => self.word() as i64 as f64 * 2f64.powi(self.below(90) as i32 - 75),
            };
            let double = Datum::from_word(Type::F64, number.to_bits());
            let conversion = Inst::new(if ty.bits() < 64 { Op::FpTrunc } else { Op::FpExt }, ty, [Value::NONE]);
            let datum = if ty == Type::F64 { double } else { eval::evaluate(module, &conversion, &[&double]).unwrap() };
            return datum.lanes[0].clone();
        }
        let (style, edge) = (self.below(9), self.below(ty.bits()));
        let small = u64::from(self.below(ty.bits() + 3));
        let bit = |position: u32| match style {
            0 | 1 => position < 64 && small >> position & 1 != 0,
            2 => position >= 64 || small >> position & 1 == 0,
            3 => position == edge,
            4 => (position == ty.bits() - 1) == (small & 1 == 0),
            5 => position < edge && self.below(2) == 0,
            6 => position < edge,
            _ => self.below(2) == 0,
        };
        let mut bytes = vec![0; ty.bytes() as usize];
        (0..ty.bits())
            .map(bit)
            .enumerate()
            .for_each(|(position, bit)| bytes[position / 8] |= u8::from(bit) << (position % 8));
        Datum::from_bytes(ty, &bytes).lanes[0].clone()
    }

    fn datum(&self, module: &Module, ty: Type) -> Datum {
        Datum { ty, lanes: (0..ty.lanes()).map(|_| self.lane(module, ty.lane())).collect() }
    }

    /// Often one of the patterns that targets have instructions for.
    fn mask(&self, from: u32, to: u32) -> Vec<u32> {
        let (style, start, group) = (self.below(9), self.below(from), self.pick(&[2, 4, 8, 16]));
        let pattern: Vec<u32> = (0..16).map(|_| self.below(group)).collect();
        let lane = |lane: u32| match style {
            0 => start + lane,
            1 => start,
            2 => lane / 2 + lane % 2 * from + start % 2 * from / 2,
            3 => lane * 2 + start % 2,
            4 => lane + self.below(2) * from,
            5 => lane / group * group + pattern[lane as usize % group as usize],
            6 => self.below(from),
            7 => pattern[lane as usize / group as usize % 16] * group + lane % group,
            _ => self.below(2 * from),
        };
        (0..to).map(lane).map(|lane| lane % (2 * from)).collect()
    }
}

/// A function that reads its operands from one buffer and writes its results to another.
#[derive(Default)]
struct Case {
    inputs: Vec<Value>,
    /// The values to compute, in order. Calls and phis give their first operand.
    steps: Vec<Value>,
    outputs: Vec<Value>,
}

struct Generator<'a> {
    ir: Builder<'a>,
    random: &'a Chooser,
    case: Case,
    /// The types that are passed through calls, each with the function that returns its second argument.
    callees: &'a mut Vec<(Type, SymbolId)>,
}

impl Generator<'_> {
    fn input(&mut self, ty: Type) -> Value {
        let address = self.ir.offset(self.ir.function.params[0], (self.case.inputs.len() * STRIDE) as i64);
        self.case.inputs.push(self.ir.load(ty, address, Align::ONE));
        *self.case.inputs.last().unwrap()
    }

    fn step(&mut self, inst: Inst) -> Value {
        self.case.steps.push(self.ir.add(inst));
        *self.case.steps.last().unwrap()
    }

    fn operand(&mut self, ty: Type) -> Value {
        let known: Vec<_> = self.case.steps.iter().copied().filter(|&step| self.ir.ty(step) == ty).collect();
        let datum = match self.random.below(8) {
            0 | 1 => Datum::splat(ty, self.random.lane(self.ir.module, ty.lane())),
            2 => self.random.datum(self.ir.module, ty),
            3 if ty.is_vector() => {
                let lane = self.input(ty.lane());
                return self.step(Inst::new(Op::Splat, ty, [lane]));
            }
            4..=6 if !known.is_empty() => return self.random.pick(&known),
            4..=6 if ty.bits() == 1 => {
                let compared = self.random.pick(&[Type::I8, Type::I16, Type::I32, Type::I64]);
                let operands = [(); 2].map(|()| self.input(ty.with_lane(compared)));
                return self.step(Inst::new(Op::ICmp, ty, operands).with_aux(IntCond::Slt as u8));
            }
            _ => return self.input(ty),
        };
        datum.to_constant(self.ir.module, self.ir.function)
    }

    fn index(&mut self, ty: Type) -> Value {
        if self.random.below(4) != 0 {
            return self.ir.int(Type::I32, self.random.below(ty.lanes()).into());
        }
        let operands = [self.input(Type::I32), self.ir.int(Type::I32, ty.lanes().into())];
        self.step(Inst::new(Op::URem, Type::I32, operands))
    }

    /// Applies a random operation to `value`, unless the one that is drawn does not suit its type.
    fn extend(&mut self, value: Value) -> Option<Value> {
        use Op::*;
        let ty = self.ir.ty(value);
        let (is_float, condition) = (ty.lane().is_float(), ty.with_lane(Type::I1));
        let op = match self.random.below(8) {
            0 => self.random.pick(ANY_OPS),
            1 | 2 if ty.is_vector() => self.random.pick(VECTOR_OPS),
            _ => self.random.pick(if is_float { FLOAT_OPS } else { INTEGER_OPS }),
        };
        let inst = match op {
            Call | Phi => return Some(self.pass(op, value)),
            Bitcast => {
                let lane =
                    if self.random.below(3) == 0 { self.random.float_type() } else { self.random.integer_type() };
                let lanes = Some(ty.total_bits() / lane.bits()).filter(|&lanes| lanes <= 64 && lane != Type::F80)?;
                let to = if lanes > 1 && lanes * lane.bits() == ty.total_bits() {
                    lane.vector(lanes)
                } else {
                    Type::int(ty.total_bits())
                };
                (to != ty && to.bits() <= 512).then(|| Inst::new(op, to, [value]))?
            }
            _ if op.is_cast() => {
                let gives_float = matches!(op, FpTrunc | FpExt | UIntToFp | SIntToFp);
                let to = ty.with_lane(if gives_float { self.random.float_type() } else { self.random.integer_type() });
                let is_valid = match op {
                    Trunc | FpTrunc => to.bits() < ty.bits(),
                    ZExt | SExt | FpExt => to.bits() > ty.bits(),
                    _ => true,
                };
                is_valid.then(|| Inst::new(op, to, [value]))?
            }
            URem | SRem if self.random.below(2) == 0 => {
                let [divisor, zero] = [self.random.below(40) + 1, 0].map(|number| self.ir.int(ty, number.into()));
                let remainder = self.step(Inst::new(op, ty, [value, divisor]));
                Inst::new(ICmp, condition, [remainder, zero]).with_aux(self.random.below(2) as u8)
            }
            ICmp => Inst::new(op, condition, [value, self.operand(ty)]).with_aux(self.random.below(10) as u8),
            FCmp => Inst::new(op, condition, [value, self.operand(ty)]).with_aux(self.random.below(16) as u8),
            UAddOverflow | SAddOverflow | USubOverflow | SSubOverflow | UMulOverflow | SMulOverflow => {
                Inst::new(op, condition, [value, self.operand(ty)])
            }
            Select => {
                let condition = self.random.pick(&[condition, condition, Type::I1]);
                Inst::new(op, ty, [self.operand(condition), value, self.operand(ty)])
            }
            Shl | LShr | AShr => {
                let operands = [self.operand(ty), self.ir.int(ty, ty.bits().into())];
                let amount = match Datum::of_constant(self.ir.module, &self.ir.function[operands[0]]) {
                    _ if ty.bits() == 1 => operands[0],
                    Some(amount) => {
                        let width = Datum::from_word(ty, ty.bits().into());
                        let amount = eval::evaluate(self.ir.module, &Inst::new(URem, ty, operands), &[&amount, &width]);
                        amount.unwrap().to_constant(self.ir.module, self.ir.function)
                    }
                    None => self.step(Inst::new(URem, ty, operands)),
                };
                Inst::new(op, ty, [value, amount])
            }
            Splat if !ty.is_vector() => Inst::new(op, ty.vector(self.random.lane_count(ty)), [value]),
            ExtractLane => Inst::new(op, ty.lane(), [value, self.index(ty)]),
            InsertLane => Inst::new(op, ty, [value, self.operand(ty.lane()), self.index(ty)]),
            Shuffle => {
                let lanes = if self.random.below(3) == 0 { self.random.lane_count(ty) } else { ty.lanes() };
                let mask = self.ir.module.masks.intern(&self.random.mask(ty.lanes(), lanes));
                Inst::new(op, ty.vector(lanes), [value, self.operand(ty)]).with_payload(mask.0)
            }
            Reduce => {
                let ops = if is_float {
                    &[FMinimum, FMaximum][..]
                } else {
                    &[Add, Mul, And, Or, Xor, UMin, UMax, SMin, SMax]
                };
                Inst::new(op, ty.lane(), [value]).with_aux(self.random.pick(ops) as u8)
            }
            Splat => return None,
            SwapBytes if !ty.bits().is_multiple_of(16) => return None,
            Fma if ty.kind() == Kind::BF16 => return None,
            _ => match op.fixed_operands()? {
                1 => Inst::new(op, ty, [value]),
                2 => Inst::new(op, ty, [value, self.operand(ty)]),
                _ => Inst::new(
                    op,
                    ty,
                    [value, if self.random.below(3) == 0 { value } else { self.operand(ty) }, self.operand(ty)],
                ),
            },
        };
        (inst.ty.bytes() as usize <= STRIDE).then(|| self.step(inst))
    }

    /// Takes a value through a call or a phi, unchanged.
    fn pass(&mut self, op: Op, value: Value) -> Value {
        let (module, ty) = (self.ir.module, self.ir.ty(value));
        let other = self.operand(ty);
        let result = if op == Op::Call {
            let signature = Signature { flags: FnFlags::NO_INLINE, ..Signature::runtime([ty, ty], &[ty]) };
            let signature = module.signatures.intern(&signature);
            let callee = module.declare_function(&format!("second {ty}"), signature);
            self.callees.push((ty, callee));
            let callee = self.ir.function.symbol_address(module.ptr_type(), callee, 0);
            self.ir.call(callee, signature, &[other, value])
        } else {
            let (before, never, after) = (self.ir.block, self.ir.function.add_block(), self.ir.function.add_block());
            let is_same = self.ir.icmp(IntCond::Eq, self.ir.function.params[0], self.ir.function.params[1]);
            self.ir.branch(is_same, never, after);
            self.ir.move_to_end(never);
            self.ir.store(self.ir.function.params[1], other, Align::ONE);
            self.ir.jump(after);
            self.ir.move_to_end(after);
            self.ir.phi(ty, [(never, other), (before, value)])
        };
        self.case.steps.push(result);
        result
    }

    fn generate(mut self) -> Case {
        let lane = if self.random.below(3) == 0 { self.random.float_type() } else { self.random.integer_type() };
        let ty = if self.random.below(3) == 0 { lane } else { lane.vector(self.random.lane_count(lane)) };
        let mut value = self.input(ty);
        let length = 1 + self.random.below(4);
        for step in 1..=length {
            value = (0..).find_map(|_| self.extend(value)).unwrap();
            if step == length || self.random.below(3) == 0 {
                let address = self.ir.offset(self.ir.function.params[1], (self.case.outputs.len() * STRIDE) as i64);
                self.ir.store(address, value, Align::ONE);
                self.case.outputs.push(value);
            }
        }
        self.ir.ret(&[]);
        self.case
    }
}

fn empty_body(symbol: SymbolId, params: [Type; 2]) -> Function {
    let mut body = Function::default();
    body.reset(symbol);
    body.add_block();
    params.into_iter().for_each(|ty| _ = body.add_param(ty));
    body
}

fn generate(random: &Chooser) -> (Program, Vec<(SymbolId, Case)>) {
    let mut module = Module::default();
    module.pointer_bits = 64;
    let (mut cases, mut bodies, mut callees) = (Vec::new(), Vec::new(), Vec::new());
    let params = [module.ptr_type(); 2];
    for number in 0..FUNCTIONS {
        let symbol = module
            .declare_function(&format!("case{number}"), module.signatures.intern(&Signature::runtime(params, &[])));
        let mut body = empty_body(symbol, params);
        let ir = Builder::at_end(&module, &mut body, Function::ENTRY);
        cases.push((symbol, Generator { ir, random, case: Case::default(), callees: &mut callees }.generate()));
        bodies.push(body);
    }
    for (ty, symbol) in callees {
        let mut body = empty_body(symbol, [ty; 2]);
        let second = body.params[1];
        Builder::at_end(&module, &mut body, Function::ENTRY).ret(&[second]);
        bodies.push(body);
    }
    let mut program = Program { bodies: IdVec::filled(module.symbol_count(), None), module, threads: 1 };
    for body in bodies {
        let (symbol, attributes) = (body.symbol, program.module.attributes.intern(&Attributes::default()));
        let SymbolKind::Function(function) = &mut program.module[symbol].kind else { unreachable!() };
        (function.has_body, function.attributes) = (true, attributes);
        program.bodies[symbol] = Some(Box::new(body));
    }
    (program, cases)
}

/// The value of each input and step, unless the behaviour is undefined. A lane that may have one of several values
/// counts as poison.
fn evaluate(module: &Module, body: &Function, case: &Case, random: &Chooser) -> Option<IdVec<Value, Option<Datum>>> {
    let mut data: IdVec<_, _> = body.values().map(|value| Datum::of_constant(module, &body[value])).collect();
    case.inputs.iter().for_each(|&input| data[input] = Some(random.datum(module, body.ty(input))));
    for &step in &case.steps {
        let (inst, operands) = (&body[step], body.operands(step));
        if matches!(inst.op, Op::Call | Op::Phi | Op::Freeze) {
            data[step] = data[*operands.last()?].clone();
            continue;
        }
        let operands: Vec<_> = operands.iter().map(|&operand| data[operand].as_ref().unwrap()).collect();
        let mut result = eval::evaluate(module, inst, &operands).ok()?;
        let compare = |cond: u8, left: &Datum, right: &Datum| {
            let comparison = Inst::new(Op::FCmp, inst.ty.with_lane(Type::I1), [Value::NONE; 2]).with_aux(cond);
            eval::evaluate(module, &comparison, &[left, right]).unwrap().lanes
        };
        if inst.ty.lane().is_float() {
            let is_nan = compare(8, &result, &result);
            let is_tied = matches!(inst.op, Op::FMinNum | Op::FMaxNum).then(|| compare(9, operands[0], operands[1]));
            for (position, lane) in result.lanes.iter_mut().enumerate() {
                let is_zero_tie = is_tied.as_ref().is_some_and(|is_tied| {
                    is_tied[position] == Lane::Word(1)
                        && operands[0].lanes[position] != operands[1].lanes[position]
                        && {
                            let zero = Datum::from_word(inst.ty, 0);
                            compare(1, operands[0], &zero)[position] == Lane::Word(1)
                        }
                });
                if is_zero_tie || is_nan[position] == Lane::Word(1) {
                    *lane = Lane::Poison;
                }
            }
        }
        data[step] = Some(result);
    }
    Some(data)
}

/// One run of one case.
struct Run {
    case: usize,
    data: IdVec<Value, Option<Datum>>,
    inputs: Vec<u8>,
    outputs: Vec<u8>,
}

/// A processor, and the architecture that QEMU must emulate for it, if any.
#[derive(Clone, Copy, Debug)]
struct Machine {
    cpu: &'static str,
    emulated: Option<&'static str>,
}

fn run_in_memory(input: Input, options: &Options, runs: &mut [Run]) {
    // SAFETY: the module has no resolvers.
    let image = unsafe { planish::Jit::new().add_ir(input, options) }.unwrap_or_else(|error| panic!("{error}"));
    for run in runs {
        // SAFETY: the function has this type, and stays within its buffers.
        let function: extern "C" fn(*const u8, *mut u8) =
            unsafe { image.function(&format!("case{}", run.case)) }.unwrap();
        function(run.inputs.as_ptr(), run.outputs.as_mut_ptr());
    }
}

fn succeed(command: &mut Command) -> Vec<u8> {
    let done = command.output().unwrap();
    assert!(done.status.success(), "{command:?}: {}\n{}", done.status, String::from_utf8_lossy(&done.stderr));
    done.stdout
}

/// `folder` has the driver, which takes the runs from a file and prints their outputs.
fn run_emulated(input: Input, options: &Options, runs: &mut [Run], architecture: &str, folder: &Path) {
    let triple = format!("{architecture}-linux-gnu");
    let object = planish::compile(input, Emit::Object, &Options { target: Some(&triple), ..*options });
    std::fs::write(folder.join("cases.o"), object.unwrap_or_else(|error| panic!("{error}"))).unwrap();
    let request = |run: &Run| {
        let header = [run.case, run.inputs.len(), run.outputs.len()].map(usize::to_le_bytes);
        [header.as_flattened(), &run.inputs].concat()
    };
    std::fs::write(folder.join("runs"), runs.iter().flat_map(request).collect::<Vec<_>>()).unwrap();
    let clang = |arguments: &[&str]| {
        succeed(Command::new("clang-22").current_dir(folder).args(["-target", &triple]).args(arguments))
    };
    if !folder.join("driver.o").exists() {
        clang(&["-c", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/operations_driver.c"), "-o", "driver.o"]);
    }
    clang(&["-fuse-ld=lld", "-rdynamic", "driver.o", "cases.o", "-lm", "-o", "program"]);
    let mut emulator = Command::new(format!("qemu-{architecture}"));
    let printed = succeed(emulator.current_dir(folder).args(["-L", &format!("/usr/{triple}"), "program", input.name]));
    runs.iter_mut().fold(&printed[..], |mut rest, run| {
        rest.read_exact(&mut run.outputs).unwrap();
        rest
    });
}

fn check(seed: u64, machine: Machine, folder: &Path) {
    let floats = match machine.emulated {
        None => [Type::F16, Type::BF16, Type::F80, Type::F128],
        // GCC 12's library has no conversions of `half` there.
        Some("riscv64") => [Type::BF16, Type::BF16, Type::F128, Type::F128],
        Some(_) => [Type::F16, Type::BF16, Type::F128, Type::F128],
    };
    let random = Chooser { random: Random::new(seed), unusual_floats: floats };
    let (program, cases) = generate(&random);
    let (module, text) = (&program.module, planish_llvm::print(&program));
    for level in [Level::O0, Level::O2] {
        let mut runs = Vec::new();
        for (number, (symbol, case)) in cases.iter().enumerate() {
            for data in (0..RUNS).filter_map(|_| evaluate(module, program.body(*symbol).unwrap(), case, &random)) {
                let mut inputs = vec![0xa5; case.inputs.len() * STRIDE];
                for (&input, room) in case.inputs.iter().zip(inputs.chunks_mut(STRIDE)) {
                    let bytes = data[input].as_ref().unwrap().to_bytes();
                    room[..bytes.len()].copy_from_slice(&bytes);
                }
                runs.push(Run { case: number, data, inputs, outputs: vec![0xa5; case.outputs.len() * STRIDE] });
            }
        }
        let context = format!("seed {seed}, {machine:?}, {level:?}");
        let (input, cpu) = (Input { name: &context, bytes: &text }, Some(machine.cpu));
        let options = Options { level, cpu, verify_each: true, ..Options::default() };
        match machine.emulated {
            Some(architecture) => run_emulated(input, &options, &mut runs, architecture, folder),
            None => run_in_memory(input, &options, &mut runs),
        }
        for Run { case, data, outputs, .. } in runs {
            let (case, body) = (&cases[case].1, program.body(cases[case].0).unwrap());
            let datum = |value: Value| data[value].as_ref().unwrap();
            for (&output, room) in case.outputs.iter().zip(outputs.chunks(STRIDE)) {
                let (expected, (bytes, rest)) = (datum(output), room.split_at(body.ty(output).bytes() as usize));
                let actual = Datum::from_bytes(expected.ty, bytes);
                let mut lanes = expected.lanes.iter().zip(&actual.lanes);
                let is_packed_with_poison = !expected.ty.bits().is_multiple_of(8) && expected.has_poison();
                assert!(
                    (is_packed_with_poison
                        || lanes.all(|(expected, actual)| *expected == Lane::Poison || expected == actual))
                        && rest.iter().all(|&byte| byte == 0xa5),
                    "{context}\n{}inputs   {:x?}\nexpected {expected:x?}\nactual   {actual:x?}",
                    planish::print_function(module, body),
                    case.inputs.iter().map(|&input| &datum(input).lanes).collect::<Vec<_>>(),
                );
            }
        }
    }
}

fn check_on(machine: Machine) {
    let seeds =
        std::env::var("PLANISH_SEEDS").unwrap_or(if machine.emulated.is_some() { "0..12" } else { "0..25" }.to_owned());
    let ((first, end), folder) =
        (seeds.split_once("..").expect("PLANISH_SEEDS is a range"), tempfile::tempdir().unwrap());
    (first.parse().unwrap()..end.parse().unwrap()).for_each(|seed| check(seed, machine, folder.path()));
}

fn check_seeds(cpu: &'static str) {
    check_on(Machine { cpu, emulated: None });
}

#[test]
fn on_aarch64() {
    check_on(Machine { cpu: "generic", emulated: Some("aarch64") });
}

#[test]
fn on_plain_riscv() {
    check_on(Machine { cpu: "generic-rv64", emulated: Some("riscv64") });
}

#[test]
fn on_riscv_with_bit_manipulation() {
    check_on(Machine { cpu: "spacemit-x60", emulated: Some("riscv64") });
}

#[test]
fn with_sse2() {
    check_seeds("x86-64");
}

#[test]
fn with_sse4() {
    check_seeds("x86-64-v2");
}

#[test]
fn with_all_that_this_machine_has() {
    check_seeds("native");
}

#[test]
fn with_avx_alone() {
    check_seeds(if std::is_x86_feature_detected!("avx") { "sandybridge" } else { "x86-64" });
}
