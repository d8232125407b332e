; Must print 2a under stress: a reference stored in an alloca is a root.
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
  %slot = alloca ptr addrspace(1)
  %box = call ptr addrspace(1) @box(i64 42)
  store volatile ptr addrspace(1) %box, ptr %slot
  call void @gc_poll_slow()
  %again = load volatile ptr addrspace(1), ptr %slot
  %value = call i64 @unbox(ptr addrspace(1) %again)
  ret i64 %value
}
