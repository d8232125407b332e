; Only a loop that nothing else bounds gets a poll.
; flags: --gc-polls

declare void @slow()
declare void @work()

define internal void @gc.safepoint_poll() {
  call void @slow()
  ret void
}

; ir: define ...@unbounded
; ir: br label
; ir: @slow
; ir: br i1
define void @unbounded(ptr %flag) gc "statepoint-example" {
  br label %loop
loop:
  %is_set = load volatile i1, ptr %flag
  br i1 %is_set, label %done, label %loop
done:
  ret void
}

; ir: define ...@short
; ir: phi
; ir-not: @slow
; ir: }
define void @short(ptr %place) gc "statepoint-example" {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %i, ptr %place
  %next = add i32 %i, 1
  %is_done = icmp eq i32 %next, 500
  br i1 %is_done, label %done, label %loop
done:
  ret void
}

; ir: define ...@calling
; ir: @work
; ir-not: @slow
; ir: }
define void @calling(ptr %flag) gc "statepoint-example" {
  br label %loop
loop:
  call void @work()
  %is_set = load volatile i1, ptr %flag
  br i1 %is_set, label %done, label %loop
done:
  ret void
}
