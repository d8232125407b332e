//! Builds the loads and stores of a vector loop.
//!
//! Narrow fields are taken from their records, and put together, by shifts and masks, since few targets shuffle
//! bytes well. Wider ones are shuffled.

use planish_ir::{AccessId, Inst, Op, Type, Value};

use super::Result;
use super::dependences::Stream;
use super::lanes::Widener;
use crate::analysis::strip_promises;

impl Stream {
    /// The integer that holds all the fields of an element, if they are narrow.
    fn record(&self) -> Option<Type> {
        (self.size <= 2 && matches!(self.fields(), 2 | 4)).then(|| Type::int(8 * self.stride as u32))
    }
}

impl Widener<'_, '_> {
    /// The access of a stream's whole group, at the lowest address of this turn, without its type and value.
    fn group_access(&mut self, stream: &Stream) -> Inst {
        let mut inst = strip_promises(self.b.module, self.b.function[self.plan.streams[stream.leader].access]);
        let offset = self.b.op_int(Op::Mul, self.index, stream.stride);
        let address = self.b.op(Op::PtrAdd, [self.firsts[stream.leader], offset]);
        inst.args[0] = self.b.offset(address, stream.stride.min(0) * i64::from(self.plan.lanes - 1));
        if stream.fields() > 1 { inst.with_payload(AccessId::NONE.0) } else { inst }
    }

    pub fn load(&mut self, stream: &Stream) {
        let (mut load, lanes, fields) = (self.group_access(stream), self.plan.lanes, stream.fields());
        let lane = load.ty;
        if let Some(record) = stream.record() {
            let records = self.add(Inst { ty: record.vector(lanes), ..load }, u32::from(stream.field == 0));
            self.records.insert(stream.access, (records, stream.field * lane.bits()));
            return;
        }
        if stream.stride == 0 {
            load = Inst::new(Op::Splat, lane, [self.b.add(load)]);
        }
        // The fields' loads are equal, and become one later.
        let mut vector = self.add(Inst { ty: lane.vector(lanes * fields), ..load }, u32::from(stream.field == 0));
        if stream.stride < 0 && !self.plan.is_mirrored {
            vector = self.shuffle([vector; 2], (0..lanes).rev(), weight_of_reversal(lane));
        } else if fields > 1 {
            vector = self.shuffle(
                [vector; 2],
                (0..lanes).map(|lane| lane * fields + stream.field),
                weight_of_interleaving(lane, fields),
            );
        }
        self.vectors.insert((stream.access, lane), vector);
    }

    pub fn store(&mut self, stream: &Stream) -> Result<()> {
        let (lanes, fields) = (self.plan.lanes, stream.fields());
        let mut members: Vec<&Stream> =
            self.plan.streams.iter().filter(|other| other.leader == stream.leader).collect();
        members.sort_by_key(|member| member.field);
        let values: Vec<Value> = members.iter().map(|member| self.b.function[member.access].args[1]).collect();
        let lane = self.b.ty(values[0]);
        let value = match stream.record() {
            Some(record) => self.pack(&values, record)?,
            None => {
                let mut vectors = values.iter().map(|&value| self.whole(value)).collect::<Result<Vec<_>>>()?;
                if fields > 2 {
                    let pairs = [[vectors[0], vectors[1]], [vectors[2], vectors[fields as usize - 1]]];
                    vectors = pairs.map(|pair| self.shuffle(pair, 0..2 * lanes, 0)).into();
                }
                let interleaved = (0..lanes * fields).map(|at| at % fields * lanes + at / fields);
                match vectors[..] {
                    [left, right] => self.shuffle([left, right], interleaved, weight_of_interleaving(lane, fields)),
                    _ if stream.stride > 0 || self.plan.is_mirrored => vectors[0],
                    _ => self.shuffle([vectors[0]; 2], (0..lanes).rev(), weight_of_reversal(lane)),
                }
            }
        };
        let mut store = self.group_access(stream);
        store.args[1] = value;
        self.add(store, 1);
        Ok(())
    }

    pub fn shuffle(&mut self, sources: [Value; 2], mask: impl Iterator<Item = u32>, weight: u32) -> Value {
        let (mask, lane): (Vec<u32>, _) = (mask.collect(), self.b.ty(sources[0]).lane());
        let shuffle = Inst::new(Op::Shuffle, lane.vector(mask.len() as u32), sources);
        self.add(shuffle.with_payload(self.b.module.masks.intern(&mask).0), weight)
    }

    /// The vector of a field that was loaded with its record, extended to the record's width.
    pub fn field(&mut self, load: Value, extension: Op) -> Option<Value> {
        let (mut vector, start) = *self.records.get(&load)?;
        let (ty, bits) = (self.b.ty(vector), self.b.ty(load).bits());
        let above = ty.bits() - start - bits;
        let steps = match extension {
            Op::SExt => [(Op::Shl, above.into()), (Op::AShr, (ty.bits() - bits).into())],
            _ => [(Op::LShr, start.into()), (Op::And, if above == 0 { 0 } else { Type::int(bits).mask() as i64 })],
        };
        for (op, operand) in steps.into_iter().filter(|step| step.1 != 0) {
            vector = self.with_constant(op, vector, operand);
        }
        Some(vector)
    }

    /// The vector of whole records that has `values` as its fields.
    fn pack(&mut self, values: &[Value], record: Type) -> Result<Value> {
        let (mut packed, bits) = (None, record.bits() / values.len() as u32);
        for (position, &value) in (0..).zip(values) {
            let inst = self.b.function[value];
            let mut field = match self.field(value, Op::ZExt) {
                Some(field) => self.resize(field, record, Op::ZExt),
                None if inst.op == Op::Trunc && self.b.ty(inst.args[0]).bits() >= record.bits() => {
                    let wide = self.vector(inst.args[0], record)?;
                    self.with_constant(Op::And, wide, inst.ty.mask() as i64)
                }
                None => self.whole(value).map(|narrow| self.resize(narrow, record, Op::ZExt))?,
            };
            if position != 0 {
                field = self.with_constant(Op::Shl, field, (position * bits).into());
            }
            packed =
                Some(packed.map_or(field, |packed| self.add(Inst::new(Op::Or, self.b.ty(field), [packed, field]), 1)));
        }
        Ok(packed.unwrap_or_default())
    }

    fn with_constant(&mut self, op: Op, vector: Value, constant: i64) -> Value {
        let ty = self.b.ty(vector);
        let constant = self.b.int(ty, constant);
        self.add(Inst::new(op, ty, [vector, constant]), if op == Op::AShr && ty.bits() == 64 { 4 } else { 1 })
    }
}

fn weight_of_reversal(lane: Type) -> u32 {
    [6, 3, 1, 1][lane.bytes().ilog2() as usize]
}

fn weight_of_interleaving(lane: Type, fields: u32) -> u32 {
    if fields == 2 { 1 } else { [10, 4, 2, 1][lane.bytes().ilog2() as usize] }
}
