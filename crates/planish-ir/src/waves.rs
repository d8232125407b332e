//! Orders functions so that callees come before their callers.

use crate::{Function, IdVec, Op, SymbolId, Value};

impl Function {
    /// Each placed call that names its callee, with that callee.
    pub fn direct_calls(&self) -> impl Iterator<Item = (Value, SymbolId)> {
        let is_call =
            |&value: &Value| matches!(self[value].op, Op::Call | Op::Invoke) && self.block_of(value).is_some();
        self.values().filter(is_call).filter_map(|call| Some((call, self.callee(call)?)))
    }
}

/// Groups the functions of `members`, each given with its callees, into waves. A function comes in a later wave than
/// its callees among the members, except where a call closes a cycle. Waves depend only on the order of the lists.
pub fn bottom_up_waves(members: &[(SymbolId, Vec<SymbolId>)]) -> Vec<Vec<SymbolId>> {
    let end = members.iter().map(|member| member.0.0 as usize + 1).max().unwrap_or(0);
    let mut positions = IdVec::filled(end, None);
    members.iter().enumerate().for_each(|(position, member)| positions[member.0] = Some(position));
    let position_of = |&callee: &SymbolId| positions.get(callee).copied().flatten();
    // How many waves come before a member's callers. It is 0 while the search is inside the member.
    let mut heights = vec![None; members.len()];
    let mut waves: Vec<Vec<SymbolId>> = Vec::new();
    let mut stack: Vec<_> = (0..members.len()).rev().map(|position| (position, 0)).collect();
    while let Some((position, next)) = stack.pop() {
        if next == 0 && heights[position].is_some() {
            continue;
        }
        heights[position] = Some(0);
        let (id, callees) = &members[position];
        let unseen = |at: usize| {
            position_of(&callees[at]).filter(|&callee| heights[callee].is_none()).map(|callee| (at, callee))
        };
        if let Some((at, callee)) = (next..callees.len()).find_map(unseen) {
            stack.extend([(position, at + 1), (callee, 0)]);
            continue;
        }
        let wave = callees.iter().filter_map(|callee| heights[position_of(callee)?]).max().unwrap_or(0);
        heights[position] = Some(wave + 1);
        waves.resize(waves.len().max(wave + 1), Vec::new());
        waves[wave].push(*id);
    }
    waves
}
