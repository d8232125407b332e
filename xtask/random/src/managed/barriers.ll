; Barriers that keep a tag on each reference in the heap, so that an access which misses its barrier goes wrong.

; Traps unless it is given the current address of an object, and one of that object's references.
define internal void @check_field(ptr addrspace(1) %object, ptr addrspace(1) %field) noinline "gc-leaf-function" {
entry:
  %tag = load volatile i8, ptr addrspace(1) %object
  %is_live = icmp eq i8 %tag, 165
  %start = ptrtoint ptr addrspace(1) %object to i64
  %address = ptrtoint ptr addrspace(1) %field to i64
  %offset = sub i64 %address, %start
  %past_header = sub i64 %offset, 8
  %is_reference = icmp ult i64 %past_header, 24
  %is_right = and i1 %is_live, %is_reference
  br i1 %is_right, label %right, label %wrong
right:
  ret void
wrong:
  call void @llvm.trap()
  unreachable
}

define internal ptr addrspace(1) @gc.load_barrier(ptr addrspace(1) %object, ptr addrspace(1) %field) {
entry:
  call void @check_field(ptr addrspace(1) %object, ptr addrspace(1) %field)
  %tagged = load i64, ptr addrspace(1) %field
  %bits = sub i64 %tagged, 1
  %value = inttoptr i64 %bits to ptr addrspace(1)
  ret ptr addrspace(1) %value
}

; This one may collect before it stores.
define internal void @gc.store_barrier(ptr addrspace(1) %object, ptr addrspace(1) %field, ptr addrspace(1) %value) gc "statepoint-example" {
entry:
  call void @gc_poll_slow()
  call void @check_field(ptr addrspace(1) %object, ptr addrspace(1) %field)
  %bits = ptrtoint ptr addrspace(1) %value to i64
  %tagged = add i64 %bits, 1
  store i64 %tagged, ptr addrspace(1) %field
  ret void
}

define internal ptr addrspace(1) @gc.exchange_barrier(ptr addrspace(1) %object, ptr addrspace(1) %field, ptr addrspace(1) %value) {
entry:
  call void @check_field(ptr addrspace(1) %object, ptr addrspace(1) %field)
  %bits = ptrtoint ptr addrspace(1) %value to i64
  %tagged = add i64 %bits, 1
  %old_tagged = atomicrmw xchg ptr addrspace(1) %field, i64 %tagged seq_cst
  %old_bits = sub i64 %old_tagged, 1
  %old = inttoptr i64 %old_bits to ptr addrspace(1)
  ret ptr addrspace(1) %old
}

define internal ptr addrspace(1) @gc.compare_exchange_barrier(ptr addrspace(1) %object, ptr addrspace(1) %field, ptr addrspace(1) %expected, ptr addrspace(1) %value) {
entry:
  call void @check_field(ptr addrspace(1) %object, ptr addrspace(1) %field)
  %expected_bits = ptrtoint ptr addrspace(1) %expected to i64
  %expected_tagged = add i64 %expected_bits, 1
  %bits = ptrtoint ptr addrspace(1) %value to i64
  %tagged = add i64 %bits, 1
  %pair = cmpxchg ptr addrspace(1) %field, i64 %expected_tagged, i64 %tagged seq_cst seq_cst
  %old_tagged = extractvalue { i64, i1 } %pair, 0
  %old_bits = sub i64 %old_tagged, 1
  %old = inttoptr i64 %old_bits to ptr addrspace(1)
  ret ptr addrspace(1) %old
}

define internal void @gc.copy_barrier(ptr addrspace(1) %object, ptr addrspace(1) %to, ptr addrspace(1) %source, ptr addrspace(1) %from, i64 %bytes) {
entry:
  call void @check_field(ptr addrspace(1) %object, ptr addrspace(1) %to)
  call void @check_field(ptr addrspace(1) %source, ptr addrspace(1) %from)
  call void @llvm.memmove.p1.p1.i64(ptr addrspace(1) %to, ptr addrspace(1) %from, i64 %bytes, i1 false)
  ret void
}
