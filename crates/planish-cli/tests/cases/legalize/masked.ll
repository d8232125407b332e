; An inactive lane touches no memory, even at a null address.
; out: 1 -1 3 -1 | 1 2 -1 3 | 4 -1 -1 2 | 10 2 30 4 | 20 40 3 4

@source = global [4 x i32] [i32 1, i32 2, i32 3, i32 4]
@packed = global [4 x i32] [i32 1, i32 2, i32 3, i32 4]
@masks = global [4 x i8] [i8 5, i8 11, i8 9, i8 10]
@format = constant [14 x i8] c"%d %d %d %d%s\00"
@bar = constant [4 x i8] c" | \00"
@end = constant [2 x i8] c"\0A\00"

declare i32 @printf(ptr, ...)

define <4 x i1> @mask(i64 %which) {
  %place = getelementptr i8, ptr @masks, i64 %which
  %byte = load i8, ptr %place
  %bits = trunc i8 %byte to i4
  %mask = bitcast i4 %bits to <4 x i1>
  ret <4 x i1> %mask
}

define void @show(<4 x i32> %v, ptr %after) {
  %a = extractelement <4 x i32> %v, i32 0
  %b = extractelement <4 x i32> %v, i32 1
  %c = extractelement <4 x i32> %v, i32 2
  %d = extractelement <4 x i32> %v, i32 3
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c, i32 %d, ptr %after)
  ret void
}

define i32 @main() {
  %m0 = call <4 x i1> @mask(i64 0)
  %m1 = call <4 x i1> @mask(i64 1)
  %m2 = call <4 x i1> @mask(i64 2)
  %m3 = call <4 x i1> @mask(i64 3)
  %loaded = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr @source, <4 x i1> %m0, <4 x i32> splat (i32 -1))
  call void @show(<4 x i32> %loaded, ptr @bar)
  %expanded = call <4 x i32> @llvm.masked.expandload.v4i32(ptr @source, <4 x i1> %m1, <4 x i32> splat (i32 -1))
  call void @show(<4 x i32> %expanded, ptr @bar)
  %bases = select <4 x i1> %m2, <4 x ptr> <ptr @source, ptr @source, ptr @source, ptr @source>, <4 x ptr> zeroinitializer
  %places = getelementptr i32, <4 x ptr> %bases, <4 x i32> <i32 3, i32 0, i32 0, i32 1>
  %gathered = call <4 x i32> @llvm.masked.gather.v4i32.v4p0(<4 x ptr> %places, <4 x i1> %m2, <4 x i32> splat (i32 -1))
  call void @show(<4 x i32> %gathered, ptr @bar)
  call void @llvm.masked.store.v4i32.p0(<4 x i32> <i32 10, i32 20, i32 30, i32 40>, ptr @source, <4 x i1> %m0)
  %stored = load <4 x i32>, ptr @source, align 4
  call void @show(<4 x i32> %stored, ptr @bar)
  call void @llvm.masked.compressstore.v4i32(<4 x i32> <i32 10, i32 20, i32 30, i32 40>, ptr @packed, <4 x i1> %m3)
  %compressed = load <4 x i32>, ptr @packed, align 4
  call void @show(<4 x i32> %compressed, ptr @end)
  ret i32 0
}
