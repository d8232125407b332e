//! The instructions of the machine IR that are more than one form, or whose form depends on their registers.

use planish_codegen::{Class, Emit, PAGE_BYTES, RecordKind, Reg};
use planish_ir::{Place, Signature};
use planish_object::{Piece, RelocationKind, Target};

use super::Emitter;
use super::assembler::{Fields, Memory, Rm};
use super::frame::touch_next_page;
use crate::form::{Cond, Quirks};
use crate::forms;
use crate::inst::{Call, Inst, Kind};
use crate::registers::*;
use crate::select::{GUARD_OFFSET, x87_result_register};

/// The two tests that make up [`Cond::UNORDERED_OR_UNEQUAL`], or else the condition itself.
fn alternatives(cond: &Cond) -> &[Cond] {
    if *cond == Cond::UNORDERED_OR_UNEQUAL { &[Cond::NOT_EQUAL, Cond::PARITY] } else { std::slice::from_ref(cond) }
}

impl Emitter<'_> {
    #[inline]
    pub(super) fn expand(&mut self, inst: &Inst, fields: Fields) {
        let (size, reg) = (inst.size, fields.reg);
        match inst.kind {
            Kind::Plain(form) => {
                // Without this, the instruction would wait for whatever last wrote its destination.
                if form.has(Quirks::MERGES)
                    && fields.vvvv == Reg::NONE
                    && fields.rm != Rm::Reg(reg)
                    && !form.has(Quirks::STORES)
                {
                    self.asm.in_place(&forms::XORPS, 16, reg, reg);
                }
                self.asm.emit(form, size, fields);
            }
            Kind::Locked(form) => {
                self.asm.prefix(0xf0, "lock");
                self.asm.emit(form, size, fields);
            }
            Kind::WithFixedReg(form, reg) => self.asm.emit(form, size, Fields { reg, ..fields }),
            Kind::Marker | Kind::InlineAsm => {}
            Kind::Constant if fields.immediate == 0 && !self.are_flags_live() => {
                self.asm.binary(&forms::XOR.load, 4, reg, reg)
            }
            Kind::Constant => self.asm.load_constant(reg, fields.immediate),
            Kind::VectorFill => {
                self.asm.in_place(if fields.immediate == 0 { &forms::XORPS } else { &forms::PCMPEQD }, 16, reg, reg)
            }
            Kind::GotPlus => {
                self.asm.binary(&forms::MOV, 8, reg, fields.rm);
                self.asm.binary(&forms::LEA, 8, reg, Memory::at(reg, fields.immediate as i32));
            }
            Kind::Sum => self.sum(size, fields),
            Kind::TestZero => match fields.rm {
                Rm::Reg(tested) if self.asm.flags_describe == Some((tested, size)) => {}
                Rm::Reg(tested) => self.asm.binary(&forms::TEST, size, tested, tested),
                rm => self.asm.with_constant(&forms::CMP.constant, size, rm, 0),
            },
            Kind::SetCond => self.set(fields),
            Kind::MoveIf => self.move_if(size, fields),
            Kind::Divide { is_signed } => {
                match is_signed {
                    true => self.asm.bare(if size == 8 { &forms::CQO } else { &forms::CDQ }),
                    false => self.asm.binary(&forms::XOR.load, 4, RDX, RDX),
                }
                self.asm.unary(if is_signed { &forms::IDIV } else { &forms::DIV }, size, fields.rm);
            }
            Kind::Branch => self.branch(fields.cond),
            Kind::TableJump => self.table_jump(fields),
            Kind::IndirectJump => {
                self.asm.unary(&forms::JMP, 8, fields.rm);
                self.at.has_left = true;
            }
            Kind::Call(call) => self.call(call, fields.rm, (fields.immediate as usize).checked_sub(1)),
            Kind::StackMap => {
                self.record(fields.immediate as usize - 1);
                self.no_ops(self.findings.records[fields.immediate as usize - 1].patch_bytes);
            }
            Kind::Entry => self.asm.split_halves(fields.immediate as u8),
            Kind::Return { keeps_upper_halves } => {
                self.asm.join_halves(fields.immediate as u8);
                self.leave(keeps_upper_halves);
                self.asm.bare(&forms::RET);
            }
            Kind::DynamicAlloca => self.dynamic_alloca(reg, fields.immediate as i32),
            Kind::ThreadCall(symbol) => {
                // Linkers know this sequence by its exact bytes.
                self.asm.prefix(0x66, "data16");
                self.asm.binary(
                    &forms::LEA,
                    8,
                    RDI,
                    Memory::of(RelocationKind::TlsGeneralDynamic, Target::Place(Place::Symbol(symbol))),
                );
                [(0x66, "data16"), (0x66, "data16"), (0x48, "rex64")]
                    .into_iter()
                    .for_each(|(byte, name)| self.asm.prefix(byte, name));
                self.asm.transfer(false, self.runtime_routine("__tls_get_addr"));
            }
            Kind::SetJump => self.set_jump(),
            Kind::LongJump => {
                self.asm.binary(&forms::MOV, 8, RBP, RAX);
                self.asm.binary(&forms::MOV, 8, RSP, RDX);
                self.asm.unary(&forms::JMP, 8, RCX);
            }
            Kind::CheckCanary => {
                self.asm.binary(&forms::MOV, 8, reg, Memory { in_thread: true, ..Memory::at(Reg::NONE, GUARD_OFFSET) });
                self.asm.binary(&forms::CMP.load, 8, reg, fields.rm);
                let fail = self.runtime_routine("__stack_chk_fail");
                self.asm.unless(&[Cond::EQUAL], |asm| asm.transfer(false, fail));
            }
        }
    }

    fn record(&mut self, number: usize) {
        self.common.record(number, self.asm.buffer.offset());
    }

    fn no_ops(&mut self, bytes: u32) {
        self.asm.flags_describe = None;
        self.asm.buffer.no_ops::<super::Assembler>(bytes);
    }

    fn runtime_routine(&self, name: &str) -> Target {
        let signature = self.module.signatures.intern(&Signature::runtime([], &[]));
        Target::Place(Place::Symbol(self.module.declare_function(name, signature)))
    }

    fn sum(&mut self, size: u8, fields: Fields) {
        let Fields { reg: result, vvvv: left, rm: right, immediate, .. } = fields;
        match right {
            Rm::None if result != left => {
                self.asm.binary(&forms::LEA, size, result, Memory::at(left, immediate as i32))
            }
            Rm::None => match immediate {
                1 => self.asm.unary(&forms::INC, size, result),
                -1 => self.asm.unary(&forms::DEC, size, result),
                128 => self.asm.with_constant(&forms::SUB.constant, size, result, -128),
                _ => self.asm.with_constant(&forms::ADD.constant, size, result, immediate),
            },
            Rm::Reg(right) if result == right => self.asm.binary(&forms::ADD.load, size, result, left),
            Rm::Reg(right) if result != left => {
                // These two need a displacement as a base, but not as an index.
                let (base, index) = if left == RBP || left == R13 { (right, left) } else { (left, right) };
                self.asm.binary(&forms::LEA, size, result, Memory { index, ..Memory::at(base, 0) });
            }
            Rm::Memory(_) if result != left => {
                self.asm.binary(&forms::MOV, size, result, right);
                self.asm.binary(&forms::ADD.load, size, result, left);
            }
            _ => self.asm.binary(&forms::ADD.load, size, result, right),
        }
    }

    fn set(&mut self, fields: Fields) {
        let set = |cond: Cond, rm: Rm| Fields { cond, ..Fields::new(Reg::NONE, rm) };
        if fields.reg == Reg::NONE {
            return self.asm.emit(&forms::SET, 1, fields);
        }
        let is_equality = fields.cond == Cond::ORDERED_EQUAL;
        self.asm.emit(&forms::SET, 1, set(Cond::NOT_EQUAL.negated_if(is_equality), fields.rm));
        self.asm.emit(&forms::SET, 1, set(Cond::PARITY.negated_if(is_equality), fields.reg.into()));
        self.asm.binary(if is_equality { &forms::AND.store } else { &forms::OR.store }, 1, fields.reg, fields.rm);
    }

    fn move_if(&mut self, size: u8, fields: Fields) {
        let is_int = fields.reg.class() == Class::Int;
        if is_int && fields.cond != Cond::ORDERED_EQUAL {
            return alternatives(&fields.cond)
                .iter()
                .for_each(|&cond| self.asm.emit(&forms::CMOV, size, Fields { cond, ..fields }));
        }
        if is_int && size == 4 {
            // The upper half must be cleared whichever way it goes.
            self.asm.binary(&forms::MOV, 4, fields.reg, fields.reg);
        }
        let copy = |asm: &mut super::Assembler| {
            asm.binary(if is_int { &forms::MOV } else { &forms::MOVAPS }, size, fields.reg, fields.rm)
        };
        if fields.cond == Cond::UNORDERED_OR_UNEQUAL {
            return alternatives(&fields.cond).iter().for_each(|cond| self.asm.unless(&[cond.negated()], copy));
        }
        self.asm.unless(alternatives(&fields.cond.negated()), copy);
    }

    fn branch(&mut self, cond: Cond) {
        let (taken, other, is_reversed) = self.arrange_branch(match cond {
            Cond::ORDERED_EQUAL => Some(true),
            Cond::UNORDERED_OR_UNEQUAL => Some(false),
            _ => None,
        });
        if taken != other {
            alternatives(&cond.negated_if(is_reversed)).iter().for_each(|&cond| self.asm.branch(cond, taken));
        }
        self.jump(other);
    }

    fn table_jump(&mut self, fields: Fields) {
        let Fields { reg: scratch, vvvv: table, rm: Rm::Reg(index), .. } = fields else { return };
        self.asm.binary(&forms::MOVSX32, 8, scratch, Memory { index, scale: 2, ..Memory::at(table, 0) });
        self.asm.binary(&forms::ADD.load, 8, scratch, table);
        if self.module.flags.protect_branches {
            self.asm.prefix(0x3e, "ds");
        }
        self.asm.unary(&forms::JMP, 8, scratch);
        self.note_table_jump(fields.immediate as u32);
    }

    /// Avoids the penalty that SSE code pays after 256-bit instructions.
    fn clear_upper_halves(&mut self, keeps_upper_halves: bool) {
        if self.uses_upper_halves && !keeps_upper_halves {
            self.asm.bare(&forms::VZEROUPPER);
        }
    }

    fn leave(&mut self, keeps_upper_halves: bool) {
        self.clear_upper_halves(keeps_upper_halves);
        if self.at.is_framed {
            self.frame.epilogue(self.asm);
        }
        self.at.has_left = true;
    }

    fn call(&mut self, call: Call, target: Rm, record: Option<usize>) {
        self.asm.join_halves(call.joined_arguments);
        match call.is_tail {
            true => self.leave(call.keeps_upper_halves),
            false => self.clear_upper_halves(call.keeps_upper_halves),
        }
        let start = self.asm.buffer.offset();
        let plan = record
            .map(|number| (number, self.findings.records[number].kind, self.findings.records[number].patch_bytes));
        if let Some((number, RecordKind::Patchpoint(address), _)) = plan {
            self.record(number);
            if address != 0 {
                self.asm.load_word(R11, address as i64);
                self.asm.unary(&forms::CALL, 8, R11);
            }
        }
        match (call.callee.some(), target) {
            // Idle prefixes make the load as long as a `movabs`, so that it can be patched while it runs.
            (Some(callee), _) if matches!(plan, Some((_, RecordKind::Patchpoint(_), _))) => {
                self.asm.raw(&[0x2e; 3], || vec![Piece::Text(".byte\t46,46,46".into())]);
                let entry = Memory::of(RelocationKind::Got32, Target::Place(Place::Symbol(callee)));
                self.asm.binary(&forms::MOV, 8, R11, entry);
                self.asm.unary(&forms::CALL, 8, R11);
            }
            (Some(callee), _) => self.asm.transfer(call.is_tail, Target::Place(Place::Symbol(callee))),
            (None, Rm::None) => {}
            (None, _) => self.asm.unary(if call.is_tail { &forms::JMP } else { &forms::CALL }, 8, target),
        }
        if let Some((number, kind, patch_bytes)) = plan {
            self.no_ops(patch_bytes.saturating_sub(self.asm.buffer.offset() - start));
            if let RecordKind::Safepoint { .. } = kind {
                self.record(number);
            }
        }
        if !call.is_tail {
            self.common.note_call(start..self.asm.buffer.offset(), call.unwinding);
        }
        self.asm.split_halves(call.joined_results);
        if call.masks_result {
            self.asm.with_constant(&forms::AND.constant, 4, RAX, 1);
        }
        for position in 0..call.x87_results {
            let transit = self.frame.at(self.frame.areas.scratch);
            self.asm.unary(&forms::FSTP80, 0, transit);
            self.asm.binary(&forms::MOVUPS, 16, x87_result_register(position), transit);
        }
    }

    /// The front end has put the frame and stack pointers in the buffer. The place to resume at goes between them.
    fn set_jump(&mut self) {
        const DISTANCE: u8 = 8;
        let resume = self.asm.buffer.offset() + 7 + u32::from(DISTANCE);
        let text = || vec![Piece::Text("leaq\t".into()), Piece::Code(resume), Piece::Text("(%rip), %rax".into())];
        self.asm.raw(&[0x48, 0x8d, 0x05, DISTANCE, 0, 0, 0], text);
        self.asm.binary(&forms::MOV_STORE, 8, RAX, Memory::at(RDI, 8));
        self.asm.binary(&forms::XOR.load, 4, RAX, RAX);
        self.asm.unless(&[Cond::EQUAL], |asm| asm.load_constant(RAX, 1));
    }

    /// `reg` has the size, with room for the alignment, and gets the address.
    fn dynamic_alloca(&mut self, reg: Reg, align: i32) {
        if self.frame.options.probes {
            self.asm.with_constant(&forms::CMP.constant, 8, reg, PAGE_BYTES.into());
            self.asm.unless(&[Cond::BELOW], |asm| {
                asm.repeat_while(Cond::ABOVE_OR_EQUAL, |asm| {
                    touch_next_page(asm);
                    asm.with_constant(&forms::SUB.constant, 8, reg, PAGE_BYTES.into());
                    asm.with_constant(&forms::CMP.constant, 8, reg, PAGE_BYTES.into());
                });
            });
        }
        self.asm.binary(&forms::SUB.load, 8, RSP, reg);
        // The arguments of later calls are at the stack pointer.
        if let align @ 17.. = self.findings.needs.stack_align.bytes() as i64 {
            self.asm.with_constant(&forms::AND.constant, 8, RSP, -align);
        }
        if self.frame.options.probes {
            self.asm.binary(&forms::TEST, 8, reg, Memory::at(RSP, 0));
        }
        self.asm.binary(&forms::LEA, 8, reg, Memory::at(RSP, self.frame.areas.outgoing_bytes + align - 16));
        if align > 16 {
            self.asm.with_constant(&forms::AND.constant, 8, reg, (-align).into());
        }
    }
}
