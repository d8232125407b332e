; A loop over collected arrays is vectorized without turning a reference into an integer, and survives polls that move
; its arrays. Where they overlap, the scalar loop runs.
; peer: stress.c
; out: 00000000008801d1
; flags: --gc-roots stack --gc-polls
; flags: --gc-roots registers --gc-polls
; ir-not: ptrtoint
; ir: add <

@default_size = constant i64 0
declare ptr addrspace(1) @gc_alloc_slow(i64)
declare void @gc_poll_slow()

define void @gc.safepoint_poll() {
  call void @gc_poll_slow()
  ret void
}

; to[i + 1] = from[i] + i
define void @shift(ptr addrspace(1) %to, ptr addrspace(1) %from, i64 %count) noinline uwtable gc "statepoint-example" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 1, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %i, 1
  %source = getelementptr i64, ptr addrspace(1) %from, i64 %i
  %old = load i64, ptr addrspace(1) %source
  %new = add i64 %old, %i
  %target = getelementptr i64, ptr addrspace(1) %to, i64 %next
  store i64 %new, ptr addrspace(1) %target
  %is_left = icmp slt i64 %next, %count
  br i1 %is_left, label %loop, label %done
done:
  ret void
}

define ptr addrspace(1) @array() noinline uwtable gc "statepoint-example" {
  %array = call ptr addrspace(1) @gc_alloc_slow(i64 256)
  store i64 137438953637, ptr addrspace(1) %array
  ret ptr addrspace(1) %array
}

define i64 @managed_entry(i64 %size) uwtable gc "statepoint-example" {
  %a = call ptr addrspace(1) @array()
  %b = call ptr addrspace(1) @array()
  call void @shift(ptr addrspace(1) %a, ptr addrspace(1) %a, i64 31)
  call void @shift(ptr addrspace(1) %b, ptr addrspace(1) %a, i64 31)
  %in_vector = getelementptr i64, ptr addrspace(1) %b, i64 17
  %in_rest = getelementptr i64, ptr addrspace(1) %b, i64 31
  %x = load i64, ptr addrspace(1) %in_vector
  %y = load i64, ptr addrspace(1) %in_rest
  %high = shl i64 %x, 16
  %both = or i64 %high, %y
  ret i64 %both
}
