; The top of the heap is stored as a choice of derived pointers. What is loaded from there is still an object of its own.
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

@gc_top = external global ptr addrspace(1)

define i64 @managed_entry(i64 %size) uwtable gc "statepoint-example" {
  %opens_a_chunk = call ptr addrspace(1) @box(i64 0)
  %first = load ptr addrspace(1), ptr @gc_top
  %is_small = icmp eq i64 %size, 0
  br i1 %is_small, label %small, label %large
small:
  store volatile i64 8589934757, ptr addrspace(1) %first
  %near = getelementptr i8, ptr addrspace(1) %first, i64 16
  br label %join
large:
  store volatile i64 12884902053, ptr addrspace(1) %first
  %far = getelementptr i8, ptr addrspace(1) %first, i64 24
  br label %join
join:
  %top1 = phi ptr addrspace(1) [ %near, %small ], [ %far, %large ]
  store ptr addrspace(1) %top1, ptr @gc_top
  %second = load ptr addrspace(1), ptr @gc_top
  %top2 = getelementptr i8, ptr addrspace(1) %second, i64 16
  store ptr addrspace(1) %top2, ptr @gc_top
  store i64 8589934757, ptr addrspace(1) %second
  %field = getelementptr i8, ptr addrspace(1) %second, i64 8
  store i64 42, ptr addrspace(1) %field
  call void @gc_poll_slow()
  %value = call i64 @unbox(ptr addrspace(1) %second)
  ret i64 %value
}
