//! Turns one top-level form into one module.
//!
//! Every value has the type `Ref`, and nothing here mentions roots, safepoints or barriers. Every function takes its
//! closure first.

use std::collections::HashMap;

use planish::build::Type::{I8, I64, Ptr, Ref};
use planish::build::{Body, IntCond, Linkage, Module, Signature, Symbol, Value, Variable};

use crate::reader::Form::{self, List, Name, Number};
use crate::{Result, heap, runtime};

/// What the module of a form that is no definition exports.
pub const EXPRESSION: &str = "top-level expression";
const MAX_PARAMS: usize = 100;

/// The symbol of each function that has been defined, and how many parameters it has.
pub type Functions = HashMap<String, (String, usize)>;

pub fn compile(form: &Form, functions: &mut Functions) -> Result<Module> {
    let module = Module::new("lisp");
    runtime::define_allocation(&module)?;
    if heap::NEEDS_BARRIER {
        runtime::define_store_barrier(&module)?;
    }
    let (name, params, body) = match form {
        List(items)
            if let [Name(head), rest @ ..] = &items[..]
                && head == "define" =>
        {
            let [List(head), body @ ..] = rest else { return Err("`define` needs `(NAME PARAMETERS)`".into()) };
            let [Name(name), params @ ..] = &head[..] else { return Err("a function needs a name".into()) };
            // The symbol must not hide one of the runtime's or the C library's.
            let symbol = format!("lisp {name}/{}", params.len());
            functions.insert(name.clone(), (symbol.clone(), params.len()));
            (symbol, params, body)
        }
        _ => (EXPRESSION.to_owned(), &[][..], std::slice::from_ref(form)),
    };
    let symbol = module.function(&name, Linkage::Export, &signature(params.len()));
    let unit = Unit { module: &module, functions, own: (&name, symbol), names: Default::default() };
    unit.function(symbol, params, &[], body)?;
    Ok(module)
}

fn signature(params: usize) -> Signature {
    Signature::new(&vec![Ref; 1 + params], &[Ref])
}

fn mentions(forms: &[Form], name: &str) -> bool {
    forms.iter().any(|form| matches!(form, Name(it) if it == name) || matches!(form, List(it) if mentions(it, name)))
}

struct Unit<'a> {
    module: &'a Module,
    functions: &'a Functions,
    own: (&'a str, Symbol),
    names: std::cell::Cell<u32>,
}

impl<'a> Unit<'a> {
    fn unique(&self, stem: &str) -> String {
        format!("{stem} {}", self.names.replace(self.names.get() + 1))
    }

    fn function(&self, symbol: Symbol, params: &'a [Form], captured: &[&'a str], body: &'a [Form]) -> Result<()> {
        if params.len() > MAX_PARAMS {
            return Err(format!("a function has more than {MAX_PARAMS} parameters").into());
        }
        let mut this =
            Function { unit: self, f: self.module.define(symbol), scope: Vec::new(), captured: captured.len() };
        let closure = this.f.param(0);
        for (position, name) in captured.iter().enumerate() {
            let value = this.field(closure, 1 + position);
            this.bind(name, value);
        }
        for (position, param) in params.iter().enumerate() {
            let Name(name) = param else { return Err("a parameter must be a name".into()) };
            let value = this.f.param(1 + position);
            this.bind(name, value);
        }
        let result = this.sequence(body)?;
        this.f.ret(&[result]);
        Ok(this.f.finish()?)
    }
}

struct Function<'a, 'u> {
    unit: &'u Unit<'a>,
    f: Body<'a>,
    scope: Vec<(&'a str, Variable)>,
    /// How many variables at the start of the scope are copies from the closure.
    captured: usize,
}

/// The forms of the language.
impl<'a> Function<'a, '_> {
    fn sequence(&mut self, forms: &'a [Form]) -> Result<Value> {
        let nil = self.f.zero(Ref);
        forms.iter().try_fold(nil, |_, form| self.expression(form))
    }

    fn expression(&mut self, form: &'a Form) -> Result<Value> {
        let (head, rest) = match form {
            &Number(number) => {
                let number = self.f.int(I64, number);
                return Ok(self.integer(number));
            }
            Name(name) if let Some(position) = self.find(name) => return Ok(self.f.get(self.scope[position].1)),
            Name(name) if name == "nil" => return Ok(self.f.zero(Ref)),
            Name(name) => return self.defined(name).map(|(code, params)| self.closure(code, params, &[])),
            List(items) => items.split_first().ok_or("`()` is no expression")?,
        };
        let keyword = if let Name(name) = head
            && self.find(name).is_none()
        {
            name.as_str()
        } else {
            ""
        };
        match (keyword, rest) {
            ("if", [condition, yes, no]) => self.conditional(condition, yes, no),
            ("while", [condition, body @ ..]) => self.repeat(condition, body),
            ("let", [List(bindings), body @ ..]) => self.with(bindings, body),
            ("lambda", [List(params), body @ ..]) => self.lambda(params, body),
            ("set!", [Name(name), value]) => {
                let position = self.find(name).filter(|&position| position >= self.captured);
                let position = position.ok_or_else(|| format!("`{name}` is not this function's own variable"))?;
                let value = self.expression(value)?;
                self.f.set(self.scope[position].1, value);
                Ok(value)
            }
            _ => {
                let callee = if keyword.is_empty() { Some(self.expression(head)?) } else { None };
                let arguments = rest.iter().map(|form| self.expression(form)).collect::<Result<Vec<_>>>()?;
                match callee {
                    Some(closure) => self.call_closure(closure, &arguments),
                    None => self.call_named(keyword, &arguments),
                }
            }
        }
    }

    fn conditional(&mut self, condition: &'a Form, yes: &'a Form, no: &'a Form) -> Result<Value> {
        let (on_yes, on_no, join, holds) = (self.f.block(), self.f.block(), self.f.block(), self.holds(condition)?);
        let nil = self.f.zero(Ref);
        let result = self.f.variable(nil);
        self.f.branch(holds, on_yes, on_no);
        for (block, form) in [(on_yes, yes), (on_no, no)] {
            self.f.switch_to(block);
            let value = self.expression(form)?;
            self.f.set(result, value);
            self.f.jump(join);
        }
        self.f.switch_to(join);
        Ok(self.f.get(result))
    }

    fn repeat(&mut self, condition: &'a Form, body: &'a [Form]) -> Result<Value> {
        let (test, step, done) = (self.f.block(), self.f.block(), self.f.block());
        self.f.jump(test);
        self.f.switch_to(test);
        let holds = self.holds(condition)?;
        self.f.branch(holds, step, done);
        self.f.switch_to(step);
        self.sequence(body)?;
        self.f.jump(test);
        self.f.switch_to(done);
        Ok(self.f.zero(Ref))
    }

    fn with(&mut self, bindings: &'a [Form], body: &'a [Form]) -> Result<Value> {
        let outer = self.scope.len();
        for binding in bindings {
            let parts = if let List(parts) = binding { &parts[..] } else { &[] };
            let [Name(name), value] = parts else { return Err("`let` needs `(NAME VALUE)`".into()) };
            let value = self.expression(value)?;
            self.bind(name, value);
        }
        let result = self.sequence(body);
        self.scope.truncate(outer);
        result
    }

    /// Builds another function in the middle of this one.
    fn lambda(&mut self, params: &'a [Form], body: &'a [Form]) -> Result<Value> {
        let (names, variables): (Vec<_>, Vec<_>) = self.scope.iter().copied().filter(|it| mentions(body, it.0)).unzip();
        let code = self.unit.module.function(&self.unit.unique("lambda"), Linkage::Local, &signature(params.len()));
        self.unit.function(code, params, &names, body)?;
        let captured: Vec<_> = variables.into_iter().map(|variable| self.f.get(variable)).collect();
        Ok(self.closure(code, params.len(), &captured))
    }

    fn call_closure(&mut self, closure: Value, arguments: &[Value]) -> Result<Value> {
        let kind = u8::try_from(1 + arguments.len()).map_err(|_| "a call has too many arguments")?;
        self.expect_object(closure, kind, &format!("expected a function of {} arguments", arguments.len()));
        let code = self.field(closure, 0);
        let code = self.untag(code);
        let code = self.f.inttoptr(code, Ptr);
        Ok(self.f.call_indirect(&signature(arguments.len()), code, &[&[closure], arguments].concat()))
    }

    fn call_named(&mut self, name: &str, arguments: &[Value]) -> Result<Value> {
        Ok(match (name, arguments) {
            ("+" | "-" | "*", &[a, b]) => {
                let (a, b) = (self.number(a), self.number(b));
                let result = match name {
                    "+" => self.f.add(a, b),
                    "-" => self.f.sub(a, b),
                    _ => self.f.mul(a, b),
                };
                self.integer(result)
            }
            ("<" | "=", &[a, b]) => {
                let (a, b, one, nil) = (self.number(a), self.number(b), self.f.int(I64, 1), self.f.zero(Ref));
                let holds = self.f.compare(if name == "<" { IntCond::Slt } else { IntCond::Eq }, a, b);
                let yes = self.integer(one);
                self.f.select(holds, yes, nil)
            }
            ("cons", [_, _]) => self.object(runtime::PAIR, arguments),
            ("car" | "cdr", &[pair]) => {
                self.expect_object(pair, runtime::PAIR, "expected a pair");
                self.field(pair, usize::from(name == "cdr"))
            }
            ("set-car!", &[pair, value]) => {
                self.expect_object(pair, runtime::PAIR, "expected a pair");
                let field = self.f.offset(pair, 8);
                self.f.store(field, value);
                value
            }
            ("print", &[value]) => {
                self.f.call(
                    self.unit.module.function("lisp.print", Linkage::Import, &runtime::print_signature()),
                    &[value],
                );
                value
            }
            _ => match (self.defined(name)?, self.f.zero(Ref)) {
                ((code, params), nil) if params == arguments.len() => self.f.call(code, &[&[nil], arguments].concat()),
                ((_, params), _) => return Err(format!("`{name}` takes {params} arguments").into()),
            },
        })
    }

    fn bind(&mut self, name: &'a str, value: Value) {
        self.scope.push((name, self.f.variable(value)));
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.scope.iter().rposition(|variable| variable.0 == name)
    }

    /// A top-level function and the number of its parameters. The JIT links us to one of an earlier form.
    fn defined(&self, name: &str) -> Result<(Symbol, usize)> {
        let (symbol, params) =
            self.unit.functions.get(name).ok_or_else(|| format!("`{name}` is unknown, or misused"))?;
        let import = || self.unit.module.function(symbol, Linkage::Import, &signature(*params));
        Ok((if symbol == self.unit.own.0 { self.unit.own.1 } else { import() }, *params))
    }
}

/// Values and their checks.
impl<'a> Function<'a, '_> {
    fn holds(&mut self, condition: &'a Form) -> Result<Value> {
        let (value, nil) = (self.expression(condition)?, self.f.zero(Ref));
        Ok(self.f.compare(IntCond::Ne, value, nil))
    }

    fn integer(&mut self, number: Value) -> Value {
        let one = self.f.int(I64, 1);
        let doubled = self.f.shl(number, one);
        let tagged = self.f.or(doubled, one);
        self.f.inttoptr(tagged, Ref)
    }

    fn untag(&mut self, value: Value) -> Value {
        let (bits, one) = (self.f.ptrtoint(value, I64), self.f.int(I64, 1));
        self.f.ashr(bits, one)
    }

    fn has_tag(&mut self, value: Value, tag: i64) -> Value {
        let (bits, one, tag) = (self.f.ptrtoint(value, I64), self.f.int(I64, 1), self.f.int(I64, tag));
        let low = self.f.and(bits, one);
        self.f.compare(IntCond::Eq, low, tag)
    }

    fn number(&mut self, value: Value) -> Value {
        let is_integer = self.has_tag(value, 1);
        self.expect(is_integer, "expected an integer");
        self.untag(value)
    }

    fn object(&mut self, kind: u8, values: &[Value]) -> Value {
        let allocate = self.unit.module.function("gc.alloc", Linkage::Local, &runtime::allocation_signature());
        let bytes = self.f.int(I64, 8 + 8 * values.len() as i64);
        let header = self.f.int(I64, runtime::header(kind, values.len()) as i64);
        // The collector may run here, and move each of `values`.
        let object = self.f.call(allocate, &[bytes, header]);
        for (position, &value) in (1..).zip(values) {
            let field = self.f.offset(object, 8 * position);
            self.f.store(field, value);
        }
        object
    }

    fn closure(&mut self, code: Symbol, params: usize, captured: &[Value]) -> Value {
        let address = self.f.address(code);
        let address = self.f.ptrtoint(address, I64);
        let code = self.integer(address);
        self.object(1 + params as u8, &[&[code], captured].concat())
    }

    fn field(&mut self, object: Value, position: usize) -> Value {
        let field = self.f.offset(object, 8 + 8 * position as i64);
        self.f.load(Ref, field)
    }

    fn expect_object(&mut self, value: Value, kind: u8, complaint: &str) {
        let (nil, is_address) = (self.f.zero(Ref), self.has_tag(value, 0));
        let is_something = self.f.compare(IntCond::Ne, value, nil);
        let is_object = self.f.and(is_something, is_address);
        self.expect(is_object, complaint);
        let (header, wanted) = (self.f.load(I64, value), self.f.int(I8, kind.into()));
        let kind = self.f.trunc(header, I8);
        let is_wanted = self.f.compare(IntCond::Eq, kind, wanted);
        self.expect(is_wanted, complaint);
    }

    fn expect(&mut self, condition: Value, complaint: &str) {
        let (module, good, bad) = (self.unit.module, self.f.block(), self.f.block());
        self.f.branch_likely(condition, good, bad);
        self.f.switch_to(bad);
        let text = module.constant(&self.unit.unique("text"), Linkage::Local, format!("{complaint}\0").as_bytes(), 1);
        let text = self.f.address(text);
        self.f.call(module.function("lisp.fail", Linkage::Import, &runtime::fail_signature()), &[text]);
        self.f.unreachable();
        self.f.switch_to(good);
    }
}
