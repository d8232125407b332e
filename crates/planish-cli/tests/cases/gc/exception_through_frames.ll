; A real exception passes through managed frames. Each cleanup collects, and then reads its objects.
; peer: stress.c thrower.cpp
; out: 0000000000000429
; flags: --gc-roots stack
; flags: --gc-roots registers
; flags: --gc-roots registers --gc-frame-base fp

@default_size = constant i64 0
declare ptr addrspace(1) @gc_alloc_slow(i64)
declare void @gc_poll_slow()
declare void @collect_and_throw()
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_begin_catch(ptr) "gc-leaf-function"
declare void @__cxa_end_catch() "gc-leaf-function"

define ptr addrspace(1) @box(i64 %value) noinline uwtable gc "statepoint-example" {
  %box = call ptr addrspace(1) @gc_alloc_slow(i64 16)
  store i64 8589934757, ptr addrspace(1) %box
  %field = getelementptr i8, ptr addrspace(1) %box, i64 8
  store i64 %value, ptr addrspace(1) %field
  ret ptr addrspace(1) %box
}

; While unwinding, adds each depth to the total.
define void @descend(ptr addrspace(1) %total, i64 %depth) noinline uwtable gc "statepoint-example" personality ptr @__gxx_personality_v0 {
  %own = call ptr addrspace(1) @box(i64 %depth)
  %own_field = getelementptr i8, ptr addrspace(1) %own, i64 8
  %total_field = getelementptr i8, ptr addrspace(1) %total, i64 8
  %is_bottom = icmp eq i64 %depth, 0
  br i1 %is_bottom, label %throw, label %deeper
throw:
  invoke void @collect_and_throw() to label %done unwind label %cleanup
deeper:
  %less = sub i64 %depth, 1
  invoke void @descend(ptr addrspace(1) %total, i64 %less) to label %done unwind label %cleanup
done:
  ret void
cleanup:
  %exception = landingpad { ptr, i32 } cleanup
  %mine = load i64, ptr addrspace(1) %own_field
  call void @gc_poll_slow()
  %before = load i64, ptr addrspace(1) %total_field
  %after = add i64 %before, %mine
  store i64 %after, ptr addrspace(1) %total_field
  resume { ptr, i32 } %exception
}

define i64 @managed_entry(i64 %size) uwtable gc "statepoint-example" personality ptr @__gxx_personality_v0 {
  %total = call ptr addrspace(1) @box(i64 1010)
  invoke void @descend(ptr addrspace(1) %total, i64 10) to label %done unwind label %caught
done:
  ret i64 0
caught:
  %pad = landingpad { ptr, i32 } catch ptr null
  %exception = extractvalue { ptr, i32 } %pad, 0
  call ptr @__cxa_begin_catch(ptr %exception)
  call void @__cxa_end_catch()
  call void @gc_poll_slow()
  %field = getelementptr i8, ptr addrspace(1) %total, i64 8
  %sum = load i64, ptr addrspace(1) %field
  ret i64 %sum
}
