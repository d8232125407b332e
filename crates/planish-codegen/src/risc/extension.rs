//! Finds which narrow integers will fill their registers with an extension of themselves.
//!
//! Each load first chooses the extension that its users want. Then facts flow forwards, starting from the hope that
//! every phi is extended both ways.

use planish_ir::{self as ir, Convention, Flags, IdVec, Op, Param, ParamFlags, Type, Value};

use super::{Isa, Selector};

/// After this many rounds, nothing is hoped of phis.
const MAX_ROUNDS: usize = 6;

bitflags::bitflags! {
    /// What the bits of a register above an integer's width are known to be.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Extension: u8 {
        const ZERO = 1;
        const SIGN = 2;
    }

    /// What a narrow integer's users do with it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Demand: u8 {
        /// One extends it with zeroes.
        const ZERO = 1;
        /// One extends its sign.
        const SIGN = 2;
        /// One reads it as an unsigned number.
        const UNSIGNED = 4;
        /// One reads it as a signed number.
        const SIGNED = 16;
        /// One is a phi or a choice.
        const MERGED = 32;
        /// One does anything else but store it.
        const OTHER = 8;
    }
}

impl Extension {
    #[inline]
    pub fn of(is_signed: bool) -> Extension {
        if is_signed { Extension::SIGN } else { Extension::ZERO }
    }

    /// What a parameter's attributes ask for.
    pub fn of_flags(param: &Param) -> Extension {
        match param.flags {
            flags if flags.contains(ParamFlags::SIGN_EXTEND) => Extension::SIGN,
            flags if flags.contains(ParamFlags::ZERO_EXTEND) => Extension::ZERO,
            _ => Extension::empty(),
        }
    }
}

#[derive(Default)]
pub struct Extensions {
    known: IdVec<Value, Extension>,
    demands: IdVec<Value, Demand>,
    /// The narrow integers that depend on their operands, in order.
    derived: Vec<Value>,
}

impl<I: Isa> Selector<'_, I> {
    /// Whether `ty` is an integer that does not fill a register.
    #[inline]
    pub fn is_narrow(ty: Type) -> bool {
        ty.is_int() && ty.bits() < 8 * u32::from(I::MACHINE.word_bytes)
    }

    /// How a value's register is extended. One that fills it is extended both ways.
    #[inline]
    pub fn extension(&self, value: Value) -> Extension {
        let inst = &self.function[value];
        match inst.op {
            _ if !Self::is_narrow(inst.ty) => Extension::all(),
            Op::Const if inst.ty.sign_extend(inst.word()) < 0 => Extension::of(I::has_signed_constants(inst.ty)),
            Op::Const | Op::Undef | Op::Poison => Extension::all(),
            _ => self.extensions.known[value],
        }
    }

    #[inline]
    pub fn is_extended(&self, value: Value, is_signed: bool) -> bool {
        self.extension(value).contains(Extension::of(is_signed))
    }

    /// What the users of a narrow integer do with it.
    #[inline]
    pub fn demand(&self, value: Value) -> Demand {
        self.extensions.demands[value]
    }

    /// How a narrow argument or result is known to be extended when it arrives.
    pub(super) fn received_extension(convention: Convention, param: &Param) -> Extension {
        if convention == Convention::Private { I::sent_extension(param) } else { I::promised_extension(param) }
    }

    pub(super) fn find_extensions(&mut self) {
        let function = self.function;
        let mut derived = std::mem::take(&mut self.extensions.derived);
        derived.clear();
        self.extensions.known.reset(function.value_count(), Extension::all());
        self.extensions.demands.reset(function.value_count(), Demand::empty());
        for (&value, param) in function.params.iter().zip(&self.signature.params) {
            self.extensions.known[value] = Self::received_extension(self.signature.convention, param);
        }
        for value in self.flow.loops.order().iter().flat_map(|&block| function.insts(block)) {
            let inst = &function[value];
            let demand = match inst.op {
                Op::ZExt if inst.flags.contains(Flags::NONNEGATIVE) => Demand::empty(),
                Op::Store => Demand::empty(),
                Op::ZExt => Demand::ZERO,
                Op::SExt => Demand::SIGN,
                Op::AShr | Op::SDiv | Op::SRem | Op::SMin | Op::SMax | Op::Abs => Demand::SIGNED,
                Op::ICmp if inst.int_cond().is_signed() => Demand::SIGNED,
                Op::ICmp | Op::LShr | Op::UDiv | Op::URem | Op::UMin | Op::UMax => Demand::UNSIGNED,
                Op::Phi | Op::Select => Demand::MERGED,
                _ => Demand::OTHER,
            };
            function.operands(value).iter().for_each(|&operand| self.extensions.demands[operand] |= demand);
            // One operand that is loaded with zeroes above it saves extending the result of an `And`.
            if demand == Demand::ZERO && function[inst.args[0]].op == Op::And && self.selection.uses(inst.args[0]) == 1
            {
                let operands = function.operands(inst.args[0]);
                operands.iter().for_each(|&operand| self.extensions.demands[operand] |= Demand::ZERO);
            }
            derived.extend(Self::is_narrow(inst.ty).then_some(value));
        }
        for round in 0..=MAX_ROUNDS {
            let mut has_changed = false;
            for &value in &derived {
                let is_phi = function[value].op == Op::Phi;
                let new = match is_phi {
                    true if round == MAX_ROUNDS => Extension::empty(),
                    true => function.operands(value).iter().fold(Extension::all(), |all, &it| all & self.extension(it)),
                    false => I::extension(self, value, self.usual_extension(value)),
                };
                // The first round reads the operands of phis before it has seen them all.
                has_changed |= is_phi && (round == 0 || new != self.extensions.known[value]);
                self.extensions.known[value] = new;
            }
            if !has_changed {
                break;
            }
        }
        self.extensions.derived = derived;
    }

    fn usual_extension(&self, value: Value) -> Extension {
        let inst = &self.function[value];
        match inst.op {
            Op::Load if inst.flags.intersects(Flags::ORDERING) => Extension::empty(),
            Op::Load if inst.ty == Type::I1 => Extension::ZERO,
            Op::Load => Extension::of(I::loads_signed(inst.ty, self.demand(value))),
            Op::ZExt => Extension::all(),
            Op::SExt if self.extension(inst.args[0]) == Extension::all() => Extension::all(),
            Op::SExt => Extension::SIGN,
            Op::Trunc => self.truncated_extension(inst),
            Op::Expect => self.extension(inst.args[0]),
            Op::Freeze => self.frozen_extension(inst.args[0]),
            Op::Call | Op::Invoke => self.result_extension(value, 0),
            Op::Extract if self.function[inst.args[0]].op.is_call() => {
                self.result_extension(inst.args[0], inst.payload() as usize)
            }
            _ => Extension::empty(),
        }
    }

    /// What a truncation's flags and its operand's register say.
    fn truncated_extension(&self, inst: &ir::Inst) -> Extension {
        let mut kept = Extension::empty();
        kept.set(Extension::ZERO, inst.flags.contains(Flags::NUW));
        kept.set(Extension::SIGN, inst.flags.contains(Flags::NSW));
        kept & self.extension(inst.args[0])
    }

    /// Some facts rest on flags, which poison breaks. Those of these operations do not.
    fn frozen_extension(&self, value: Value) -> Extension {
        let is_solid = matches!(self.function[value].op, Op::Load | Op::ICmp | Op::FCmp | Op::Const);
        if is_solid { self.extension(value) } else { Extension::empty() }
    }

    fn result_extension(&self, call: Value, position: usize) -> Extension {
        let signature = &self.module.signatures[self.function[call].signature()];
        match self.leaves_function(call) {
            true => Self::received_extension(signature.convention, &signature.results[position]),
            false => Extension::empty(),
        }
    }
}
