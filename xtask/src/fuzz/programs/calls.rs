//! Signatures, and the ways to call a function.

use super::body::Body;
use super::memory::Pointer;
use super::typed::Shape;
use super::values::{Role, Type, Value, list};

/// Past this many instructions run, a function makes no more calls.
const MOST_COST: u32 = 6000;
pub const MOST_DEPTH: u32 = 3;

#[derive(Clone, Copy)]
pub enum Parameter {
    /// With its attributes.
    Plain(Type, &'static str),
    /// A pointer with this much room, which may alias anything, and whether attributes say what room it has.
    Shared(u32, bool),
    /// A pointer to a place that holds a pointer with this much room.
    Holder(u32),
    Typed(Shape),
    /// A pointer to an object of this size that nothing else refers to.
    Unique(u32),
    ByValue(u32),
    /// A pointer to memory of this size that the function fills in place of a result.
    Result(u32),
    /// A pointer to a function with the signature of the program's function of this number.
    Callback(usize),
    /// Neither 0 nor -1.
    Divisor(Type),
    /// How many more times the function calls itself.
    Depth,
}

impl Parameter {
    pub fn ty(self) -> Type {
        match self {
            Parameter::Plain(ty, _) | Parameter::Divisor(ty) => ty,
            Parameter::Depth => Type::I32,
            _ => Type::POINTER,
        }
    }

    pub fn spell(self, value: Value) -> String {
        let attributes = match self {
            Parameter::Plain(_, attributes) => attributes.to_owned(),
            Parameter::Shared(room, true) => format!("noundef nonnull align 8 dereferenceable({room}) "),
            Parameter::Result(room) => format!("noalias dead_on_unwind sret([{room} x i8]) align 8 "),
            Parameter::Unique(room) => format!("noalias dereferenceable({room}) "),
            Parameter::ByValue(room) => format!("byval([{room} x i8]) align 8 "),
            _ => String::new(),
        };
        format!("{} {attributes}{}", value.ty, value.name)
    }
}

#[derive(Clone, Default)]
pub struct Signature {
    /// The function, and any other that may be called in its place.
    pub names: Vec<String>,
    pub convention: &'static str,
    pub parameters: Vec<Parameter>,
    /// For a variadic function, how many of them it names.
    pub named: Option<usize>,
    /// Several are a structure.
    pub results: Vec<Type>,
    pub cost: u32,
}

impl Signature {
    pub fn result_type(&self) -> String {
        match self.results[..] {
            [] => "void".to_owned(),
            [only] => only.to_string(),
            _ => format!("{{ {} }}", list(&self.results)),
        }
    }

    /// Whether its callee is sure not to touch the caller's frame.
    pub fn takes_only_numbers(&self) -> bool {
        self.parameters.iter().all(|parameter| parameter.ty() != Type::POINTER)
    }

    /// The variables through which it may be called, once its names are known.
    pub fn variables(&self) -> String {
        let (name, [first, last]) = (&self.names[0], [&self.names[0], &self.names[self.names.len() - 1]]);
        format!(
            "{name}.table = internal constant [2 x ptr] [ptr {first}, ptr {last}], align 8\n\
             {name}.variable = internal global ptr null, align 8\n"
        )
    }
}

impl Body<'_> {
    /// A function with its number, unless calling it would take too long.
    pub fn affordable_callee(&self) -> Option<(usize, Signature)> {
        let given = self.random.among(self.scope.borrow().callbacks.iter().map(|callback| callback.1));
        let functions = self.program.functions.borrow();
        let number = given.filter(|_| self.random.chance(70)).or_else(|| self.random.among(0..functions.len()))?;
        let callee = functions[number].clone();
        (self.cost.get() + callee.cost * (self.scope.borrow().repeats + 1) < MOST_COST).then_some((number, callee))
    }

    pub fn call(&self) {
        let Some((number, callee)) = self.affordable_callee() else { return };
        let given = self.scope.borrow().callbacks.iter().find(|callback| callback.1 == number).map(|it| it.0);
        self.call_to(&callee, &given.map_or_else(|| self.target(&callee), |given| given.name.to_string()));
    }

    pub fn call_to(&self, callee: &Signature, target: &str) {
        let results = self.results_of(callee, target, self.tail_marker(callee), None);
        results.iter().filter(|_| self.random.chance(90)).for_each(|&result| self.observe(result));
        self.scope.borrow_mut().values.extend(results);
    }

    pub fn tail_marker(&self, callee: &Signature) -> &'static str {
        // With `tailcc` the marker demands a jump, which is refused if the callee has more arguments on the stack.
        let is_allowed = callee.takes_only_numbers() && callee.convention != "tailcc ";
        self.random.maybe(if is_allowed { 30 } else { 0 }, "tail ")
    }

    /// The name of a function with this signature, or of a pointer to one.
    pub fn target(&self, callee: &Signature) -> String {
        let (name, any) = (&callee.names[0], || self.random.among(&callee.names).expect("it has a name"));
        let pointer = |text: String| self.define(Type::POINTER, text).name.to_string();
        match self.random.below(24) {
            0 | 1 => pointer(format!("call ptr @conceal(ptr {})", any())),
            2 => pointer(format!("select {}, ptr {}, ptr {}", self.condition(), any(), any())),
            3 => {
                let index = self.with("and", self.operand(Type::I32, 0), 1);
                pointer(format!("load ptr, ptr {}", pointer(format!("getelementptr ptr, ptr {name}.table, {index}"))))
            }
            4 => {
                let store = || self.line(format_args!("store ptr {}, ptr {name}.variable", any()));
                store();
                self.when(self.condition(), store);
                pointer(format!("load ptr, ptr {name}.variable"))
            }
            _ => any().clone(),
        }
    }

    /// Makes a call, which is marked as `tail` says. A function that calls itself gives the `depth` that is left.
    pub fn results_of(&self, callee: &Signature, target: &str, tail: &str, depth: Option<Value>) -> Vec<Value> {
        let mut lent = Vec::new();
        let arguments = list(callee.parameters.iter().map(|&parameter| self.argument(parameter, depth, &mut lent)));
        let named = |count| format!(" ({}, ...)", list(callee.parameters[..count].iter().map(|it| it.ty())));
        let (result, named) = (callee.result_type(), callee.named.map_or(String::new(), named));
        let call = format!("{}{result}{named} {target}({arguments})", callee.convention);
        self.spend(callee.cost);
        let results = match callee.results[..] {
            [] => {
                self.call_or_invoke("", tail, call);
                Vec::new()
            }
            [ty] => {
                let result = self.fresh(ty);
                self.call_or_invoke(&format!("{} = ", result.name), tail, call);
                vec![result]
            }
            _ => self.fields(&callee.results, |name, _| self.call_or_invoke(&format!("{name} = "), tail, call)),
        };
        for pointer in lent {
            self.copy_bytes("memcpy", self.address(pointer.room, 8), pointer, Type::I64.splat(pointer.room));
        }
        results
    }

    /// Adds to `lent` any object that is made for the call.
    fn argument(&self, parameter: Parameter, depth: Option<Value>, lent: &mut Vec<Pointer>) -> String {
        parameter.spell(match parameter {
            Parameter::Plain(ty, _) => self.operand(ty, 0),
            Parameter::Depth => depth.unwrap_or_else(|| self.at_most(self.operand(Type::I32, 0), MOST_DEPTH)),
            Parameter::Divisor(ty) => self.constant(ty, Role::Divisor),
            Parameter::Shared(room, _) if self.random.chance(40) => {
                // Later arguments may point into it too.
                let local = self.new_local(room);
                self.scope.borrow_mut().pointers.push_mut(local).value
            }
            Parameter::Shared(room, _) | Parameter::ByValue(room) => self.address(room, 8).value,
            Parameter::Holder(room) => self.holder_of(self.address(room, 8).value),
            Parameter::Typed(shape) => self.typed_pointer(shape),
            Parameter::Unique(room) => lent.push_mut(self.new_local(room)).value,
            Parameter::Result(room) => {
                lent.push_mut(Pointer { value: self.alloca(format_args!("[{room} x i8]"), 8), room, align: 8 }).value
            }
            Parameter::Callback(number) => {
                let callee = self.program.functions.borrow()[number].clone();
                return format!("ptr {}", self.target(&callee));
            }
        })
    }
}
