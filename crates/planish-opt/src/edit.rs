//! Small questions and changes that many passes share.
//!
//! There are no use lists. A replaced instruction becomes a `Nop` that names its replacement, and its users still
//! name the `Nop`; a phi may likewise keep an operand for an edge that is gone. The sweep that follows each pass
//! tidies both, so a pass starts with neither and needs [`Edit::resolve`] only for its own changes.

use planish_ir::{Block, Edge, Function, Inst, IntCond, Kind, Op, Type, Value};

pub trait Edit {
    /// What stands for `value` now.
    fn resolve(&self, value: Value) -> Value;
    /// The resolved operand of an instruction with a fixed number of them.
    fn arg(&self, value: Value, position: usize) -> Value;
    fn resolve_operands(&mut self, value: Value);
    /// Removes `old`, and makes its users use `new`.
    fn replace(&mut self, old: Value, new: Value);
    /// Removes an instruction whose users can never run.
    fn discard(&mut self, value: Value);
    /// Puts `inst` in the place of `value`, at the same source location.
    fn overwrite(&mut self, value: Value, inst: Inst);
    /// An unplaced copy of an instruction, with the same operands.
    fn copy_of(&mut self, value: Value) -> Inst;
    /// Ends a block that has no terminator.
    fn push_jump(&mut self, block: Block, target: Block);
    /// Replaces a block's terminator.
    fn set_jump(&mut self, block: Block, target: Block);
    fn set_branch(&mut self, block: Block, condition: Value, edges: [Edge; 2]);
    /// Turns the invoke that ends a block into a call, and a jump to where it returns.
    fn invoke_to_call(&mut self, block: Block);
    /// Replaces `first` and the rest of its block with `Unreachable`.
    fn end_block_at(&mut self, first: Value);
    /// Points every edge from `block` to `old` at `new`. Phis are the caller's to update.
    fn retarget(&mut self, block: Block, old: Block, new: Block);
    /// Gives each phi of `block` the operand for `new` that it has for `old`.
    fn copy_incoming(&mut self, block: Block, old: Block, new: Block);
    fn drop_incoming(&mut self, block: Block, predecessor: Block);
    /// Sends the edges from `predecessors` to `block` through one new block, with phis of its own where needed.
    fn split_predecessors(&mut self, block: Block, predecessors: &[Block]) -> Block;
    fn move_before(&mut self, value: Value, next: Value);
    fn end_op(&self, block: Block) -> Op;
    fn has_phis(&self, block: Block) -> bool;

    /// Whether the block ends with a jump, a branch or a switch, whose edges may be pointed anywhere.
    fn has_plain_edges(&self, block: Block) -> bool;
    /// Whether a pure instruction gives the same result wherever it runs. A collector may move an object, so the
    /// address that a reference converts to does not.
    fn is_stable(&self, inst: &Inst) -> bool;
    /// Whether an instruction that touches no memory may run anywhere that its operands are available.
    fn is_speculatable(&self, value: Value) -> bool;
    /// Whether a stored value may stand in for a load of it. The collector takes a reference that is loaded for the
    /// start of an object, which one that is derived is not.
    fn is_forwardable(&self, value: Value) -> bool;
    /// The operands of `value` if it is `op`, resolved, with the second as a constant word.
    fn with_constant(&self, value: Value, op: Op) -> Option<(Value, u64)>;
    /// For `(a > b) - (a < b)`: the condition of its second test, and the two operands.
    fn as_three_way(&self, value: Value) -> Option<(IntCond, Value, Value)>;
    /// The two variables whose sum a condition tests for a carry.
    fn as_carry(&self, condition: Value) -> Option<[Value; 2]>;
    fn is_sum_of(&self, value: Value, addends: [Value; 2]) -> bool;
}

impl Edit for Function {
    #[inline]
    fn resolve(&self, mut value: Value) -> Value {
        while self[value].op == Op::Nop {
            value = self[value].args[0];
        }
        value
    }

    #[inline]
    fn arg(&self, value: Value, position: usize) -> Value {
        self.resolve(self[value].args[position])
    }

    #[inline(always)]
    fn resolve_operands(&mut self, value: Value) {
        if self.operands(value).iter().any(|&operand| self[operand].op == Op::Nop) {
            shorten_chains(self, value);
        }
    }

    #[inline]
    fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        debug_assert_eq!(self.ty(old), self.ty(new), "replacing {:?} with {:?}", self[old], self[new]);
        // Only code that cannot run defines a value by itself.
        let new = if new == old { self.poison(self.ty(old)) } else { new };
        self.remove_for(old, new);
    }

    fn discard(&mut self, value: Value) {
        match self.ty(value) {
            Type::VOID => self.remove(value),
            _ => self.replace(value, value),
        }
    }

    #[inline]
    fn overwrite(&mut self, value: Value, inst: Inst) {
        self[value] = inst.at(self[value].loc);
    }

    fn copy_of(&mut self, value: Value) -> Inst {
        let mut inst = self[value];
        if inst.op == Op::Phi {
            let incoming: smallvec::SmallVec<_, 4> = self.incoming(value).collect();
            inst.args = self.phi_inst(inst.ty, incoming).args;
        } else if inst.op.fixed_operands().is_none() {
            let operands = smallvec::SmallVec::<_, 8>::from(self.operands(value));
            inst.args[0] = self.list_inst(inst.op, inst.ty, &operands).args[0];
        }
        inst
    }

    fn push_jump(&mut self, block: Block, target: Block) {
        self.push(block, Inst::new(Op::Jump, Type::VOID, []));
        self.set_edges(block, [target]);
    }

    fn set_jump(&mut self, block: Block, target: Block) {
        self.overwrite(self.terminator(block), Inst::new(Op::Jump, Type::VOID, []));
        self.set_edges(block, [target]);
    }

    fn set_branch(&mut self, block: Block, condition: Value, edges: [Edge; 2]) {
        self.overwrite(self.terminator(block), Inst::new(Op::Branch, Type::VOID, [condition]));
        self.set_edges(block, edges);
    }

    fn invoke_to_call(&mut self, block: Block) {
        let (call, normal) = (self.terminator(block), self.edges(block)[0].target);
        self[call].op = Op::Call;
        self.push_jump(block, normal);
        let mut cursor = Cursor::new(self, normal);
        while let Some(value) = cursor.next(self).filter(|&value| matches!(self[value].op, Op::Phi | Op::Extract)) {
            if self[value].op == Op::Extract {
                self.move_before(value, self.terminator(block));
            }
        }
    }

    fn end_block_at(&mut self, first: Value) {
        let Some(block) = self.block_of(first) else { return };
        let end = self.insert_before(first, Inst::new(Op::Unreachable, Type::VOID, []).at(self[first].loc));
        while let Some(next) = self.next(end) {
            self.discard(next);
        }
        self.set_edges(block, [] as [Block; 0]);
    }

    fn retarget(&mut self, block: Block, old: Block, new: Block) {
        self.edges_mut(block).iter_mut().filter(|edge| edge.target == old).for_each(|edge| edge.target = new);
    }

    fn copy_incoming(&mut self, block: Block, old: Block, new: Block) {
        let mut cursor = self.first(block);
        while let Some(phi) = cursor.filter(|&value| self[value].op == Op::Phi) {
            if let Some(value) = self.incoming_from(phi, old) {
                self.add_incoming(phi, new, value);
            }
            cursor = self.next(phi);
        }
    }

    fn drop_incoming(&mut self, block: Block, predecessor: Block) {
        let mut cursor = self.first(block);
        while let Some(phi) = cursor.filter(|&value| self[value].op == Op::Phi) {
            if let Some(position) = self.incoming_position(phi, predecessor) {
                self.remove_incoming(phi, position);
            }
            cursor = self.next(phi);
        }
    }

    fn split_predecessors(&mut self, block: Block, predecessors: &[Block]) -> Block {
        let middle = self.add_block();
        let mut moved = smallvec::SmallVec::<Block, 8>::from(predecessors);
        moved.sort_unstable();
        let mut cursor = self.first(block);
        while let Some(phi) = cursor.filter(|&value| self[value].op == Op::Phi) {
            let (taken, mut kept): (Vec<_>, Vec<_>) =
                self.incoming(phi).partition(|(from, _)| moved.binary_search(from).is_ok());
            let merged = if taken.iter().all(|&(_, value)| value == taken[0].1) {
                taken[0].1
            } else {
                let merged = self.phi_inst(self.ty(phi), taken);
                self.push(middle, merged)
            };
            kept.push((middle, merged));
            self.set_incoming(phi, kept);
            cursor = self.next(phi);
        }
        self.push_jump(middle, block);
        predecessors.iter().for_each(|&from| self.retarget(from, block, middle));
        middle
    }

    #[inline]
    fn move_before(&mut self, value: Value, next: Value) {
        self.unplace(value);
        self.place(value, self.block_of(next).unwrap_or_default(), Some(next));
    }

    #[inline]
    fn end_op(&self, block: Block) -> Op {
        self[self.terminator(block)].op
    }

    #[inline]
    fn has_phis(&self, block: Block) -> bool {
        self.phis(block).next().is_some()
    }

    #[inline]
    fn has_plain_edges(&self, block: Block) -> bool {
        matches!(self.end_op(block), Op::Jump | Op::Branch | Op::Switch)
    }

    #[inline]
    fn is_stable(&self, inst: &Inst) -> bool {
        !matches!(inst.op, Op::PtrToInt | Op::IntToPtr | Op::Bitcast)
            || (inst.ty.kind() != Kind::Ref && self.ty(inst.args[0]).kind() != Kind::Ref)
    }

    #[inline]
    fn is_speculatable(&self, value: Value) -> bool {
        let inst = &self[value];
        match inst.op {
            Op::UDiv | Op::URem => self.as_word(self.arg(value, 1)).is_some_and(|divisor| divisor != 0),
            Op::SDiv | Op::SRem => self.as_signed(self.arg(value, 1)).is_some_and(|divisor| !matches!(divisor, 0 | -1)),
            op => op.is_speculatable() && self.is_stable(inst),
        }
    }

    #[inline]
    fn is_forwardable(&self, value: Value) -> bool {
        self.ty(value).kind() != Kind::Ref || is_base(self, value, &mut 16)
    }

    #[inline]
    fn with_constant(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        (self[value].op == op).then(|| Some((self.arg(value, 0), self.as_word(self.arg(value, 1))?)))?
    }

    fn as_three_way(&self, value: Value) -> Option<(IntCond, Value, Value)> {
        let operand = |value: Value, op: Op, side: usize| (self[value].op == op).then(|| self.arg(value, side));
        let test = |side: usize| {
            let test = operand(operand(value, Op::Sub, side)?, Op::ZExt, 0)?;
            let (a, b, cond) = (operand(test, Op::ICmp, 0)?, self.arg(test, 1), self[test].int_cond());
            Some(if matches!(cond, IntCond::Ugt | IntCond::Sgt) { (cond.swapped(), b, a) } else { (cond, a, b) })
        };
        let (less, a, b) = test(1).filter(|test| matches!(test.0, IntCond::Ult | IntCond::Slt))?;
        (test(0)? == (less, b, a)).then_some((less, a, b))
    }

    fn as_carry(&self, condition: Value) -> Option<[Value; 2]> {
        let inst = Some(&self[condition]).filter(|inst| matches!(inst.op, Op::ICmp | Op::UAddOverflow))?;
        let operands = |value: Value| [0, 1].map(|side| self.arg(value, side));
        let (less, more) = match (operands(condition), (inst.op == Op::ICmp).then(|| inst.int_cond())) {
            (addends, None) => return Some(addends),
            ([a, b], Some(IntCond::Ult)) => (a, b),
            ([a, b], Some(IntCond::Ugt)) => (b, a),
            _ => return None,
        };
        let addends = match self[less].op {
            _ if !self.ty(less).fits_word() => return None,
            Op::Add => Some(operands(less)).filter(|addends| addends.contains(&more))?,
            _ => self
                .with_constant(less, Op::Xor)
                .filter(|xor| xor.1 == self.ty(less).mask())
                .map(|xor| [more, xor.0])?,
        };
        addends.iter().all(|&addend| self[addend].op != Op::Const).then_some(addends)
    }

    fn is_sum_of(&self, value: Value, [a, b]: [Value; 2]) -> bool {
        self[value].op == Op::Add && [[a, b], [b, a]].contains(&[0, 1].map(|side| self.arg(value, side)))
    }
}

fn is_base(f: &Function, reference: Value, budget: &mut u32) -> bool {
    let reference = f.resolve(reference);
    match f[reference].op {
        Op::PtrAdd => false,
        op @ (Op::Phi | Op::Select | Op::Freeze | Op::Expect) => {
            f.operands(reference)[usize::from(op == Op::Select)..].iter().all(|&input| {
                *budget = budget.saturating_sub(1);
                *budget != 0 && (f.resolve(input) == reference || is_base(f, input, budget))
            })
        }
        _ => true,
    }
}

/// Resolves the operands of `value`, and points each `Nop` on the way straight at its end.
#[inline(never)]
pub fn shorten_chains(f: &mut Function, value: Value) {
    for position in 0..f.operands(value).len() {
        let mut link = f.operands(value)[position];
        let end = f.resolve(link);
        if link != end {
            f.operands_mut(value)[position] = end;
        }
        while link != end {
            link = std::mem::replace(&mut f[link].args[0], end);
        }
    }
}

/// A position in a block that stays valid when the instruction that it last gave is removed or moved.
pub struct Cursor(Option<Value>);

impl Cursor {
    #[inline]
    pub fn new(function: &Function, block: Block) -> Cursor {
        Cursor(function.first(block))
    }

    #[inline]
    pub fn next(&mut self, function: &Function) -> Option<Value> {
        let value = self.0?;
        self.0 = function.next(value);
        Some(value)
    }

    /// Like [`Cursor::next`], but ends with the phis.
    #[inline]
    pub fn next_phi(&mut self, function: &Function) -> Option<Value> {
        self.next(function).filter(|&value| function[value].op == Op::Phi)
    }
}
