; error: wider than 64 bits in Microsoft's calling convention
define win64cc <4 x float> @same(<4 x float> %vector) {
  ret <4 x float> %vector
}
