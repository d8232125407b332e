; Under semantic interposition, nothing is learnt from a definition that the loader may replace.
; ir: define ...@read
; ir: load i32, ptr @limit
; ir: define ...@count
; ir: call ...@count
@limit = constant i32 7

define i32 @read() {
  %x = load i32, ptr @limit
  ret i32 %x
}

define i32 @count(i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %out, label %more
more:
  %less = sub i32 %n, 1
  %rest = call i32 @count(i32 %less)
  ret i32 %rest
out:
  ret i32 0
}

!llvm.module.flags = !{!0, !1}
!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{i32 1, !"SemanticInterposition", i32 1}
