//! Operations on the stack, the thread and exceptions, and the scalar intrinsics that only a target can do.

use planish_codegen::legalize::{PAIR_EXCHANGE, PAIR_LOAD};
use planish_codegen::{MAX_FRAME_DEPTH, Traits, Vreg};
use planish_ir::{Convention, Error, Op, Result, TlsModel, Type, Value, machine_intrinsic, stem};

use super::Selector;
use crate::abi;
use crate::forms;
use crate::inst::{Address, Anchor, Draft, Field, Kind, Source};
use crate::registers::*;

/// Which of the intrinsics that are selected here `name` is, if any. The importer has checked their types.
pub fn scalar_intrinsic(name: &str) -> Option<&'static str> {
    const OWN: [&str; 6] = [
        "addressofreturnaddress",
        "thread.pointer",
        "eh.sjlj.setjmp",
        "eh.sjlj.longjmp",
        "readcyclecounter",
        "x86.rdtsc",
    ];
    machine_intrinsic(name).or_else(|| OWN.into_iter().find(|&own| own == stem(name)))
}

impl Selector<'_> {
    pub fn select_special(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        match inst.op {
            Op::VaStart => return self.start_va_list(inst.args[0]),
            Op::ThreadAddress => self.select_thread_address(value),
            Op::LandingPad => {
                let (exception, selector) = (self.part(value, 0, Type::I64), self.part(value, 1, Type::I32));
                self.emit(Draft::of(Kind::Marker, 0).fixed_def(exception, RAX).fixed_def(selector, RDX));
            }
            Op::StackSave => {
                let result = self.reg(value);
                self.read_fixed(result, RSP);
            }
            Op::StackRestore => {
                let draft = Draft::of(Kind::WithFixedReg(&forms::MOV, RSP), 8).rm(self.reg(inst.args[0]));
                self.emit(draft.with(Traits::USES_FRAME));
                self.findings.needs.moves_stack_pointer = true;
            }
            _ => {
                let align = inst.align().bytes().clamp(16, 1 << 28) as i32;
                let [padded, rounded] = [(); 2].map(|()| self.temp(Type::I64));
                let (size, result) = (self.reg(inst.args[0]), self.reg(value));
                self.emit(Draft::new(&forms::LEA, 8).def(padded).rm(Address::at(size, align - 1)));
                self.emit(Draft::new(&forms::AND.constant, 8).tied(Field::Rm, rounded, padded).immediate(-16));
                self.emit(
                    Draft::of(Kind::DynamicAlloca, 8)
                        .tied(Field::Reg, result, rounded)
                        .immediate(align)
                        .with(Traits::USES_FRAME),
                );
                self.findings.needs.moves_stack_pointer = true;
            }
        }
        Ok(())
    }

    fn select_thread_address(&mut self, value: Value) {
        let operand = &self.function[self.function[value].args[0]];
        let (id, offset, result) = (operand.symbol(), operand.word() as i32, self.reg(value));
        let model = self.thread_model(id);
        let start = if offset == 0 && model != TlsModel::LocalExec { result } else { self.temp(Type::I64) };
        match model {
            TlsModel::LocalExec => {
                self.load_register(Type::I64, start, Address::of(Anchor::Thread, 0));
                let address = Address { base: start, ..Address::of(Anchor::ThreadOffset(id), offset) };
                return self.emit(Draft::new(&forms::LEA, 8).def(result).rm(address));
            }
            TlsModel::InitialExec => {
                let thread = self.temp(Type::I64);
                self.load_register(Type::I64, thread, Address::of(Anchor::Thread, 0));
                let entry = Address::of(Anchor::ThreadOffsetInGot(id), 0);
                self.emit(Draft::new(&forms::ADD.load, 8).tied(Field::Reg, start, thread).rm(entry));
            }
            TlsModel::GeneralDynamic | TlsModel::LocalDynamic => {
                let draft = Draft::of(Kind::ThreadCall(id), 8).fixed_def(start, RAX);
                self.emit(draft.clobbers(ALL - abi::preserved(Convention::C)).with(Traits::CALL));
                self.findings.needs.makes_calls = true;
            }
        }
        if offset != 0 {
            self.emit(Draft::new(&forms::LEA, 8).def(result).rm(Address::at(start, offset)));
        }
    }

    /// The frame pointer of the caller `depth` levels up.
    fn frame_address(&mut self, depth: u64) -> Vreg {
        self.findings.needs.reads_frame_pointer = true;
        let own = self.temp(Type::I64);
        self.read_fixed(own, RBP);
        (0..depth).fold(own, |frame, _| {
            let caller = self.temp(Type::I64);
            self.load_register(Type::I64, caller, Address::at(frame, 0));
            caller
        })
    }

    /// All three words are read into registers that the jump keeps, before the frame is left.
    fn long_jump(&mut self, buffer: Value) -> Draft {
        let mut draft = Draft::of(Kind::LongJump, 0);
        for (offset, reg) in [(0, RAX), (8, RCX), (16, RDX)] {
            let (word, address) = (self.temp(Type::I64), self.address(buffer).plus(offset));
            self.load_register(Type::I64, word, address);
            draft = draft.fixed_use(word, reg);
        }
        draft
    }

    /// Emits an instruction that leaves a word in `edx:eax`, and gives the last of those that make `result` of it.
    pub fn read_two_halves(&mut self, draft: Draft, result: Vreg) -> Draft {
        let [low, high, shifted] = [(); 3].map(|()| self.temp(Type::I64));
        self.emit(draft.fixed_def(low, RAX).fixed_def(high, RDX));
        self.emit(Draft::new(&forms::SHL.constant, 8).tied(Field::Rm, shifted, high).immediate(32));
        Draft::new(&forms::OR.load, 8).tied(Field::Reg, result, low).rm(shifted)
    }

    pub fn select_intrinsic(&mut self, value: Value, name: &str) -> Result<()> {
        let arguments = &self.function.operands(value)[1..];
        let constant = |position: usize| arguments.get(position).and_then(|&argument| self.function.as_word(argument));
        let depth = constant(0).filter(|&depth| depth <= MAX_FRAME_DEPTH);
        let return_address = Address::of(Anchor::Incoming, -8);
        let draft = match (scalar_intrinsic(name).unwrap_or(name), depth) {
            ("trap" | "ubsantrap", _) => Draft::new(&forms::UD2, 0),
            ("debugtrap", _) => Draft::new(&forms::INT3, 0),
            ("prefetch", _) => {
                Draft::new(&forms::PREFETCH[constant(2).unwrap_or(3) as usize & 3], 0).rm(self.address(arguments[0]))
            }
            ("frameaddress", Some(depth)) => {
                let frame = Source::Register(self.frame_address(depth));
                Draft::new(&forms::MOV, 8).def(self.reg(value)).rm(frame)
            }
            ("returnaddress", Some(depth)) => {
                let address = if depth == 0 { return_address } else { Address::at(self.frame_address(depth), 8) };
                Draft::new(&forms::MOV, 8).def(self.reg(value)).rm(address)
            }
            ("addressofreturnaddress", _) => Draft::new(&forms::LEA, 8).def(self.reg(value)).rm(return_address),
            ("thread.pointer", _) => Draft::new(&forms::MOV, 8).def(self.reg(value)).rm(Address::of(Anchor::Thread, 0)),
            ("eh.unwind.init", _) => Draft::of(Kind::Marker, 0).clobbers(abi::preserved(self.signature.convention)),
            ("eh.dwarf.cfa", _) => Draft::new(&forms::LEA, 8).def(self.reg(value)).rm(return_address.plus(8)),
            ("eh.sjlj.setjmp", _) => {
                (self.findings.needs.makes_calls, self.selection.code.returns_twice) = (true, true);
                let draft = Draft::of(Kind::SetJump, 0).fixed_def(self.reg(value), RAX);
                draft.fixed_use(self.reg(arguments[0]), RDI).clobbers(ALL).with(Traits::CALL)
            }
            ("eh.sjlj.longjmp", _) => self.long_jump(arguments[0]),
            (PAIR_EXCHANGE, _) => self.exchange_pair(value),
            (PAIR_LOAD, _) => self.load_pair(value),
            ("eh.typeid.for", _) => {
                let selector = self.exception_selector(arguments[0]);
                Draft::of(Kind::Constant, 4).def(self.reg(value)).immediate(selector)
            }
            ("readcyclecounter" | "x86.rdtsc", _) => {
                let result = self.reg(value);
                self.read_two_halves(Draft::new(&forms::RDTSC, 0), result)
            }
            _ => {
                let results = &self.module.signatures[self.function[value].signature()].results;
                let intrinsic = crate::vector::Intrinsic::find(name, self.function, results, arguments);
                intrinsic
                    .ok_or_else(|| Error::unsupported(format_args!("the intrinsic `llvm.{name}`")))?
                    .select(self, value);
                return Ok(());
            }
        };
        self.emit(draft);
        Ok(())
    }
}
