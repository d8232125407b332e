//! Runs the project's tests, benchmarks and campaigns.

fn main() {}
