//! Unwinding, and the part of the C++ runtime that throws and catches.

use rustc_hash::FxHashMap;

use super::memory::Origin;
use super::{ABORTED, Frame, Machine, Step, Stop, undefined};
use crate::eval::Datum;
use crate::{Block, FnFlags, Op, PadClause, Type};

/// How many bases of a class are searched.
const MAX_BASES: usize = 1000;

#[derive(Clone, Copy, Default)]
struct Exception {
    type_info: u64,
    destructor: u64,
    /// The part of it that the last handler to match sees.
    caught_as: u64,
    handlers: u32,
    is_in_flight: bool,
}

#[derive(Default)]
pub struct State {
    /// By the address of the object, which is also what a landing pad gives.
    thrown: FxHashMap<u64, Exception>,
    caught: Vec<u64>,
}

impl Machine<'_> {
    /// A type's selector follows from the object that describes it.
    pub(super) fn selector(&self, type_info: u64) -> u64 {
        u64::from(self.memory.number(type_info)) + 1
    }

    fn exception(&mut self, object: u64) -> Step<&mut Exception> {
        self.exceptions.thrown.get_mut(&object).ok_or_else(|| undefined("what is caught or resumed was never thrown"))
    }

    pub(super) fn throw(&mut self, object: u64, type_info: u64, destructor: u64) -> Step {
        let exception = Exception { type_info, destructor, caught_as: object, handlers: 0, is_in_flight: true };
        self.exceptions.thrown.insert(object, exception);
        self.find_handler(object)
    }

    pub(super) fn rethrow(&mut self) -> Step {
        let object = *self.exceptions.caught.last().ok_or(Stop::Exit(ABORTED))?;
        self.exception(object)?.is_in_flight = true;
        self.find_handler(object)
    }

    pub(super) fn caught_address(&mut self, object: u64) -> Step<u64> {
        Ok(self.exception(object)?.caught_as)
    }

    pub(super) fn begin_catch(&mut self, object: u64) -> Step<u64> {
        self.exceptions.caught.push(object);
        let exception = self.exception(object)?;
        (exception.handlers, exception.is_in_flight) = (exception.handlers + 1, false);
        Ok(exception.caught_as)
    }

    pub(super) fn end_catch(&mut self) -> Step {
        let object = self.exceptions.caught.pop().ok_or_else(|| undefined("no exception is being handled"))?;
        let exception = self.exception(object)?;
        exception.handlers = exception.handlers.saturating_sub(1);
        if let Exception { handlers: 0, is_in_flight: false, destructor, .. } = *exception {
            if destructor != 0 {
                self.call_back(destructor, vec![Datum::from_word(self.module.ptr_type(), object)])?;
            }
            self.exceptions.thrown.remove(&object);
            self.memory.release(object);
        }
        Ok(())
    }

    /// Leaves the current function with an exception.
    pub(super) fn unwind(&mut self, object: u64) -> Step {
        self.abandon_frame()?;
        self.find_handler(object)
    }

    fn abandon_frame(&mut self) -> Step {
        if self.module.signature_of(self.frame().function.symbol).flags.contains(FnFlags::NO_UNWIND) {
            return Err(undefined("an exception leaves a `nounwind` function"));
        }
        if self.pop_frame() { Err(Stop::Exit(ABORTED)) } else { Ok(()) }
    }

    /// Goes on from a call that has thrown.
    fn find_handler(&mut self, object: u64) -> Step {
        loop {
            let Frame { function, block, position, .. } = *self.frame();
            if function[position].op == Op::Invoke {
                let pad = function.edges(block)[1].target;
                if let Some(selector) = self.select_clause(pad, object)? {
                    let ptr = self.module.ptr_type();
                    self.frame().tuple = vec![Datum::from_word(ptr, object), Datum::from_word(Type::I32, selector)];
                    return self.enter(pad);
                }
            }
            self.abandon_frame()?;
        }
    }

    /// The selector that the landing pad of `block` gets, unless it is passed over.
    fn select_clause(&mut self, block: Block, object: u64) -> Step<Option<u64>> {
        let function = self.frame().function;
        let pad = function.landing_pad(block);
        for clause in function.clauses(pad) {
            let types = match &clause {
                PadClause::Catch(ty) => std::slice::from_ref(ty),
                PadClause::Filter(allowed) => allowed,
            };
            let mut matched = None;
            for &ty in types {
                let wanted = self.get(ty)?.word().unwrap_or(0);
                matched = matched.or(self.catches(wanted, object)?.then_some(wanted));
            }
            match (clause, matched) {
                (PadClause::Catch(_), Some(wanted)) => return Ok(Some(self.selector(wanted))),
                (PadClause::Filter(_), None) => return Ok(Some(u64::MAX)),
                _ => {}
            }
        }
        Ok((function[pad].aux == 1).then_some(0))
    }

    /// Whether the exception has the type `wanted`, or has it as a base that is not virtual.
    fn catches(&mut self, wanted: u64, object: u64) -> Step<bool> {
        let mut pending = vec![(self.exception(object)?.type_info, object)];
        for _ in 0..MAX_BASES {
            let Some((type_info, part)) = pending.pop() else { break };
            let kind = self.kind_of_type(type_info)?;
            if type_info == wanted || wanted == 0 {
                let is_pointer = kind.contains("__pointer_type_info") || kind.starts_with("_ZTIP");
                self.exception(object)?.caught_as = if is_pointer { self.memory.word(Type::I64, part)? } else { part };
                return Ok(true);
            } else if kind.contains("__si_class_type_info") {
                pending.push((self.memory.word(Type::I64, type_info + 16)?, part));
            } else if kind.contains("__vmi_class_type_info") {
                for base in (0..self.memory.word(Type::I32, type_info + 20)?).map(|index| type_info + 24 + 16 * index) {
                    let (ty, flags) = (self.memory.word(Type::I64, base)?, self.memory.word(Type::I64, base + 8)?);
                    if flags & 1 != 0 {
                        return Err(super::unsupported("an exception with a virtual base"));
                    }
                    pending.push((ty, part.wrapping_add(flags >> 8)));
                }
            }
        }
        Ok(false)
    }

    /// The name of a type's description if that is the library's, or else of the description's own virtual table.
    fn kind_of_type(&mut self, type_info: u64) -> Step<String> {
        let address = match self.memory.describe(type_info) {
            Some((Origin::Symbol(_), _)) | None => type_info,
            Some(_) => self.memory.word(Type::I64, type_info)?,
        };
        Ok(match self.memory.describe(address) {
            Some((Origin::Symbol(symbol), _)) => self.module[symbol].name.to_string(),
            _ => String::new(),
        })
    }
}
