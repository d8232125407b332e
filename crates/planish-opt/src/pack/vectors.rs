//! Packs stores to neighbouring places, and the like computations that feed them, into vectors.
//!
//! A *bundle* is one scalar for each lane. The tree of bundles grows from the stores towards their operands for as
//! long as the scalars are alike, and is built only if it saves instructions. Each lane computes what its scalar did.

use planish_ir::eval::{Datum, Lane};
use planish_ir::{Block, Builder, Flags, Function, Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::{MayMove, lane_type, last_of, place_of, replace_stores, widened};
use crate::context::Context;
use crate::sweep::Uses;

const MAX_DEPTH: u32 = 10;
const MAX_NODES: usize = 64;

type Bundle = SmallVec<Value, 4>;

enum Kind {
    Constant,
    Splat,
    /// Unlike scalars, which are inserted one by one.
    Gather,
    /// Loads of neighbouring places. For each lane, its place among them.
    Load(SmallVec<u32, 4>),
    /// One operation, on the nodes at these positions.
    Operation(SmallVec<usize, 3>),
}

/// Each node comes after its operands.
struct Tree<'a> {
    f: &'a Function,
    uses: &'a Uses,
    block: Block,
    nodes: Vec<(Bundle, Kind)>,
}

/// Packs the first few of `run`, which are stores to rising addresses without gaps, into a register of at most so many
/// bytes. Gives how many.
pub fn pack(
    cx: Context,
    f: &mut Function,
    uses: &Uses,
    run: &[Value],
    register: u32,
    may_move: &mut impl MayMove,
) -> Option<usize> {
    let lane_of = |store: Value| lane_type(f.ty(f[store].args[1]));
    let (lane, block) = (lane_of(run[0])?, f.block_of(run[0])?);
    let alike = run.iter().take(register as usize).take_while(|&&store| lane_of(store) == Some(lane)).count();
    let fewest = if lane == Type::F32 { 2 } else { 16 / lane.bytes() as usize };
    let widths = std::iter::successors(Some((register / lane.bytes()) as usize), |lanes| Some(lanes / 2));
    widths.take_while(|&lanes| lanes >= fewest).filter(|&lanes| lanes <= alike).find(|&lanes| {
        let Some(nodes) = Tree::grow_from(f, uses, block, &run[..lanes]) else { return false };
        let loads: Vec<_> =
            nodes.iter().filter(|node| matches!(node.1, Kind::Load(_))).map(|node| &node.0[..]).collect();
        may_move(f, &run[..lanes], &loads).then(|| build(cx, f, &run[..lanes], &nodes)).is_some()
    })
}

impl<'a> Tree<'a> {
    /// The tree of what `stores` store, if it is worth building.
    fn grow_from(f: &'a Function, uses: &'a Uses, block: Block, stores: &[Value]) -> Option<Vec<(Bundle, Kind)>> {
        let values: Bundle = stores.iter().map(|&store| f[store].args[1]).collect();
        let is_constant = values.iter().all(|&value| f[value].op == Op::Const);
        (is_constant || values.iter().all(|&value| !f.ty(value).is_pointer())).then_some(())?;
        let mut tree = Tree { f, uses, block, nodes: Vec::new() };
        tree.grow(values, MAX_DEPTH);
        // A load that spans two recent stores stalls, which two words of integers do not gain enough to risk.
        let risks_stall = stores.len() == 2 && !is_constant && f.ty(f[stores[0]].args[1]).is_int();
        (tree.savings() + stores.len() as i32 - 1 > if risks_stall { 2 } else { 0 }).then_some(tree.nodes)
    }

    fn grow(&mut self, bundle: Bundle, depth: u32) -> usize {
        if let Some(known) = self.nodes.iter().position(|node| node.0 == bundle) {
            return known;
        }
        let (f, first) = (self.f, &self.f[bundle[0]]);
        let is_alike = |&value: &Value| f[value].op == first.op && f.block_of(value) == Some(self.block);
        let kind = match () {
            () if bundle.iter().all(|&value| f[value].op == Op::Const) => Kind::Constant,
            () if bundle.iter().all(|&value| value == bundle[0]) => Kind::Splat,
            () if depth == 0 || self.nodes.len() > MAX_NODES || !bundle.iter().all(is_alike) => Kind::Gather,
            () if first.op == Op::Load => self.arrangement(&bundle).map_or(Kind::Gather, Kind::Load),
            () if self.weight(&bundle).is_none() => Kind::Gather,
            () => Kind::Operation(self.operands(&bundle).into_iter().map(|side| self.grow(side, depth - 1)).collect()),
        };
        self.nodes.push((bundle, kind));
        self.nodes.len() - 1
    }

    fn arrangement(&self, loads: &[Value]) -> Option<SmallVec<u32, 4>> {
        let (f, size) = (self.f, i64::from(self.f.ty(loads[0]).bytes()));
        let (base, start) = loads.iter().map(|&load| place_of(f, load)).min()?;
        let lane_of = |&load: &Value| {
            let (own, offset) = place_of(f, load);
            let distance = offset.checked_sub(start).filter(|distance| own == base && distance % size == 0)?;
            u32::try_from(distance / size).ok().filter(|_| f[load].flags.is_plain_access())
        };
        let lanes: SmallVec<u32, 4> = loads.iter().map(lane_of).collect::<Option<_>>()?;
        (0..loads.len() as u32).all(|lane| lanes.contains(&lane)).then_some(lanes)
    }

    /// How many instructions the vector form of like operations takes, if every target has one.
    fn weight(&self, bundle: &[Value]) -> Option<i32> {
        let (f, first) = (self.f, &self.f[bundle[0]]);
        let shares = |side: usize, key: &dyn Fn(Value) -> Option<u64>| {
            key(first.args[side]).is_some()
                && bundle.iter().all(|&value| key(f[value].args[side]) == key(first.args[side]))
        };
        let is_from = |ty: Type| bundle.iter().all(|&value| f.ty(f[value].args[0]) == ty);
        match (first.op, first.ty) {
            (Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FMulAdd | Op::FNeg | Op::FAbs | Op::Sqrt, _) => Some(1),
            (Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor, _) | (Op::Mul, Type::I16) => Some(1),
            (Op::Shl | Op::LShr, Type::I16 | Type::I32 | Type::I64) | (Op::AShr, Type::I16 | Type::I32) => {
                shares(1, &|amount| f.as_word(amount)).then_some(1)
            }
            (Op::Mul, Type::I32) => Some(5),
            (Op::SIntToFp, Type::F32 | Type::F64) => is_from(Type::I32).then_some(1),
            (Op::FpExt, Type::F64) => is_from(Type::F32).then_some(1),
            (Op::FpTrunc, Type::F32) => is_from(Type::F64).then_some(1),
            _ => None,
        }
    }

    /// The bundles of operands, each lane's in the order that is most like the previous lane's.
    fn operands(&self, bundle: &[Value]) -> SmallVec<Bundle, 3> {
        let op = self.f[bundle[0]].op;
        let mut sides: SmallVec<Bundle, 3> = self.f.operands(bundle[0]).iter().map(|_| Bundle::new()).collect();
        for &value in bundle {
            let mut args = self.f[value].args;
            if (op.is_commutative() || op == Op::FMulAdd)
                && let (Some(&left), Some(&right)) = (sides[0].last(), sides[1].last())
                && self.likeness(left, args[1], 1) + self.likeness(right, args[0], 1)
                    > self.likeness(left, args[0], 1) + self.likeness(right, args[1], 1)
            {
                args.swap(0, 1);
            }
            sides.iter_mut().zip(args).for_each(|(side, operand)| side.push(operand));
        }
        sides
    }

    fn likeness(&self, a: Value, b: Value, depth: u32) -> u32 {
        let f = self.f;
        match f[a].op {
            _ if a == b => 3,
            op if op != f[b].op => 0,
            Op::Load => {
                let ((base, offset), (other, next)) = (place_of(f, a), place_of(f, b));
                if base == other && offset.abs_diff(next) == f.ty(a).bytes().into() { 4 } else { 0 }
            }
            op if op.is_pure() && depth > 0 => {
                let best = |&x: &Value| f.operands(b).iter().map(|&y| self.likeness(x, y, depth - 1)).max();
                1 + f.operands(a).iter().filter_map(best).sum::<u32>() / 2
            }
            _ => 1,
        }
    }

    /// How many fewer instructions compute the stored values. A scalar goes only if all its users do.
    fn savings(&self) -> i32 {
        let f = self.f;
        let mut released: Vec<Value> = self.nodes.last().map_or(Vec::new(), |root| root.0.to_vec());
        let kept = self.nodes.iter().filter(|node| matches!(node.1, Kind::Splat | Kind::Gather));
        let kept: Vec<Value> = kept.flat_map(|node| node.0.iter().copied()).collect();
        let mut total = 0;
        for (bundle, kind) in self.nodes.iter().rev() {
            let (lanes, is_float) = (bundle.len() as i32, f.ty(bundle[0]).is_float());
            total -= match kind {
                Kind::Constant => i32::from(bundle.iter().any(|&value| f[value].word() != 0) && !is_float),
                Kind::Splat => 2 - i32::from(is_float),
                Kind::Gather => lanes * (2 - i32::from(is_float)) - 1,
                Kind::Load(order) => 1 + i32::from(!order.is_sorted()),
                Kind::Operation(_) => self.weight(bundle).unwrap_or(1),
            };
            for &value in bundle.iter().filter(|_| matches!(kind, Kind::Load(_) | Kind::Operation(_))) {
                let count = released.iter().filter(|&&other| other == value).count();
                if self.uses.get(value) == Some(&(count as u32)) && !kept.contains(&value) {
                    total += 1;
                    released.retain(|&other| other != value);
                    released.extend(f.operands(value));
                }
            }
        }
        total
    }
}

fn build(cx: Context, f: &mut Function, stores: &[Value], nodes: &[(Bundle, Kind)]) {
    let (end, mut vectors) = (last_of(f, stores), Vec::<Value>::new());
    for (bundle, kind) in nodes {
        let first = f[bundle[0]];
        let ty = lane_type(first.ty).unwrap_or(first.ty).vector(bundle.len() as u32);
        let at = if matches!(kind, Kind::Load(_)) { last_of(f, bundle) } else { end };
        let mut b = Builder::before(cx.module, f, at);
        vectors.push(match kind {
            Kind::Constant => {
                let lanes = bundle.iter().map(|&value| Lane::Word(b.function[value].word())).collect();
                Datum { ty, lanes }.to_constant(cx.module, b.function)
            }
            Kind::Splat => b.cast(Op::Splat, ty, bundle[0]),
            Kind::Gather => (0..).zip(bundle).fold(b.function.poison(ty), |vector, (lane, &scalar)| {
                let lane = b.int(Type::I32, lane);
                b.op(Op::InsertLane, [vector, scalar, lane])
            }),
            Kind::Load(order) => {
                let lowest = bundle[order.iter().position(|&lane| lane == 0).unwrap_or(0)];
                let loaded = b.add(widened(b.function[lowest], ty));
                let shuffle = Inst::new(Op::Shuffle, ty, [loaded, loaded]);
                if order.is_sorted() { loaded } else { b.add(shuffle.with_payload(cx.module.masks.intern(order).0)) }
            }
            Kind::Operation(sides) => {
                let flags = bundle.iter().fold(Flags::FAST_MATH, |flags, &value| flags & b.function[value].flags);
                let mut inst = Inst { ty, flags, ..first };
                inst.args.iter_mut().zip(sides).for_each(|(operand, &side)| *operand = vectors[side]);
                b.add(inst)
            }
        });
    }
    replace_stores(f, stores, end, vectors[nodes.len() - 1]);
}
