//! Cuts the memory behind a pointer parameter into values that fit in registers.

use planish_ir::{Cfg, Function, IdVec, Kind, Op, Type, Value};

use crate::analysis::split_offset;

/// How far behind the pointer a piece may start.
const MAX_OFFSET: i64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub offset: u32,
    pub ty: Type,
}

/// A read or write at a constant offset from the pointer.
#[derive(Clone, Copy)]
pub struct Touch {
    pub user: Value,
    pub offset: u32,
    pub size: u32,
    /// `None` for a block of bytes.
    pub ty: Option<Type>,
    pub writes: bool,
}

/// For each parameter, all that is done with it, unless some use is of another kind. An unused one has an empty list.
pub fn touches(f: &Function) -> Vec<Option<Vec<Touch>>> {
    let mut all = vec![Some(Vec::new()); f.params.len()];
    for user in f.values() {
        for (position, &operand) in
            f.operands(user).iter().enumerate().filter(|(_, operand)| matches!(f[**operand].op, Op::Param | Op::PtrAdd))
        {
            let (base, offset) = split_offset(f, operand);
            if f[base].op != Op::Param || (f[user].op == Op::PtrAdd && position == 0 && split_offset(f, user).0 == base)
            {
                continue;
            }
            let list = &mut all[f[base].payload() as usize];
            match (list.as_mut(), touch(f, user, position, offset)) {
                (Some(list), Some(touch)) => list.push(touch),
                _ => *list = None,
            }
        }
    }
    all
}

fn touch(f: &Function, user: Value, position: usize, offset: i64) -> Option<Touch> {
    let inst = &f[user];
    let (ty, writes) = match (inst.op, position) {
        (Op::Load, 0) => (Some(inst.ty), false),
        (Op::Store, 0) => (Some(f.ty(inst.args[1])), true),
        (Op::MemCopy | Op::MemMove, 0 | 1) | (Op::MemSet, 0) => (None, position == 0),
        _ => return None,
    };
    let size = ty.map_or_else(|| f.as_word(inst.args[2]), |ty| Some(ty.bytes().into()))?;
    let is_movable = inst.flags.is_plain_access() && ty.is_none_or(|ty| ty.kind() != Kind::Ref);
    let is_near = (0..MAX_OFFSET).contains(&offset) && (1..=u64::from(u128::BITS)).contains(&size);
    (is_movable && is_near).then_some(Touch { user, offset: offset as u32, size: size as u32, ty, writes })
}

/// The bytes that some touches cover, as bits that count from the first of them.
pub struct Window<'a> {
    touches: &'a [Touch],
    start: u32,
}

impl<'a> Window<'a> {
    /// `None` if they are too far apart.
    pub fn of(touches: &'a [Touch]) -> Option<Window<'a>> {
        let start = touches.iter().map(|touch| touch.offset).min()? / 8 * 8;
        touches.iter().all(|touch| touch.offset + touch.size - start <= u128::BITS).then_some(Window { touches, start })
    }

    fn span(&self, offset: u32, size: u32) -> u128 {
        u128::MAX >> (u128::BITS - size) << (offset - self.start)
    }

    pub fn bytes(&self, is_counted: impl Fn(&Touch) -> bool) -> u128 {
        self.touches
            .iter()
            .filter(|touch| is_counted(touch))
            .fold(0, |bytes, touch| bytes | self.span(touch.offset, touch.size))
    }

    /// Covers exactly `bytes`. A piece has the type that the function uses there if it uses only one.
    pub fn pieces(&self, mut bytes: u128) -> Vec<Piece> {
        let mut pieces = Vec::new();
        while bytes != 0 {
            let (first, run) = (bytes.trailing_zeros(), (bytes >> bytes.trailing_zeros()).trailing_ones());
            let offset = self.start + first;
            let run = (1..run)
                .find(|&size| self.only_type_at(offset + size).is_some_and(|ty| ty.bytes() >= 4))
                .unwrap_or(run);
            let raw = Type::int(8 << run.min(8 - first % 8).ilog2());
            // Small integers share a register.
            let own =
                self.only_type_at(offset).filter(|ty| self.span(offset, ty.bytes()) & !bytes == 0 && ty.bytes() >= 4);
            let ty = own.unwrap_or(raw);
            pieces.push(Piece { offset, ty });
            bytes &= !self.span(offset, ty.bytes());
        }
        pieces
    }

    /// The type of the value at `offset`, if it fits one register and no value of another type overlaps it.
    fn only_type_at(&self, offset: u32) -> Option<Type> {
        let ty = self.touches.iter().find_map(|touch| touch.ty.filter(|_| touch.offset == offset))?;
        let fits =
            matches!((ty.total_bits(), ty.is_vector()), (8 | 16 | 32 | 64, false) | (64 | 128, true)) && ty.bits() >= 8;
        let others = self.bytes(|touch| touch.ty.is_some() && (touch.offset, touch.ty) != (offset, Some(ty)));
        (fits && others & self.span(offset, ty.bytes()) == 0).then_some(ty)
    }

    /// The bytes whose first contents matter: those that may be read, or be among `outputs` at a return, before
    /// they are written.
    pub fn live_at_entry(&self, f: &Function, cfg: &Cfg, outputs: u128) -> u128 {
        let mut by_user = self.touches.to_vec();
        by_user.sort_by_key(|touch| (touch.user, touch.writes));
        let mut written = IdVec::filled(f.block_count(), u128::MAX);
        let mut live = 0;
        // An edge that closes a cycle brings no fewer writes than the others, except in the odd case checked below.
        for &block in cfg.order() {
            let arriving = cfg.predecessors(block).iter().filter(|&&from| !cfg.is_retreating(from, block));
            let mut known = arriving.map(|&from| written[from]).reduce(|all, more| all & more).unwrap_or(0);
            for value in f.insts(block) {
                let own = by_user[by_user.partition_point(|touch| touch.user < value)..].iter();
                for touch in own.take_while(|touch| touch.user == value) {
                    let span = self.span(touch.offset, touch.size);
                    if touch.writes { known |= span } else { live |= span & !known }
                }
                if f[value].op == Op::Return {
                    live |= outputs & !known;
                }
            }
            written[block] = known;
        }
        let loses_writes = |&block| {
            let start = cfg
                .predecessors(block)
                .iter()
                .filter(|&&from| !cfg.is_retreating(from, block))
                .fold(u128::MAX, |all, &from| all & written[from]);
            cfg.predecessors(block).iter().any(|&from| start & !written[from] != 0)
        };
        if cfg.order().iter().any(loses_writes) { outputs | self.bytes(|touch| !touch.writes) } else { live }
    }
}
