//! Runs an executable as the upstream simulator does, with its scalar instructions and its console.
//!
//! Where that goes on quietly, at an unknown instruction or a jump to itself, this stops with an error.

mod arithmetic;
mod memory;

use std::io::{Read, Write};

use object::{Object, ObjectSection, SectionKind};
use planish_ir::{Error, Result};

use self::memory::Memory;
use crate::instruction::{Form, Instruction, LR, Last, Op, PC};
use crate::linker::{File, START, is_loaded};

/// Reaching this address plus `4 * n` makes host call `n`.
const HOST_CALLS: u32 = 0xffff_0000;
/// Where the number of arguments is, and after it their addresses and their text.
const ARGUMENTS: u32 = 0xfff0_0000;
/// How many decoded instructions are remembered.
const CACHE_SIZE: usize = 1 << 14;
/// The most that one call reads or writes.
const MAX_TRANSFER: u32 = 1 << 20;

/// The program's standard streams.
pub struct Console<'a> {
    pub input: &'a mut dyn Read,
    pub output: &'a mut dyn Write,
    pub errors: &'a mut dyn Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub status: i32,
    pub instructions: u64,
}

struct Machine<'a> {
    registers: [u32; 32],
    pc: u32,
    memory: Memory,
    console: Console<'a>,
}

/// `executable` is an ELF file, or else a raw image of memory from 0x200 on.
pub fn emulate(executable: &[u8], arguments: &[&[u8]], console: Console) -> Result<Outcome> {
    let mut machine = Machine { registers: [0; 32], pc: 0, memory: Memory::default(), console };
    machine.load(executable)?;
    machine.pass(arguments)?;
    let outcome = machine.run();
    machine.console.output.flush().map_err(|error| Error::new(format_args!("cannot write: {error}")))?;
    outcome.map_err(|fault| Error::new(format_args!("the program stopped at {:#x}: {fault}", machine.pc)))
}

impl Machine<'_> {
    fn load(&mut self, executable: &[u8]) -> Result<()> {
        if !executable.starts_with(&object::elf::ELFMAG) {
            self.pc = START;
            self.memory.write(START, executable);
            return Ok(());
        }
        let file = File::parse(executable).map_err(Error::new)?;
        for section in file.sections().filter(|it| is_loaded(it) && it.kind() != SectionKind::UninitializedData) {
            self.memory.write(section.address() as u32, section.data().map_err(Error::new)?);
            if self.pc == 0 {
                self.pc = section.address() as u32;
            }
        }
        Ok(())
    }

    fn pass(&mut self, arguments: &[&[u8]]) -> Result<()> {
        if arguments.iter().map(|argument| argument.len() + 5).sum::<usize>() >= (HOST_CALLS - ARGUMENTS - 4) as usize {
            return Err(Error::unsupported("a command line of over 960 KiB on MRISC32"));
        }
        let mut text = ARGUMENTS + 4 + 4 * arguments.len() as u32;
        self.memory.write(ARGUMENTS, &(arguments.len() as u32).to_le_bytes());
        for (argument, pointer) in arguments.iter().zip((ARGUMENTS + 4..).step_by(4)) {
            self.memory.write(pointer, &text.to_le_bytes());
            self.memory.write(text, argument);
            text += argument.len() as u32 + 1;
        }
        Ok(())
    }

    fn run(&mut self) -> Result<Outcome, String> {
        let (mut decoded, mut instructions) = (vec![(0, None); CACHE_SIZE], 0);
        loop {
            if self.pc >= HOST_CALLS {
                match (self.pc - HOST_CALLS) / 4 {
                    0 => return Ok(Outcome { status: self.registers[1] as i32, instructions }),
                    number => self.registers[1] = self.call_host(number)?.unwrap_or(u32::MAX),
                }
                self.pc = self.registers[usize::from(LR.0)];
                continue;
            }
            let word = u32::from_le_bytes(self.memory.load(self.pc)?);
            let entry = &mut decoded[self.pc as usize / 4 % CACHE_SIZE];
            if entry.0 != word {
                *entry = (word, Instruction::decode(word));
            }
            self.step(entry.1.ok_or_else(|| format!("{word:#010x} is no scalar instruction"))?)?;
            instructions += 1;
        }
    }

    #[inline]
    fn step(&mut self, instruction: Instruction) -> Result<(), String> {
        let (op, pc) = (instruction.op, self.pc);
        let [a, b] = [instruction.a, instruction.b].map(|reg| self.registers[usize::from(reg.0 & 31)]);
        let (c, variant) = match instruction.c {
            Last::Register(c, variant) => (self.registers[usize::from(c.0 & 31)], variant),
            Last::Immediate(immediate) => (immediate as u32, 0),
        };
        let (address, relative, mut next) = (b.wrapping_add(c << variant), pc.wrapping_add(c), pc + 4);
        let result = match op {
            Op::Ldb => i8::from_le_bytes(self.memory.load(address)?) as u32,
            Op::Ldub => u8::from_le_bytes(self.memory.load(address)?).into(),
            Op::Ldh => i16::from_le_bytes(self.memory.load(address)?) as u32,
            Op::Lduh => u16::from_le_bytes(self.memory.load(address)?).into(),
            Op::Ldw => u32::from_le_bytes(self.memory.load(address)?),
            Op::Ldwpc => u32::from_le_bytes(self.memory.load(relative)?),
            Op::Stb => self.memory.store(address, [a as u8]).map(|()| a)?,
            Op::Sth => self.memory.store(address, (a as u16).to_le_bytes()).map(|()| a)?,
            Op::Stw => self.memory.store(address, a.to_le_bytes()).map(|()| a)?,
            Op::Stwpc => self.memory.store(relative, a.to_le_bytes()).map(|()| a)?,
            Op::Ldea => address,
            Op::Addpc | Op::Addpchi => relative,
            Op::Ldi => c,
            Op::Sync => a,
            Op::J | Op::Jl => {
                self.pc = if instruction.a == PC { relative } else { a.wrapping_add(c) };
                if op == Op::Jl {
                    self.registers[usize::from(LR.0)] = next;
                }
                return if self.pc == pc { Err("it trapped, by jumping to itself".to_owned()) } else { Ok(()) };
            }
            _ if op.form() == Form::Branch => {
                next = if arithmetic::is_taken(op, a as i32) { relative } else { next };
                a
            }
            _ => arithmetic::compute(op, variant, a, b, c).ok_or_else(|| format!("`{instruction}` is not emulated"))?,
        };
        self.registers[usize::from(instruction.a.0 & 31)] = result;
        (self.registers[0], self.pc) = (0, next);
        Ok(())
    }

    /// Gives the result, or `None` for a failure. There are no files but the standard streams.
    fn call_host(&mut self, number: u32) -> Result<Option<u32>, String> {
        let ([_, first, second, third, ..], console) = (self.registers, &mut self.console);
        let size = third.min(MAX_TRANSFER);
        Ok(match (number, first) {
            (1, _) => console.output.write_all(&[first as u8]).ok().map(|()| first & 0xff),
            (2, _) => {
                let mut byte = [0];
                console.output.flush().and_then(|()| console.input.read_exact(&mut byte)).ok().map(|()| byte[0].into())
            }
            (3, 0..=2) | (5, _) => Some(0),
            (10, 0) => {
                let mut bytes = vec![0; size as usize];
                let count = console.output.flush().and_then(|()| console.input.read(&mut bytes)).ok();
                count.inspect(|&count| self.memory.write(second, &bytes[..count])).map(|count| count as u32)
            }
            (13, 1) => console.output.write_all(&self.memory.read(second, size)).ok().map(|()| size),
            (13, 2) => {
                let bytes = self.memory.read(second, size);
                console.output.flush().and_then(|()| console.errors.write_all(&bytes)).ok().map(|()| size)
            }
            (14, _) => {
                let time = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
                self.registers[2] = (time >> 32) as u32;
                Some(time as u32)
            }
            (16, _) => {
                self.memory.store(first, self.memory.load::<4>(ARGUMENTS)?)?;
                self.memory.store(second, (ARGUMENTS + 4).to_le_bytes())?;
                Some(first)
            }
            (17.., _) => return Err(format!("there is no host call {number}")),
            _ => None,
        })
    }
}
