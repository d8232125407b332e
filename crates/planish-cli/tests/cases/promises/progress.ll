; A function that must progress may call one that need not, which then may spin for ever.
; ir: define void @inlines
; ir: br i1
; ir: define void @calls
; ir: call void @checks
; ir: define void @hinted
; ir: br i1
; ir: define void @ends
; ir-not: br
define internal void @wait(ptr %flag) {
entry:
  br label %again
again:
  %at = phi ptr [ %flag, %entry ], [ %next, %again ]
  %next = load ptr, ptr %at
  %done = icmp eq ptr %next, null
  br i1 %done, label %out, label %again
out:
  ret void
}

define void @inlines(ptr %flag) mustprogress {
  call void @wait(ptr %flag)
  ret void
}

declare void @may_spin(i32) nounwind memory(none)

define void @calls(i32 %x) {
  call void @checks(i32 %x)
  ret void
}

define void @checks(i32 %x) mustprogress noinline {
  call void @may_spin(i32 %x)
  ret void
}

define void @hinted(i1 %done) mustprogress {
entry:
  br label %again
again:
  call void @llvm.sideeffect()
  br i1 %done, label %out, label %again
out:
  ret void
}

define void @ends(i1 %done) mustprogress {
entry:
  br label %again
again:
  br i1 %done, label %out, label %again
out:
  ret void
}
