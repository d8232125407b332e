//! What a walk of the stack needs to know about the processor.

use std::ffi::{c_int, c_void};

use crate::stack::Step;

#[cfg(not(all(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64"), target_os = "linux")))]
compile_error!("planish-runtime supports only Linux on x86-64, AArch64 and RISC-V 64");

unsafe extern "C" {
    fn _Unwind_Backtrace(step: Step, argument: *mut c_void) -> c_int;
}

/// Their DWARF numbers.
const POINTERS: [u16; 2] = cfg_select! {
    target_arch = "aarch64" => { [31, 29] }
    target_arch = "riscv64" => { [2, 8] }
    _ => { [7, 6] }
};
pub(crate) const STACK_POINTER: u16 = POINTERS[0];
pub(crate) const FRAME_POINTER: u16 = POINTERS[1];

#[cfg(target_arch = "x86_64")]
macro_rules! body {
    () => {
        r".irp register, rbx, rbp, r12, r13, r14, r15, rcx
            push \register
            .cfi_adjust_cfa_offset 8
            .cfi_rel_offset \register, 0
        .endr
        call {backtrace}@PLT
        .irp register, rcx, r15, r14, r13, r12, rbp, rbx
            pop \register
            .cfi_adjust_cfa_offset -8
        .endr"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! body {
    () => {
        r".irp register, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, x30
            str \register, [sp, #-16]!
            .cfi_adjust_cfa_offset 16
            .cfi_rel_offset \register, 0
        .endr
        bl {backtrace}
        .irp register, x30, x29, x28, x27, x26, x25, x24, x23, x22, x21, x20, x19
            ldr \register, [sp], #16
            .cfi_adjust_cfa_offset -16
            .cfi_restore \register
        .endr"
    };
}

#[cfg(target_arch = "riscv64")]
macro_rules! body {
    () => {
        r".irp register, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11
            addi sp, sp, -16
            .cfi_adjust_cfa_offset 16
            sd \register, 0(sp)
            .cfi_rel_offset \register, 0
        .endr
        call {backtrace}
        .irp register, s11, s10, s9, s8, s7, s6, s5, s4, s3, s2, s1, s0, ra
            ld \register, 0(sp)
            .cfi_restore \register
            addi sp, sp, 16
            .cfi_adjust_cfa_offset -16
        .endr"
    };
}

/// `_Unwind_Backtrace`, under a frame that saves every callee-saved register and loads it again afterwards. So each
/// such register of each frame above is in memory, where the unwinder can change it.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn backtrace_with_saved_registers(step: Step, argument: *mut c_void) -> c_int {
    std::arch::naked_asm!(".cfi_startproc", body!(), "ret", ".cfi_endproc", backtrace = sym _Unwind_Backtrace)
}
