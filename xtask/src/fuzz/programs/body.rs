//! A function under construction: its blocks, what is in scope, and single instructions.
//!
//! Its variables are SSA values that statements replace. Each edge records them, and each block that is entered
//! with different ones gets phis. The first variable is the checksum.

use std::cell::{Cell, RefCell};
use std::fmt::{Display, Write};

use planish_random::Random;

use super::Program;
use super::memory::Pointer;
use super::typed::Shape;
use super::values::{Name, Type, Value, list};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(usize);

impl Display for Label {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "label %b{}", self.0)
    }
}

#[derive(Default)]
struct Block {
    /// Where each edge comes from, and the variables along it.
    arrivals: Vec<(Label, Vec<Value>)>,
    /// The number of a variable, and its phi.
    phis: Vec<(usize, Value)>,
    text: String,
}

/// What the current statement may use.
#[derive(Clone, Default)]
pub struct Scope {
    pub values: Vec<Value>,
    /// The operands of earlier comparisons.
    pub compared: Vec<(Value, Value)>,
    pub pointers: Vec<Pointer>,
    /// Parameters that are only accessed at constant offsets, so that their fields may be passed in registers, and
    /// whether each may be written.
    pub records: Vec<(Pointer, bool)>,
    /// Pointers to typed objects.
    pub typed: Vec<(Value, Shape)>,
    /// Pointers to functions, each with the number of a function whose signature it has.
    pub callbacks: Vec<(Value, usize)>,
    /// Slots that are only accessed as this type.
    pub slots: Vec<(Value, Type)>,
    /// Loop counters, with the greatest value of each. They are never negative.
    pub counters: Vec<(Value, u32)>,
    /// Where a statement may jump ahead to.
    pub exits: Vec<Label>,
    pub landing_pad: Option<Label>,
    /// How many loops and branches it is inside.
    pub depth: u32,
    /// The most times that it runs in one call, less one.
    pub repeats: u32,
    /// Whether it is in a loop that is kept simple enough to vectorize.
    pub is_kernel: bool,
}

pub struct Body<'a> {
    pub name: String,
    pub program: &'a Program,
    pub random: &'a Random,
    pub scope: RefCell<Scope>,
    pub variables: RefCell<Vec<Value>>,
    /// How many variables after the checksum any statement may change. Those of loops follow.
    pub free_variables: Cell<u32>,
    /// A bound on the instructions that one call runs.
    pub cost: Cell<u32>,
    blocks: RefCell<Vec<Block>>,
    order: RefCell<Vec<Label>>,
    allocas: RefCell<String>,
    names: Cell<usize>,
}

impl<'a> Body<'a> {
    pub fn new(program: &'a Program, name: String) -> Body<'a> {
        Body {
            name,
            free_variables: Cell::new(0),
            program,
            random: &program.random,
            scope: RefCell::new(Scope { slots: program.scalar_globals().collect(), ..Scope::default() }),
            variables: RefCell::new(vec![Type::I64.splat(1)]),
            cost: Cell::new(0),
            blocks: RefCell::new(vec![Block::default()]),
            order: RefCell::new(vec![Label(0)]),
            allocas: RefCell::default(),
            names: Cell::new(0),
        }
    }

    pub fn finish(&self, header: &str) -> String {
        let mut text = format!("{header} {{\n");
        for &Label(number) in self.order.borrow().iter() {
            let block = &self.blocks.borrow()[number];
            let _ = write!(text, "b{number}:\n{}", self.allocas.take());
            for &(variable, phi) in &block.phis {
                let arrivals =
                    block.arrivals.iter().map(|(from, all)| format!("[ {}, %b{} ]", all[variable].name, from.0));
                let _ = writeln!(text, "  {} = phi {} {}", phi.name, phi.ty, list(arrivals));
            }
            text += &block.text;
        }
        text + "}\n"
    }

    /// Whether the function is as long as it should get.
    pub fn is_full(&self) -> bool {
        self.names.get() > 350
    }

    pub fn fresh(&self, ty: Type) -> Value {
        Value { ty, name: Name::Local(self.names.replace(self.names.get() + 1)) }
    }

    pub fn new_block(&self) -> Label {
        let mut blocks = self.blocks.borrow_mut();
        blocks.push(Block::default());
        Label(blocks.len() - 1)
    }

    fn current(&self) -> Label {
        *self.order.borrow().last().expect("a function has an entry")
    }

    /// Records an edge from the current block. The caller writes it in a terminator.
    pub fn edge(&self, to: Label) -> Label {
        self.blocks.borrow_mut()[to.0].arrivals.push((self.current(), self.variables.borrow().clone()));
        to
    }

    pub fn block_address(&self, label: Label) -> String {
        format!("ptr blockaddress({}, %b{})", self.name, label.0)
    }

    pub fn is_reached(&self, label: Label) -> bool {
        !self.blocks.borrow()[label.0].arrivals.is_empty()
    }

    /// Continues in a block that has all its edges. It has the variables that all of them have.
    pub fn enter(&self, label: Label) {
        let arrivals = self.blocks.borrow()[label.0].arrivals.clone();
        let count = arrivals.iter().map(|arrival| arrival.1.len()).min().expect("the block is reached");
        self.variables.replace(arrivals[0].1[..count].to_vec());
        self.open(label, |at| arrivals.iter().any(|arrival| arrival.1[at] != arrivals[0].1[at]));
    }

    /// Continues in a block, with a phi for each variable whose number `varies`.
    pub fn open(&self, label: Label, varies: impl Fn(usize) -> bool) {
        self.order.borrow_mut().push(label);
        for (at, variable) in self.variables.borrow_mut().iter_mut().enumerate().filter(|(at, _)| varies(*at)) {
            *variable = self.fresh(variable.ty);
            self.blocks.borrow_mut()[label.0].phis.push((at, *variable));
        }
    }

    pub fn variable(&self, at: usize) -> Value {
        self.variables.borrow()[at]
    }

    pub fn assign(&self, at: usize, value: Value) {
        self.variables.borrow_mut()[at] = value;
    }

    /// Adds a variable, and gives its number.
    pub fn declare(&self, value: Value) -> usize {
        self.variables.borrow_mut().push(value);
        self.variables.borrow().len() - 1
    }

    pub fn forget_from(&self, variable: usize) {
        self.variables.borrow_mut().truncate(variable);
    }

    /// Whatever `fill` adds to the scope is gone afterwards.
    pub fn scoped<T>(&self, fill: impl FnOnce() -> T) -> T {
        let outer = self.scope.borrow().clone();
        self.scope.borrow_mut().depth += 1;
        let result = fill();
        self.scope.replace(outer);
        result
    }

    pub fn spend(&self, instructions: u32) {
        self.cost.update(|cost| cost + instructions * (self.scope.borrow().repeats + 1));
    }

    pub fn line(&self, text: impl Display) {
        self.spend(1);
        let _ = writeln!(self.blocks.borrow_mut()[self.current().0].text, "  {text}");
    }

    pub fn define(&self, ty: Type, text: impl Display) -> Value {
        let value = self.fresh(ty);
        self.line(format_args!("{} = {text}", value.name));
        value
    }

    pub fn alloca(&self, ty: impl Display, align: u32) -> Value {
        let slot = self.fresh(Type::POINTER);
        let _ = writeln!(self.allocas.borrow_mut(), "  {} = alloca {ty}, align {align}", slot.name);
        slot
    }

    pub fn jump(&self, to: Label) {
        self.line(format_args!("br {}", self.edge(to)));
    }

    pub fn branch(&self, condition: Value, yes: Label, no: Label) {
        let (often, seldom) = self.random.pick(&[(1, 2000), (2000, 1), (3, 5)]);
        let weights = format!(", !prof !{{!\"branch_weights\", i32 {often}, i32 {seldom}}}");
        let weights = self.random.maybe(15, &weights);
        let expected = Type::I1.splat(self.random.below(2));
        let condition =
            if self.random.chance(3) { self.intrinsic("expect", &[condition, expected]) } else { condition };
        self.line(format_args!("br {condition}, {}, {}{weights}", self.edge(yes), self.edge(no)));
    }

    pub fn binary(&self, op: &str, left: Value, right: Value) -> Value {
        self.define(left.ty, format_args!("{op} {left}, {}", right.name))
    }

    /// The operation with a constant on its right.
    pub fn with(&self, op: &str, left: Value, right: impl Into<i128>) -> Value {
        self.binary(op, left, left.ty.splat(right))
    }

    /// `op` is `icmp` or `fcmp`, with its condition.
    pub fn compare(&self, op: &str, left: Value, right: Value) -> Value {
        self.define(left.ty.ints(1), format_args!("{op} {left}, {}", right.name))
    }

    pub fn select(&self, condition: Value, yes: Value, no: Value) -> Value {
        self.define(yes.ty, format_args!("select {condition}, {yes}, {no}"))
    }

    pub fn cast(&self, op: &str, value: Value, ty: Type) -> Value {
        if value.ty == ty { value } else { self.define(ty, format_args!("{op} {value} to {ty}")) }
    }

    /// Truncates an integer, or extends it with `extension`.
    pub fn resize(&self, extension: &str, value: Value, bits: u32) -> Value {
        self.cast(if bits < value.ty.bits { "trunc" } else { extension }, value, value.ty.ints(bits))
    }

    /// An intrinsic whose name is overloaded on these types.
    pub fn overloaded(&self, name: &str, types: &[Type], ty: Type, operands: &[Value]) -> Value {
        let suffixes: String = types.iter().map(|ty| format!(".{}", ty.suffix())).collect();
        self.define(ty, format_args!("call {ty} @llvm.{name}{suffixes}({})", list(operands)))
    }

    /// An intrinsic whose result is like its first operand.
    pub fn intrinsic(&self, name: &str, operands: &[Value]) -> Value {
        self.overloaded(name, &[operands[0].ty], operands[0].ty, operands)
    }

    /// Defines a structure, and gives its fields.
    pub fn fields(&self, types: &[Type], define: impl FnOnce(Name, &str)) -> Vec<Value> {
        let (name, structure) = (self.fresh(Type::POINTER).name, format!("{{ {} }}", list(types)));
        define(name, &structure);
        let field = |(at, &ty)| self.define(ty, format_args!("extractvalue {structure} {name}, {at}"));
        types.iter().enumerate().map(field).collect()
    }
}
