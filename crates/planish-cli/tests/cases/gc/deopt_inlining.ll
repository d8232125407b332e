; Inlining puts the caller's state before the callee's.
; ir: define ...@outer
; ir: @work() ..."deopt"(i32 1, i32 2, i32 3)

declare void @work()

define internal void @inner() alwaysinline gc "statepoint-example" {
  call void @work() [ "deopt"(i32 3) ]
  ret void
}

define void @outer() gc "statepoint-example" {
  call void @inner() [ "deopt"(i32 1, i32 2) ]
  ret void
}
