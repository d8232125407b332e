//! Atomic operations and thread-local variables.

use planish_codegen::risc::{Kind, acquires_and_releases};
use planish_codegen::{Anchor, Vreg};
use planish_ir::{Flags, Op, Ordering, Result, Rmw, TlsModel, Type, Value};

use super::{emit, step};
use crate::{Code, Draft, Selector, forms};

const READS: u32 = 2;
const WRITES: u32 = 1;
const ACQUIRE: u32 = 1 << 26;
const RELEASE: u32 = 1 << 25;

fn fence(s: &mut Selector, before: u32, after: u32) {
    s.emit(Draft::new(Code::Form(&forms::FENCE)).immediate(before << 24 | after << 20));
}

fn compare_exchange(s: &mut Selector, value: Value, load_order: u32, store_order: u32) {
    let ([address, expected, new], ty, result) = (s.function[value].args, s.function.ty(value), s.reg(value));
    let (address, is_masked) = (s.reg(address), ty.bits() < 32);
    let draft = Draft::new(Code::CompareExchange { is_masked, load_order, store_order });
    if !is_masked {
        let (expected, new) = (s.extended(expected, true), s.low(new));
        return s
            .emit(draft.early_def(result).read(address).read(expected).read(new).immediate(ty.bytes().ilog2() << 12));
    }
    // It is done on the word around the value.
    let (word, count) =
        (step(s, &forms::ANDI, [address], (-4i32 as u32) << 20), step(s, &forms::SLLI, [address], 3 << 20));
    let parts =
        [s.extended(expected, false), s.extended(new, false), s.integer(Type::int(8 * ty.bytes()).mask() as i64)];
    let ([expected, new, mask], old) = (parts.map(|part| step(s, &forms::SLLW, [part, count], 0)), s.temp(Type::I64));
    s.emit(draft.early_def(old).read(word).read(expected).read(new).read(mask));
    emit(s, &forms::SRLW, result, [old, count], 0);
}

pub fn select_atomic(s: &mut Selector, value: Value) -> Result<()> {
    let inst = &s.function[value];
    let ordering = inst.flags.ordering();
    let [acquires, releases] = acquires_and_releases(ordering);
    let (is_sequential, all) = (ordering == Ordering::Sequential, READS | WRITES);
    let [acquire, release] = [(acquires, ACQUIRE), (releases, RELEASE)].map(|(is_set, bit)| u32::from(is_set) * bit);
    match inst.op {
        Op::Fence if inst.flags.contains(Flags::SINGLE_THREAD) => s.emit(Draft::of(Kind::Marker)),
        Op::Fence if ordering == Ordering::AcquireRelease => s.emit(Draft::new(Code::Form(&forms::FENCE_TSO))),
        Op::Fence => fence(s, if releases { all } else { READS }, if acquires { all } else { WRITES }),
        Op::Load | Op::Store => {
            let (before, after) = match inst.op {
                Op::Load => (is_sequential.then_some(all), acquires.then_some(READS)),
                _ => (releases.then_some(WRITES), is_sequential.then_some(all)),
            };
            before.into_iter().for_each(|later| fence(s, all, later));
            s.select_usual(value)?;
            after.into_iter().for_each(|earlier| fence(s, earlier, all));
        }
        Op::CompareExchange => compare_exchange(s, value, acquire | if is_sequential { RELEASE } else { 0 }, release),
        _ => {
            let (result, address, operand) = (s.reg(value), s.reg(inst.args[0]), s.low(inst.args[1]));
            let operand = if inst.rmw() == Rmw::Sub { step(s, &forms::SUB, [Vreg::NONE, operand], 0) } else { operand };
            let form = match inst.rmw() {
                Rmw::Exchange => &forms::AMOSWAP,
                Rmw::Add | Rmw::Sub => &forms::AMOADD,
                Rmw::And => &forms::AMOAND,
                Rmw::Or => &forms::AMOOR,
                Rmw::Xor => &forms::AMOXOR,
                Rmw::SMax => &forms::AMOMAX,
                Rmw::SMin => &forms::AMOMIN,
                Rmw::UMax => &forms::AMOMAXU,
                Rmw::UMin => &forms::AMOMINU,
                _ => return Err(s.refuse(value)),
            };
            emit(s, form, result, [operand, address], acquire | release | inst.ty.bytes().ilog2() << 12);
        }
    }
    Ok(())
}

pub fn thread_address(s: &mut Selector, value: Value) {
    s.select_thread_address(value, |s, result, symbol, model| {
        let address = if model < TlsModel::InitialExec { s.temp(Type::I64) } else { result };
        s.emit(Draft::new(Code::ThreadAddress(model)).def(address).anchor(Anchor::ThreadOffset(symbol)));
        if address != result {
            s.call_runtime("__tls_get_addr", &[address], Some(result));
        }
    });
}
