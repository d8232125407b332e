//! What loading needs to know about the processor that it runs on.

use std::ops::Range;

use object::elf;

pub const ELF_MACHINE: elf::Machine = cfg_select! {
    target_arch = "x86_64" => elf::EM_X86_64,
    target_arch = "aarch64" => elf::EM_AARCH64,
    target_arch = "riscv64" => elf::EM_RISCV,
    _ => elf::EM_NONE,
};

pub fn page_bytes() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// Makes instruction fetches see what was written to some mapped memory.
pub fn publish_code(code: Range<u64>) {
    cfg_select! {
        target_arch = "aarch64" => {
            unsafe extern "C" {
                safe fn __clear_cache(start: u64, end: u64);
            }
            __clear_cache(code.start, code.end);
        }
        target_arch = "riscv64" => {
            unsafe extern "C" {
                safe fn __riscv_flush_icache(start: u64, end: u64, flags: u64) -> std::ffi::c_int;
            }
            __riscv_flush_icache(code.start, code.end, 0);
        }
        _ => { _ = code; }
    }
}

/// The address of the routine that a descriptor of a thread-local variable starts with, on AArch64.
pub fn descriptor_routine() -> u64 {
    cfg_select! {
        target_arch = "aarch64" => { describe as *const () as u64 }
        _ => { 0 }
    }
}

/// Takes a descriptor in `x0`, and gives the variable's distance from the thread pointer. It changes no other register.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
unsafe extern "C" fn describe() {
    std::arch::naked_asm!(
        r"bti c
        sub sp, sp, #768
        .irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 30
            str x\n, [sp, #512 + 8 * \n]
        .endr
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
            str q\n, [sp, #16 * \n]
        .endr
        add x0, x0, #8
        bl {address}
        mrs x1, tpidr_el0
        sub x0, x0, x1
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
            ldr q\n, [sp, #16 * \n]
        .endr
        .irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 30
            ldr x\n, [sp, #512 + 8 * \n]
        .endr
        add sp, sp, #768
        ret",
        address = sym super::thread_local::address,
    )
}
