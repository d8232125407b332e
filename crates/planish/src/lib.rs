//! A fast optimizing compiler for LLVM IR.
