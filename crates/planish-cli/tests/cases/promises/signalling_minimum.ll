; `minimumnum` and `maximumnum`, which Rust's `min` and `max` are, pass over a signalling NaN too.
; exit: 5
@signalling = global float 0x7FF4000000000000

define i32 @main() {
  %nan = load volatile float, ptr @signalling
  %two = call nsz float @llvm.minimumnum.f32(float %nan, float 2.0)
  %three = call nsz float @llvm.maximumnum.f32(float 3.0, float %nan)
  %sum = fadd float %two, %three
  %status = call i32 @llvm.fptosi.sat.i32.f32(float %sum)
  ret i32 %status
}
