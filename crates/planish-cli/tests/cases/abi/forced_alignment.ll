; targets: x86_64
; exit: 0
define i32 @misalignment() noinline alignstack(256) {
  %top = call ptr @llvm.stacksave()
  %address = ptrtoint ptr %top to i32
  %low = and i32 %address, 255
  ret i32 %low
}

define i32 @deeper() noinline optnone {
  %room = alloca [16 x i8]
  store volatile i8 0, ptr %room
  %low = call i32 @misalignment()
  ret i32 %low
}

define i32 @main() {
  %first = call i32 @misalignment()
  %second = call i32 @deeper()
  %either = or i32 %first, %second
  ret i32 %either
}
