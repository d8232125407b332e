//! Operations that move values between lanes.

use super::body::Body;
use super::expressions::WIDEST;
use super::values::{Kind, Type, Value, list};

impl Body<'_> {
    pub fn extract(&self, vector: Value, index: Value) -> Value {
        self.define(vector.ty.lane(), format_args!("extractelement {vector}, {index}"))
    }

    fn insert(&self, vector: Value, lane: Value, index: Value) -> Value {
        self.define(vector.ty, format_args!("insertelement {vector}, {lane}, {index}"))
    }

    /// `None` among the lanes is poison.
    fn permute(&self, first: Value, second: Value, lanes: &[Option<u32>]) -> Value {
        let count = lanes.len() as u32;
        let mask = list(lanes.iter().map(|lane| lane.map_or(Type::I32.poison(), |lane| Type::I32.splat(lane))));
        self.define(
            first.ty.with_lanes(count),
            format_args!("shufflevector {first}, {second}, <{count} x i32> <{mask}>"),
        )
    }

    pub fn broadcast(&self, lane: Value, lanes: u32) -> Value {
        let poison = lane.ty.with_lanes(lanes).poison();
        self.permute(self.insert(poison, lane, Type::I32.splat(0)), poison, &vec![Some(0); lanes as usize])
    }

    fn lane_index(&self, lanes: u32) -> Value {
        if self.random.chance(75) {
            return Type::I64.splat(self.random.below(lanes));
        }
        self.at_most(self.value(Type::int(self.random.pick(&[8, 32, 64])), 0), lanes - 1)
    }

    /// One of the program's vector types with lanes like `ty`'s.
    fn vector_of(&self, ty: Type) -> Option<Type> {
        Some(ty.with_lanes(self.vector_length()?)).filter(|vector| vector.total_bits() <= WIDEST && ty.bits != 80)
    }

    /// A scalar out of a vector, or a vector out of scalars.
    pub fn regrouped(&self, ty: Type, depth: u32) -> Option<Value> {
        Some(if ty.lanes == 0 {
            let vector = self.value(self.vector_of(ty)?, depth);
            self.extract(vector, self.lane_index(vector.ty.lanes))
        } else if ty.lanes > 8 || self.random.chance(60) {
            self.broadcast(self.value(ty.lane(), depth), ty.lanes)
        } else {
            (0..ty.lanes)
                .fold(ty.poison(), |vector, at| self.insert(vector, self.operand(ty.lane(), 0), Type::I32.splat(at)))
        })
    }

    pub fn insertion(&self, ty: Type, depth: u32) -> Option<Value> {
        (ty.lanes != 0)
            .then(|| self.insert(self.operand(ty, depth), self.operand(ty.lane(), depth), self.lane_index(ty.lanes)))
    }

    pub fn shuffle(&self, ty: Type, depth: u32) -> Option<Value> {
        let others = [ty.lanes, ty.lanes, ty.lanes * 2, ty.lanes.div_ceil(2), self.vector_length()?];
        let source = ty.with_lanes(self.random.pick(&others));
        if ty.lanes == 0 || source.total_bits() > WIDEST {
            return None;
        }
        let first = self.value(source, depth);
        let second = match self.random.below(5) {
            0 | 1 => source.poison(),
            2 => source.splat(0),
            _ => self.operand(source, depth),
        };
        let (count, random) = (source.lanes, self.random);
        let reach = if second == source.poison() { count } else { 2 * count };
        let (pattern, start, group) = (random.below(13), random.below(reach), random.pick(&[2, 2, 4, 4, 8, 16]));
        let table: Vec<_> = (0..64).map(|_| random.below(reach)).collect();
        let lane = |at: u32| match pattern {
            0 => start,
            1 => start + at,
            2 => start % 2 * ty.lanes + at,
            3 => 2 * at + start % 2,
            4 => at / 2 + at % 2 * count + start % 2 * count / 2,
            5 => at / group * group + at % group / 2 + at % 2 * count + start % 2 * group / 2,
            6 => at ^ (group - 1),
            7 => at + random.pick(&[0, count]),
            8 => {
                at / group * group + table[(at % group) as usize] % group + table[(at % group) as usize] / count * count
            }
            9 => table[(at / group % 64) as usize] / group * group + at % group,
            10 => at / 2 * 2 + at % 2 * count + start % 2,
            11 if at.is_multiple_of(group) => at / group,
            11 => count + at % count,
            _ => random.below(reach),
        };
        let mut lanes: Vec<_> = (0..ty.lanes).map(|at| Some(lane(at) % reach)).collect();
        let changed = random.below(ty.lanes);
        match random.below(8) {
            0 => lanes[changed as usize] = Some(random.below(reach)),
            1 => {
                // Some lanes are left as poison, and then filled from another vector.
                lanes.iter_mut().filter(|_| random.chance(40)).for_each(|lane| *lane = None);
                let filled: Vec<_> =
                    (0..).zip(&lanes).map(|(at, lane)| Some(lane.map_or(at + ty.lanes, |_| at))).collect();
                let partial = self.permute(first, second, &lanes);
                let partial =
                    if ty.kind == Kind::Int { self.binary("add", partial, self.operand(ty, 0)) } else { partial };
                return Some(self.permute(partial, self.operand(ty, 0), &filled));
            }
            _ => {}
        }
        Some(self.permute(first, second, &lanes))
    }

    pub fn reduction(&self, ty: Type, depth: u32) -> Option<Value> {
        let source = self.vector_of(ty).filter(|_| ty.lanes == 0)?;
        let names = if ty.kind == Kind::Int {
            "add add mul and or xor umin umax smin smax"
        } else {
            "fadd fmul fmax fmin fmaximum fminimum"
        };
        let name = self.random.word_of(names);
        let reduce = |operands: &[Value]| self.overloaded(&format!("vector.reduce.{name}"), &[source], ty, operands);
        Some(match name {
            "fadd" => reduce(&[self.operand(ty, 0), self.value(source, depth)]),
            "fmul" => reduce(&[self.operand(ty, 0), self.small_whole_number(source, depth)]),
            "fmax" | "fmin" => self.with("fadd", reduce(&[self.without_nans(self.value(source, depth))]), 0),
            _ => reduce(&[self.value(source, depth)]),
        })
    }
}
