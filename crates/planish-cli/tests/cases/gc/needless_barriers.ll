; The runtime permits plain stores of null, and into a fresh object until something may collect.

declare ptr addrspace(1) @gc.alloc(i64, i64)
declare void @gc.store_barrier(ptr addrspace(1), ptr addrspace(1), ptr addrspace(1)) "gc-leaf-function" "gc-skip-fresh" "gc-skip-null"
declare void @publish(ptr addrspace(1))

; ir: define ...@fill
; ir-not: @gc.store_barrier
; ir: @publish
; ir: @gc.store_barrier
; ir-not: @gc.store_barrier
; ir: ret
define void @fill(ptr addrspace(1) %value) gc "statepoint-example" {
  %object = call ptr addrspace(1) @gc.alloc(i64 24, i64 1)
  %first = getelementptr i8, ptr addrspace(1) %object, i64 8
  %second = getelementptr i8, ptr addrspace(1) %object, i64 16
  store ptr addrspace(1) %value, ptr addrspace(1) %first
  call void @publish(ptr addrspace(1) %object)
  store ptr addrspace(1) %value, ptr addrspace(1) %second
  store ptr addrspace(1) null, ptr addrspace(1) %first
  ret void
}
