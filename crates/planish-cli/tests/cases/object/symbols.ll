; Every linkage and visibility, and the sections that variables go to.
; out: 36 text
; elf: .text.shared PROGBITS ... AXG
; elf: .text PROGBITS ... AX
; elf: .data PROGBITS ... WA
; elf: .bss NOBITS ... WA
; elf: .rodata PROGBITS ... A
; elf: .data.rel.ro PROGBITS ... WA
; elf: .rodata.str1.1 PROGBITS ... AMS
; elf: .data.kept PROGBITS ... WAR
; elf: .note.GNU-stack
; elf: OBJECT LOCAL DEFAULT ... internal
; elf: FUNC WEAK DEFAULT ... shared
; elf: OBJECT GLOBAL HIDDEN ... hidden
; elf: OBJECT WEAK PROTECTED ... weak
; elf: OBJECT GLOBAL DEFAULT COM common
; elf: NOTYPE WEAK DEFAULT UND absent
; elf: COMDAT group ... [shared]

$shared = comdat any

@hidden = hidden global i32 1
@weak = weak protected global i32 2
@common = common global i32 0, align 4
@zero = global [1000 x i32] zeroinitializer
@table = constant [2 x i32] [i32 3, i32 4]
@pointers = constant [2 x ptr] [ptr @internal, ptr getelementptr (i8, ptr @table, i64 4)]
@internal = internal global i32 5
@format = private unnamed_addr constant [9 x i8] c"%d text\0A\00"
@kept = internal global i32 6
@"odd name \22quoted\22" = global i32 7
@second = alias i32, getelementptr (i8, ptr @table, i64 4)
@llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"

declare i32 @printf(ptr, ...)
declare extern_weak void @absent()

define available_externally i32 @abs(i32 %x) noinline {
  %y = call i32 @llvm.abs.i32(i32 %x, i1 false)
  ret i32 %y
}

define linkonce_odr i32 @shared(ptr %place) noinline comdat {
  %value = load volatile i32, ptr %place
  ret i32 %value
}

define i32 @main() {
  %first = load volatile ptr, ptr @pointers
  %a = call i32 @shared(ptr @hidden)
  %b = call i32 @shared(ptr @weak)
  %c = call i32 @shared(ptr @common)
  %d = call i32 @shared(ptr %first)
  %e = call i32 @shared(ptr @second)
  %f = call i32 @shared(ptr @"odd name \22quoted\22")
  %g = call i32 @abs(i32 -17)
  %is_there = icmp ne ptr @absent, null
  %h = zext i1 %is_there to i32
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %ef = add i32 %e, %f
  %gh = add i32 %g, %h
  %abcd = add i32 %ab, %cd
  %efgh = add i32 %ef, %gh
  %sum = add i32 %abcd, %efgh
  call i32 (ptr, ...) @printf(ptr @format, i32 %sum)
  ret i32 0
}
