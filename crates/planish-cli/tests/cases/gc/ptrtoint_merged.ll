; Must print 2a under stress when Planish optimizes it, where ptrtoint after a safepoint sees the new address.
; peer: stress.c
; out: 000000000000002a
; flags: --gc-roots stack
; flags: --gc-roots registers

@default_size = constant i64 0
declare ptr addrspace(1) @gc_alloc_slow(i64)
declare void @gc_poll_slow()

define ptr addrspace(1) @box(i64 %value) noinline uwtable gc "statepoint-example" {
  %box = call ptr addrspace(1) @gc_alloc_slow(i64 16)
  store i64 8589934757, ptr addrspace(1) %box
  %field = getelementptr i8, ptr addrspace(1) %box, i64 8
  store i64 %value, ptr addrspace(1) %field
  ret ptr addrspace(1) %box
}

define i64 @unbox(ptr addrspace(1) %box) noinline uwtable gc "statepoint-example" {
  %field = getelementptr i8, ptr addrspace(1) %box, i64 8
  %value = load i64, ptr addrspace(1) %field
  ret i64 %value
}

define i64 @managed_entry(i64 %size) uwtable gc "statepoint-example" {
  %box = call ptr addrspace(1) @box(i64 0)
  %before = ptrtoint ptr addrspace(1) %box to i64
  call void @gc_poll_slow()
  %after = ptrtoint ptr addrspace(1) %box to i64
  %moved = icmp ne i64 %before, %after
  %value = select i1 %moved, i64 42, i64 13
  ret i64 %value
}
