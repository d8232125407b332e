@format = private constant [13 x i8] c"%u %08x%08x\0A\00"

declare i32 @printf(ptr, ...)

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

define internal i64 @next_word(ptr %list) {
b0:
  %word = va_arg ptr %list, i64
  ret i64 %word
}

; Each `stash` function keeps an address in its own way, and `poke` then writes there.
@stashed = internal global ptr null, align 8

define internal void @poke(i64 %word) noinline {
b0:
  %place = load ptr, ptr @stashed
  %old = load i64, ptr %place, align 8
  %new = xor i64 %old, %word
  store i64 %new, ptr %place, align 8
  ret void
}

define internal void @stash(ptr %place) noinline {
b0:
  store ptr %place, ptr @stashed
  ret void
}

define internal void @stash_loaded(ptr %holder) noinline {
b0:
  %place = load ptr, ptr %holder
  call void @stash(ptr %place)
  ret void
}

define internal void @stash_copied(ptr %holder) noinline {
b0:
  %end = getelementptr ptr, ptr null, i32 1
  %size = ptrtoint ptr %end to i32
  call void @llvm.memcpy.p0.p0.i32(ptr @stashed, ptr %holder, i32 %size, i1 false)
  ret void
}

define internal void @stash_as_number(ptr %holder) noinline {
b0:
  %place = load ptr, ptr %holder
  %number = ptrtoint ptr %place to i64
  store i64 %number, ptr %holder, align 8
  %again = load volatile i64, ptr %holder, align 8
  %same = inttoptr i64 %again to ptr
  store ptr %same, ptr @stashed
  ret void
}

define internal ptr @held(ptr %holder) noinline {
b0:
  %place = load ptr, ptr %holder
  ret ptr %place
}

define internal void @hand_over(ptr %to, ptr %from) noinline {
b0:
  %place = load ptr, ptr %from
  store ptr %place, ptr %to
  ret void
}

; The types of `typed.rs`, and a scope for each scalar.
!0 = !{!"types"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"enum", !1, i64 0}
!4 = !{!"long", !1, i64 0}
!5 = !{!"inner", !2, i64 0, !3, i64 4, !4, i64 8}
!6 = !{!"outer", !4, i64 0, !5, i64 8, !5, i64 24, !2, i64 40, !2, i64 44}
!11 = !{!"domain"}
!12 = !{!"ints", !11}
!13 = !{!"enums", !11}
!14 = !{!"longs", !11}
