//! Throwing and catching C++ exceptions.

use std::fmt::Display;

use super::body::Body;
use super::values::Type;

impl Body<'_> {
    pub fn call_or_invoke(&self, result: &str, tail: &str, call: impl Display) {
        let Some(pad) = self.scope.borrow().landing_pad else {
            return self.line(format_args!("{result}{tail}call {call}"));
        };
        let next = self.new_block();
        self.line(format_args!("{result}invoke {call} to {} unwind {}", self.edge(next), self.edge(pad)));
        self.enter(next);
    }

    pub fn throw(&self) {
        if self.program.has_exceptions {
            let throws = self.binary("and", self.condition(), self.condition());
            self.call_or_invoke("", "", format_args!("void @throw_if({throws}, {})", self.operand(Type::I32, 1)));
        }
    }

    /// Tries a call again until it returns, a few times at most.
    pub fn retry(&self) {
        let [header, exit] = [(); 2].map(|()| self.new_block());
        let (at, tries) = (self.declare(Type::I32.splat(0)), self.allowed_trips(self.random.pick(&[2, 3, 9])));
        self.jump(header);
        self.open(header, |_| true);
        self.scoped(|| {
            self.note_trips(tries);
            self.handling(true, || {
                self.throw();
                self.call();
                let onward = self.new_block();
                let is_done = if self.random.chance(60) { Type::I1.splat(1) } else { self.condition() };
                self.branch(is_done, exit, onward);
                self.enter(onward);
            });
        });
        let next = self.with("add", self.variable(at), 1);
        self.assign(at, next);
        self.branch(self.compare("icmp ult", next, Type::I32.splat(tries)), header, exit);
        self.enter(exit);
        self.observe(self.variable(at));
        self.forget_from(at);
    }

    /// Statements with a handler or a cleanup.
    pub fn attempt(&self) {
        self.handling(self.random.chance(40), || {
            for _ in 0..1 + self.random.below(3) {
                self.statement();
                if self.random.chance(60) { self.throw() } else { self.call() }
            }
        });
    }

    pub fn handling(&self, catches_all: bool, fill: impl FnOnce()) {
        let [pad, caught, onward, join] = [(); 4].map(|()| self.new_block());
        let variables = self.variables.borrow().len();
        self.scoped(|| {
            self.scope.borrow_mut().landing_pad = self.program.has_exceptions.then_some(pad);
            fill();
        });
        if !self.is_reached(pad) {
            return;
        }
        self.jump(join);
        self.enter(pad);
        self.forget_from(variables);
        let wanted = self.random.word_of("@_ZTIi @_ZTIj");
        let clauses = match self.random.below(3) {
            _ if catches_all => "catch ptr null".to_owned(),
            0 => "cleanup".to_owned(),
            _ => format!("cleanup catch ptr {wanted}"),
        };
        let landed = self.define(Type::POINTER, format_args!("landingpad {{ ptr, i32 }} {clauses}")).name;
        let field = |ty, at| self.define(ty, format_args!("extractvalue {{ ptr, i32 }} {landed}, {at}"));
        if clauses.ends_with(wanted) {
            let selector = self.define(Type::I32, format_args!("call i32 @llvm.eh.typeid.for.p0(ptr {wanted})"));
            self.branch(self.compare("icmp eq", field(Type::I32, 1), selector), caught, onward);
        } else {
            self.jump(if catches_all { caught } else { onward });
        }
        if self.is_reached(onward) {
            self.enter(onward);
            self.scoped(|| self.store());
            self.observe(self.variable(1));
            self.publish_checksum();
            self.line(format_args!("resume {{ ptr, i32 }} {landed}"));
        }
        if self.is_reached(caught) {
            self.enter(caught);
            let object =
                self.define(Type::POINTER, format_args!("call ptr @__cxa_begin_catch({})", field(Type::POINTER, 0)));
            self.observe(self.define(Type::I32, format_args!("load i32, {object}, align 4")));
            self.line("call void @__cxa_end_catch()");
            self.scoped(|| self.store());
            self.jump(join);
        }
        self.enter(join);
    }
}
