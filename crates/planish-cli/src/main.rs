//! The Planish compiler's programs.

fn main() {}
