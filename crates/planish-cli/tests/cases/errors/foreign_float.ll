; targets: aarch64 riscv64
; error: `x86_fp80` on a target other than x86-64 is not supported
define i80 @f(x86_fp80 %x) {
  %bits = bitcast x86_fp80 %x to i80
  ret i80 %bits
}
