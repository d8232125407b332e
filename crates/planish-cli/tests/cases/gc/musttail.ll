; Must print 2a: a musttail call stays a jump, so fifty million of them use no stack.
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

define i64 @count_down(i64 %n, ptr %self) noinline uwtable gc "statepoint-example" {
  %done = icmp eq i64 %n, 0
  br i1 %done, label %stop, label %again
again:
  %next = sub i64 %n, 1
  %value = musttail call i64 %self(i64 %next, ptr %self)
  ret i64 %value
stop:
  ret i64 42
}

define i64 @managed_entry(i64 %size) uwtable gc "statepoint-example" {
  %value = call i64 @count_down(i64 50000000, ptr @count_down)
  ret i64 %value
}
