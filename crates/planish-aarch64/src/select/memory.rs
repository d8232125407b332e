//! Indexed addresses, atomic operations and thread-local variables.

use planish_codegen::risc::{Access, Kind, acquires_and_releases};
use planish_codegen::{Anchor, Traits, Vreg};
use planish_ir::{Flags, Op, Rmw, TlsModel, Type, Value};

use super::{emit, integer, perform, size, step, update};
use crate::abi::{DESCRIPTOR, DESCRIPTOR_ROUTINE};
use crate::assembler::{PLAIN_INDEX, SCALED_INDEX};
use crate::{Code, Draft, Features, Selector, forms};

pub fn index(s: &mut Selector, index: Value, access: Access) -> Option<(Vreg, u8)> {
    let inst = &s.function[index];
    let is_scaled = inst.op == Op::Shl
        && s.function.as_word(inst.args[1]) == Some(access.bytes.ilog2().into())
        && (s.is_nearby(index) || s.selection.assigned(index).is_none());
    let (index, scale) = if is_scaled { (inst.args[0], SCALED_INDEX) } else { (index, 0) };
    Some(match integer::as_extended(s, index).filter(|&(_, extension)| extension & 3 == integer::UXTW) {
        Some((narrow, extension)) => (s.reg(narrow), (extension as u8) << 1 | scale),
        None => (s.reg(index), PLAIN_INDEX | scale),
    })
}

pub fn select_atomic(s: &mut Selector, value: Value) {
    let inst = &s.function[value];
    let [acquires, releases] = acquires_and_releases(inst.flags.ordering());
    if inst.op == Op::Fence {
        return match inst.flags.contains(Flags::SINGLE_THREAD) {
            true => s.emit(Draft::of(Kind::Marker)),
            false => perform(s, &forms::DMB, [], if releases { forms::AFTER_ALL } else { forms::AFTER_LOADS }),
        };
    }
    let ty = if inst.op == Op::Store { s.function.ty(inst.args[1]) } else { inst.ty };
    let (address, width) = (s.reg(inst.args[0]), ty.bytes().ilog2());
    if inst.op == Op::Store {
        let source = s.operand(inst.args[1]);
        return perform(s, &forms::STLR, [source, address], width << 30);
    }
    let result = s.reg(value);
    match (inst.op, s.features.contains(Features::LSE)) {
        (Op::Load, _) => emit(s, &forms::LDAR, result, [address], width << 30),
        (Op::CompareExchange, true) => {
            let [expected, new] = [s.reg(inst.args[1]), s.operand(inst.args[2])];
            let order = u32::from(acquires) << 22 | u32::from(releases) << 15;
            update(s, &forms::CAS, [result, expected], [new, address], width << 30 | order);
        }
        (Op::CompareExchange, false) => {
            let expected = if width < 2 { s.extended(inst.args[1], false) } else { s.operand(inst.args[1]) };
            let draft = Draft::new(Code::CompareExchange { acquires, releases }).early_def(result).read(address);
            let draft = draft.read(expected).read(s.operand(inst.args[2])).immediate(width);
            s.emit(draft);
        }
        (_, true) => {
            let operand = s.operand(inst.args[1]);
            let (form, operand) = match inst.rmw() {
                Rmw::Exchange => (&forms::SWP, operand),
                Rmw::Add => (&forms::LDADD, operand),
                Rmw::Sub => (&forms::LDADD, step(s, &forms::SUB, ty, [Vreg::NONE, operand], size(ty))),
                Rmw::And => (&forms::LDCLR, step(s, &forms::ORN, ty, [Vreg::NONE, operand], size(ty))),
                Rmw::Or => (&forms::LDSET, operand),
                _ => (&forms::LDEOR, operand),
            };
            let order = u32::from(acquires) << 23 | u32::from(releases) << 22;
            s.emit(Draft::new(Code::Form(form)).read(operand).def(result).read(address).immediate(width << 30 | order));
        }
        (_, false) => {
            let form = match inst.rmw() {
                Rmw::Exchange => None,
                Rmw::Add => Some(&forms::ADD),
                Rmw::Sub => Some(&forms::SUB),
                Rmw::And => Some(&forms::AND),
                Rmw::Or => Some(&forms::ORR),
                _ => Some(&forms::EOR),
            };
            let draft = Draft::new(Code::Update { form, acquires, releases }).early_def(result).read(address);
            let draft = draft.read(s.operand(inst.args[1])).immediate(width);
            s.emit(draft);
        }
    }
}

/// Selects a call to one of the legalizer's intrinsics for two words.
pub fn select_pair(s: &mut Selector, call: Value, code: Code) {
    let (arguments, [low, high]) =
        (&s.function.operands(call)[1..], [0, 1].map(|position| s.part(call, position, Type::I64)));
    let draft = Draft::new(code).early_def(low).early_def(high).read(s.reg(arguments[0]));
    let draft = arguments[1..].iter().fold(draft, |draft, &word| draft.read(s.operand(word)));
    s.emit(draft);
}

pub fn thread_address(s: &mut Selector, value: Value) {
    s.select_thread_address(value, |s, result, symbol, model| {
        let mut draft = Draft::new(Code::ThreadAddress(model)).def(result).anchor(Anchor::ThreadOffset(symbol));
        if model < TlsModel::InitialExec {
            (draft.operands[0].fixed, s.findings.needs.makes_calls) = (DESCRIPTOR, true);
            draft = draft.clobbers(DESCRIPTOR_ROUTINE).with(Traits::USES_FRAME);
        }
        s.emit(draft);
    });
}
