//! Divides the uses of an allocation between the paths on which it escapes and the others.

use planish_ir::{Block, Builder, Function, Op, Type, Value};
use rustc_hash::FxHashMap;

use crate::analysis::{Flow, split_offset};

/// How many blocks to search for a way back from an escape to the object's other uses.
const MAX_SEARCH: usize = 256;

/// An operand that is a constant offset into an object.
#[derive(Clone, Copy)]
pub struct Use {
    pub user: Value,
    pub position: usize,
    pub offset: i64,
    /// What it loads or stores there.
    pub field: Option<Type>,
}

impl Use {
    /// Makes it use the same offset into `object`.
    pub fn redirect(self, module: &planish_ir::Module, f: &mut Function, object: Value) {
        let Use { user, position, offset, .. } = self;
        let at = if f[user].op == Op::Phi { f.terminator(f.phi_blocks(user)[position]) } else { user };
        f.operands_mut(user)[position] = Builder::before(module, f, at).offset(object, offset);
    }
}

pub fn uses_of(f: &Function, flow: &Flow, objects: &[Value]) -> FxHashMap<Value, Vec<Use>> {
    let mut uses: FxHashMap<Value, Vec<Use>> = objects.iter().map(|&object| (object, Vec::new())).collect();
    for user in flow.cfg.order().iter().flat_map(|&block| f.insts(block)) {
        for (position, &operand) in f.operands(user).iter().enumerate() {
            let ((object, offset), inst) = (split_offset(f, operand), &f[user]);
            let field = match (inst.op, position) {
                (Op::PtrAdd, 0) if split_offset(f, user).0 == object => continue,
                (Op::Load, 0) if inst.flags.is_plain_access() => Some(inst.ty),
                (Op::Store, 0) if inst.flags.is_plain_access() => Some(f.ty(inst.args[1])),
                _ => None,
            };
            uses.entry(object).and_modify(|all| all.push(Use { user, position, offset, field }));
        }
    }
    uses
}

pub struct Division {
    /// The block that dominates every escape, if there are any.
    pub escape: Option<Block>,
    /// The uses that `escape` dominates.
    pub late: Vec<Use>,
    pub early: Vec<Use>,
}

/// Fails unless some path avoids every escape, and no early use follows one.
pub fn divide(
    f: &Function,
    flow: &Flow,
    object: Value,
    uses: &[Use],
    escapes: impl Fn(&Use) -> bool,
) -> Option<Division> {
    let (home, dominators) = (f.block_of(object)?, &flow.dominators);
    let block_of = |it: &Use| {
        if f[it.user].op == Op::Phi { f.phi_blocks(it.user)[it.position] } else { f.block_of(it.user).unwrap_or(home) }
    };
    let escape = uses.iter().filter(|it| escapes(it)).map(block_of).reduce(|a, b| dominators.common(a, b));
    let (late, early): (Vec<Use>, Vec<Use>) =
        uses.iter().partition(|it| escape.is_some_and(|escape| dominators.dominates(escape, block_of(it))));
    let is_mixed = escape.is_some_and(|escape| escape == home || leads_back(f, flow, escape, home, &early));
    (!is_mixed).then_some(Division { escape, late, early })
}

/// Whether a block that `start` does not dominate, but uses the object, can follow `start` before `home` does.
fn leads_back(f: &Function, flow: &Flow, start: Block, home: Block, early: &[Use]) -> bool {
    let loops = &flow.loops;
    let users = || early.iter().filter_map(|it| f.block_of(it.user)).chain([start]);
    let last = users().map(|block| loops.position(block)).max().unwrap_or(0);
    let (mut seen, mut pending) = (vec![home], Vec::from_iter(f.successors(start)));
    while let Some(block) = pending.pop() {
        // Outside loops, no edge leads backwards.
        let is_past = loops.position(block) > last && loops.depth(block) == 0;
        if !is_past && !seen.contains(&block) {
            if seen.len() > MAX_SEARCH || users().any(|user| user == block) {
                return true;
            }
            seen.push(block);
            pending.extend(f.successors(block));
        }
    }
    !loops.is_reducible()
}
