//! Reads LLVM bitcode and text into Planish's IR, and prints it as LLVM text.
