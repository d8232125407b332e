//! The input that an object carries along, so that it can be compiled again together with others at link time.

use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, elf};
use planish_ir::Align;

use crate::layout::{Contents, Layout, SectionKey};

const SECTION: &str = ".planish.input";

impl<'a> Layout<'a> {
    pub fn attach_input(&mut self, bytes: &'a [u8]) {
        let section = self.section(SectionKey::new(SECTION, Contents::Attachment));
        self.add_item(section, Align::ONE, bytes.into(), bytes.len() as u64);
    }
}

/// The module that an object was compiled from, if it carries that and no other tool has changed it since.
pub fn attached_input(object: &[u8]) -> Option<&[u8]> {
    let header = elf::FileHeader64::<LE>::parse(object).ok()?;
    let sections = header.sections(LE, object).ok()?;
    let (_, section) = sections.section_by_name(LE, SECTION.as_bytes())?;
    // `ld -r`, `objcopy` and `strip` all give the names of sections a table of their own.
    let is_untouched = sections.section_by_name(LE, b".shstrtab").is_none();
    section.data(LE, object).ok().filter(|_| is_untouched)
}
