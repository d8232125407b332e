; LLVM 23's gathering, spreading and carryless product, each summed over many operands, and its masked division.
; flags:
; flags: --cpu x86-64-v3
; targets: x86_64
; out: 615c978fc46557a7
; out: 3943d8d3c8304e04
; out: 60d1700f7c2b168c
; out: 3 -4

@format = constant [5 x i8] c"%lx\0A\00"
@pair = constant [7 x i8] c"%d %d\0A\00"
declare i32 @printf(ptr, ...)

define i64 @pext(i64 %a, i64 %b) {
  %sum64 = call i64 @llvm.pext.i64(i64 %a, i64 %b)
  %a32 = trunc i64 %a to i32
  %b32 = trunc i64 %b to i32
  %r32 = call i32 @llvm.pext.i32(i32 %a32, i32 %b32)
  %wide32 = zext i32 %r32 to i64
  %sum32 = add i64 %sum64, %wide32
  %a23 = trunc i64 %a to i23
  %b23 = trunc i64 %b to i23
  %r23 = call i23 @llvm.pext.i23(i23 %a23, i23 %b23)
  %wide23 = zext i23 %r23 to i64
  %sum23 = add i64 %sum32, %wide23
  %a8 = trunc i64 %a to i8
  %b8 = trunc i64 %b to i8
  %r8 = call i8 @llvm.pext.i8(i8 %a8, i8 %b8)
  %wide8 = zext i8 %r8 to i64
  %sum8 = add i64 %sum23, %wide8
  ret i64 %sum8
}

define i64 @pdep(i64 %a, i64 %b) {
  %sum64 = call i64 @llvm.pdep.i64(i64 %a, i64 %b)
  %a32 = trunc i64 %a to i32
  %b32 = trunc i64 %b to i32
  %r32 = call i32 @llvm.pdep.i32(i32 %a32, i32 %b32)
  %wide32 = zext i32 %r32 to i64
  %sum32 = add i64 %sum64, %wide32
  %a23 = trunc i64 %a to i23
  %b23 = trunc i64 %b to i23
  %r23 = call i23 @llvm.pdep.i23(i23 %a23, i23 %b23)
  %wide23 = zext i23 %r23 to i64
  %sum23 = add i64 %sum32, %wide23
  %a8 = trunc i64 %a to i8
  %b8 = trunc i64 %b to i8
  %r8 = call i8 @llvm.pdep.i8(i8 %a8, i8 %b8)
  %wide8 = zext i8 %r8 to i64
  %sum8 = add i64 %sum23, %wide8
  ret i64 %sum8
}

define i64 @clmul(i64 %a, i64 %b) {
  %sum64 = call i64 @llvm.clmul.i64(i64 %a, i64 %b)
  %a32 = trunc i64 %a to i32
  %b32 = trunc i64 %b to i32
  %r32 = call i32 @llvm.clmul.i32(i32 %a32, i32 %b32)
  %wide32 = zext i32 %r32 to i64
  %sum32 = add i64 %sum64, %wide32
  %a23 = trunc i64 %a to i23
  %b23 = trunc i64 %b to i23
  %r23 = call i23 @llvm.clmul.i23(i23 %a23, i23 %b23)
  %wide23 = zext i23 %r23 to i64
  %sum23 = add i64 %sum32, %wide23
  %a8 = trunc i64 %a to i8
  %b8 = trunc i64 %b to i8
  %r8 = call i8 @llvm.clmul.i8(i8 %a8, i8 %b8)
  %wide8 = zext i8 %r8 to i64
  %sum8 = add i64 %sum23, %wide8
  ret i64 %sum8
}

define void @show(ptr %operation) {
entry:
  br label %loop
loop:
  %count = phi i32 [ 0, %entry ], [ %count.next, %loop ]
  %a = phi i64 [ 1, %entry ], [ %a.next, %loop ]
  %b = phi i64 [ 0, %entry ], [ %b.next, %loop ]
  %total = phi i64 [ 0, %entry ], [ %total.next, %loop ]
  %result = call i64 %operation(i64 %a, i64 %b)
  %scaled = mul i64 %total, 31
  %total.next = add i64 %scaled, %result
  %product = mul i64 %a, 6364136223846793005
  %a.next = add i64 %product, 1
  %high = lshr i64 %a, 29
  %b.next = xor i64 %a, %high
  %count.next = add i32 %count, 1
  %done = icmp eq i32 %count.next, 1000
  br i1 %done, label %end, label %loop
end:
  call i32 (ptr, ...) @printf(ptr @format, i64 %total.next)
  ret void
}

; An inactive lane may divide by zero.
define <3 x i32> @divide(<3 x i32> %left, <3 x i32> %right) noinline {
  %active = icmp ne <3 x i32> %right, zeroinitializer
  %quotients = call <3 x i32> @llvm.masked.sdiv.v3i32(<3 x i32> %left, <3 x i32> %right, <3 x i1> %active)
  ret <3 x i32> %quotients
}

define i32 @main() {
  call void @show(ptr @pext)
  call void @show(ptr @pdep)
  call void @show(ptr @clmul)
  %quotients = call <3 x i32> @divide(<3 x i32> <i32 7, i32 1, i32 -20>, <3 x i32> <i32 2, i32 0, i32 5>)
  %first = extractelement <3 x i32> %quotients, i32 0
  %last = extractelement <3 x i32> %quotients, i32 2
  call i32 (ptr, ...) @printf(ptr @pair, i32 %first, i32 %last)
  ret i32 0
}
