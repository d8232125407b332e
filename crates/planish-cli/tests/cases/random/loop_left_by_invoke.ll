; A loop that tries again until a call returns. A copy of the call would need its own copy of what follows the loop.
; exit: 12
; link: -lstdc++
@_ZTIi = external constant ptr
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_allocate_exception(i64) nounwind
declare void @__cxa_throw(ptr, ptr, ptr)

define weak { i32, i32 } @attempt(i32 %number) {
  %is_first = icmp eq i32 %number, 0
  br i1 %is_first, label %fail, label %succeed
fail:
  %object = call ptr @__cxa_allocate_exception(i64 4)
  call void @__cxa_throw(ptr %object, ptr @_ZTIi, ptr null)
  unreachable
succeed:
  %pair = insertvalue { i32, i32 } { i32 11, i32 0 }, i32 %number, 1
  ret { i32, i32 } %pair
}

define i32 @main() personality ptr @__gxx_personality_v0 {
entry:
  br label %try
try:
  %number = phi i32 [ 0, %entry ], [ %next, %pad ]
  %pair = invoke { i32, i32 } @attempt(i32 %number) to label %done unwind label %pad
pad:
  %landed = landingpad { ptr, i32 } catch ptr null
  %next = add i32 %number, 1
  %again = icmp ult i32 %next, 3
  br i1 %again, label %try, label %give_up
done:
  %first = extractvalue { i32, i32 } %pair, 0
  %second = extractvalue { i32, i32 } %pair, 1
  %sum = add i32 %first, %second
  ret i32 %sum
give_up:
  ret i32 1
}
