; What the ELF supplement asks of an object: the registers of a descriptor's call, and symbols that mark code and data.
; targets: aarch64
; asm: adrp x0, :tlsdesc:counter
; asm: ldr x1, [x0, :tlsdesc_lo12:counter]
; asm: blr x1
; elf: 0000000000000000 0 NOTYPE LOCAL DEFAULT 1 $x
; elf: NOTYPE LOCAL DEFAULT 1 $d
; exit: 42
@counter = thread_local global i32 2
@among_code = constant i32 4, section ".text"

define i32 @add(i32 %unused, i32 %kept) noinline {
  %address = call ptr @llvm.threadlocal.address(ptr @counter)
  %count = load volatile i32, ptr %address
  %sum = add i32 %count, %kept
  ret i32 %sum
}

define i32 @main() {
  %sum = call i32 @add(i32 0, i32 40)
  ret i32 %sum
}

!llvm.module.flags = !{!0}
!0 = !{i32 8, !"PIC Level", i32 2}
