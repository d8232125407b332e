; Several computed gotos share one jump, after which a label still has the values of the only goto that leads to it.
; out: 1053 7
@format = constant [7 x i8] c"%d %d\0A\00"
@seven = global i32 7
declare i32 @printf(ptr, ...)

define i32 @walk(i32 %count) noinline {
entry:
  %is_small = icmp ult i32 %count, 2
  %first = select i1 %is_small, ptr blockaddress(@walk, %small), ptr blockaddress(@walk, %large)
  indirectbr ptr %first, [label %small, label %large]
small:
  %plain = load volatile i32, ptr @seven
  ret i32 %plain
large:
  %step = load volatile i32, ptr @seven
  br label %loop
loop:
  %sum = phi i32 [ 1000, %large ], [ %added, %again ]
  %left = phi i32 [ %count, %large ], [ %fewer, %again ]
  %added = add i32 %sum, %step
  %fewer = sub i32 %left, 1
  %is_done = icmp eq i32 %fewer, 0
  %second = select i1 %is_done, ptr blockaddress(@walk, %done), ptr blockaddress(@walk, %again)
  indirectbr ptr %second, [label %done, label %again]
again:
  store volatile i32 %step, ptr @seven
  br label %loop
done:
  %more = add i32 %added, %step
  %result = add i32 %more, 4
  ret i32 %result
}

define i32 @main() {
  %long = call i32 @walk(i32 6)
  %short = call i32 @walk(i32 1)
  call i32 (ptr, ...) @printf(ptr @format, i32 %long, i32 %short)
  ret i32 0
}
