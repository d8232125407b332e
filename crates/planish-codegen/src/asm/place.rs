//! Gives the operands of an inline assembly statement their places.

use planish_ir::{AsmId, Error, Op, Place, Result, Type, Value};

use super::constraints::{ANY, Constraints};
use super::{AsmOperand, AsmStatement, Constraint, Dialect, Holder, Placed, template};
use crate::{Anchor, Class, Operand, Operands, Reg, RegSet, Role, Select, Traits, Vreg};

/// The address of a memory operand. Either register may be `Vreg::NONE`.
#[derive(Clone, Copy)]
pub struct AsmAddress {
    pub anchor: Anchor,
    pub offset: i32,
    pub scale: u8,
    pub registers: [Vreg; 2],
}

/// What a target does for the operands of a statement.
pub trait PlaceOperands<'a, Payload: 'a>: Select<'a, Payload> {
    const DIALECT: Dialect;
    /// The registers that can be an operand's.
    const USABLE: RegSet;
    /// The [`Operand::field`] of them all.
    const FIELD: u8;

    /// Whether a constant that may also be in a register is better in the instruction.
    fn prefers_immediate(&self, constant: Value) -> bool;
    fn operand_address(&mut self, pointer: Value) -> AsmAddress;
    /// Stores a value in the frame.
    fn operand_in_memory(&mut self, value: Value) -> AsmAddress;
    fn store_output(&mut self, ty: Type, pointer: Value, output: Vreg);
    /// Emits the statement with this number.
    fn emit_statement(&mut self, number: u32, operands: Operands, traits: Traits, clobbers: RegSet);
    /// Makes 0 or 1 from a [`Holder::Flags`].
    fn read_flags(&mut self, condition: u8, result: Vreg);
    /// The steps for a [`Holder::FloatStack`]. Without a result, the top of the stack is dropped.
    fn push_float(&mut self, _input: Value) {}
    fn pop_float(&mut self, _result: Option<(Type, Vreg)>) {}
}

/// What is left to do for an output once the statement has run.
enum Finish {
    Flags(u8, Vreg),
    Pop(u8, Type, Vreg),
    Convert(Vreg, Vreg),
    Store(Type, Value, Vreg),
}

/// A statement whose operands are being placed.
struct Statement<'t, 'a, Payload, Target> {
    target: &'t mut Target,
    payload: std::marker::PhantomData<&'a Payload>,
    operands: Operands,
    traits: Traits,
    pinned: RegSet,
    finishes: Vec<Finish>,
    stack_inputs: Vec<(u8, Value)>,
}

fn mismatch() -> Error {
    Error::unsupported("inline assembly whose operands do not fit its constraints")
}

/// Selects a call to inline assembly.
pub fn select_statement<'a, Payload: 'a, Target: PlaceOperands<'a, Payload>>(
    target: &mut Target,
    value: Value,
) -> Result<()> {
    let (module, function) = (target.module, target.function);
    let (inst, operands) = (&function[value], function.operands(value));
    let asm = &module.asms[AsmId(function[operands[0]].payload())];
    let constraints = Constraints::parse(&asm.constraints, &Target::DIALECT)?;
    let signature = &module.signatures[inst.signature()];
    let takes_argument = |constraint: &Constraint| {
        (!constraint.is_output || constraint.is_indirect) && constraint.holder != Some(Holder::Label)
    };
    let mut rest = operands[1..].iter().copied().zip(&signature.params);
    let arguments: Vec<_> = constraints
        .operands
        .iter()
        .map(|constraint| takes_argument(constraint).then(|| rest.next()).flatten())
        .collect();
    let direct_outputs =
        constraints.operands.iter().filter(|constraint| constraint.is_output && !constraint.is_indirect).count();
    if rest.next().is_some() || direct_outputs != signature.results.len() {
        return Err(mismatch());
    }

    let mut statement = Statement {
        target,
        payload: std::marker::PhantomData,
        operands: Operands::new(),
        traits: if inst.op == Op::AsmGoto { Traits::LEAVES } else { Traits::empty() },
        pinned: constraints.pinned(),
        finishes: Vec::new(),
        stack_inputs: Vec::new(),
    };
    let (mut placed, mut results, mut labels) = (Vec::new(), 0, 0);
    let mut consumed = constraints.stack_clobbers;
    for (number, (constraint, &argument)) in constraints.operands.iter().zip(&arguments).enumerate() {
        let pointee =
            argument.and_then(|(_, param)| param.pointee.as_ref()).map_or(8, |pointee| pointee.size.min(32) as u32);
        let argument = argument.map(|(argument, _)| argument).ok_or_else(mismatch);
        placed.push(match constraint.holder {
            Some(Holder::Label) => {
                labels += 1;
                Placed::Label(labels)
            }
            Some(Holder::SameAs(output)) if !constraint.is_output => *placed.get(output).ok_or_else(mismatch)?,
            _ if constraint.is_indirect && constraint.allows_memory => {
                let address = statement.target.operand_address(argument?);
                Placed::Operand(statement.memory_operand(address))
            }
            _ if constraint.is_output => {
                let ty = if constraint.is_indirect { Type::int(8 * pointee) } else { signature.results[results].ty };
                let result = match constraint.is_indirect {
                    true => statement.temp(ty),
                    false => statement.target.result_register(value, results, ty),
                };
                results += usize::from(!constraint.is_indirect);
                let mut inputs = constraints.operands.iter().zip(&arguments);
                let tied =
                    inputs.find(|(input, _)| input.holder == Some(Holder::SameAs(number))).and_then(|(_, tied)| *tied);
                if let (Some(Holder::FloatStack(depth)), Some(_)) = (constraint.holder, tied) {
                    consumed |= 1 << depth;
                }
                let operand = statement.place_output(constraint, ty, result, tied.map(|(tied, _)| tied))?;
                if constraint.is_indirect {
                    statement.finishes.push(Finish::Store(ty, argument?, result));
                }
                Placed::Operand(operand)
            }
            _ => Placed::Operand(statement.place_input(constraint, argument?)?),
        });
    }
    if statement.has_clash() {
        return Err(Error::new("two operands of inline assembly need the same register"));
    }
    let successors = function.edges(statement.target.selection.block).len();
    if if inst.op == Op::AsmGoto { labels + 1 != successors } else { labels != 0 } {
        return Err(mismatch());
    }
    if inst.op == Op::Invoke
        || inst.op == Op::AsmGoto && !(statement.finishes.is_empty() && statement.stack_inputs.is_empty())
    {
        return Err(Error::unsupported("inline assembly that unwinds, or `asm goto` with flag or x87 operands"));
    }

    let segments = template::parse(&asm.template, &Target::DIALECT, asm.intel_dialect, placed.len())?;
    if asm.aligns_stack && !template::is_blank(&segments, &Target::DIALECT) {
        statement.target.findings.needs.makes_calls = true;
        statement.traits |= Traits::USES_FRAME;
    }
    statement.target.findings.asm_statements.push(AsmStatement {
        segments,
        is_intel: asm.intel_dialect,
        operands: placed,
    });
    statement.emit(constraints.clobbers, consumed);
    Ok(())
}

impl<'a, Payload: 'a, Target: PlaceOperands<'a, Payload>> Statement<'_, 'a, Payload, Target> {
    fn emit(mut self, clobbers: RegSet, consumed: u8) {
        let target = self.target;
        self.stack_inputs.sort_by_key(|&(depth, _)| std::cmp::Reverse(depth));
        self.stack_inputs.iter().for_each(|&(_, input)| target.push_float(input));
        target.emit_statement(target.findings.asm_statements.len() as u32 - 1, self.operands, self.traits, clobbers);
        // The flags are read before anything changes them, and the stack is emptied from its top.
        self.finishes.sort_by_key(|finish| match *finish {
            Finish::Flags(..) => 0,
            Finish::Pop(depth, ..) => 1 + depth,
            Finish::Convert(..) | Finish::Store(..) => u8::MAX,
        });
        for finish in self.finishes {
            match finish {
                Finish::Flags(condition, result) => target.read_flags(condition, result),
                Finish::Pop(_, ty, result) => target.pop_float(Some((ty, result))),
                Finish::Convert(result, carried) => target.copy(result, carried),
                Finish::Store(ty, pointer, result) => target.store_output(ty, pointer, result),
            }
        }
        self.stack_inputs.iter().filter(|&&(depth, _)| consumed >> depth & 1 == 0).for_each(|_| target.pop_float(None));
    }

    fn has_clash(&self) -> bool {
        let clash = |a: &Operand, b: &Operand| {
            a.fixed != Reg::NONE
                && a.fixed == b.fixed
                && a.vreg != b.vreg
                && (a.role == Role::Use) == (b.role == Role::Use)
        };
        self.operands.iter().enumerate().any(|(position, a)| self.operands[..position].iter().any(|b| clash(a, b)))
    }

    fn temp(&mut self, ty: Type) -> Vreg {
        self.target.selection.code.vregs.push(Target::register_for(ty))
    }

    fn add(&mut self, vreg: Vreg, role: Role, fixed: Reg) -> usize {
        self.operands.push(Operand::new(vreg, role, Target::FIELD).fixed_to(fixed));
        self.operands.len() - 1
    }

    /// The register that an operand must have, or `Reg::NONE` if the allocator may choose.
    fn pin(&mut self, choices: RegSet) -> Result<Reg> {
        if choices.count() >= Class::Int.registers().count() {
            return Ok(Reg::NONE);
        }
        let only = if choices.count() == 1 { choices } else { RegSet::EMPTY };
        let reg = ((choices - self.pinned).or_if_empty(only) & Target::USABLE).first();
        self.pinned |= reg.unwrap_or(Reg::NONE);
        reg.ok_or_else(mismatch)
    }

    /// The type that a value of type `ty` has in one of `choices`.
    fn carrier(ty: Type, choices: RegSet) -> Result<Type> {
        match Target::register_for(ty).class {
            class if !(choices & class.registers()).is_empty() => Ok(ty),
            _ if ty.bytes() > 8 => Err(mismatch()),
            Class::Int => Ok(if ty.bytes() == 8 { Type::F64 } else { Type::F32 }),
            Class::Vector => Ok(Type::int(8 * ty.bytes())),
        }
    }

    /// A register of the class of `carrier` with the bits of `input`; with `is_private`, one that nothing else reads.
    fn carried(&mut self, input: Value, carrier: Type, is_private: bool) -> Vreg {
        let vreg = self.target.register(input);
        if Target::register_for(carrier).class == self.target.selection.code.vregs[vreg].class && !is_private {
            return vreg;
        }
        let copy = self.temp(carrier);
        self.target.copy(copy, vreg);
        copy
    }

    fn place_output(
        &mut self,
        constraint: &Constraint,
        ty: Type,
        result: Vreg,
        tied: Option<Value>,
    ) -> Result<AsmOperand<usize>> {
        let choices = match constraint.holder {
            Some(Holder::Registers(choices)) if ty.bytes().is_power_of_two() && (ty.bytes() <= 8 || !ty.is_int()) => {
                choices
            }
            Some(Holder::Flags(condition)) if ty.is_int() => {
                self.finishes.push(Finish::Flags(condition, result));
                return Ok(AsmOperand::Integer(0));
            }
            Some(Holder::FloatStack(depth)) if matches!(ty, Type::F32 | Type::F64 | Type::F80) => {
                self.stack_inputs.extend(tied.map(|input| (depth, input)));
                self.finishes.push(Finish::Pop(depth, ty, result));
                return Ok(AsmOperand::FloatStack(depth));
            }
            _ => return Err(mismatch()),
        };
        let (fixed, carrier) = (self.pin(choices)?, Self::carrier(ty, choices)?);
        let written = if carrier == ty { result } else { self.temp(carrier) };
        if written != result {
            self.finishes.push(Finish::Convert(result, written));
        }
        let role = match tied {
            Some(_) if fixed == Reg::NONE => Role::TiedDef,
            None if constraint.is_early => Role::EarlyDef,
            _ => Role::Def,
        };
        let reg = self.add(written, role, fixed);
        if let Some(input) = tied {
            // An early output must not share its register with another input that happens to be equal.
            let (function, class) = (self.target.function, |ty: Type| Target::register_for(ty).class);
            let may_be_shared = function.operands(self.target.selection.root).len() > 2;
            let carrier = if class(function.ty(input)) == class(carrier) { function.ty(input) } else { carrier };
            let source = self.carried(input, carrier, constraint.is_early && may_be_shared && fixed == Reg::NONE);
            self.add(source, Role::Use, fixed);
        }
        Ok(AsmOperand::Register { reg, bytes: carrier.bytes() as u8 })
    }

    fn place_input(&mut self, constraint: &Constraint, input: Value) -> Result<AsmOperand<usize>> {
        let inst = &self.target.function[input];
        let is_only_choice = constraint.holder.is_none() && !constraint.allows_memory;
        let takes_address = is_only_choice || constraint.holder == Some(Holder::Registers(ANY));
        match inst.op {
            _ if !constraint.allows_immediate => {}
            Op::Const if !inst.ty.is_float() && (is_only_choice || self.target.prefers_immediate(input)) => {
                let value = if inst.ty == Type::I1 { inst.word() as i64 } else { inst.ty.sign_extend(inst.word()) };
                return Ok(AsmOperand::Integer(value));
            }
            Op::Symbol if takes_address => {
                return Ok(AsmOperand::Address(Place::Symbol(inst.symbol()), inst.word() as i64));
            }
            Op::BlockAddress if takes_address => {
                return Ok(AsmOperand::Address(Place::Label(inst.symbol(), inst.word() as u32), 0));
            }
            _ => {}
        }
        match constraint.holder {
            _ if constraint.is_indirect => Err(mismatch()),
            Some(Holder::Registers(choices)) if inst.ty != Type::F80 || !constraint.allows_memory => {
                let (fixed, carrier) = (self.pin(choices)?, Self::carrier(inst.ty, choices)?);
                let source = self.carried(input, carrier, false);
                Ok(AsmOperand::Register { reg: self.add(source, Role::Use, fixed), bytes: carrier.bytes() as u8 })
            }
            Some(Holder::FloatStack(depth)) if matches!(inst.ty, Type::F32 | Type::F64 | Type::F80) => {
                let is_taken = |depth: &u8| self.stack_inputs.iter().any(|input| input.0 == *depth);
                let depth = (depth..8).find(|depth| !is_taken(depth)).ok_or_else(mismatch)?;
                self.stack_inputs.push((depth, input));
                Ok(AsmOperand::FloatStack(depth))
            }
            _ if constraint.allows_memory => {
                let address = self.target.operand_in_memory(input);
                Ok(self.memory_operand(address))
            }
            _ => Err(Error::new("an operand of inline assembly must be a constant, and is not")),
        }
    }

    fn memory_operand(&mut self, AsmAddress { anchor, offset, scale, registers }: AsmAddress) -> AsmOperand<usize> {
        if anchor.is_in_frame() {
            self.traits |= Traits::USES_FRAME;
        }
        let [base, index] = registers.map(|part| part.some().map(|vreg| self.add(vreg, Role::Use, Reg::NONE)));
        AsmOperand::Memory { anchor, offset, scale, base, index }
    }
}
