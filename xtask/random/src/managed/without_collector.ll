; Stands in for the collector when a program is interpreted. Nothing is ever freed.
declare ptr @calloc(i64, i64)

define void @gc_poll_slow() {
  ret void
}

define ptr addrspace(1) @gc_alloc_slow(i64 %bytes) {
  %memory = call ptr @calloc(i64 %bytes, i64 1)
  %object = addrspacecast ptr %memory to ptr addrspace(1)
  ret ptr addrspace(1) %object
}
