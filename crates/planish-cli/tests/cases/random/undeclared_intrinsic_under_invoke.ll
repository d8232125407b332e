; An intrinsic does not unwind even if no declaration says so, and thus stays a call when it is inlined at an invoke.
; exit: 3
; link: -lstdc++
@_ZTIi = external constant ptr
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)

define internal i32 @catches() alwaysinline personality ptr @__gxx_personality_v0 {
  %object = call ptr @__cxa_allocate_exception(i64 4)
  invoke void @__cxa_throw(ptr %object, ptr @_ZTIi, ptr null) to label %never unwind label %pad
never:
  unreachable
pad:
  %landed = landingpad { ptr, i32 } catch ptr @_ZTIi
  %selector = extractvalue { ptr, i32 } %landed, 1
  %wanted = call i32 @llvm.eh.typeid.for.p0(ptr @_ZTIi)
  %matches = icmp eq i32 %selector, %wanted
  %result = select i1 %matches, i32 3, i32 4
  ret i32 %result
}

define i32 @main() personality ptr @__gxx_personality_v0 {
  %result = invoke i32 @catches() to label %done unwind label %pad
done:
  ret i32 %result
pad:
  %landed = landingpad { ptr, i32 } catch ptr null
  ret i32 5
}
