//! A function's body: its blocks, and the names of its values.

use planish_ir::{Error, Result};

use super::lexer::{Kind, Name, Token};
use super::{Names, Parser};
use crate::syntax::{Body, Operand, TypeId};

#[derive(Default)]
pub struct State<'a> {
    pub is_open: bool,
    pub body: Body,
    locals: Names<'a, u32>,
    /// Blocks are numbered as they are first named, and renumbered by position at the end.
    blocks: Names<'a, u32>,
    positions: Vec<u32>,
    /// What the next value or block without a name is called.
    next_number: u32,
}

fn next_index<T>(table: &mut Vec<T>, item: T) -> u32 {
    table.push(item);
    table.len() as u32 - 1
}

impl<'a> Parser<'a> {
    pub(super) fn open_function(&mut self) {
        self.function = State { is_open: true, ..State::default() };
    }

    fn own_or_next_name(&mut self, token: Option<Token<'a>>) -> Name<'a> {
        let name = token.map_or(Name::Number(self.function.next_number), |token| token.name());
        if let Name::Number(number) = name {
            self.function.next_number = number.saturating_add(1);
        }
        name
    }

    pub(super) fn define_local(&mut self, token: Option<Token<'a>>) -> Result<u32> {
        let name = self.own_or_next_name(token);
        let State { locals, body, .. } = &mut self.function;
        let local = locals.define('%', name, || next_index(&mut body.stated_types, TypeId::NONE));
        local.map_err(|error| self.error_at(token.unwrap_or(self.token), error))
    }

    /// A use of the local at hand, as a value of type `ty`.
    pub(super) fn local(&mut self, ty: TypeId) -> Result<Operand> {
        let token = self.advance();
        let State { locals, body, .. } = &mut self.function;
        let local = locals.refer(token, || next_index(&mut body.stated_types, TypeId::NONE));
        match std::mem::replace(&mut body.stated_types[local as usize], ty).some() {
            Some(earlier) if earlier != ty => {
                let [earlier, ty] = [earlier, ty].map(|ty| self.unit.types.describe(ty));
                Err(self.error_at(
                    token,
                    format_args!("`%{}` is used as `{ty}` here, but as `{earlier}` before", token.name()),
                ))
            }
            _ => Ok(Operand::local(local)),
        }
    }

    /// Adds the block at hand to those of the next instruction.
    pub(super) fn block_reference(&mut self) -> Result<()> {
        let token = self.take(Kind::Named(b'%'), "a block's label")?;
        let State { blocks, positions, body, .. } = &mut self.function;
        body.blocks.push(blocks.refer(token, || next_index(positions, 0)));
        Ok(())
    }

    pub(super) fn body(&mut self) -> Result<()> {
        self.expect("{")?;
        loop {
            self.block()?;
            while self.word() == "uselistorder" {
                self.skip_line();
            }
            if self.eat("}") {
                break;
            }
        }
        let State { mut body, locals, blocks, positions, .. } = std::mem::take(&mut self.function);
        locals.check('%', self.source)?;
        blocks.check('%', self.source)?;
        body.blocks.iter_mut().for_each(|block| *block = positions[*block as usize]);
        body.local_count = body.stated_types.len() as u32;
        if self.globals.takes_block_addresses {
            let index = self.bodies.len() as u32;
            let labels = blocks.entries.into_iter().map(|(name, entry)| ((index, name), positions[entry.0 as usize]));
            self.globals.labels.extend(labels);
        }
        self.bodies.push(body);
        Ok(())
    }

    fn block(&mut self) -> Result<()> {
        let label = (self.token.kind == Kind::Label).then(|| self.advance());
        let name = self.own_or_next_name(label);
        let State { blocks, positions, body, .. } = &mut self.function;
        let position = body.block_ends.len();
        match blocks.define('%', name, || next_index(positions, 0)) {
            Ok(block) => positions[block as usize] = position as u32,
            Err(error) => return Err(self.error_at(label.unwrap_or(self.token), error)),
        }
        while self.function.body.block_ends.len() == position {
            match self.token.kind {
                Kind::Named(b'#') => self.debug_record()?,
                _ if self.token.kind == Kind::Label || self.word() == "}" => {
                    return Err(Error::new(
                        "the block before this does not end with a terminator, such as `br` or `ret`",
                    ));
                }
                _ => self.statement()?,
            }
        }
        Ok(())
    }

    /// An instruction, with the name of its result and its attachments.
    fn statement(&mut self) -> Result<()> {
        let start = self.token;
        let name = (start.kind == Kind::Named(b'%')).then(|| self.advance());
        if name.is_some() {
            self.expect("=")?;
        }
        let (mut instruction, has_result) = self.instruction()?;
        if has_result {
            instruction.result = self.define_local(name)?;
        } else if name.is_some() {
            return Err(self.error_at(start, "this instruction has no result to name"));
        }
        let index = next_index(&mut self.function.body.positions, start.start);
        self.function.body.push(instruction);
        while self.eat(",") {
            if let Some((kind, node)) = self.attachment()? {
                self.function.body.attach(index, kind, node);
            }
        }
        Ok(())
    }
}
