@format = private constant [13 x i8] c"%u %08x%08x\0A\00"

declare i32 @printf(ptr, ...)
declare noalias ptr @malloc(i64)
declare void @free(ptr)

define internal void @report(i32 %seed, i64 %sum) noinline {
b0:
  %shifted = lshr i64 %sum, 32
  %high = trunc i64 %shifted to i32
  %low = trunc i64 %sum to i32
  %count = call i32 (ptr, ...) @printf(ptr @format, i32 %seed, i32 %high, i32 %low)
  ret void
}

define internal i64 @hash(i64 %start, ptr %words, i32 %count) noinline {
b0:
  br label %b1
b1:
  %index = phi i32 [ 0, %b0 ], [ %next, %b1 ]
  %sum = phi i64 [ %start, %b0 ], [ %added, %b1 ]
  %place = getelementptr i64, ptr %words, i32 %index
  %word = load i64, ptr %place, align 8
  %turned = call i64 @llvm.fshl.i64(i64 %sum, i64 %sum, i64 7)
  %added = add i64 %turned, %word
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %b1, label %b2
b2:
  ret i64 %added
}

; The linker may replace it, so the optimizer cannot know what it does with the pointer.
define weak ptr @conceal(ptr %pointer) nounwind {
b0:
  ret ptr %pointer
}

define internal ptr @choose(i1 %first, ptr %one, ptr %other) noinline {
b0:
  %chosen = select i1 %first, ptr %one, ptr %other
  ret ptr %chosen
}
