; Names such as Zig's pass through the system's assembler, which the module's own assembly calls for.
; exit: 42
; targets: x86_64 aarch64
; peer: punctuated_names.ll

module asm ".text"

@"list(u8,4).count" = internal global [2 x i32] [i32 0, i32 2]
@"a;b" = external global i32
@"own@thread" = thread_local global i32 10
@"absent,weak" = extern_weak global i32

define weak i32 @"map(u32,f64).get"() {
  ret i32 0
}

define i32 @main() {
  %local = load volatile i32, ptr getelementptr (i8, ptr @"list(u8,4).count", i64 4)
  %imported = load i32, ptr @"a;b"
  %place = call ptr @llvm.threadlocal.address.p0(ptr @"own@thread")
  %own = load i32, ptr %place
  %replaced = call i32 @"map(u32,f64).get"()
  %absent = ptrtoint ptr @"absent,weak" to i32
  %a = add i32 %local, %imported
  %b = add i32 %own, %replaced
  %c = add i32 %a, %b
  %sum = add i32 %c, %absent
  ret i32 %sum
}
