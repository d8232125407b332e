//! Decides whether the accesses of neighbouring iterations may be grouped, or what to check at run time.

use planish_ir::{Builder, Function, IntCond, Op, Value};

use super::{Result, is_lane};
use crate::analysis::{Aliases, Location};
use crate::context::Context;
use crate::loops::Shape;
use crate::loops::linear::Linear;

const MAX_CHECKS: usize = 12;

/// A load or store that goes through an array element by element, or a load from one place.
pub struct Stream {
    pub access: Value,
    pub first: Linear,
    pub stride: i64,
    pub size: i64,
}

impl Stream {
    pub fn of(f: &Function, shape: &Shape, access: Value) -> Result<Stream> {
        let (inst, is_load) = (&f[access], f[access].op == Op::Load);
        let ty = if is_load { inst.ty } else { f.ty(inst.args[1]) };
        (inst.flags.is_plain_access() && is_lane(ty))
            .then_some(())
            .ok_or("it accesses memory in a way that vectors cannot")?;
        let (size, stream) = (i64::from(ty.bytes()), shape.stream(f, inst.args[0]));
        let (first, stride) = stream
            .filter(|&(_, stride)| stride == size || (stride == 0 && is_load))
            .ok_or("it accesses elements that are not adjacent")?;
        Ok(Stream { access, first, stride, size })
    }
}

/// The pairs of streams, earlier first, that must be checked before the vector loop runs.
pub fn checks(
    cx: Context,
    f: &Function,
    aliases: &Aliases,
    streams: &[Stream],
    lanes: u32,
) -> Result<Vec<(usize, usize)>> {
    let whole = |stream: &Stream| Location {
        access: f[stream.access].access(),
        ..aliases.object_of(f, f[stream.access].args[0])
    };
    let mut checks: Vec<(usize, usize)> = Vec::new();
    for (later, b) in streams.iter().enumerate() {
        for (earlier, a) in streams[..later].iter().enumerate() {
            if [a, b].iter().all(|stream| f[stream.access].op == Op::Load)
                || !aliases.may_alias(cx, f, &whole(a), &whole(b))
            {
                continue;
            }
            match b.first.distance_from(&a.first, f).filter(|_| a.stride == b.stride) {
                // The later access must not touch what the earlier one does in a following iteration of the group.
                Some(distance) if (1..a.stride * i64::from(lanes)).contains(&distance) => {
                    return Err("an iteration depends on what a recent one stored or read");
                }
                Some(_) => {}
                None => checks.push((earlier, later)),
            }
        }
    }
    if checks.len() > MAX_CHECKS { Err("too many of its arrays may overlap") } else { Ok(checks) }
}

/// Computes whether two streams, each with its first address, allow `count` iterations in groups of `lanes`.
pub fn build_check(b: &mut Builder, ends: [(&Stream, Value); 2], count: Value, lanes: u32) -> Value {
    let [(earlier, _), (later, _)] = ends;
    let [from, to] = ends.map(|(_, first)| b.cast(Op::PtrToInt, b.ty(count), first));
    if earlier.stride == later.stride {
        let distance = b.op(Op::Sub, [to, from]);
        let less_one = b.op_int(Op::Add, distance, -1);
        return b.icmp_int(IntCond::Uge, less_one, earlier.stride * i64::from(lanes) - 1);
    }
    let [before, after] = [(earlier, from, to), (later, to, from)].map(|(stream, start, other)| {
        let length =
            if stream.stride == 0 { b.int(b.ty(count), stream.size) } else { b.op_int(Op::Mul, count, stream.stride) };
        let room = b.op(Op::Sub, [other, start]);
        b.icmp(IntCond::Uge, room, length)
    });
    b.op(Op::And, [before, after])
}
