; Aggregates, constants and intrinsics in the forms that front ends other than clang write.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

%outer = type { i8, %inner, [2 x <2 x i16>], {} }
%inner = type <{ i16, double }>
%"odd name" = type { ptr, i128 }

@format = private constant [6 x i8] c"%lld\0A\00"
@table = global [2 x %outer] [%outer zeroinitializer,
  %outer { i8 -1, %inner <{ i16 300, double 2.5 }>, [2 x <2 x i16>] [<2 x i16> <i16 1, i16 2>, <2 x i16> splat (i16 9)], {} {} }]
@0 = internal global %"odd name" { ptr getelementptr (%outer, ptr @table, i32 1, i32 1), i128 -18446744073709551617 }
@relative = constant [1 x i32] [i32 trunc (i64 sub (i64 ptrtoint (ptr @second to i64), i64 ptrtoint (ptr @relative to i64)) to i32)]
@second = hidden alias i8, getelementptr inbounds (i8, ptr @table, i64 20)
@bits = global <8 x i1> <i1 true, i1 false, i1 true, i1 false, i1 false, i1 false, i1 false, i1 true>
@counter = thread_local global i32 5
@long = global x86_fp80 0xK4000C000000000000000
@quad = global fp128 0xL00000000000000004001400000000000
@specials = global [4 x float] [float 0x7FF4000000000000, float 0xFFF0000000000000, float 0x36A0000000000000, float 0xFFF8000000000000]

declare i32 @printf(ptr, ...)
declare void @llvm.donothing()
declare i32 @__gcc_personality_v0(...)

define void @show(i64) {
  call i32 (ptr, ...) @printf(ptr @format, i64 %0)
  ret void
}

define internal { i32, [2 x i64] } @pack([2 x i64] %parts, i1 %swap) {
  br label %later
done:
  %both = phi [2 x i64] [ %chosen, %later ], [ %chosen, %later ], [ poison, %dead ]
  %result = insertvalue { i32, [2 x i64] } { i32 7, [2 x i64] undef }, [2 x i64] %both, 1
  %again = insertvalue { i32, [2 x i64] } %result, i32 %low, 0
  ret { i32, [2 x i64] } %again
dead:
  %itself = add i32 %itself, 1
  br label %done
later:
  %first = extractvalue [2 x i64] %parts, 0
  %low = trunc i64 %first to i32
  %other = insertvalue [2 x i64] [i64 -3, i64 0], i64 %first, 1
  %chosen = select i1 %swap, [2 x i64] %other, [2 x i64] %parts
  switch i32 %low, label %done [ i32 1, label %done ]
}

define void @aggregates() {
  %copy = alloca %outer
  %large = alloca [100 x i64]
  store [100 x i64] zeroinitializer, ptr %large
  %whole = load %outer, ptr getelementptr (%outer, ptr @table, i64 1)
  %frozen = freeze %outer %whole
  store %outer %frozen, ptr %copy
  %at = getelementptr %outer, ptr %copy, i8 0, i32 2, i16 1
  %lanes = load i32, ptr %at
  %wide = zext i32 %lanes to i64
  call void @show(i64 %wide)
  %packed = call { i32, [2 x i64] } @pack([2 x i64] [i64 11, i64 12], i1 true)
  %part = extractvalue { i32, [2 x i64] } %packed, 1, 1
  %end = getelementptr i64, ptr %large, i64 %part
  %zero = load i64, ptr %end
  %sum = add i64 %part, %zero
  call void @show(i64 %sum)
  %swapped = cmpxchg ptr %end, i64 0, i64 4 release acquire
  %both = select i1 true, { i64, i1 } %swapped, { i64, i1 } zeroinitializer
  store { i64, i1 } %both, ptr %large
  %flag = getelementptr i8, ptr %large, i64 8
  %succeeded = load i1, ptr %flag
  %number = sext i1 %succeeded to i64
  call void @show(i64 %number)
  ret void
}

define void @constants() {
  %inner = load ptr, ptr @0
  %field = load i16, ptr %inner, align 1
  %field.wide = sext i16 %field to i64
  call void @show(i64 %field.wide)
  %huge = load i128, ptr getelementptr (%"odd name", ptr @0, i32 0, i32 1)
  %high = ashr i128 %huge, 64
  %high.low = trunc i128 %high to i64
  call void @show(i64 %high.low)
  %target = call ptr @llvm.load.relative.i32(ptr @relative, i32 0)
  %address = ptrtoint ptr %target to i64
  %offset = sub i64 %address, ptrtoint (ptr @table to i64)
  call void @show(i64 %offset)
  %mask = load i8, ptr @bits
  %old = atomicrmw add ptr @counter, i32 1 monotonic
  %mask.wide = zext i8 %mask to i32
  %long = load x86_fp80, ptr @long
  %quad = load fp128, ptr @quad
  %three = fptosi x86_fp80 %long to i32
  %five = fptosi fp128 %quad to i32
  %vector = insertelement <4 x i32> poison, i32 %old, i64 0
  %vector.1 = insertelement <4 x i32> %vector, i32 %mask.wide, i64 1
  %vector.2 = insertelement <4 x i32> %vector.1, i32 %three, i64 2
  %vector.3 = insertelement <4 x i32> %vector.2, i32 %five, i64 3
  %pointers = getelementptr i16, ptr null, <4 x i32> %vector.3
  %numbers = ptrtoint <4 x ptr> %pointers to <4 x i64>
  %product = call i64 @llvm.vector.reduce.mul.v4i64(<4 x i64> %numbers)
  call void @show(i64 %product)
  ret void
}

; Shows which of some sets of classes a float is in, as the bits of a number.
define void @classify(float %x) {
  %long = fpext float %x to x86_fp80
  %a = call i1 @llvm.is.fpclass.f32(float %x, i32 1)
  %b = call i1 @llvm.is.fpclass.f32(float %x, i32 134)
  %c = call i1 @llvm.is.fpclass.f32(float %x, i32 504)
  %d = call i1 @llvm.is.fpclass.f80(x86_fp80 %long, i32 260)
  %v.0 = insertelement <8 x i1> zeroinitializer, i1 %a, i32 0
  %v.1 = insertelement <8 x i1> %v.0, i1 %b, i32 1
  %v.2 = insertelement <8 x i1> %v.1, i1 %c, i32 2
  %v.3 = insertelement <8 x i1> %v.2, i1 %d, i32 3
  %bits = bitcast <8 x i1> %v.3 to i8
  %wide = zext i8 %bits to i64
  call void @show(i64 %wide)
  ret void
}

define void @intrinsics() personality ptr @__gcc_personality_v0 {
entry:
  invoke void @llvm.donothing() to label %loop unwind label %never
never:
  %pad = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %pad
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %place = getelementptr float, ptr @specials, i32 %i
  %special = load float, ptr %place
  call void @classify(float %special)
  %order = call i64 @llvm.scmp.i64.i32(i32 %i, i32 1)
  call void @show(i64 %order)
  %pair = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %i, i32 -3)
  %overflows = extractvalue { i32, i1 } %pair, 1
  %next = add nuw i32 %i, 1
  br i1 %overflows, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 3}
exit:
  %ordered = call float @llvm.vector.reduce.fadd.v2f32(float 1.0e+08, <2 x float> <float -1.0e+08, float 1.0>)
  %least = call float @llvm.minimumnum.f32(float %special, float %ordered)
  %whole = fptosi float %least to i64
  call void @show(i64 %whole)
  ret void
}

define i32 @main() {
  call void @aggregates()
  call void @constants()
  call void @intrinsics()
  ret i32 0
}
