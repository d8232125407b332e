; The target of the indirect call is reloaded into its home. The value that leaves that register must survive the call.
@unknown = external global [128 x i8]
declare ptr @conceal(ptr) nounwind

define { float, <1 x float>, <8 x float>, <8 x i128> } @crowded(ptr noalias dereferenceable(32) %v0, <1 x float> %v1, ptr %v2, ptr %v3, i32 %v4) optsize {
b0:
  %v25 = alloca [5 x i64], align 8
  %v6 = load <8 x float>, ptr %v3, align 8
  %v20 = load i40, ptr %v3, align 2
  %v21 = trunc i40 %v20 to i35
  %v24 = load volatile <8 x i40>, ptr @unknown, align 1
  store <8 x i40> %v24, ptr %v25, align 8
  %v37 = load volatile i1, ptr @unknown, align 1
  %v40 = load volatile <8 x i1>, ptr @unknown, align 1
  %v41 = call i1 @llvm.vector.reduce.add.v8i1(<8 x i1> %v40)
  %v50 = load i128, ptr %v2, align 8
  %v51 = icmp ugt i128 %v50, %v50
  %v52 = select i1 %v41, i1 -1, i1 %v51
  %v55 = select i1 %v37, i1 %v52, i1 false
  br i1 %v55, label %b2, label %b3
b2:
  %v59 = call ptr @conceal(ptr @unknown)
  %v60 = call { <1 x i35>, <1 x i35>, i64 } %v59(ptr %v3, ptr byval([64 x i8]) align 8 %v3, <8 x float> %v6)
  br label %b3
b3:
  %v83 = load volatile i1, ptr @unknown, align 1
  br i1 %v83, label %b4, label %b5
b4:
  br label %b6
b6:
  %v92 = icmp ne i35 0, %v21
  br i1 %v92, label %b7, label %b9
b7:
  br label %b6
b9:
  br label %b5
b5:
  ret { float, <1 x float>, <8 x float>, <8 x i128> } zeroinitializer
}
