//! Planish's optimizer.
