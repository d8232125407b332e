; However much a convention preserves, the address of a return slot comes back in a register, and an unwinder restores
; only the registers that C preserves.
; exit: 110
; link: -lstdc++
; targets: x86_64 aarch64
@_ZTIi = external constant ptr
@numbers = global [10 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10]
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_allocate_exception(i64) nounwind
declare void @__cxa_throw(ptr, ptr, ptr)

define weak preserve_mostcc void @fill(ptr sret(i32) %slot) {
  store i32 0, ptr %slot
  ret void
}

define weak preserve_mostcc void @fail() {
  %object = call ptr @__cxa_allocate_exception(i64 4)
  call void @__cxa_throw(ptr %object, ptr @_ZTIi, ptr null)
  unreachable
}

define i32 @main() personality ptr @__gxx_personality_v0 {
  %slot = alloca i32
  %n0 = load volatile i32, ptr getelementptr (i32, ptr @numbers, i64 0)
  %n1 = load volatile i32, ptr getelementptr (i32, ptr @numbers, i64 1)
  %n2 = load volatile i32, ptr getelementptr (i32, ptr @numbers, i64 2)
  %n3 = load volatile i32, ptr getelementptr (i32, ptr @numbers, i64 3)
  %n4 = load volatile i32, ptr getelementptr (i32, ptr @numbers, i64 4)
  %n5 = load volatile i32, ptr getelementptr (i32, ptr @numbers, i64 5)
  %n6 = load volatile i32, ptr getelementptr (i32, ptr @numbers, i64 6)
  %n7 = load volatile i32, ptr getelementptr (i32, ptr @numbers, i64 7)
  %n8 = load volatile i32, ptr getelementptr (i32, ptr @numbers, i64 8)
  %n9 = load volatile i32, ptr getelementptr (i32, ptr @numbers, i64 9)
  call preserve_mostcc void @fill(ptr sret(i32) %slot)
  %s0 = load i32, ptr %slot
  %s1 = add i32 %s0, %n0
  %s2 = add i32 %s1, %n1
  %s3 = add i32 %s2, %n2
  %s4 = add i32 %s3, %n3
  %s5 = add i32 %s4, %n4
  %s6 = add i32 %s5, %n5
  %s7 = add i32 %s6, %n6
  %s8 = add i32 %s7, %n7
  %s9 = add i32 %s8, %n8
  %s10 = add i32 %s9, %n9
  store volatile i32 %s10, ptr %slot
  invoke preserve_mostcc void @fail() to label %never unwind label %pad
never:
  ret i32 0
pad:
  %landed = landingpad { ptr, i32 } catch ptr null
  %t0 = load volatile i32, ptr %slot
  %t1 = add i32 %t0, %n0
  %t2 = add i32 %t1, %n1
  %t3 = add i32 %t2, %n2
  %t4 = add i32 %t3, %n3
  %t5 = add i32 %t4, %n4
  %t6 = add i32 %t5, %n5
  %t7 = add i32 %t6, %n6
  %t8 = add i32 %t7, %n7
  %t9 = add i32 %t8, %n8
  %t10 = add i32 %t9, %n9
  ret i32 %t10
}
