//! Keeps one copy of what both sides of a branch start with, or end with.

use planish_ir::{AccessId, Block, Op, Value};

use super::Graph;
use crate::analysis::split_offset;
use crate::edit::Edit;

/// How much arithmetic may follow an access that counts as the last thing in its block.
const MAX_TRAILING: usize = 4;

impl Graph<'_> {
    pub(super) fn hoist_common(&mut self, block: Block) -> bool {
        let [yes, no] = [0, 1].map(|side| self.f.edges(block)[side].target);
        let mut changed = false;
        while yes != no
            && self.is_only_entry(block, yes)
            && self.is_only_entry(block, no)
            && let (Some(a), Some(b)) = (self.f.first(yes), self.f.first(no))
            && (self.f[a].op.is_pure() || matches!(self.f[a].op, Op::Load | Op::Store))
            && self.f[a].op == self.f[b].op
        {
            self.f.resolve_operands(a);
            self.f.resolve_operands(b);
            let (left, right) = (self.f[a], self.f[b]);
            if left != right.at(left.loc) {
                break;
            }
            self.f.move_before(a, self.f.terminator(block));
            if left.op == Op::Store {
                self.f.remove(b)
            } else {
                self.f.replace(b, a)
            }
            changed = true;
        }
        changed
    }

    /// The plain `op`, a load or a store, that is the last thing a block does with memory before its jump.
    pub(super) fn last_access(&self, block: Block, op: Op) -> Option<Value> {
        (self.f.end_op(block) == Op::Jump).then_some(())?;
        let mut body = self.f.insts_reversed(block).skip(1).take(MAX_TRAILING);
        let access = body.find(|&value| !self.f.is_speculatable(value))?;
        (self.f[access].op == op && self.f[access].flags.is_plain_access()).then_some(access)
    }

    /// Stores a choice of values after a join, where both of its predecessors stored to one place.
    pub(super) fn sink_common(&mut self, block: Block) -> bool {
        let join = self.f.edges(block)[0].target;
        let [left, right] = self.predecessors[join][..] else { return false };
        let (Some(a), Some(b)) = (self.last_access(left, Op::Store), self.last_access(right, Op::Store)) else {
            return false;
        };
        let [(base, offset), other] = [a, b].map(|store| split_offset(self.f, self.f[store].args[0]));
        let [x, y] = [a, b].map(|store| self.f.arg(store, 1));
        if !self.makes_selects() || (base, offset) != other || self.f.ty(x) != self.f.ty(y) || self.is_header(join) {
            return false;
        }
        let phi = self.f.phi_inst(self.f.ty(x), [(left, x), (right, y)]);
        let (start, mut store) = (self.f.body_start(join), self.f[a]);
        let phi = self.f.insert_before(start, phi);
        let mut builder = planish_ir::Builder::before(self.cx.module, self.f, start);
        let address = builder.offset(base, offset);
        let access = if store.access() == builder.function[b].access() { store.access() } else { AccessId::NONE };
        (store.args, store.aux) = ([address, phi, Value(access.0)], store.aux.min(builder.function[b].aux));
        builder.add(store);
        self.f.remove(a);
        self.f.remove(b);
        true
    }
}
