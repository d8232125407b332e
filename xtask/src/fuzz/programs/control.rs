//! Statements, and the control flow around them.

use super::body::{Body, Label};
use super::integers::CONDITIONS;
use super::values::{Kind, Role, Type, Value, number};

type Statement<'a> = fn(&Body<'a>);

impl<'a> Body<'a> {
    pub fn statements(&self) {
        (0..1 + self.random.below(3)).for_each(|_| self.statement());
    }

    pub fn statement(&self) {
        let simple: [(u32, Statement<'a>); 18] = [
            (10, |body| body.observe(body.value(body.any_type(), body.depth()))),
            (8, Self::assignment),
            (8, Self::store),
            (2, Self::update),
            (2, Self::neighbours),
            (2, Self::bulk_operation),
            (1, Self::atomic),
            (1, Self::masked_store),
            (1, Self::move_structure),
            (3, Self::derive_pointer),
            (1, Self::new_slot),
            (5, Self::call),
            (3, Self::throw),
            (3, Self::leave_early),
            (2, Self::ladder),
            (4, Self::typed_accesses),
            (2, Self::leak),
            (2, Self::library_call),
        ];
        let nested: [(u32, Statement<'a>); 10] = [
            (6, Self::conditional),
            (2, Self::switch),
            (4, |body| body.counted_loop(false, || body.statements())),
            (3, |body| body.counted_loop(true, || body.kernel())),
            (2, Self::pointer_loop),
            (1, Self::tangle),
            (1, Self::retry),
            (2, Self::with_temporary),
            (4, Self::attempt),
            (1, Self::with_jump_back),
        ];
        if self.scope.borrow().depth < 3 && !self.is_full() && self.random.chance(35) {
            self.program.recipe(&nested)(self);
        } else {
            self.program.recipe(&simple)(self);
        }
    }

    /// The number of a variable that statements may change.
    pub fn free_variable(&self) -> usize {
        1 + self.random.below(self.free_variables.get()) as usize
    }

    fn assignment(&self) {
        let at = self.free_variable();
        let old = self.variable(at);
        let other = self.free_variable();
        if other != at && self.variable(other).ty == old.ty && self.random.chance(30) {
            self.assign(at, self.variable(other));
            return self.assign(other, old);
        }
        if self.random.chance(50) { self.accumulate(at) } else { self.assign(at, self.operand(old.ty, self.depth())) }
    }

    pub fn accumulate(&self, at: usize) {
        let old = self.variable(at);
        let term = self.operand(old.ty, self.depth());
        let new = match self.random.word_of("add add add sub xor or and mul smax umin") {
            _ if old.ty.kind == Kind::Float => self.binary("fadd", old, term),
            name @ ("smax" | "umin") => self.intrinsic(name, &[old, term]),
            op => self.binary(op, old, term),
        };
        self.assign(at, self.without_subnormals(new));
    }

    /// Fills a block that then goes on to `next`.
    pub fn arm(&self, label: Label, next: Label, fill: impl FnOnce()) {
        self.enter(label);
        self.scoped(fill);
        self.jump(next);
    }

    pub fn when(&self, condition: Value, fill: impl FnOnce()) {
        let (yes, join) = (self.new_block(), self.new_block());
        self.branch(condition, yes, join);
        self.arm(yes, join, fill);
        self.enter(join);
    }

    /// Chooses a value with a branch.
    pub fn either(&self, condition: Value, first: impl FnOnce() -> Value, second: impl FnOnce() -> Value) -> Value {
        let (yes, no, join) = (self.new_block(), self.new_block(), self.new_block());
        let at = self.variables.borrow().len();
        self.branch(condition, yes, no);
        self.arm(yes, join, || _ = self.declare(first()));
        self.arm(no, join, || _ = self.declare(second()));
        self.enter(join);
        let value = self.variable(at);
        self.forget_from(at);
        value
    }

    fn conditional(&self) {
        let condition = self.condition();
        if self.random.chance(40) {
            return self.when(condition, || self.statements());
        }
        // A later test of the result can often be threaded.
        let ty = self.random.pick(&[Type::I1, self.int_type_with(0)]);
        let arm = || {
            self.statements();
            self.operand(ty, 1)
        };
        let result = self.either(condition, arm, arm);
        self.scope.borrow_mut().values.push(result);
        if self.random.chance(40) {
            self.when(self.compare("icmp eq", result, ty.splat(0)), || self.statement());
        }
    }

    /// Tests of one value that choose a result, and then a test of that: what becomes a switch, a table or a select,
    /// and what is threaded.
    fn ladder(&self) {
        let (ty, join) = (self.int_type_with(0), self.new_block());
        let tested = self.at_most(self.value(ty, 1), 7.min((1 << ty.bits.min(8)) - 1));
        let (result, other) = (self.random.pick(&[Type::I1, Type::I8, self.int_type_with(0)]), self.operand(ty, 0));
        let choice = || match self.random.below(8) {
            0 => self.value(result, 1),
            1 if result.bits > 1 => self.overloaded("ucmp", &[result, ty], result, &[tested, other]),
            2 => self.resize("zext", self.condition(), result.bits),
            _ => result.splat(self.random.pick(&[0, 1, -1, 2, 5])),
        };
        let at = self.declare(choice());
        self.scoped(|| {
            for _ in 0..1 + self.random.below(5) {
                let condition = format!("icmp {}", self.random.word_of("eq eq eq eq eq ne ult sgt"));
                let holds = self.compare(
                    &condition,
                    tested,
                    self.random.pick(&[ty.splat(self.random.below(8)), ty.splat(2), other]),
                );
                let next = self.new_block();
                self.branch(holds, join, next);
                self.enter(next);
                if self.random.chance(60) {
                    self.assign(at, choice());
                }
            }
        });
        self.jump(join);
        self.enter(join);
        let chosen = self.variable(at);
        self.forget_from(at);
        match self.random.below(4) {
            0 => self.observe(chosen),
            1 => self.when(self.resize("zext", chosen, 1), || self.store()),
            _ => {
                let condition = format!("icmp {}", self.random.word_of(CONDITIONS));
                self.when(self.compare(&condition, chosen, result.splat(self.random.pick(&[0, 1, -1]))), || {
                    self.store()
                });
            }
        }
    }

    fn leave_early(&self) {
        let Some(exit) = self.random.among(self.scope.borrow().exits.iter().copied()) else { return };
        let next = self.new_block();
        self.branch(self.condition(), exit, next);
        self.enter(next);
    }

    fn switch(&self) {
        let ty = self.int_type_with(0);
        let (first, span) = (number(self.random, ty, Role::Any), self.random.pick(&[3, 7, 15, 31, 63]));
        let (span, stride) = (span.min((1 << ty.bits.min(8)) - 1), self.random.pick(&[1, 1, 1, 4, 1000]));
        let first = self.random.pick(&[0, first]);
        let tested = self.with("add", self.with("mul", self.at_most(self.value(ty, 1), span), stride), first);
        let mut cases: Vec<String> = Vec::new();
        let density = self.random.pick(&[20, 50, 90, 100]);
        for at in (0..=span).filter(|_| self.random.chance(density)) {
            let stray = number(self.random, ty, Role::Any);
            let number = if self.random.chance(4) { stray } else { first.wrapping_add((at * stride).into()) };
            // Zero has two spellings.
            let case = ty.splat(number).to_string().replace("zeroinitializer", "0");
            if !cases.contains(&case) {
                cases.push(case);
            }
        }
        let is_table = self.random.chance(40);
        let arms: Vec<_> =
            (0..2 + self.random.below(if is_table { 12 } else { 4 })).map(|_| self.new_block()).collect();
        let (join, result) = (self.new_block(), self.free_variable());
        let mut target = arms[0];
        let cases = cases.iter().map(|case| {
            target = self.random.pick(&[target, self.random.pick(&arms), self.random.pick(&arms)]);
            format!(" {case}, {}", self.edge(target))
        });
        let cases: String = cases.collect();
        self.line(format_args!("switch {tested}, {} [{cases} ]", self.edge(self.random.pick(&[arms[0], join]))));
        for (at, &arm) in arms.iter().enumerate().filter(|(_, arm)| self.is_reached(**arm)) {
            let next = arms.get(at + 1).filter(|_| !is_table && self.random.chance(20));
            self.arm(arm, *next.unwrap_or(&join), || match is_table {
                true => self.assign(result, self.constant(self.variable(result).ty, Role::Any)),
                false => self.statement(),
            });
        }
        self.enter(join);
    }
}
