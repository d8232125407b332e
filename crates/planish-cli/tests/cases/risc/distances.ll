; Tables of distances: between labels, and from the table to data and to functions.
; GNU ld cannot store the distance to a shared library's function on these targets.
; targets: aarch64 riscv64
; link: -fuse-ld=lld
; out: word
; exit: 2

@word = private unnamed_addr constant [5 x i8] c"word\00"
@table = internal constant [2 x i32] [
  i32 trunc (i64 sub (i64 ptrtoint (ptr @word to i64), i64 ptrtoint (ptr @table to i64)) to i32),
  i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @puts to i64), i64 ptrtoint (ptr @table to i64)) to i32)]
@step = internal global i32 trunc (i64 sub (i64 ptrtoint (ptr blockaddress(@main, %two) to i64), i64 ptrtoint (ptr blockaddress(@main, %one) to i64)) to i32)

declare i32 @puts(ptr)

define i32 @main() {
  %text = call ptr @llvm.load.relative.i32(ptr @table, i32 0)
  %print = call ptr @llvm.load.relative.i32(ptr @table, i32 4)
  call i32 %print(ptr %text)
  %step = load volatile i32, ptr @step
  %target = getelementptr i8, ptr blockaddress(@main, %one), i32 %step
  indirectbr ptr %target, [label %one, label %two]
one:
  ret i32 1
two:
  ret i32 2
}
