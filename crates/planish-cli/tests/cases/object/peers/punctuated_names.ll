@"a;b" = global i32 10

define i32 @"map(u32,f64).get"() {
  ret i32 20
}
