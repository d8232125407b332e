//! Decides whether the accesses of neighbouring iterations may be grouped, or what to check at run time.

use planish_ir::{Builder, Function, IntCond, Kind, Op, Value};

use super::{Result, is_lane};
use crate::analysis::Aliases;
use crate::context::Context;
use crate::loops::Shape;
use crate::loops::linear::Linear;

const MAX_CHECKS: usize = 12;
/// The most elements in a record of an interleaved array.
const MAX_FIELDS: i64 = 4;

/// A load or store that goes through an array, forwards or backwards, or a load from one place.
pub struct Stream {
    pub access: Value,
    pub first: Linear,
    pub stride: i64,
    pub size: i64,
    /// Where the array interleaves several fields: the stream of the lowest that is accessed alike, and which
    /// field this is, counted from that one.
    pub leader: usize,
    pub field: u32,
}

impl Stream {
    pub fn of(f: &Function, shape: &Shape, access: Value) -> Result<Stream> {
        let (inst, is_load) = (&f[access], f[access].op == Op::Load);
        let ty = if is_load { inst.ty } else { f.ty(inst.args[1]) };
        (inst.flags.is_plain_access() && is_lane(ty))
            .then_some(())
            .ok_or("it accesses memory in a way that vectors cannot")?;
        let size = i64::from(ty.bytes());
        let is_regular = |stride: i64| stride % size == 0 && (-1..=MAX_FIELDS).contains(&(stride / size));
        let (first, stride) = (shape.stream(f, inst.args[0]))
            .filter(|&(_, stride)| is_regular(stride) && (stride != 0 || is_load))
            .ok_or("it accesses elements that are far apart")?;
        Ok(Stream { access, first, stride, size, leader: 0, field: 0 })
    }

    /// How many elements it steps over in each iteration.
    pub fn fields(&self) -> u32 {
        (self.stride / self.size).max(1) as u32
    }

    /// How far `self` is ahead of `other` in every iteration, if that is a constant.
    pub fn distance_from(&self, other: &Stream, f: &Function) -> Option<i64> {
        self.first.distance_from(&other.first, f).filter(|_| self.stride == other.stride)
    }
}

/// Gives each stream its leader. Stores to an interleaved array must write each of its fields once.
pub fn form_groups(f: &Function, streams: &mut [Stream]) -> Result<()> {
    let moved = |stream: &Stream| {
        let inst = &f[stream.access];
        (inst.op, if inst.op == Op::Load { inst.ty } else { f.ty(inst.args[1]) })
    };
    for index in 0..streams.len() {
        let own = &streams[index];
        let ahead_of = |(position, other): (usize, &Stream)| {
            let distance = own.distance_from(other, f).filter(|_| moved(own) == moved(other))?;
            let is_field = (0..own.stride).contains(&distance) && distance % own.size == 0 && own.fields() > 1;
            is_field.then_some(((distance / own.size) as u32, position))
        };
        (streams[index].field, streams[index].leader) =
            streams.iter().enumerate().filter_map(ahead_of).max().unwrap_or((0, index));
    }
    let is_whole = |own: &Stream| {
        let members = streams.iter().filter(|other| other.leader == own.leader);
        members.clone().count() == own.fields() as usize
            && (0..own.fields()).all(|field| members.clone().any(|member| member.field == field))
    };
    let has_gaps = streams.iter().any(|stream| f[stream.access].op == Op::Store && !is_whole(stream));
    if has_gaps { Err("it stores to only some fields of each element") } else { Ok(()) }
}

/// The pairs of streams, earlier first, that must be checked before the vector loop runs.
pub fn checks(
    cx: Context,
    f: &Function,
    aliases: &Aliases,
    streams: &[Stream],
    lanes: u32,
) -> Result<Vec<(usize, usize)>> {
    let whole = |stream: &Stream| aliases.range_of(f, stream.access);
    let mut checks: Vec<(usize, usize)> = Vec::new();
    for (later, b) in streams.iter().enumerate() {
        for a in &streams[..later] {
            if [a, b].iter().all(|stream| f[stream.access].op == Op::Load)
                || a.leader == b.leader
                || !aliases.may_alias(cx, f, &whole(a), &whole(b))
            {
                continue;
            }
            let reach = a.stride.abs() * i64::from(lanes);
            let depends = match b.distance_from(a, f).filter(|_| a.size == b.size) {
                // Fields are stored together, at the last of them, so no access to an element may follow its store.
                Some(distance) if a.fields() > 1 => {
                    let is_read_first = distance == 0 && f[a.access].op == Op::Load;
                    distance % a.stride == 0 && distance.abs() < reach && !is_read_first || distance % a.size != 0
                }
                // The later access must not touch what the earlier one does in a following iteration of the group.
                Some(distance) => (1..reach).contains(&distance.wrapping_mul(a.stride.signum())),
                None if checks.contains(&(a.leader, b.leader)) => false,
                None if f.ty(f[a.access].args[0]) != f.ty(f[b.access].args[0]) => true,
                None => {
                    checks.push((a.leader, b.leader));
                    false
                }
            };
            if depends {
                return Err("an iteration depends on what a recent one stored or read");
            }
        }
    }
    if checks.len() > MAX_CHECKS { Err("too many of its arrays may overlap") } else { Ok(checks) }
}

/// Computes whether two streams, each with its first address, allow `count` iterations in groups of `lanes`.
pub fn build_check(b: &mut Builder, ends: [(&Stream, Value); 2], count: Value, lanes: u32) -> Value {
    if b.ty(ends[0].1).kind() == Kind::Ref {
        return compare_references(b, ends, count);
    }
    let [(earlier, _), (later, _)] = ends;
    let [from, to] = ends.map(|(_, first)| b.cast(Op::PtrToInt, b.ty(count), first));
    if earlier.stride == later.stride && [earlier, later].iter().all(|stream| stream.size == stream.stride.abs()) {
        let distance = b.op(Op::Sub, if earlier.stride > 0 { [to, from] } else { [from, to] });
        let less_one = b.op_int(Op::Add, distance, -1);
        return b.icmp_int(IntCond::Uge, less_one, earlier.size * i64::from(lanes) - 1);
    }
    let [first, second] = [(earlier, from), (later, to)].map(|(stream, start)| {
        let length = if stream.stride == 0 {
            b.int(b.ty(count), stream.size)
        } else {
            b.op_int(Op::Mul, count, stream.stride.abs())
        };
        let end = b.op_int(Op::Add, start, stream.size);
        (if stream.stride < 0 { b.op(Op::Sub, [end, length]) } else { start }, length)
    });
    let [before, after] = [(first, second.0), (second, first.0)].map(|((start, length), other)| {
        let room = b.op(Op::Sub, [other, start]);
        b.icmp(IntCond::Uge, room, length)
    });
    b.op(Op::And, [before, after])
}

/// Whether one stream ends before the other starts. References never become integers, and a collector that moves
/// objects between the two comparisons cannot make them overlap.
fn compare_references(b: &mut Builder, ends: [(&Stream, Value); 2], count: Value) -> Value {
    let [first, second] = ends.map(|(stream, start)| {
        let turns = b.op_int(Op::Add, count, -1);
        let distance = b.op_int(Op::Mul, turns, stream.stride);
        let last = b.op(Op::PtrAdd, [start, distance]);
        let (low, high) = if stream.stride < 0 { (last, start) } else { (start, last) };
        (low, b.offset(high, stream.size.max(stream.stride)))
    });
    let [before, after] = [(first, second), (second, first)].map(|(own, other)| b.icmp(IntCond::Ule, own.1, other.0));
    b.op(Op::Or, [before, after])
}
