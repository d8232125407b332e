//! Planish, with its default options.

use planish::build::Type::{I64, Ptr};
use planish::build::{Block, Body, IntCond, Linkage, Module, Signature, Value, Variable};
use planish::{Code, Jit, Options};

use crate::functions::{Build, Compiled, Op, Recipe, push};

#[derive(Default)]
pub struct Planish {
    jit: Jit,
    pub kept: Vec<Code>,
}

impl crate::Compiler for Planish {
    fn compile(&mut self, recipe: Recipe, salt: i64) -> Compiled {
        let (module, name) = (Module::new("bench"), format!("f{salt}"));
        let mut f = module.define(module.function(&name, Linkage::Export, &Signature::new(&[Ptr, I64], &[I64])));
        let mut builder =
            Builder { values: vec![f.param(0), f.param(1)], blocks: Vec::new(), variables: Vec::new(), f };
        recipe(&mut builder, salt);
        builder.f.finish().expect("the function is well formed");
        let code = self.kept.push_mut(self.jit.add(module, &Options::default()).expect("the function compiles"));
        // SAFETY: this is its type, and the code is kept.
        unsafe { code.function(&name) }.expect("the function is exported")
    }
}

struct Builder<'a> {
    f: Body<'a>,
    values: Vec<Value>,
    blocks: Vec<Block>,
    variables: Vec<Variable>,
}

impl Build for Builder<'_> {
    fn int(&mut self, value: i64) -> usize {
        push(&mut self.values, self.f.int(I64, value))
    }

    fn binary(&mut self, op: Op, a: usize, b: usize) -> usize {
        let (f, a, b) = (&mut self.f, self.values[a], self.values[b]);
        let result = match op {
            Op::Add => f.add(a, b),
            Op::Sub => f.sub(a, b),
            Op::Mul => f.mul(a, b),
            Op::And => f.and(a, b),
            Op::Or => f.or(a, b),
            Op::Xor => f.xor(a, b),
            Op::Shl => f.shl(a, b),
            Op::Shr => f.lshr(a, b),
            Op::Less => f.compare(IntCond::Slt, a, b),
            Op::Equal => f.compare(IntCond::Eq, a, b),
        };
        push(&mut self.values, result)
    }

    fn select(&mut self, condition: usize, a: usize, b: usize) -> usize {
        let result = self.f.select(self.values[condition], self.values[a], self.values[b]);
        push(&mut self.values, result)
    }

    fn element(&mut self, index: usize) -> usize {
        let address = self.f.element(self.values[0], self.values[index], 8);
        push(&mut self.values, address)
    }

    fn load(&mut self, address: usize) -> usize {
        let value = self.f.load(I64, self.values[address]);
        push(&mut self.values, value)
    }

    fn store(&mut self, address: usize, value: usize) {
        self.f.store(self.values[address], self.values[value]);
    }

    fn variable(&mut self, value: usize) -> usize {
        push(&mut self.variables, self.f.variable(self.values[value]))
    }

    fn get(&mut self, variable: usize) -> usize {
        push(&mut self.values, self.f.get(self.variables[variable]))
    }

    fn set(&mut self, variable: usize, value: usize) {
        self.f.set(self.variables[variable], self.values[value]);
    }

    fn block(&mut self) -> usize {
        push(&mut self.blocks, self.f.block())
    }

    fn switch_to(&mut self, block: usize) {
        self.f.switch_to(self.blocks[block]);
    }

    fn jump(&mut self, block: usize) {
        self.f.jump(self.blocks[block]);
    }

    fn branch(&mut self, condition: usize, yes: usize, no: usize) {
        self.f.branch(self.values[condition], self.blocks[yes], self.blocks[no]);
    }

    fn ret(&mut self, value: usize) {
        self.f.ret(&[self.values[value]]);
    }
}
