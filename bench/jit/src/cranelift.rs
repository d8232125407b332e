//! Cranelift at `opt_level=speed`, without its verifier, and with its contexts reused.

use cranelift_codegen::Context;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, Block, InstBuilder, MemFlagsData, Value};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Linkage, Module, default_libcall_names};

use crate::functions::{Build, Compiled, Op, Recipe, push};

pub struct Cranelift {
    module: JITModule,
    context: Context,
    builder_context: FunctionBuilderContext,
}

impl Cranelift {
    pub fn new() -> Cranelift {
        let flags = [("opt_level", "speed"), ("enable_verifier", "false")];
        let module = JITModule::new(JITBuilder::with_flags(&flags, default_libcall_names()).expect("the flags exist"));
        Cranelift { context: module.make_context(), module, builder_context: FunctionBuilderContext::new() }
    }
}

impl crate::Compiler for Cranelift {
    fn compile(&mut self, recipe: Recipe, salt: i64) -> Compiled {
        let Cranelift { module, context, builder_context } = self;
        context.func.signature.params.extend([AbiParam::new(I64); 2]);
        context.func.signature.returns.push(AbiParam::new(I64));
        let id = module.declare_function(&format!("f{salt}"), Linkage::Export, &context.func.signature);
        let (id, mut f) = (id.expect("the name is new"), FunctionBuilder::new(&mut context.func, builder_context));
        let entry = f.create_block();
        f.append_block_params_for_function_params(entry);
        f.switch_to_block(entry);
        let mut builder =
            Builder { values: f.block_params(entry).into(), blocks: Vec::new(), variables: Vec::new(), f };
        recipe(&mut builder, salt);
        builder.f.seal_all_blocks();
        builder.f.finalize(module.target_config());
        module.define_function(id, context).expect("the function compiles");
        module.clear_context(context);
        module.finalize_definitions().expect("the function links");
        // SAFETY: this is its type, and the code is kept.
        unsafe { std::mem::transmute::<*const u8, Compiled>(module.get_finalized_function(id)) }
    }
}

struct Builder<'a> {
    f: FunctionBuilder<'a>,
    values: Vec<Value>,
    blocks: Vec<Block>,
    variables: Vec<Variable>,
}

impl Build for Builder<'_> {
    fn int(&mut self, value: i64) -> usize {
        push(&mut self.values, self.f.ins().iconst(I64, value))
    }

    fn binary(&mut self, op: Op, a: usize, b: usize) -> usize {
        let (f, a, b) = (self.f.ins(), self.values[a], self.values[b]);
        let result = match op {
            Op::Add => f.iadd(a, b),
            Op::Sub => f.isub(a, b),
            Op::Mul => f.imul(a, b),
            Op::And => f.band(a, b),
            Op::Or => f.bor(a, b),
            Op::Xor => f.bxor(a, b),
            Op::Shl => f.ishl(a, b),
            Op::Shr => f.ushr(a, b),
            Op::Less => f.icmp(IntCC::SignedLessThan, a, b),
            Op::Equal => f.icmp(IntCC::Equal, a, b),
        };
        push(&mut self.values, result)
    }

    fn select(&mut self, condition: usize, a: usize, b: usize) -> usize {
        let result = self.f.ins().select(self.values[condition], self.values[a], self.values[b]);
        push(&mut self.values, result)
    }

    fn element(&mut self, index: usize) -> usize {
        let three = self.int(3);
        let bytes = self.binary(Op::Shl, index, three);
        self.binary(Op::Add, 0, bytes)
    }

    fn load(&mut self, address: usize) -> usize {
        let value = self.f.ins().load(I64, MemFlagsData::trusted(), self.values[address], 0);
        push(&mut self.values, value)
    }

    fn store(&mut self, address: usize, value: usize) {
        self.f.ins().store(MemFlagsData::trusted(), self.values[value], self.values[address], 0);
    }

    fn variable(&mut self, value: usize) -> usize {
        let variable = push(&mut self.variables, self.f.declare_var(I64));
        self.set(variable, value);
        variable
    }

    fn get(&mut self, variable: usize) -> usize {
        push(&mut self.values, self.f.use_var(self.variables[variable]))
    }

    fn set(&mut self, variable: usize, value: usize) {
        self.f.def_var(self.variables[variable], self.values[value]);
    }

    fn block(&mut self) -> usize {
        push(&mut self.blocks, self.f.create_block())
    }

    fn switch_to(&mut self, block: usize) {
        self.f.switch_to_block(self.blocks[block]);
    }

    fn jump(&mut self, block: usize) {
        self.f.ins().jump(self.blocks[block], &[]);
    }

    fn branch(&mut self, condition: usize, yes: usize, no: usize) {
        self.f.ins().brif(self.values[condition], self.blocks[yes], &[], self.blocks[no], &[]);
    }

    fn ret(&mut self, value: usize) {
        self.f.ins().return_(&[self.values[value]]);
    }
}
