//! Inline assembly.

use planish_ir::{Error, Result, Value};

use super::Selector;

pub struct AsmStatement;

impl Selector<'_> {
    pub fn select_asm(&mut self, _: Value) -> Result<()> {
        Err(Error::unsupported("inline assembly"))
    }
}
