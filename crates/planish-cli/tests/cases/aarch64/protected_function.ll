; A function may ask for protection that the module's flags do not.
; targets: aarch64
; asm: hint #34
; asm: hint #25
declare void @g()

define void @f() "branch-target-enforcement" "sign-return-address"="non-leaf" {
  call void @g()
  call void @g()
  ret void
}
