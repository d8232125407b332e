//! Calls, returns, variadic arguments and `longjmp`.

use super::memory::Origin;
use super::step::Promise;
use super::{Frame, Machine, Step, defined, undefined, unsupported};
use crate::eval::Datum;
use crate::{Align, Block, Function, Inst, Op, Param, ParamFlags, SymbolId, SymbolKind, Tail, Type, Value};

const MAX_FRAMES: usize = 100_000;
const MAX_CALLBACKS: u32 = 64;

/// Where a `setjmp` was called.
#[derive(Clone, Copy)]
pub struct JumpBuffer {
    depth: usize,
    call: u64,
    block: Block,
    position: Value,
}

fn keep_promises(params: &[Param], data: Vec<Datum>) -> Step<Vec<Datum>> {
    if data.len() < params.len() || params.iter().zip(&data).any(|(param, datum)| param.ty != datum.ty) {
        return Err(undefined("a call's types are not those of its callee"));
    }
    let promise = |param: &Param| Promise {
        range: param.range,
        align: if param.ty.is_pointer() && !param.flags.contains(ParamFlags::BY_VALUE) {
            param.align
        } else {
            Align::ONE
        },
        nonnull: param.flags.contains(ParamFlags::NONNULL),
        noundef: param.flags.contains(ParamFlags::NOUNDEF),
    };
    let mut promises = params.iter().map(promise);
    data.into_iter().map(|datum| promises.next().map_or(Ok(datum.clone()), |promise| promise.apply(datum))).collect()
}

/// Where in the variadic arguments one of this size and alignment starts, and where the next may.
fn variadic_place(position: u64, size: u64, align: u64) -> (u64, u64) {
    let start = position.next_multiple_of(align.max(8));
    (start, start + size.next_multiple_of(8))
}

impl<'a> Machine<'a> {
    fn function_at(&mut self, address: u64) -> Step<SymbolId> {
        let symbol = match self.memory.describe(address) {
            Some((Origin::Symbol(symbol), bounds)) if bounds.start == address => symbol,
            _ => return Err(undefined("what is called is not a function")),
        };
        let SymbolKind::IFunc { resolver } = self.module[symbol].kind else { return Ok(symbol) };
        let chosen = self.call_back(self.addresses[resolver], Vec::new())?.first().and_then(Datum::word);
        match chosen.and_then(|address| self.memory.describe(address)) {
            Some((Origin::Symbol(symbol), _)) => Ok(symbol),
            _ => Err(undefined("a resolver gives no function")),
        }
    }

    pub(super) fn call(&mut self, call: &Inst, mut operands: Vec<Datum>) -> Step {
        let (signature, callee) = (&self.module.signatures[call.signature()], operands.remove(0));
        let symbol = self.function_at(defined(&callee, "a callee")?)?;
        let arguments = keep_promises(&signature.params, operands)?;
        let Some(body) = self.program.body(symbol) else {
            return match self.call_library(&self.module[symbol].name, signature, &arguments)? {
                Some(results) => self.resume_after_call(results),
                None => Ok(()),
            };
        };
        let mut frame = self.new_frame(body, &signature.params, arguments)?;
        if call.op == Op::Call && call.tail() == Tail::Must {
            frame.is_callback = self.pop_frame();
        }
        self.frames.push(frame);
        Ok(())
    }

    /// Assembly without instructions, which only hides things from the optimizer, gives the inputs that are tied to
    /// its outputs.
    pub(super) fn empty_assembly(&mut self, function: &Function, call: Value) -> Step {
        let (operands, module) = (function.operands(call), self.module);
        let asm = &module.asms[crate::AsmId(function[operands[0]].payload())];
        if !asm.template.trim().is_empty() {
            return Err(unsupported("inline assembly"));
        }
        let results = module.signatures[function[call].signature()].results.iter();
        let mut results: Vec<_> = results.map(|result| Datum::from_word(result.ty, 0)).collect();
        let constraints: Vec<_> = asm.constraints.split(',').collect();
        let is_result = |constraint: &&&str| constraint.starts_with('=') && !constraint.contains('*');
        for (constraint, &argument) in constraints.iter().filter(|it| !is_result(it)).zip(&operands[1..]) {
            let Ok(output) = constraint.parse::<usize>() else { continue };
            if constraints.get(output).as_ref().is_some_and(is_result)
                && let Some(result) = results.get_mut(constraints[..output].iter().filter(is_result).count())
            {
                *result = Datum::from_bytes(result.ty, &self.get(argument)?.to_bytes());
            }
        }
        self.resume_after_call(results)
    }

    /// Runs a function of the program to its end, on behalf of the library.
    pub(super) fn call_back(&mut self, address: u64, arguments: Vec<Datum>) -> Step<Vec<Datum>> {
        if self.nesting == MAX_CALLBACKS {
            return Err(unsupported(format_args!("callbacks more than {MAX_CALLBACKS} deep")));
        }
        self.nesting += 1;
        let symbol = self.function_at(address)?;
        let body = self.program.body(symbol).ok_or_else(|| unsupported("a library routine as a callback"))?;
        let frame = self.new_frame(body, &[], arguments)?;
        self.frames.push(Frame { is_callback: true, ..frame });
        loop {
            if let Some(results) = self.step()? {
                self.nesting -= 1;
                return Ok(results);
            }
        }
    }

    /// `passed` tells how the caller passes the arguments.
    fn new_frame(&mut self, function: &'a Function, passed: &[Param], arguments: Vec<Datum>) -> Step<Frame<'a>> {
        if self.frames.len() == MAX_FRAMES {
            return Err(unsupported(format_args!("calls more than {MAX_FRAMES} deep")));
        }
        self.calls += 1;
        let mut frame = Frame {
            function,
            number: self.calls,
            block: Function::ENTRY,
            position: function.first(Function::ENTRY).unwrap_or_default(),
            values: vec![None; function.value_count()],
            tuple: Vec::new(),
            fixed: Vec::new(),
            dynamic: Vec::new(),
            variadic: 0,
            is_callback: false,
        };
        let signature = self.module.signature_of(function.symbol);
        let mut arguments = keep_promises(&signature.params, arguments)?;
        let named = signature.params.len();
        if signature.variadic_after.is_some() {
            frame.variadic = self.lay_out_variadic(passed.get(named..).unwrap_or_default(), &arguments[named..])?;
            frame.fixed.push(frame.variadic);
        }
        for (param, argument) in signature.params.iter().zip(&mut arguments) {
            if let Some(pointee) = param.pointee.as_ref().filter(|_| param.flags.contains(ParamFlags::BY_VALUE)) {
                let copy = self.memory.allocate(pointee.size, pointee.align.max(param.align), Origin::Stack)?;
                self.memory.copy(copy, defined(argument, "an address")?, pointee.size)?;
                frame.fixed.push(copy);
                *argument = Datum::from_word(argument.ty, copy);
            }
        }
        function.params.iter().zip(arguments).for_each(|(&param, argument)| frame.set(param, argument));
        Ok(frame)
    }

    /// Gives whether the frame was a callback's.
    pub(super) fn pop_frame(&mut self) -> bool {
        let Some(frame) = self.frames.pop() else { return false };
        frame.fixed.iter().chain(&frame.dynamic).for_each(|&address| self.memory.release(address));
        frame.is_callback
    }

    pub(super) fn leave(&mut self, results: Vec<Datum>) -> Step<Option<Vec<Datum>>> {
        let signature = self.module.signature_of(self.frame().function.symbol);
        let results = keep_promises(&signature.results, results)?;
        if self.pop_frame() { Ok(Some(results)) } else { self.resume_after_call(results).map(|()| None) }
    }

    fn resume_after_call(&mut self, results: Vec<Datum>) -> Step {
        let Frame { function, block, position, .. } = *self.frame();
        let expected = &self.module.signatures[function[position].signature()].results;
        let results = match results.is_empty() {
            true => expected.iter().map(|result| Datum::poison(result.ty)).collect(),
            false => keep_promises(expected, results)?,
        };
        let frame = self.frame();
        match &results[..] {
            [only] => frame.set(position, only.clone()),
            _ => frame.tuple = results,
        }
        match function.next(position) {
            Some(next) => frame.position = next,
            None => self.enter(function.edges(block)[0].target)?,
        }
        Ok(())
    }

    /// Lays the arguments out as x86-64 does those that find no register.
    pub(super) fn lay_out_variadic(&mut self, params: &[Param], arguments: &[Datum]) -> Step<u64> {
        let by_value = |param: &Param| param.pointee.clone().filter(|_| param.flags.contains(ParamFlags::BY_VALUE));
        let (mut starts, mut end) = (Vec::new(), 0);
        for param in params {
            let size = u64::from(param.ty.bytes());
            let (size, align) =
                by_value(param).map_or((size, size.next_power_of_two()), |it| (it.size, param.align.bytes()));
            let start;
            (start, end) = variadic_place(end, size, align);
            starts.push(start);
        }
        let area = self.memory.allocate(end, Align::of(64), Origin::Stack)?;
        for ((param, argument), start) in params.iter().zip(arguments).zip(starts) {
            match by_value(param) {
                Some(pointee) => self.memory.copy(area + start, defined(argument, "an address")?, pointee.size)?,
                None => self.memory.store(area + start, argument)?,
            }
        }
        Ok(area)
    }

    /// Fills in a `va_list` that says that all the registers are used up.
    pub(super) fn start_variadic(&mut self, list: u64) -> Step {
        const END_OF_REGISTERS: [u32; 2] = [48, 176];
        let area = self.frame().variadic.to_le_bytes();
        let fields = match self.module.architecture() {
            "x86_64" => [END_OF_REGISTERS.map(u32::to_le_bytes).as_flattened(), &area, &[0; 8]].concat(),
            "aarch64" => [&area[..], &[0; 24]].concat(),
            _ => area.to_vec(),
        };
        self.memory.write(list, &fields)
    }

    /// Where a `va_list` has the address of the next argument in memory.
    pub(super) fn variadic_field(&self, list: u64) -> u64 {
        list.wrapping_add(if self.module.architecture() == "x86_64" { 8 } else { 0 })
    }

    pub(super) fn next_variadic(&mut self, list: u64, ty: Type) -> Step<Datum> {
        let field = self.variadic_field(list);
        let mut position = self.memory.word(Type::I64, field)?;
        let datum = self.variadic_at(&mut position, ty)?;
        self.memory.write(field, &position.to_le_bytes()).map(|()| datum)
    }

    pub(super) fn variadic_at(&mut self, position: &mut u64, ty: Type) -> Step<Datum> {
        let (size, start) = (u64::from(ty.bytes()), (*position).min(u64::MAX / 2));
        let (start, end) = variadic_place(start, size, size.next_power_of_two());
        *position = end;
        self.memory.load(ty, start)
    }

    pub(super) fn set_jump(&mut self, buffer: u64) -> Step {
        let Frame { number, block, position, .. } = *self.frame();
        self.jump_buffers.push(JumpBuffer { depth: self.frames.len(), call: number, block, position });
        self.memory.write(buffer, &(self.jump_buffers.len() as u64 - 1).to_le_bytes())
    }

    pub(super) fn long_jump(&mut self, buffer: u64, value: u64) -> Step {
        let saved = self.jump_buffers.get(self.memory.word(Type::I64, buffer)? as usize).copied();
        let saved =
            saved.filter(|saved| self.frames.get(saved.depth - 1).is_some_and(|frame| frame.number == saved.call));
        let saved = saved.ok_or_else(|| undefined("a `longjmp` to a function that is not running"))?;
        while self.frames.len() > saved.depth {
            if self.pop_frame() {
                return Err(unsupported("a `longjmp` out of a callback"));
            }
        }
        let frame = self.frame();
        (frame.block, frame.position) = (saved.block, saved.position);
        self.resume_after_call(vec![Datum::from_word(Type::I32, value.max(1))])
    }
}
