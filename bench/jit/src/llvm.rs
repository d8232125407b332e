//! LLVM 22's `default<O2>` pipeline and its ORC JIT, through the C interface, with one context and no verifier.

use std::ffi::{CString, c_char, c_void};
use std::ptr::null_mut;

use crate::functions::{Build, Compiled, Op, Recipe, push};

/// Any of LLVM's objects.
type Ref = *mut c_void;
type Name = *const c_char;
const NO_NAME: Name = c"".as_ptr();

#[link(name = "LLVM-22")]
unsafe extern "C" {
    fn LLVMInitializeX86TargetInfo();
    fn LLVMInitializeX86Target();
    fn LLVMInitializeX86TargetMC();
    fn LLVMInitializeX86AsmPrinter();
    fn LLVMGetTargetFromName(name: Name) -> Ref;
    fn LLVMGetHostCPUName() -> Name;
    fn LLVMGetHostCPUFeatures() -> Name;
    fn LLVMCreateTargetMachine(
        target: Ref,
        triple: Name,
        cpu: Name,
        features: Name,
        level: u32,
        relocation: u32,
        model: u32,
    ) -> Ref;
    fn LLVMCreatePassBuilderOptions() -> Ref;
    fn LLVMRunPasses(module: Ref, passes: Name, machine: Ref, options: Ref) -> Ref;
    fn LLVMOrcCreateLLJIT(jit: *mut Ref, builder: Ref) -> Ref;
    fn LLVMOrcLLJITGetMainJITDylib(jit: Ref) -> Ref;
    fn LLVMOrcLLJITGetTripleString(jit: Ref) -> Name;
    fn LLVMOrcLLJITGetDataLayoutStr(jit: Ref) -> Name;
    fn LLVMOrcLLJITAddLLVMIRModule(jit: Ref, library: Ref, module: Ref) -> Ref;
    fn LLVMOrcLLJITLookup(jit: Ref, address: *mut u64, name: Name) -> Ref;
    fn LLVMOrcCreateNewThreadSafeContextFromLLVMContext(context: Ref) -> Ref;
    fn LLVMOrcCreateNewThreadSafeModule(module: Ref, context: Ref) -> Ref;
    fn LLVMContextCreate() -> Ref;
    fn LLVMModuleCreateWithNameInContext(name: Name, context: Ref) -> Ref;
    fn LLVMSetTarget(module: Ref, triple: Name);
    fn LLVMSetDataLayout(module: Ref, layout: Name);
    fn LLVMInt64TypeInContext(context: Ref) -> Ref;
    fn LLVMPointerTypeInContext(context: Ref, space: u32) -> Ref;
    fn LLVMFunctionType(result: Ref, params: *const Ref, count: u32, is_variadic: i32) -> Ref;
    fn LLVMAddFunction(module: Ref, name: Name, ty: Ref) -> Ref;
    fn LLVMGetParam(function: Ref, position: u32) -> Ref;
    fn LLVMAppendBasicBlockInContext(context: Ref, function: Ref, name: Name) -> Ref;
    fn LLVMCreateBuilderInContext(context: Ref) -> Ref;
    fn LLVMPositionBuilderAtEnd(builder: Ref, block: Ref);
    fn LLVMConstInt(ty: Ref, value: i64, is_signed: i32) -> Ref;
    fn LLVMBuildBinOp(builder: Ref, opcode: u32, a: Ref, b: Ref, name: Name) -> Ref;
    fn LLVMBuildICmp(builder: Ref, predicate: u32, a: Ref, b: Ref, name: Name) -> Ref;
    fn LLVMBuildSelect(builder: Ref, condition: Ref, a: Ref, b: Ref, name: Name) -> Ref;
    fn LLVMBuildGEP2(builder: Ref, ty: Ref, base: Ref, indices: *const Ref, count: u32, name: Name) -> Ref;
    fn LLVMBuildAlloca(builder: Ref, ty: Ref, name: Name) -> Ref;
    fn LLVMBuildLoad2(builder: Ref, ty: Ref, address: Ref, name: Name) -> Ref;
    fn LLVMBuildStore(builder: Ref, value: Ref, address: Ref) -> Ref;
    fn LLVMBuildBr(builder: Ref, block: Ref) -> Ref;
    fn LLVMBuildCondBr(builder: Ref, condition: Ref, yes: Ref, no: Ref) -> Ref;
    fn LLVMBuildRet(builder: Ref, value: Ref) -> Ref;
}

// SAFETY, for each block in this file: every object comes from LLVM, is of the kind that is asked for, and is never
// freed, except that the JIT takes each module.

pub struct Llvm {
    jit: Ref,
    machine: Ref,
    options: Ref,
    context: Ref,
    shared_context: Ref,
    builder: Ref,
    word: Ref,
    function: Ref,
    /// Values and blocks.
    refs: Vec<Ref>,
}

impl Llvm {
    pub fn new() -> Llvm {
        unsafe {
            LLVMInitializeX86TargetInfo();
            LLVMInitializeX86Target();
            LLVMInitializeX86TargetMC();
            LLVMInitializeX86AsmPrinter();
            let (mut jit, context) = (null_mut(), LLVMContextCreate());
            assert!(LLVMOrcCreateLLJIT(&mut jit, null_mut()).is_null());
            let (target, triple) = (LLVMGetTargetFromName(c"x86-64".as_ptr()), LLVMOrcLLJITGetTripleString(jit));
            Llvm {
                jit,
                machine: LLVMCreateTargetMachine(
                    target,
                    triple,
                    LLVMGetHostCPUName(),
                    LLVMGetHostCPUFeatures(),
                    2,
                    0,
                    0,
                ),
                options: LLVMCreatePassBuilderOptions(),
                context,
                shared_context: LLVMOrcCreateNewThreadSafeContextFromLLVMContext(context),
                builder: LLVMCreateBuilderInContext(context),
                word: LLVMInt64TypeInContext(context),
                function: null_mut(),
                refs: Vec::new(),
            }
        }
    }

    fn keep(&mut self, object: Ref) -> usize {
        push(&mut self.refs, object)
    }
}

impl crate::Compiler for Llvm {
    fn compile(&mut self, recipe: Recipe, salt: i64) -> Compiled {
        let (name, mut address) = (CString::new(format!("f{salt}")).expect("a number has no zero byte"), 0);
        unsafe {
            let module = LLVMModuleCreateWithNameInContext(NO_NAME, self.context);
            LLVMSetTarget(module, LLVMOrcLLJITGetTripleString(self.jit));
            LLVMSetDataLayout(module, LLVMOrcLLJITGetDataLayoutStr(self.jit));
            let params = [LLVMPointerTypeInContext(self.context, 0), self.word];
            self.function = LLVMAddFunction(module, name.as_ptr(), LLVMFunctionType(self.word, params.as_ptr(), 2, 0));
            self.refs = vec![LLVMGetParam(self.function, 0), LLVMGetParam(self.function, 1)];
            let entry = self.block();
            self.switch_to(entry);
            recipe(self, salt);
            assert!(LLVMRunPasses(module, c"default<O2>".as_ptr(), self.machine, self.options).is_null());
            let module = LLVMOrcCreateNewThreadSafeModule(module, self.shared_context);
            assert!(LLVMOrcLLJITAddLLVMIRModule(self.jit, LLVMOrcLLJITGetMainJITDylib(self.jit), module).is_null());
            assert!(LLVMOrcLLJITLookup(self.jit, &mut address, name.as_ptr()).is_null());
            std::mem::transmute::<u64, Compiled>(address)
        }
    }
}

impl Build for Llvm {
    fn int(&mut self, value: i64) -> usize {
        self.keep(unsafe { LLVMConstInt(self.word, value, 1) })
    }

    fn binary(&mut self, op: Op, a: usize, b: usize) -> usize {
        // LLVM's numbers for the opcodes, and then for the predicates.
        let number = [8, 10, 12, 23, 24, 25, 20, 21, 40, 32][op as usize];
        let build = if matches!(op, Op::Less | Op::Equal) { LLVMBuildICmp } else { LLVMBuildBinOp };
        self.keep(unsafe { build(self.builder, number, self.refs[a], self.refs[b], NO_NAME) })
    }

    fn select(&mut self, condition: usize, a: usize, b: usize) -> usize {
        self.keep(unsafe { LLVMBuildSelect(self.builder, self.refs[condition], self.refs[a], self.refs[b], NO_NAME) })
    }

    fn element(&mut self, index: usize) -> usize {
        self.keep(unsafe { LLVMBuildGEP2(self.builder, self.word, self.refs[0], &self.refs[index], 1, NO_NAME) })
    }

    fn load(&mut self, address: usize) -> usize {
        self.keep(unsafe { LLVMBuildLoad2(self.builder, self.word, self.refs[address], NO_NAME) })
    }

    fn store(&mut self, address: usize, value: usize) {
        unsafe { LLVMBuildStore(self.builder, self.refs[value], self.refs[address]) };
    }

    fn variable(&mut self, value: usize) -> usize {
        let slot = self.keep(unsafe { LLVMBuildAlloca(self.builder, self.word, NO_NAME) });
        self.store(slot, value);
        slot
    }

    fn get(&mut self, variable: usize) -> usize {
        self.load(variable)
    }

    fn set(&mut self, variable: usize, value: usize) {
        self.store(variable, value);
    }

    fn block(&mut self) -> usize {
        self.keep(unsafe { LLVMAppendBasicBlockInContext(self.context, self.function, NO_NAME) })
    }

    fn switch_to(&mut self, block: usize) {
        unsafe { LLVMPositionBuilderAtEnd(self.builder, self.refs[block]) };
    }

    fn jump(&mut self, block: usize) {
        unsafe { LLVMBuildBr(self.builder, self.refs[block]) };
    }

    fn branch(&mut self, condition: usize, yes: usize, no: usize) {
        unsafe { LLVMBuildCondBr(self.builder, self.refs[condition], self.refs[yes], self.refs[no]) };
    }

    fn ret(&mut self, value: usize) {
        unsafe { LLVMBuildRet(self.builder, self.refs[value]) };
    }
}
