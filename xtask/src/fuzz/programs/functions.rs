//! Whole functions: their parameters, their results and their headers.

use super::body::Body;
use super::calls::{MOST_DEPTH, Parameter, Signature};
use super::memory::Pointer;
use super::typed::{SHAPES, TYPED_BYTES};
use super::values::{Kind, Name, Type, Value, list};
use super::{ARRAY_BYTES, ARRAYS, CHECKSUM, Program};
use crate::Target;
use crate::fuzz::configuration::Machine;

/// Each machine has some from the start.
const CONVENTIONS: &[&str] =
    &["fastcc ", "fastcc ", "coldcc ", "tailcc ", "preserve_mostcc ", "preserve_nonecc ", "preserve_allcc "];
/// Sets of attributes, five of which are empty.
const ATTRIBUTES: &str = ";;;;;noinline;noinline;noinline;noinline;noinline;alwaysinline;inlinehint;\
    \"frame-pointer\"=\"all\";optsize;minsize optsize;cold;noinline optnone;sspstrong;noinline sspreq;\
    noinline \"probe-stack\"=\"inline-asm\";uwtable";
const PERSONALITY: &str = " personality ptr @__gxx_personality_v0";

impl Body<'_> {
    /// The definitions of a new function and of its kin.
    pub fn function(program: &Program) -> (String, Signature) {
        let body = Body::new(program, format!("@p{}.f{}", program.seed, program.functions.borrow().len()));
        let (random, is_small) = (body.random, body.random.chance(20));
        let mut signature = body.signature(is_small);
        let received = body.receive_all(&signature);
        body.prologue(if is_small { 1 } else { random.pick(&[2, 2, 3, 3, 4, 6, 20]) });
        body.use_in_loop(&signature.parameters, &received);
        let exit = body.new_block();
        body.scoped(|| {
            body.scope.borrow_mut().depth = 0;
            body.scope.borrow_mut().exits.extend(random.chance(30).then_some(exit));
            let count = if is_small { random.below(2) } else { random.pick(&[1, 2, 4, 6, 10]) };
            (0..count).take_while(|_| !body.is_full()).for_each(|_| body.statement());
        });
        body.jump(exit);
        body.enter(exit);
        let depth = received.last().filter(|_| matches!(signature.parameters.last(), Some(Parameter::Depth)));
        body.epilogue(&mut signature, depth.copied());
        signature.cost = body.cost.get() * if depth.is_some() { MOST_DEPTH + 1 } else { 1 };
        (body.definitions(&mut signature, &received) + &signature.variables(), signature)
    }

    /// All but the results.
    fn signature(&self, is_small: bool) -> Signature {
        let random = self.random;
        let mut parameters = Vec::from_iter(random.chance(15).then(|| Parameter::Result(self.local_size())));
        let counts: &[u32] = if is_small { &[1, 2] } else { &[1, 2, 3, 3, 4, 6, 12, 20] };
        parameters.extend((0..random.pick(counts)).map(|_| self.parameter()));
        let named = random.chance(12).then_some(parameters.len());
        parameters.extend((0..named.map_or(0, |_| random.pick(counts))).map(|_| self.unnamed_parameter()));
        parameters.extend(random.chance(15).then_some(Parameter::Depth));
        let known = match self.program.machine {
            Machine::X86_64 | Machine::X86_64V2 => 7,
            Machine::X86_64V3 | Machine::Aarch64 => 6,
            _ => 4,
        };
        let convention = if named.is_some() || random.chance(75) { "" } else { random.pick(&CONVENTIONS[..known]) };
        Signature { names: vec![self.name.clone()], convention, parameters, named, ..Signature::default() }
    }

    /// The finished function. It may also get an alias, or a twin with the same code or nearly so.
    fn definitions(&self, signature: &mut Signature, received: &[Value]) -> String {
        let (random, name) = (self.random, &self.name);
        let attributes = random.among(ATTRIBUTES.split(';')).unwrap_or_default();
        let attributes = if attributes.contains("ssp") && !self.program.is_hosted() { "" } else { attributes };
        let linkage = random.pick(&["internal ", "internal ", "dso_local ", "", "linkonce_odr "]);
        let named = signature.parameters.iter().zip(received).take(signature.named.unwrap_or(usize::MAX));
        let parameters = list(named.map(|(it, &value)| it.spell(value)).chain(signature.named.map(|_| "...".into())));
        let promises =
            random.maybe(25, if self.program.has_exceptions { " mustprogress" } else { " nounwind willreturn" });
        let group = random.maybe(if linkage.starts_with("linkonce") { 80 } else { 0 }, " comdat");
        let header = format!(
            "define {linkage}{}{} {name}({parameters}) {}{attributes}{promises}{}",
            signature.convention,
            signature.result_type(),
            random.maybe(40, "unnamed_addr "),
            self.common_attributes(group)
        );
        let definition = self.finish(&header);
        let mut text = String::new();
        if linkage == "internal " && !attributes.contains("noinline") && random.chance(10) {
            text += &format!("{} = internal alias i8, ptr {name}\n", signature.names.push_mut(format!("{name}.alias")));
        }
        if !group.is_empty() {
            text += &format!("${} = comdat any\n", &name[1..]);
        } else if random.chance(15) {
            // Another rotation of the checksum changes no bound.
            let twin = definition.replace(name, signature.names.push_mut(format!("{name}.twin")));
            let rotation = twin.lines().find(|line| line.contains("@llvm.fshl.i64(")).unwrap_or_default();
            text += &twin.replacen(rotation, &rotation.replace("i64 5)", random.pick(&["i64 5)", "i64 6)"])), 1);
        }
        text + &definition
    }

    /// The function that runs the others on changing memory, and prints the checksum.
    pub fn entry(program: &Program) -> String {
        let body = Body::new(program, format!("@p{}", program.seed));
        body.prologue(1);
        let [header, exit] = [(); 2].map(|()| body.new_block());
        let round = body.declare(Type::I32.splat(0));
        body.jump(header);
        body.open(header, |_| true);
        for signature in program.functions.borrow().iter() {
            body.handling(true, || body.call_to(signature, &body.target(signature)));
        }
        let array = |number| Pointer { value: program.global(number), room: ARRAY_BYTES, align: 8 };
        for number in 0..ARRAYS {
            body.hash(program.global(number), ARRAY_BYTES / 8);
            let later = Pointer { value: body.offset(program.global(number), 64), ..array(number) };
            body.copy_bytes("memmove", array(number), later, Type::I32.splat(ARRAY_BYTES - 64));
        }
        let next = body.with("add", body.variable(round), 1);
        body.assign(round, next);
        body.branch(body.compare("icmp ult", next, Type::I32.splat(4)), header, exit);
        body.enter(exit);
        body.hash(program.global(CHECKSUM), 1);
        body.hash(program.typed_variable(), TYPED_BYTES / 8);
        program
            .scalar_globals()
            .for_each(|(global, ty)| body.observe(body.define(ty, format_args!("load {ty}, {global}, align 16"))));
        body.line(format_args!("call void @report(i32 {}, {})", program.seed as i32, body.variable(0)));
        body.line("ret void");
        body.finish(&format!("define internal void {}() noinline{}", body.name, body.common_attributes("")))
    }

    /// `group` is what goes between the attributes and the personality.
    fn common_attributes(&self, group: &str) -> String {
        let has_atomic_instructions = self.program.machine == Machine::Aarch64 && self.program.seed.is_multiple_of(2);
        let features = if has_atomic_instructions { r#" "target-features"="+lse""# } else { "" };
        format!("{features}{group}{}", if self.program.has_exceptions { PERSONALITY } else { "" })
    }

    fn parameter(&self) -> Parameter {
        let earlier = self.random.among(0..self.program.functions.borrow().len());
        match (self.random.below(20), self.any_type()) {
            (0..3, _) => Parameter::Shared(self.local_size(), self.random.chance(40)),
            (3, _) => Parameter::Unique(self.local_size()),
            (4, _) => Parameter::ByValue(self.local_size()),
            (5, _) => Parameter::Holder(self.local_size()),
            (6, _) => Parameter::Typed(self.random.pick(&SHAPES)),
            (7 | 8, _) if let Some(number) = earlier => Parameter::Callback(number),
            (9, _) if self.random.chance(50) => Parameter::Divisor(self.random.pick(&[Type::I32, Type::I64])),
            (_, ty) if ty.kind == Kind::Int && ty.lanes == 0 && ty.bits <= 32 => {
                Parameter::Plain(ty, self.random.pick(&["", "signext ", "zeroext "]))
            }
            (_, ty) => Parameter::Plain(ty, self.random.maybe(30, "noundef ")),
        }
    }

    /// One of those that C passes to a variadic function.
    fn unnamed_parameter(&self) -> Parameter {
        let has_vectors = matches!(self.program.machine.linux(), Some(Target::X86_64 | Target::Aarch64));
        let ty = match self.random.below(10) {
            0 => return Parameter::Shared(self.local_size(), false),
            1 if has_vectors && !self.program.lengths.is_empty() => Type::I32.with_lanes(4),
            1..5 => Type::float(64),
            _ => self.random.pick(&[Type::I32, Type::I64]),
        };
        Parameter::Plain(ty, "")
    }

    /// Brings the parameters into scope, and gives them.
    fn receive_all(&self, signature: &Signature) -> Vec<Value> {
        let (named, unnamed) = signature.parameters.split_at(signature.named.unwrap_or(signature.parameters.len()));
        let mut values: Vec<_> = named.iter().map(|parameter| self.fresh(parameter.ty())).collect();
        if signature.named.is_some() {
            let mut list = self.alloca("[32 x i8]", 8);
            self.line(format_args!("call void @llvm.va_start.p0({list})"));
            for ty in unnamed.iter().map(|parameter| parameter.ty()) {
                if self.random.chance(10) {
                    let original = std::mem::replace(&mut list, self.alloca("[32 x i8]", 8));
                    self.line(format_args!("call void @llvm.va_copy.p0({list}, {original})"));
                    self.line(format_args!("call void @llvm.va_end.p0({original})"));
                }
                let value = match ty == Type::I64 && self.random.chance(30) {
                    true => self.define(ty, format_args!("call i64 @next_word({list})")),
                    false => self.define(ty, format_args!("va_arg {list}, {ty}")),
                };
                if ty != Type::POINTER {
                    self.observe(value);
                }
                values.push(value);
            }
            self.line(format_args!("call void @llvm.va_end.p0({list})"));
        }
        let has_records = self.random.chance(40);
        signature.parameters.iter().zip(&values).for_each(|(&it, &value)| self.receive(it, value, has_records));
        values
    }

    fn receive(&self, parameter: Parameter, value: Value, is_record: bool) {
        let pointer = |value, room| Pointer { value, room, align: 8 };
        let pointer = match parameter {
            Parameter::Plain(..) | Parameter::Divisor(_) => return self.scope.borrow_mut().values.push(value),
            Parameter::Typed(shape) => return self.scope.borrow_mut().typed.push((value, shape)),
            Parameter::Callback(number) => return self.scope.borrow_mut().callbacks.push((value, number)),
            Parameter::Depth => return,
            Parameter::Shared(room, _) | Parameter::Unique(room) | Parameter::ByValue(room) => pointer(value, room),
            Parameter::Holder(room) => pointer(self.held(value, room), room),
            Parameter::Result(room) => self.initialize(pointer(value, room)),
        };
        let is_own = matches!(parameter, Parameter::ByValue(_) | Parameter::Result(_));
        let mut scope = self.scope.borrow_mut();
        if is_record {
            scope.records.push((pointer, is_own || self.random.chance(20)))
        } else {
            scope.pointers.push(pointer)
        }
    }

    /// A function whose loop calls or divides by a parameter may be copied for each constant that it is given.
    fn use_in_loop(&self, parameters: &[Parameter], received: &[Value]) {
        let is_costly = |it: &(&Parameter, _)| matches!(it.0, Parameter::Callback(_) | Parameter::Divisor(_));
        let Some((parameter, &value)) = self.random.among(parameters.iter().zip(received).filter(is_costly)) else {
            return;
        };
        self.counted_loop(false, || match parameter {
            Parameter::Callback(_) => self.call(),
            _ => self.observe(self.binary(self.random.word_of("udiv sdiv urem srem"), self.value(value.ty, 1), value)),
        });
    }

    fn prologue(&self, variables: u32) {
        for _ in 0..variables {
            self.declare(self.operand(self.any_type(), 0));
        }
        self.free_variables.set(variables);
        for _ in 0..self.random.below(3) {
            let local = self.new_local(self.local_size());
            self.scope.borrow_mut().pointers.push(local);
        }
    }

    /// Chooses the function's results, and returns them: its variables, or those of a last call.
    fn epilogue(&self, signature: &mut Signature, depth: Option<Value>) {
        let has_results = !matches!(signature.parameters[0], Parameter::Result(_));
        let last_callee = self.affordable_callee().filter(|_| has_results && depth.is_none() && self.random.chance(25));
        let variables = self.variables.borrow()[1..].to_vec();
        let may_return = has_results && last_callee.is_none();
        let (returned, observed) =
            variables.split_at(if may_return { self.random.pick(&[0, 0, 1, 1, 2, 4]).min(variables.len()) } else { 0 });
        observed.iter().for_each(|&variable| self.observe(variable));
        let mut results = returned.to_vec();
        if may_return && depth.is_none() && self.random.chance(50) {
            results.push(self.variable(0));
        } else {
            self.publish_checksum();
        }
        if let Some((_, callee)) = last_callee {
            if signature.named.is_none() && self.random.chance(50) {
                signature.convention = callee.convention;
            }
            results = self.results_of(&callee, &self.target(&callee), self.tail_marker(&callee), None);
        }
        signature.results = results.iter().map(|result| result.ty).collect();
        if let Some(depth) = depth {
            let (again, done) = (self.new_block(), self.new_block());
            self.branch(self.compare("icmp eq", depth, depth.ty.splat(0)), done, again);
            self.enter(again);
            self.recurse(signature, self.with("sub", depth, 1), &results);
            self.enter(done);
        }
        self.leave(signature, &results);
    }

    /// Returns what a call of this function gives, which may be combined with its `own` result.
    fn recurse(&self, signature: &Signature, depth: Value, own: &[Value]) {
        let can_jump = signature.takes_only_numbers()
            && signature.named.is_none()
            && own.len() < 2
            && !signature.convention.starts_with("preserve");
        let tail = self.random.maybe(if can_jump { 50 } else { 0 }, "musttail ");
        let mut deeper = self.results_of(signature, &self.name, tail, Some(depth));
        if let ([inner], &[own]) = (&mut deeper[..], own)
            && own.ty.kind == Kind::Int
            && tail.is_empty()
            && self.random.chance(60)
        {
            *inner = self.binary(self.random.word_of("add sub mul xor"), *inner, own);
        }
        self.leave(signature, &deeper);
    }

    fn leave(&self, signature: &Signature, results: &[Value]) {
        let whole = signature.result_type();
        let insert = |so_far, (at, result)| {
            self.define(Type::POINTER, format_args!("insertvalue {whole} {so_far}, {result}, {at}")).name
        };
        match results {
            [] => self.line("ret void"),
            [only] => self.line(format_args!("ret {only}")),
            _ => self.line(format_args!("ret {whole} {}", results.iter().enumerate().fold(Name::Poison, insert))),
        }
    }

    pub fn publish_checksum(&self) {
        let global = self.program.global(CHECKSUM);
        let old = self.define(Type::I64, format_args!("load i64, {global}, align 8"));
        self.line(format_args!("store {}, {global}, align 8", self.mix(old, self.variable(0))));
    }
}
