//! Gives the operands of an inline assembly statement their places.

use planish_codegen::{Class, Operand, Reg, RegSet, Role, Traits, Vreg};
use planish_ir::{AsmId, Error, Op, Place, Result, Type, Value};

use super::{Selector, register_for};
use crate::constraints::{Constraint, Constraints, Holder};
use crate::forms;
use crate::inst::{Address, Displacement, Draft, Field, Kind, Source};
use crate::registers::{INTEGER, VECTOR};
use crate::template::{self, Segment};

/// What the template prints for an operand. A register is given by its position among the instruction's operands.
#[derive(Clone, Copy, Debug)]
pub enum AsmOperand {
    Register {
        position: usize,
        bytes: u8,
    },
    Memory {
        displacement: Displacement,
        base: Option<usize>,
        index: Option<usize>,
    },
    Integer(i64),
    Address(Place, i64),
    /// The position of a successor of the statement's block.
    Label(usize),
    X87(u8),
}

pub struct AsmStatement {
    pub segments: Vec<Segment>,
    pub is_intel: bool,
    pub operands: Vec<AsmOperand>,
}

/// What is left to do for an output once the statement has run.
enum Finish {
    Flags(crate::form::Cond, Vreg),
    Pop(u8, Type, Vreg),
    Convert(Vreg, Vreg),
    Store(Type, Value, Vreg),
}

/// A statement whose operands are being placed.
struct Statement {
    draft: Draft,
    pinned: RegSet,
    finishes: Vec<Finish>,
    x87_inputs: Vec<(u8, Value)>,
}

fn mismatch() -> Error {
    Error::unsupported("inline assembly whose operands do not fit its constraints")
}

impl Statement {
    fn add(&mut self, vreg: Vreg, role: Role, fixed: Reg) -> usize {
        self.draft.operands.push(Operand::new(vreg, role, Field::Implicit as u8).fixed_to(fixed));
        self.draft.operands.len() - 1
    }

    /// The register that an operand must have, or `Reg::NONE` if the allocator may choose.
    fn pin(&mut self, choices: RegSet) -> Result<Reg> {
        if choices.count() >= INTEGER.count() {
            return Ok(Reg::NONE);
        }
        let reg =
            (choices - self.pinned).or_if_empty(if choices.count() == 1 { choices } else { RegSet::EMPTY }).first();
        self.pinned |= reg.unwrap_or(Reg::NONE);
        reg.ok_or_else(mismatch)
    }
}

/// The type that a value of type `ty` has in one of `choices`.
fn carrier(ty: Type, choices: RegSet) -> Result<Type> {
    match register_for(ty).class {
        class if !(choices & class.registers()).is_empty() => Ok(ty),
        _ if ty.bytes() > 8 => Err(mismatch()),
        _ if choices == VECTOR || VECTOR.contains(choices.first().unwrap_or(Reg::NONE)) => Ok(Type::F64),
        _ => Ok(Type::int(8 * ty.bytes())),
    }
}

impl Selector<'_> {
    pub fn select_asm(&mut self, value: Value) -> Result<()> {
        let (inst, operands) = (&self.function[value], self.function.operands(value));
        let asm = &self.module.asms[AsmId(self.function[operands[0]].payload())];
        let constraints = Constraints::parse(&asm.constraints)?;
        let signature = &self.module.signatures[inst.signature()];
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

        let draft =
            Draft::of(Kind::InlineAsm, 0).immediate(self.asm_statements.len() as u32).clobbers(constraints.clobbers);
        let mut statement =
            Statement { draft, pinned: constraints.pinned(), finishes: Vec::new(), x87_inputs: Vec::new() };
        let (mut placed, mut results, mut labels) = (Vec::new(), 0, 0);
        let mut x87_consumed = constraints.x87_clobbers;
        for (number, (constraint, &argument)) in constraints.operands.iter().zip(&arguments).enumerate() {
            let pointee =
                argument.and_then(|(_, param)| param.pointee.as_ref()).map_or(8, |pointee| pointee.size.min(32) as u32);
            let argument = argument.map(|(argument, _)| argument).ok_or_else(mismatch);
            placed.push(match constraint.holder {
                Some(Holder::Label) => {
                    labels += 1;
                    AsmOperand::Label(labels)
                }
                Some(Holder::SameAs(output)) if !constraint.is_output => *placed.get(output).ok_or_else(mismatch)?,
                _ if constraint.is_indirect && constraint.allows_memory => {
                    let address = self.address(argument?);
                    memory_operand(&mut statement, address)
                }
                _ if constraint.is_output => {
                    let ty =
                        if constraint.is_indirect { Type::int(8 * pointee) } else { signature.results[results].ty };
                    let result =
                        if constraint.is_indirect { self.temp(ty) } else { self.result_register(value, results, ty) };
                    results += usize::from(!constraint.is_indirect);
                    let mut inputs = constraints.operands.iter().zip(&arguments);
                    let tied = inputs
                        .find(|(input, _)| input.holder == Some(Holder::SameAs(number)))
                        .and_then(|(_, tied)| *tied);
                    if let (Some(Holder::X87(place)), Some(_)) = (constraint.holder, tied) {
                        x87_consumed |= 1 << place;
                    }
                    let operand =
                        self.place_output(&mut statement, constraint, ty, result, tied.map(|(tied, _)| tied))?;
                    if constraint.is_indirect {
                        statement.finishes.push(Finish::Store(ty, argument?, result));
                    }
                    operand
                }
                _ => self.place_input(&mut statement, constraint, argument?)?,
            });
        }
        if labels + 1 != self.function.edges(self.selection.block).len() && inst.op == Op::AsmGoto
            || labels != 0 && inst.op != Op::AsmGoto
        {
            return Err(mismatch());
        }
        if inst.op == Op::Invoke
            || inst.op == Op::AsmGoto && !(statement.finishes.is_empty() && statement.x87_inputs.is_empty())
        {
            return Err(Error::unsupported("inline assembly that unwinds, or `asm goto` with flag or x87 operands"));
        }

        let segments = template::parse(&asm.template, asm.intel_dialect, placed.len())?;
        if asm.aligns_stack && !template::is_blank(&segments) {
            self.findings.needs.makes_calls = true;
            statement.draft.traits |= Traits::USES_FRAME;
        }
        statement.draft.traits.set(Traits::LEAVES, inst.op == Op::AsmGoto);
        self.asm_statements.push(AsmStatement { segments, is_intel: asm.intel_dialect, operands: placed });
        self.emit_statement(statement, x87_consumed);
        Ok(())
    }

    fn emit_statement(&mut self, mut statement: Statement, x87_consumed: u8) {
        statement.x87_inputs.sort_by_key(|&(place, _)| std::cmp::Reverse(place));
        statement.x87_inputs.iter().for_each(|&(_, input)| self.push_x87(input, 2));
        self.emit(statement.draft);
        // The flags are read before anything changes them, and the x87 stack is emptied from its top.
        statement.finishes.sort_by_key(|finish| match *finish {
            Finish::Flags(..) => 0,
            Finish::Pop(place, ..) => 1 + place,
            Finish::Convert(..) | Finish::Store(..) => u8::MAX,
        });
        for finish in statement.finishes {
            match finish {
                Finish::Flags(cond, result) => {
                    let bit = self.temp(Type::I1);
                    self.set(bit, cond);
                    self.emit(Draft::new(&forms::MOVZX8, 4).def(result).rm(bit));
                }
                Finish::Pop(_, ty, result) => self.pop_x87(ty, result),
                Finish::Convert(result, carried) => self.copy_between(result, carried),
                Finish::Store(ty, pointer, result) => {
                    let address = self.address(pointer);
                    self.store_register(ty, address, result);
                }
            }
        }
        for _ in statement.x87_inputs.iter().filter(|&&(place, _)| x87_consumed >> place & 1 == 0) {
            self.emit(Draft::new(&forms::FPOP, 0));
        }
    }

    /// Copies a register, which may be of the other class.
    pub(super) fn copy_between(&mut self, to: Vreg, from: Vreg) {
        let [target, source] = [to, from].map(|vreg| self.selection.code.vregs[vreg]);
        self.emit(match (target.class, source.class) {
            (Class::Int, Class::Int) => Draft::new(&forms::MOV, 8).def(to).rm(from),
            (Class::Int, Class::Vector) => Draft::new(&forms::MOVQ_OUT, 16).operand(Role::Def, Field::Rm, to).reg(from),
            (Class::Vector, Class::Int) => Draft::new(&forms::MOVQ, 16).def(to).rm(Source::Register(from)),
            (Class::Vector, Class::Vector) => {
                Draft::new(&forms::MOVAPS, source.bytes.max(16)).def(to).rm(Source::Register(from))
            }
        });
    }

    /// A register of the class of `carrier` with the bits of `input`; with `is_private`, one that nothing else reads.
    fn carried(&mut self, input: Value, carrier: Type, is_private: bool) -> Vreg {
        let vreg = self.reg(input);
        if register_for(carrier).class == self.selection.code.vregs[vreg].class && !is_private {
            return vreg;
        }
        let copy = self.temp(carrier);
        self.copy_between(copy, vreg);
        copy
    }

    fn place_output(
        &mut self,
        statement: &mut Statement,
        constraint: &Constraint,
        ty: Type,
        result: Vreg,
        tied: Option<Value>,
    ) -> Result<AsmOperand> {
        let choices = match constraint.holder {
            Some(Holder::Registers(choices)) if ty.bytes().is_power_of_two() && (ty.bytes() <= 8 || !ty.is_int()) => {
                choices
            }
            Some(Holder::Flags(cond)) if ty.is_int() => {
                statement.finishes.push(Finish::Flags(cond, result));
                return Ok(AsmOperand::Integer(0));
            }
            Some(Holder::X87(place)) if matches!(ty, Type::F32 | Type::F64 | Type::F80) => {
                statement.x87_inputs.extend(tied.map(|input| (place, input)));
                statement.finishes.push(Finish::Pop(place, ty, result));
                return Ok(AsmOperand::X87(place));
            }
            _ => return Err(mismatch()),
        };
        let (fixed, carrier) = (statement.pin(choices)?, carrier(ty, choices)?);
        let written = if carrier == ty { result } else { self.temp(carrier) };
        if written != result {
            statement.finishes.push(Finish::Convert(result, written));
        }
        let role = match tied {
            Some(_) if fixed == Reg::NONE => Role::TiedDef,
            None if constraint.is_early => Role::EarlyDef,
            _ => Role::Def,
        };
        let position = statement.add(written, role, fixed);
        if let Some(input) = tied {
            // An early output must not share its register with another input that happens to be equal.
            let may_be_shared = self.function.operands(self.selection.root).len() > 2;
            let carrier = if register_for(self.function.ty(input)).class == register_for(carrier).class {
                self.function.ty(input)
            } else {
                carrier
            };
            let source = self.carried(input, carrier, constraint.is_early && may_be_shared && fixed == Reg::NONE);
            statement.add(source, Role::Use, fixed);
        }
        Ok(AsmOperand::Register { position, bytes: carrier.bytes() as u8 })
    }

    fn place_input(&mut self, statement: &mut Statement, constraint: &Constraint, input: Value) -> Result<AsmOperand> {
        let inst = &self.function[input];
        let is_only_choice = constraint.holder.is_none() && !constraint.allows_memory;
        let takes_address = is_only_choice || constraint.holder == Some(Holder::Registers(crate::registers::ALL));
        match inst.op {
            _ if !constraint.allows_immediate => {}
            Op::Const if !inst.ty.is_float() && (is_only_choice || self.immediate(input).is_some()) => {
                return Ok(AsmOperand::Integer(self.immediate(input).map_or(inst.word() as i64, i64::from)));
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
                let (fixed, carrier) = (statement.pin(choices)?, carrier(inst.ty, choices)?);
                let source = self.carried(input, carrier, false);
                Ok(AsmOperand::Register {
                    position: statement.add(source, Role::Use, fixed),
                    bytes: carrier.bytes() as u8,
                })
            }
            Some(Holder::X87(place)) if matches!(inst.ty, Type::F32 | Type::F64 | Type::F80) => {
                let taken = |place: &u8| statement.x87_inputs.iter().any(|input| input.0 == *place);
                let place = (place..8).find(|place| !taken(place)).ok_or_else(mismatch)?;
                statement.x87_inputs.push((place, input));
                Ok(AsmOperand::X87(place))
            }
            _ if constraint.allows_memory => {
                let copy = Address::of(crate::inst::Anchor::Scratch, self.reserve_scratch(inst.ty.bytes()));
                self.store(copy, input);
                Ok(memory_operand(statement, copy))
            }
            _ => Err(Error::new("an operand of inline assembly must be a constant, and is not")),
        }
    }
}

fn memory_operand(statement: &mut Statement, address: Address) -> AsmOperand {
    if address.displacement.anchor.is_in_frame() {
        statement.draft.traits |= Traits::USES_FRAME;
    }
    let [base, index] =
        [address.base, address.index].map(|part| part.some().map(|vreg| statement.add(vreg, Role::Use, Reg::NONE)));
    AsmOperand::Memory { displacement: address.displacement, base, index }
}
