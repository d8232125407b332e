//! Turns the body of a coroutine into one of its three parts.

use planish_ir::{
    Align, Block, Builder, Error, Flow, Function, IdSet, Inst, Module, Op, Result, Signature, Tail, Type, Value,
};
use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::{Coroutine, Part, intrinsic_calls, replace_call};
use crate::edit::Edit;

struct Suspension {
    call: Value,
    /// From here on, another thread may resume or destroy the coroutine.
    save: Value,
    is_final: bool,
    /// The empty blocks where it goes on when it is resumed, and when it is destroyed.
    continuations: [Block; 2],
    /// The handle of the coroutine that is to run next.
    transfer: Option<Value>,
}

/// What the intrinsics make of a coroutine's blocks.
#[derive(Default)]
pub struct Shape {
    pub begin: Value,
    pub promise: Option<Value>,
    /// What the memory for the frame is aligned to.
    pub allocation_align: Align,
    suspensions: Vec<Suspension>,
    /// Blocks that end with a suspension. Their first edge is the one that leaves.
    pub suspending: IdSet<Block>,
    pub continuing: IdSet<Block>,
    /// Blocks after which only the ramp goes on.
    pub ending: IdSet<Block>,
    /// The conditions that tell the ramp from the other parts, with their values in the ramp.
    pub tells_ramp: FxHashMap<Value, bool>,
}

fn malformed(what: &str) -> Error {
    Error::unsupported(format_args!("a coroutine {what}"))
}

/// The first place where the result of an instruction can be used.
fn after(f: &Function, value: Value) -> Value {
    let next = f.next(value).or_else(|| f.first(f.edges(f.block_of(value)?).first()?.target));
    let mut rest = std::iter::successors(next, |&next| f.next(next));
    rest.find(|&next| !matches!(f[next].op, Op::Phi | Op::LandingPad | Op::Extract)).unwrap_or_default()
}

impl Shape {
    fn of(module: &Module, f: &mut Function) -> Result<Shape> {
        let mut shape =
            Shape { allocation_align: Align::of(2 * u64::from(module.ptr_type().bytes())), ..Shape::default() };
        let (calls, mut transfers) = (intrinsic_calls(module, f), Vec::new());
        for &(call, name) in &calls {
            match (name, &f.operands(call)[1..]) {
                ("id", &[align, promise, ..]) => {
                    shape.allocation_align =
                        f.as_word(align).filter(|&it| it > 0).map_or(shape.allocation_align, Align::of);
                    shape.promise = Some(promise).filter(|&promise| f[promise].op == Op::Slot);
                }
                ("begin", [_, _]) if shape.begin == Value::NONE && f[call].op == Op::Call => shape.begin = call,
                ("is_in_ramp", []) => _ = shape.tells_ramp.insert(call, true),
                ("end", &[_, unwinds, ..]) if f[call].op == Op::Call => {
                    shape.tells_ramp.insert(call, false);
                    if f.as_word(unwinds) == Some(0) {
                        let (block, rest) = (f.block_of(call).unwrap_or_default(), f.split_block(after(f, call)));
                        f.push_jump(block, rest);
                        shape.ending.insert(block);
                    }
                }
                ("await.suspend.void" | "await.suspend.bool" | "await.suspend.handle", &[awaiter, handle, wrapper]) => {
                    let results = if name.ends_with("handle") { &[module.ptr_type()] } else { &[f.ty(call)] };
                    let results = results.iter().filter(|&&ty| ty != Type::VOID).map(|&ty| ty.into()).collect();
                    let signature =
                        Signature { params: vec![module.ptr_type().into(); 2], results, ..Signature::default() };
                    let new = f.list_inst(f[call].op, signature.result_type(), &[wrapper, awaiter, handle]);
                    f.overwrite(call, new.with_payload(module.signatures.intern(&signature).0));
                    transfers.extend(name.ends_with("handle").then_some((call, call)));
                }
                // This is how LLVM 18 and older spell a transfer.
                ("resume", &[handle]) if f[call].op == Op::Call => transfers.push((call, handle)),
                _ => {}
            }
        }
        if shape.begin == Value::NONE {
            return Err(malformed("without one `llvm.coro.begin`, as C++ has it,"));
        }
        let mut next_of = FxHashMap::default();
        for (call, handle) in transfers {
            let mut rest = std::iter::successors(Some(after(f, call)), |&next| f.next(next));
            let next = rest.find(|&next| f[next].has_effect() && f[next].op != Op::LifetimeEnd);
            match next.filter(|&next| calls.contains(&(next, "suspend"))) {
                Some(suspend) => _ = next_of.insert(suspend, handle),
                None if call == handle => return Err(malformed("that does not suspend right after choosing the next")),
                None => continue,
            }
            if call != handle {
                f.remove(call);
            }
        }
        for &(call, _) in calls.iter().filter(|call| call.1 == "suspend") {
            shape.add_suspension(f, call, next_of.get(&call).copied())?;
        }
        Ok(shape)
    }

    fn add_suspension(&mut self, f: &mut Function, call: Value, transfer: Option<Value>) -> Result<()> {
        let block = f.block_of(call).unwrap_or_default();
        let switch = f.terminator(block);
        let (&[_, save, is_final], [condition, ..]) = (f.operands(call), f.operands(switch)) else {
            return Err(malformed("with such an `llvm.coro.suspend`"));
        };
        if f[switch].op != Op::Switch || *condition != call || f.next(call) != Some(switch) {
            return Err(malformed("that does not switch on `llvm.coro.suspend` at once"));
        }
        let target = |word| f.edges(block)[f.edge_taken(block, word)].target;
        let (leaving, targets) = (target(0xff), [target(0), target(1)]);
        let (save, is_final) = (if f[save].op == Op::Call { save } else { call }, f.as_word(is_final) == Some(1));
        let continuations = targets.map(|target| {
            let continuation = f.add_block();
            f.push_jump(continuation, target);
            f.copy_incoming(target, block, continuation);
            self.continuing.insert(continuation);
            continuation
        });
        f.set_edges(block, [leaving, continuations[0], continuations[1]]);
        self.suspending.insert(block);
        self.suspensions.push(Suspension { call, save, is_final, continuations, transfer });
        Ok(())
    }
}

struct Splitter<'a> {
    module: &'a Module,
    shape: Shape,
    frame: Frame,
    coroutine: Coroutine,
    part: Part,
    /// The address of the frame.
    base: Value,
    /// What sets up the frame goes before this.
    start: Value,
    /// In the ramp, the instructions that run before it exists.
    early: IdSet<Value>,
}

pub fn run(module: &Module, f: &mut Function, coroutine: Coroutine, part: Part) -> Result<()> {
    let shape = Shape::of(module, f)?;
    let mut flow = Flow::default();
    let Flow { cfg, dominators, .. } = flow.update_dominators(f);
    let frame = shape.frame(module, f, cfg);
    let (begin, mut early) = (shape.begin, IdSet::default());
    let home = f.block_of(begin).unwrap_or_default();
    for &block in cfg.order().iter().filter(|&&block| block == home || !dominators.dominates(home, block)) {
        early.extend(f.insts(block).take_while(|&value| value != begin));
    }
    let (base, start) = (f.operands(begin)[2], begin);
    let mut splitter = Splitter { module, shape, frame, coroutine, part, base, start, early };
    match part {
        Part::Ramp => splitter.start_frame(f),
        _ => splitter.dispatch(f),
    }
    splitter.move_slots(f)?;
    splitter.spill(f)?;
    splitter.lower(f)
}

impl Splitter<'_> {
    fn field(&self, ir: &mut Builder, offset: u64) -> Value {
        ir.offset(self.base, offset as i64)
    }

    fn word_align(&self) -> Align {
        Align::of(self.module.ptr_type().bytes().into())
    }

    fn start_frame(&self, f: &mut Function) {
        let mut ir = Builder::before(self.module, f, self.start);
        for (index, &symbol) in (0..).zip(&self.coroutine.parts[1..]) {
            let field = self.field(&mut ir, index * self.word_align().bytes());
            let function = ir.function.symbol_address(self.module.ptr_type(), symbol, 0);
            ir.store(field, function, self.word_align());
        }
    }

    /// Gives the function a new entry, which goes on from the last suspension.
    fn dispatch(&mut self, f: &mut Function) {
        f.symbol = self.coroutine.parts[self.part as usize];
        f.params.clear();
        self.base = f.add_param(self.module.ptr_type());
        f.split_block(f.first(Function::ENTRY).unwrap_or_default());
        let never = f.add_block();
        f.push(never, Inst::new(Op::Unreachable, Type::VOID, []));
        let mut ir = Builder::at_end(self.module, f, Function::ENTRY);
        let field = self.field(&mut ir, self.frame.index);
        let (mut operands, mut targets) = (vec![ir.load(Type::I32, field, Align::of(4))], vec![never]);
        for (index, suspension) in (0..).zip(&self.shape.suspensions) {
            if self.part == Part::Destroy || !suspension.is_final {
                operands.push(ir.int(Type::I32, index));
                targets.push(suspension.continuations[usize::from(self.part == Part::Destroy)]);
            }
        }
        let switch = ir.function.list_inst(Op::Switch, Type::VOID, &operands);
        self.start = ir.add(switch);
        f.set_edges(Function::ENTRY, targets);
    }

    fn placed(f: &Function) -> Vec<Value> {
        f.blocks().flat_map(|block| f.insts(block)).collect()
    }

    /// Makes each slot that is in the frame stand for its address there.
    fn move_slots(&mut self, f: &mut Function) -> Result<()> {
        let mut stand_ins = std::collections::BTreeMap::new();
        for user in Self::placed(f) {
            for position in 0..f.operands(user).len() {
                let slot = f.operands(user)[position];
                match f[user].op {
                    _ if f[slot].op != Op::Slot || !self.frame.offsets.contains_key(&slot) => {}
                    Op::LifetimeStart | Op::LifetimeEnd => f.remove(user),
                    _ if !self.early.contains(user) => {}
                    // Until the frame exists, the slot's contents are on the stack.
                    Op::Load | Op::Store | Op::MemCopy | Op::MemSet if position == 0 || f[user].op == Op::MemCopy => {
                        f.operands_mut(user)[position] = *stand_ins.entry(slot).or_insert_with(|| f.create(f[slot]));
                    }
                    Op::Call if f.ty(user) == Type::TOKEN => {}
                    _ => return Err(malformed("that takes the address of a local before it has a frame")),
                }
            }
        }
        let slots: Vec<_> = self.frame.offsets.iter().filter(|member| f[*member.0].op == Op::Slot).collect();
        for (&slot, &offset) in slots {
            let (size, align) = (f[slot].word(), f[slot].align());
            let mut ir = Builder::before(self.module, f, self.start);
            let mut address = self.field(&mut ir, offset);
            if align > self.shape.allocation_align && Some(slot) != self.shape.promise {
                let number = ir.cast(Op::PtrToInt, self.module.size_type(), address);
                let negated = ir.op_int(Op::Mul, number, -1);
                let padding = ir.op_int(Op::And, negated, align.bytes() as i64 - 1);
                address = ir.op(Op::PtrAdd, [address, padding]);
            }
            if let Some(&stand_in) = stand_ins.get(&slot).filter(|_| self.part == Part::Ramp) {
                let size = ir.int(self.module.size_type(), size as i64);
                ir.add(Inst::new(Op::MemCopy, Type::VOID, [address, stand_in, size]));
            }
            (f[slot].op, f[slot].args[0]) = (Op::Nop, address);
        }
        Ok(())
    }

    /// Stores each value that outlasts a suspension where it is defined. Outside the ramp such a value has several
    /// definitions, so its uses go through a slot, which the optimizer promotes.
    fn spill(&mut self, f: &mut Function) -> Result<()> {
        let (users, mut homes) = (Self::placed(f), FxHashMap::default());
        for (&value, &offset) in &self.frame.offsets {
            let (ty, is_early) = (f.ty(value), f[value].op == Op::Param || self.early.contains(value));
            match f[value].op {
                Op::Nop => continue,
                Op::DynamicAlloca | Op::StackSave => return Err(malformed("with `alloca` across a suspension")),
                _ => {}
            }
            let align = self.shape.spill_align(ty);
            let home = (self.part != Part::Ramp).then(|| f.add_slot(self.module.ptr_type(), ty.bytes().into(), align));
            homes.extend(home.map(|home| (value, home)));
            if !is_early || self.part == Part::Ramp {
                let place = if is_early { self.start } else { after(f, value) };
                let mut ir = Builder::before(self.module, f, place);
                let field = self.field(&mut ir, offset);
                [field].into_iter().chain(home).for_each(|address| _ = ir.store(address, value, align));
            }
        }
        for &(block, value) in self.frame.reloads.iter().filter(|_| self.part != Part::Ramp) {
            let (ty, mut ir) = (f.ty(value), Builder::before(self.module, f, f.terminator(block)));
            let field = self.field(&mut ir, self.frame.offsets[&value]);
            let reloaded = ir.load(ty, field, self.shape.spill_align(ty));
            ir.store(homes[&value], reloaded, self.shape.spill_align(ty));
        }
        for user in users {
            for position in 0..f.operands(user).len() {
                let value = f.operands(user)[position];
                let Some(&home) = homes.get(&value) else { continue };
                let place = if f[user].op == Op::Phi { f.terminator(f.phi_blocks(user)[position]) } else { user };
                if place != value {
                    let ty = f.ty(value);
                    f.operands_mut(user)[position] =
                        Builder::before(self.module, f, place).load(ty, home, self.shape.spill_align(ty));
                }
            }
        }
        Ok(())
    }

    /// Notes in the frame that the coroutine is at a suspension.
    fn save(&self, f: &mut Function, place: Value, index: Option<usize>, is_done: bool) {
        let mut ir = Builder::before(self.module, f, place);
        if let Some(index) = index {
            let (field, index) = (self.field(&mut ir, self.frame.index), ir.int(Type::I32, index as i64));
            ir.store(field, index, Align::of(4));
        }
        if is_done {
            let null = ir.int(self.module.ptr_type(), 0);
            ir.store(self.base, null, self.word_align());
        }
    }

    fn lower(&self, f: &mut Function) -> Result<()> {
        let (module, in_ramp) = (self.module, self.part == Part::Ramp);
        let end_with_return = |f: &mut Function, block: Block| {
            let inst = f.list_inst(Op::Return, Type::VOID, &[]);
            f.overwrite(f.terminator(block), inst);
            f.set_edges(block, [Block::NONE; 0]);
        };
        for (index, suspension) in self.shape.suspensions.iter().enumerate() {
            self.save(f, suspension.save, Some(index), suspension.is_final);
            let block = f.block_of(suspension.call).unwrap_or_default();
            f.set_jump(block, f.edges(block)[0].target);
            if let Some(handle) = suspension.transfer {
                let mut ir = Builder::before(module, f, f.terminator(block));
                let resume = ir.load(module.ptr_type(), handle, self.word_align());
                let call = ir.call(resume, self.coroutine.continuation, &[handle]);
                if !in_ramp {
                    f[call].aux = Tail::Must as u8;
                    end_with_return(f, block);
                }
            }
        }
        self.shape.ending.iter().filter(|_| !in_ramp).for_each(|block| end_with_return(f, block));
        for (call, name) in intrinsic_calls(module, f) {
            let ty = f.ty(call);
            let mut number = |number: u64| (ty.is_int() && ty.fits_word()).then(|| f.word_constant(ty, number));
            let result = match name {
                "id" | "save" | "suspend" => None,
                "begin" | "frame" | "free" => Some(self.base),
                "alloc" => number(1),
                "size" => number(self.frame.size),
                "align" => number(self.frame.align.bytes()),
                "is_in_ramp" => number(in_ramp.into()),
                "end" => number((!in_ramp).into()),
                _ => continue,
            };
            // An exception that leaves the coroutine puts it at its final suspension.
            if name == "end" && f.operands(call).get(2).and_then(|&unwinds| f.as_word(unwinds)) == Some(1) {
                self.save(f, call, self.shape.suspensions.iter().position(|suspension| suspension.is_final), true);
            }
            replace_call(f, call, result)?;
        }
        crate::lower::settled_branches(f);
        Ok(())
    }
}
