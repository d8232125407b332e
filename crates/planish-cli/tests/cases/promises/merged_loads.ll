; A load that runs early and then stands for another has only the type that both have.
; targets: x86_64
; exit: 2
define i32 @last(ptr dereferenceable(4) align 4 %p, ptr %q, i1 %is_int, i32 %n) noinline {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  %next = add i32 %i, 1
  %bits = bitcast i32 %next to float
  store float %bits, ptr %q, !tbaa !5
  br i1 %is_int, label %typed, label %join
typed:
  %int = load i32, ptr %p, !tbaa !4
  br label %join
join:
  %extra = phi i32 [ %int, %typed ], [ 0, %loop ]
  %raw = load i32, ptr %p
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %out
out:
  %sum = add i32 %raw, %extra
  ret i32 %sum
}

define i32 @main() {
  %cell = alloca i32
  store i32 0, ptr %cell
  %x = call i32 @last(ptr %cell, ptr %cell, i1 false, i32 2)
  ret i32 %x
}

!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
