//! Loops, each of which has a bound.

use super::body::Body;
use super::memory::{Pointer, common_align};
use super::values::{Type, Value, list};

/// The most times that a statement may run in one call.
const MOST_REPEATS: u32 = 150;

impl Body<'_> {
    /// How often a new loop may run, and at most `wanted`.
    pub fn allowed_trips(&self, wanted: u32) -> u32 {
        wanted.min(MOST_REPEATS / (self.scope.borrow().repeats + 1)).max(1)
    }

    pub fn note_trips(&self, trips: u32) {
        let mut scope = self.scope.borrow_mut();
        scope.repeats = (scope.repeats + 1) * trips - 1;
    }

    pub fn counted_loop(&self, is_kernel: bool, fill: impl FnOnce()) {
        let random = self.random;
        let ty = Some(self.int_type_with(0)).filter(|ty| ty.bits >= 8 && random.chance(40));
        let ty = ty.unwrap_or(random.pick(&[Type::I32, Type::I64]));
        let step = if random.chance(75) { 1 } else { 2 + random.below(3) };
        let most = self
            .allowed_trips(random.pick(if is_kernel { &[7, 15, 31, 39, 63] } else { &[2, 3, 3, 7, 15] }))
            .min(100 / step);
        let tests_first = random.chance(50);
        let trips = match random.chance(30) {
            true => ty.splat(most),
            false => self.with(
                "add",
                self.at_most(self.value(ty, 0), most - u32::from(!tests_first)),
                u32::from(!tests_first),
            ),
        };
        // A wild counter starts anywhere and may wrap, but meets its end exactly. A tame one stays below 128.
        let is_wild = !is_kernel && random.chance(25);
        let low = if is_wild { self.operand(ty, 0) } else { ty.splat(random.pick(&[0, 0, 0, 1, 5])) };
        let high = self.binary("add", low, self.with("mul", trips, step));
        let goes_up = random.chance(70);
        let (start, end, conditions) = if goes_up { (low, high, "ne ult slt") } else { (high, low, "ne ugt sgt") };
        let (condition, end) = match random.word_of(conditions) {
            "ult" if !is_wild && !tests_first => ("ule", self.with("sub", end, 1)),
            "slt" if !is_wild && random.chance(40) => ("sle", self.with("sub", end, 1 + random.below(step))),
            "sgt" if !is_wild && random.chance(40) => ("sge", self.with("add", end, 1 + random.below(step))),
            condition => (condition, end),
        };
        let goes_on = |counter| self.compare(&format!("icmp {condition}"), counter, end);
        let flags = if is_wild {
            "add"
        } else {
            random.pick(&["add", "add nsw", if goes_up { "add nuw nsw" } else { "add nsw" }])
        };

        let [header, inside, latch, exit] = [(); 4].map(|()| self.new_block());
        let at = self.declare(start);
        self.jump(header);
        self.open(header, |_| true);
        let counter = self.variable(at);
        if tests_first {
            self.branch(goes_on(counter), inside, exit);
        } else {
            self.jump(inside);
        }
        self.arm(inside, latch, || {
            self.note_trips(most);
            let mut scope = self.scope.borrow_mut();
            scope.values.push(counter);
            scope.compared.push((counter, end));
            scope.counters.extend((!is_wild).then_some((counter, most * step + 5)));
            scope.exits.extend([latch, exit]);
            scope.is_kernel = is_kernel;
            drop(scope);
            fill();
        });
        self.enter(latch);
        let next = self.with(flags, counter, if goes_up { i128::from(step) } else { -i128::from(step) });
        self.assign(at, next);
        if tests_first {
            self.jump(header)
        } else {
            self.branch(goes_on(next), header, exit)
        }
        self.enter(exit);
        if random.chance(30) {
            self.observe(self.variable(at));
        }
        self.forget_from(at);
    }

    /// Walks two pointers in step, until the first meets its end.
    pub fn pointer_loop(&self) {
        let ty = self.int_type_with(0);
        let ty = Type::int(ty.bits.next_power_of_two().clamp(8, 64));
        let (size, align) = (ty.bytes() * self.random.pick(&[1, 1, 1, 2, 3]), self.random.pick(&[1, ty.bytes()]));
        let most = self.allowed_trips(self.random.pick(&[3, 7, 15, 31, 63])).min(256 / size);
        let starts = [(); 2].map(|()| self.address(most * size, align).value);
        let trips = self.at_most(self.value(Type::I32, 0), most);
        let ends = starts.map(|start| self.element(start, size, trips));
        let goes_up = self.random.chance(70);
        let (from, to) = if goes_up { (starts, ends) } else { (ends, starts) };
        let condition = self.random.pick(&["icmp ne", if goes_up { "icmp ult" } else { "icmp ugt" }]);

        let [header, inside, latch, exit] = [(); 4].map(|()| self.new_block());
        let walkers = from.map(|start| self.declare(start));
        self.jump(header);
        self.open(header, |_| true);
        let before = walkers.map(|at| self.variable(at));
        self.branch(self.compare(condition, before[0], to[0]), inside, exit);
        self.arm(inside, latch, || {
            self.note_trips(most);
            let step = Type::I64.splat(if goes_up { 1 } else { -1 });
            let after =
                before.map(|it| self.define(it.ty, format_args!("getelementptr inbounds [{size} x i8], {it}, {step}")));
            walkers.into_iter().zip(after).for_each(|(at, pointer)| self.assign(at, pointer));
            let align = common_align(align, size);
            let [one, other] = if goes_up { before } else { after }.map(|value| Pointer { value, room: size, align });
            let load = || self.define(ty, format_args!("load {ty}, {}", self.random.pick(&[one, other]).place()));
            let is_simple = self.random.chance(70);
            let value = match self.random.below(4) {
                0 => self.random.pick(&[ty.splat(0), ty.splat(-1), ty.splat(7)]),
                1 => load(),
                _ => self.binary(self.random.word_of("add sub and xor"), load(), load()),
            };
            self.line(format_args!("store {value}, {}", self.random.pick(&[one, other]).place()));
            if !is_simple {
                self.scope.borrow_mut().pointers.extend([one, other]);
                self.scope.borrow_mut().exits.extend([latch, exit]);
                self.statements();
            }
        });
        self.enter(latch);
        self.jump(header);
        self.enter(exit);
        let address = |pointer: Value| self.cast("ptrtoint", pointer, Type::I32);
        self.observe(self.binary("sub", address(self.variable(walkers[1])), address(starts[1])));
        self.forget_from(walkers[0]);
    }

    /// The body of a loop that may be vectorized, or replaced with its result.
    pub fn kernel(&self) {
        for _ in 0..1 + self.random.below(2) {
            let at = self.free_variable();
            match self.random.below(9) {
                0..3 if self.variable(at).ty.lanes == 0 => self.accumulate(at),
                3 => self.update(),
                8 => self.typed_store(),
                4 => self.when(self.condition(), || self.store()),
                _ => self.store(),
            }
        }
    }

    /// Blocks that jump to each other at random until a counter runs out, so that loops have several entries.
    pub fn tangle(&self) {
        let blocks: Vec<_> = (0..2 + self.random.below(3)).map(|_| self.new_block()).collect();
        let (exit, steps) = (self.new_block(), self.allowed_trips(3 + self.random.below(8)));
        let at = self.declare(Type::I32.splat(steps));
        self.branch(self.condition(), blocks[0], blocks[1]);
        for (index, &block) in blocks.iter().enumerate() {
            self.open(block, |_| true);
            self.scoped(|| {
                self.note_trips(steps);
                self.statement();
                let (left, onward) = (self.with("sub", self.variable(at), 1), self.new_block());
                self.assign(at, left);
                self.branch(self.compare("icmp sgt", left, Type::I32.splat(0)), onward, exit);
                self.enter(onward);
                let (next, other) = (blocks[(index + 1) % blocks.len()], self.random.pick(&blocks));
                let condition = self.condition();
                if self.random.chance(80) {
                    return self.branch(condition, next, other);
                }
                let [yes, no] = [next, other].map(|label| self.block_address(label));
                let target = self.define(Type::POINTER, format_args!("select {condition}, {yes}, {no}"));
                self.line(format_args!("indirectbr {target}, [{}]", list([self.edge(next), self.edge(other)])));
            });
        }
        self.enter(exit);
        self.forget_from(at);
    }
}
