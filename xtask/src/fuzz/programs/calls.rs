//! Functions and calls.

use super::body::Body;
use super::memory::Pointer;
use super::values::{Kind, Name, Type, Value, list};
use super::{ARRAY_BYTES, ARRAYS, CHECKSUM, Program};

use crate::fuzz::configuration::Machine;

/// Past this many instructions run, a function makes no more calls.
const MOST_COST: u32 = 6000;
const MOST_DEPTH: u32 = 3;
/// Each machine has some from the start.
const CONVENTIONS: &[&str] =
    &["fastcc ", "fastcc ", "coldcc ", "tailcc ", "preserve_mostcc ", "preserve_nonecc ", "preserve_allcc "];
const ATTRIBUTES: &[&str] =
    &["", "", "", "noinline", "noinline", "noinline", "alwaysinline", r#""frame-pointer"="all""#, "optsize", "cold"];
const PERSONALITY: &str = " personality ptr @__gxx_personality_v0";

#[derive(Clone, Copy)]
enum Parameter {
    /// With the attribute that extends it, if any.
    Plain(Type, &'static str),
    /// A pointer with this much room, which may alias anything.
    Shared(u32),
    /// A pointer to an object of this size that nothing else refers to.
    Unique(u32),
    ByValue(u32),
    /// A pointer to memory of this size that the function fills in place of a result.
    Result(u32),
    /// How many more times the function calls itself.
    Depth,
}

impl Parameter {
    fn spell(self, value: Value) -> String {
        match self {
            Parameter::Plain(ty, extension) => format!("{ty} {extension}{}", value.name),
            Parameter::Shared(_) | Parameter::Depth => value.to_string(),
            Parameter::Result(room) => format!("ptr noalias sret([{room} x i8]) align 8 {}", value.name),
            Parameter::Unique(room) => format!("ptr noalias dereferenceable({room}) {}", value.name),
            Parameter::ByValue(room) => format!("ptr byval([{room} x i8]) align 8 {}", value.name),
        }
    }
}

#[derive(Clone)]
pub struct Signature {
    name: String,
    convention: &'static str,
    parameters: Vec<Parameter>,
    /// Several are a structure.
    results: Vec<Type>,
    cost: u32,
}

impl Signature {
    fn result_type(&self) -> String {
        match self.results[..] {
            [] => "void".to_owned(),
            [only] => only.to_string(),
            _ => format!("{{ {} }}", list(&self.results)),
        }
    }
}

impl Body<'_> {
    pub fn function(program: &Program) -> (String, Signature) {
        let body = Body::new(program, format!("@p{}.f{}", program.seed, program.functions.borrow().len()));
        let random = body.random;
        let (has_result_slot, is_recursive) = (random.chance(15), random.chance(15));
        let mut parameters = Vec::from_iter(has_result_slot.then(|| Parameter::Result(body.local_size())));
        parameters.extend((0..random.pick(&[1, 2, 3, 3, 4, 6, 12, 20])).map(|_| body.parameter()));
        parameters.extend(is_recursive.then_some(Parameter::Depth));
        let received: Vec<_> = parameters.iter().map(|&parameter| body.receive(parameter)).collect();
        body.prologue(random.pick(&[2, 2, 3, 3, 4, 6, 20]));
        let exit = body.new_block();
        body.scoped(|| {
            body.scope.borrow_mut().depth = 0;
            body.scope.borrow_mut().exits.extend(random.chance(30).then_some(exit));
            (0..random.pick(&[1, 2, 4, 6, 10])).take_while(|_| !body.is_full()).for_each(|_| body.statement());
        });
        body.jump(exit);
        body.enter(exit);

        let known = match program.machine {
            Machine::X86_64 | Machine::X86_64V2 => 7,
            Machine::X86_64V3 | Machine::Aarch64 => 6,
            _ => 4,
        };
        let convention = if random.chance(75) { "" } else { random.pick(&CONVENTIONS[..known]) };
        let mut signature = Signature { name: body.name.clone(), convention, parameters, results: Vec::new(), cost: 0 };
        body.epilogue(&mut signature, &received);
        signature.cost = body.cost.get() * if is_recursive { MOST_DEPTH + 1 } else { 1 };
        let linkage = random.pick(&["internal ", "internal ", "dso_local ", "", "linkonce_odr "]);
        let spelled = list(signature.parameters.iter().zip(received).map(|(parameter, value)| parameter.spell(value)));
        let convention = signature.convention;
        let (result, name, attributes) = (signature.result_type(), &body.name, random.pick(ATTRIBUTES));
        let header =
            format!("define {linkage}{convention}{result} {name}({spelled}) {attributes}{}", body.common_attributes());
        (body.finish(&header), signature)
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
            body.handling(true, || body.call_to(signature));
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
        program
            .typed_globals()
            .for_each(|(global, ty)| body.observe(body.define(ty, format_args!("load {ty}, {global}, align 16"))));
        body.line(format_args!("call void @report(i32 {}, {})", program.seed as i32, body.variable(0)));
        body.line("ret void");
        body.finish(&format!("define internal void {}() noinline{}", body.name, body.common_attributes()))
    }

    fn common_attributes(&self) -> String {
        let has_atomic_instructions = self.program.machine == Machine::Aarch64 && self.program.seed.is_multiple_of(2);
        let features = if has_atomic_instructions { r#" "target-features"="+lse""# } else { "" };
        format!("{features}{}", if self.program.has_exceptions { PERSONALITY } else { "" })
    }

    fn parameter(&self) -> Parameter {
        match (self.random.below(16), self.any_type()) {
            (0..3, _) => Parameter::Shared(self.local_size()),
            (3, _) => Parameter::Unique(self.local_size()),
            (4, _) => Parameter::ByValue(self.local_size()),
            (_, ty) if ty.kind == Kind::Int && ty.lanes == 0 && ty.bits <= 32 => {
                Parameter::Plain(ty, self.random.pick(&["", "signext ", "zeroext "]))
            }
            (_, ty) => Parameter::Plain(ty, self.random.maybe(30, "noundef ")),
        }
    }

    fn receive(&self, parameter: Parameter) -> Value {
        match parameter {
            Parameter::Plain(ty, _) => *self.scope.borrow_mut().values.push_mut(self.fresh(ty)),
            Parameter::Depth => self.fresh(Type::I32),
            Parameter::Shared(room) | Parameter::Unique(room) | Parameter::ByValue(room) | Parameter::Result(room) => {
                let pointer = Pointer { value: self.fresh(Type::POINTER), room, align: 8 };
                if let Parameter::Result(_) = parameter {
                    self.initialize(pointer);
                }
                self.scope.borrow_mut().pointers.push_mut(pointer).value
            }
        }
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
    fn epilogue(&self, signature: &mut Signature, received: &[Value]) {
        let has_results = !matches!(signature.parameters[0], Parameter::Result(_));
        let depth = received.last().filter(|_| matches!(signature.parameters.last(), Some(Parameter::Depth)));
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
        if let Some(callee) = last_callee {
            signature.convention = self.random.pick(&[signature.convention, callee.convention]);
            results = self.results_of(&callee, None);
        }
        signature.results = results.iter().map(|result| result.ty).collect();
        if let Some(&depth) = depth {
            let (again, done) = (self.new_block(), self.new_block());
            self.branch(self.compare("icmp eq", depth, depth.ty.splat(0)), done, again);
            self.enter(again);
            let mut deeper = self.results_of(signature, Some(self.with("sub", depth, 1)));
            if let ([inner], &[own]) = (&mut deeper[..], &results[..])
                && own.ty.kind == Kind::Int
                && self.random.chance(60)
            {
                *inner = self.binary(self.random.word_of("add sub mul xor"), *inner, own);
            }
            self.leave(signature, &deeper);
            self.enter(done);
        }
        self.leave(signature, &results);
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

    fn affordable_callee(&self) -> Option<Signature> {
        let callee = self.random.among(self.program.functions.borrow().iter().cloned())?;
        (self.cost.get() + callee.cost * (self.scope.borrow().repeats + 1) < MOST_COST).then_some(callee)
    }

    pub fn call(&self) {
        self.affordable_callee().iter().for_each(|callee| self.call_to(callee));
    }

    fn call_to(&self, callee: &Signature) {
        let results = self.results_of(callee, None);
        results.iter().filter(|_| self.random.chance(90)).for_each(|&result| self.observe(result));
        self.scope.borrow_mut().values.extend(results);
    }

    /// Makes a call. A function that calls itself gives the `depth` that is left.
    fn results_of(&self, callee: &Signature, depth: Option<Value>) -> Vec<Value> {
        let mut lent = Vec::new();
        let arguments = list(callee.parameters.iter().map(|&parameter| {
            parameter.spell(match parameter {
                Parameter::Plain(ty, _) => self.operand(ty, 0),
                Parameter::Depth => depth.unwrap_or_else(|| self.at_most(self.operand(Type::I32, 0), MOST_DEPTH)),
                Parameter::Shared(room) | Parameter::ByValue(room) => self.address(room, 8).value,
                Parameter::Unique(room) => lent.push_mut(self.new_local(room)).value,
                Parameter::Result(room) => {
                    lent.push_mut(Pointer { value: self.alloca(format_args!("[{room} x i8]"), 8), room, align: 8 })
                        .value
                }
            })
        }));
        let target = match self.random.chance(12) {
            true => self.define(Type::POINTER, format_args!("call ptr @conceal(ptr {})", callee.name)).name.to_string(),
            false => callee.name.clone(),
        };
        self.spend(callee.cost);
        let call = format!("{}{} {target}({arguments})", callee.convention, callee.result_type());
        let results = match callee.results[..] {
            [] => {
                self.call_or_invoke("", call);
                Vec::new()
            }
            [ty] => {
                let result = self.fresh(ty);
                self.call_or_invoke(&format!("{} = ", result.name), call);
                vec![result]
            }
            _ => self.fields(&callee.results, |name, _| self.call_or_invoke(&format!("{name} = "), call)),
        };
        for pointer in lent {
            self.copy_bytes("memcpy", self.address(pointer.room, 8), pointer, Type::I64.splat(pointer.room));
        }
        results
    }
}
