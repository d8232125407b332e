//! Instructions, and the constant expressions that are written like them.

use planish_ir::{Error, Flags, Result, Tail, Type};
use smallvec::SmallVec;

use super::Parser;
use super::lexer::Kind;
use crate::syntax::attribute::FUNCTION_PLACE;
use crate::syntax::{
    BundleTag, FLOAT_PREDICATES, INT_PREDICATES, Instruction, ORDERINGS, Opcode, Operand, RMW_OPERATIONS, Shape, TypeId,
};

type Operands = SmallVec<Operand, 8>;

/// The opcode and variant of an operation that may be a constant expression.
fn computation(word: &str) -> Option<(Opcode, u8)> {
    use Opcode::*;
    Some(match word {
        "getelementptr" => (ElementPointer, 0),
        "icmp" | "fcmp" => (Compare, 0),
        "add" | "fadd" => (Binary, 0),
        "sub" | "fsub" => (Binary, 1),
        "mul" | "fmul" => (Binary, 2),
        "udiv" => (Binary, 3),
        "sdiv" | "fdiv" => (Binary, 4),
        "urem" => (Binary, 5),
        "srem" | "frem" => (Binary, 6),
        "shl" => (Binary, 7),
        "lshr" => (Binary, 8),
        "ashr" => (Binary, 9),
        "and" => (Binary, 10),
        "or" => (Binary, 11),
        "xor" => (Binary, 12),
        "trunc" => (Cast, 0),
        "zext" => (Cast, 1),
        "sext" => (Cast, 2),
        "fptoui" => (Cast, 3),
        "fptosi" => (Cast, 4),
        "uitofp" => (Cast, 5),
        "sitofp" => (Cast, 6),
        "fptrunc" => (Cast, 7),
        "fpext" => (Cast, 8),
        "ptrtoint" => (Cast, 9),
        "inttoptr" => (Cast, 10),
        "bitcast" => (Cast, 11),
        "addrspacecast" => (Cast, 12),
        "ptrtoaddr" => (Cast, 13),
        "fneg" => (Negate, 0),
        "select" => (Select, 0),
        "freeze" => (Freeze, 0),
        "extractelement" => (ExtractElement, 0),
        "insertelement" => (InsertElement, 0),
        "shufflevector" => (Shuffle, 0),
        _ => return None,
    })
}

impl Parser<'_> {
    /// Optional flags, as bitcode has them.
    fn flags(&mut self, opcode: Opcode) -> u8 {
        let mut flags = 0;
        loop {
            flags |= match self.word() {
                "nuw" if opcode == Opcode::ElementPointer => 4,
                "nuw" | "exact" | "disjoint" | "nneg" | "samesign" | "inbounds" => 1,
                "nsw" | "nusw" | "nnan" => 2,
                "ninf" => 4,
                "nsz" => 8,
                "arcp" => 16,
                "contract" => 32,
                "afn" => 64,
                "reassoc" => 128,
                "fast" => 0xfe,
                _ => return flags,
            };
            self.advance();
        }
    }

    /// Steps over a comma, unless an attachment or an alignment follows it.
    fn another_operand(&mut self) -> bool {
        let ends_operands = |next: super::lexer::Token| {
            next.kind == Kind::Named(b'!') || matches!(next.text, "align" | "addrspace") && next.kind == Kind::Word
        };
        self.word() == "," && !ends_operands(self.peek()) && self.eat(",")
    }

    fn push_typed(&mut self, operands: &mut Operands) -> Result<TypeId> {
        let (ty, operand) = self.typed_operand()?;
        operands.push(operand);
        Ok(ty)
    }

    fn push_typed_list(&mut self, count: usize, operands: &mut Operands) -> Result<()> {
        for position in 0..count {
            if position > 0 {
                self.expect(",")?;
            }
            self.push_typed(operands)?;
        }
        Ok(())
    }

    pub(super) fn constant_expression(&mut self) -> Result<Option<(Instruction, Vec<Operand>)>> {
        let was_open = std::mem::replace(&mut self.function.is_open, false);
        let mut operands = Operands::new();
        let instruction = self.computation(true, &mut operands)?;
        self.function.is_open = was_open;
        Ok(instruction.map(|instruction| (instruction, operands.to_vec())))
    }

    /// A constant expression has its operands in parentheses, each with its type.
    fn computation(&mut self, is_constant: bool, operands: &mut Operands) -> Result<Option<Instruction>> {
        let Some((opcode, variant)) = computation(self.word()) else { return Ok(None) };
        let name = self.advance();
        let mut new = Instruction { variant, flags: self.flags(opcode), ..Instruction::new(opcode) };
        if opcode == Opcode::Compare {
            let (names, first) =
                if name.text == "icmp" { (&INT_PREDICATES[..], 32) } else { (&FLOAT_PREDICATES[..], 0) };
            new.variant = first + self.one_of(names).ok_or_else(|| self.expected("a predicate"))? as u8;
        }
        if self.eat("inrange") {
            self.skip_arguments()?;
        }
        if is_constant {
            self.expect("(")?;
        }
        match opcode {
            Opcode::Binary | Opcode::Compare => {
                let ty = self.push_typed(operands)?;
                self.expect(",")?;
                let other = if is_constant { self.ty()? } else { ty };
                operands.push(self.operand(other)?);
                let is_float = self.unit.types.as_scalar(ty).map(|ty| ty.lane().is_float());
                if is_float.is_some_and(|is_float| is_float != name.text.starts_with('f')) {
                    let ty = self.unit.types.describe(ty);
                    return Err(self.error_at(name, format_args!("`{}` does not apply to `{ty}`", name.text)));
                }
            }
            Opcode::Cast => {
                self.push_typed(operands)?;
                self.expect("to")?;
                new.ty = self.ty()?;
            }
            Opcode::ElementPointer => {
                new.ty = self.ty()?;
                while self.another_operand() {
                    self.eat("inrange");
                    self.push_typed(operands)?;
                }
            }
            Opcode::Negate | Opcode::Freeze => self.push_typed_list(1, operands)?,
            Opcode::ExtractElement => self.push_typed_list(2, operands)?,
            _ => self.push_typed_list(3, operands)?,
        }
        if is_constant {
            self.expect(")")?;
        }
        Ok(Some(new))
    }

    /// Also tells whether the instruction has a result.
    pub(super) fn instruction(&mut self) -> Result<(Instruction, bool)> {
        let mut operands = Operands::new();
        let new = match self.computation(false, &mut operands)? {
            Some(new) => new,
            None => self.other_instruction(&mut operands)?,
        };
        self.function.body.operands.extend(operands);
        let types = &self.unit.types;
        let has_result = match new.opcode {
            Opcode::Call | Opcode::Invoke | Opcode::CallBranch => {
                types.as_scalar(types.function(new.ty)?.0) != Some(Type::VOID)
            }
            opcode => !opcode.is_terminator() && !matches!(opcode, Opcode::Store | Opcode::Fence),
        };
        Ok((new, has_result))
    }

    fn other_instruction(&mut self, operands: &mut Operands) -> Result<Instruction> {
        let word = self.word();
        let opcode = match word {
            "load" => Opcode::Load,
            "store" => Opcode::Store,
            "call" | "tail" | "musttail" | "notail" => Opcode::Call,
            "br" => Opcode::Branch,
            "alloca" => Opcode::Alloca,
            "phi" => Opcode::Phi,
            "ret" => Opcode::Return,
            "extractvalue" => Opcode::ExtractValue,
            "insertvalue" => Opcode::InsertValue,
            "invoke" => Opcode::Invoke,
            "callbr" => Opcode::CallBranch,
            "switch" => Opcode::Switch,
            "indirectbr" => Opcode::IndirectBranch,
            "resume" => Opcode::Resume,
            "unreachable" => Opcode::Unreachable,
            "landingpad" => Opcode::LandingPad,
            "atomicrmw" => Opcode::AtomicRmw,
            "cmpxchg" => Opcode::CompareExchange,
            "fence" => Opcode::Fence,
            "va_arg" => Opcode::VaArg,
            "catchswitch" | "catchpad" | "catchret" | "cleanuppad" | "cleanupret" => {
                return Err(Error::unsupported("exception handling with funclets, as on Windows,"));
            }
            _ => return Err(self.expected("an instruction")),
        };
        self.advance();
        let mut new = Instruction::new(opcode);
        match opcode {
            Opcode::Call | Opcode::Invoke | Opcode::CallBranch => self.call(word, &mut new, operands)?,
            _ if opcode.is_terminator() => self.terminator(opcode, operands)?,
            Opcode::Phi => {
                (new.flags, new.ty) = (self.flags(opcode), self.ty()?);
                while self.eat("[") {
                    operands.push(self.operand(new.ty)?);
                    self.expect(",")?;
                    self.block_reference()?;
                    self.expect("]")?;
                    if !self.another_operand() {
                        break;
                    }
                }
            }
            Opcode::ExtractValue | Opcode::InsertValue => {
                self.push_typed_list(if opcode == Opcode::InsertValue { 2 } else { 1 }, operands)?;
                while self.another_operand() {
                    operands.push(Operand(self.number()?.min(u32::MAX.into()) as u32));
                }
            }
            Opcode::LandingPad => {
                (new.ty, new.variant) = (self.ty()?, self.eat("cleanup").into());
                while self.eat("catch") || self.eat("filter") {
                    self.push_typed(operands)?;
                }
            }
            Opcode::VaArg => {
                self.push_typed(operands)?;
                self.expect(",")?;
                new.ty = self.ty()?;
            }
            _ => self.memory_instruction(&mut new, operands)?,
        }
        Ok(new)
    }

    fn memory_instruction(&mut self, new: &mut Instruction, operands: &mut Operands) -> Result<()> {
        let is_atomic = self.eat("atomic") || !matches!(new.opcode, Opcode::Load | Opcode::Store | Opcode::Alloca);
        self.eat("weak");
        new.access.set(Flags::VOLATILE, self.eat("volatile"));
        match new.opcode {
            Opcode::Load => {
                new.ty = self.ty()?;
                self.expect(",")?;
                self.push_typed(operands)?;
            }
            Opcode::Store => {
                self.push_typed_list(2, operands)?;
                operands.swap(0, 1);
            }
            Opcode::Alloca => {
                if matches!(self.word(), "inalloca" | "swifterror") {
                    return Err(Error::unsupported(format_args!("`{}`", self.word())));
                }
                new.ty = self.ty()?;
                if self.another_operand() {
                    self.push_typed(operands)?;
                } else {
                    let ty = self.unit.types.intern(Shape::Scalar(Type::I32))?;
                    operands.push(self.word_constant(ty, 1));
                }
            }
            Opcode::AtomicRmw => {
                new.variant = self.one_of(&RMW_OPERATIONS).ok_or_else(|| self.expected("an atomic operation"))? as u8;
                self.push_typed_list(2, operands)?;
            }
            Opcode::CompareExchange => self.push_typed_list(3, operands)?,
            _ => {}
        }
        if is_atomic {
            let scope = if self.eat("syncscope") { self.parenthesized(Self::string)? } else { String::new() };
            new.access.set(Flags::SINGLE_THREAD, scope == "singlethread");
            new.access |= Flags::from_bits_retain(self.ordering()?.into());
        }
        if new.opcode == Opcode::CompareExchange {
            new.variant = self.ordering()?;
        }
        while self.word() == "," && self.peek().kind == Kind::Word {
            self.advance();
            if self.word() != "addrspace" {
                self.expect("align")?;
                new.align = Some(self.alignment()?);
            } else if self.address_space()? != 0 {
                return Err(Error::unsupported("an `alloca` in another address space"));
            }
        }
        Ok(())
    }

    fn ordering(&mut self) -> Result<u8> {
        Ok(self.one_of(&ORDERINGS).ok_or_else(|| self.expected("an atomic ordering"))? as u8 + 1)
    }

    fn label(&mut self) -> Result<()> {
        self.expect("label")?;
        self.block_reference()
    }

    fn terminator(&mut self, opcode: Opcode, operands: &mut Operands) -> Result<()> {
        match opcode {
            Opcode::Unreachable => return Ok(()),
            Opcode::Return if self.eat("void") => return Ok(()),
            Opcode::Branch if self.word() == "label" => return self.label(),
            _ => self.push_typed(operands)?,
        };
        if matches!(opcode, Opcode::Return | Opcode::Resume) {
            return Ok(());
        }
        self.expect(",")?;
        if opcode == Opcode::IndirectBranch {
            self.expect("[")?;
            return self.list("]", Self::label);
        }
        self.label()?;
        if opcode == Opcode::Branch {
            self.expect(",")?;
            return self.label();
        }
        self.expect("[")?;
        while !self.eat("]") {
            self.push_typed(operands)?;
            self.expect(",")?;
            self.label()?;
        }
        Ok(())
    }

    fn call(&mut self, first_word: &str, new: &mut Instruction, operands: &mut Operands) -> Result<()> {
        let markers = [("tail", Tail::May), ("musttail", Tail::Must), ("notail", Tail::Never)];
        if let Some(&(_, tail)) = markers.iter().find(|marker| marker.0 == first_word) {
            new.variant = tail as u8;
            self.expect("call")?;
        }
        (new.flags, new.convention) = (self.flags(new.opcode), self.convention()?);
        let (mut list, mut params) = (Vec::new(), Vec::new());
        self.attributes_at(0, &mut list)?;
        let address_space = self.address_space()?;
        let (stated, callee) = (self.ty()?, self.token);
        let pointer = self.unit.types.intern(self.unit.types.pointer(address_space))?;
        operands.push(self.operand(pointer)?);
        self.expect("(")?;
        self.list(")", |parser| {
            if !parser.eat("...") {
                let ty = parser.ty()?;
                params.push(ty);
                parser.attributes_at(params.len() as u32, &mut list)?;
                operands.push(parser.operand(ty)?);
            }
            Ok(())
        })?;
        self.attributes_at(FUNCTION_PLACE, &mut list)?;
        new.attributes = self.finish_list(list);
        new.ty = match self.unit.types.function(stated) {
            Ok((_, named, variadic)) if params.starts_with(named) && (variadic || params.len() == named.len()) => {
                stated
            }
            Ok(_) => return Err(self.error_at(callee, "the arguments do not match the function type of the call")),
            Err(_) => {
                self.unit.types.intern(Shape::Function { result: stated, params: params.into(), variadic: false })?
            }
        };
        if callee.kind == Kind::Named(b'@') && callee.text.trim_start_matches('"').starts_with("llvm.") {
            self.globals.intrinsic_calls.push((callee, new.ty));
        }
        if self.eat("[") {
            new.has_bundles = true;
            self.list("]", |parser| {
                let name = parser.string()?;
                let tag = match &*name {
                    "deopt" => BundleTag::Deopt,
                    "gc-transition" => BundleTag::Transition,
                    "gc-live" => BundleTag::Live,
                    _ => {
                        parser.unit.bundle_names.push(name);
                        BundleTag::Other(parser.unit.bundle_names.len() as u32 - 1)
                    }
                };
                parser.expect("(")?;
                let mut operands = Vec::new();
                parser.list(")", |parser| parser.typed_operand().map(|(_, operand)| operands.push(operand)))?;
                parser.function.body.add_bundle(tag, operands);
                Ok(())
            })?;
        }
        if new.opcode == Opcode::Call {
            return Ok(());
        }
        self.expect("to")?;
        self.label()?;
        if new.opcode == Opcode::Invoke {
            self.expect("unwind")?;
            return self.label();
        }
        self.expect("[")?;
        self.list("]", Self::label)
    }
}
