//! The parts of Planish's back end that all targets share.
