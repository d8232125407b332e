//! The routines that an interpreted program may call: a small part of the C and C++ libraries, and some intrinsics.

use super::memory::Origin;
use super::{ABORTED, Machine, Step, Stop, defined, undefined, unsupported};
use crate::eval::Datum;
use crate::{Align, Op, Signature, SymbolId, Type};

/// The status of a process that an illegal instruction ends.
const TRAPPED: i32 = 132;
const WHOLE: u64 = u64::MAX;

/// What a math routine computes, from its name for `double`.
fn math(name: &str) -> Option<fn(f64, f64) -> f64> {
    Some(match name {
        "sin" => |x, _| x.sin(),
        "cos" => |x, _| x.cos(),
        "tan" => |x, _| x.tan(),
        "asin" => |x, _| x.asin(),
        "acos" => |x, _| x.acos(),
        "atan" => |x, _| x.atan(),
        "exp" => |x, _| x.exp(),
        "exp2" => |x, _| x.exp2(),
        "log" => |x, _| x.ln(),
        "log2" => |x, _| x.log2(),
        "log10" => |x, _| x.log10(),
        "sqrt" => |x, _| x.sqrt(),
        "fabs" => |x, _| x.abs(),
        "floor" => |x, _| x.floor(),
        "ceil" => |x, _| x.ceil(),
        "atan2" => f64::atan2,
        "pow" => f64::powf,
        "fmod" => |x, y| x % y,
        _ => return None,
    })
}

impl Machine<'_> {
    /// `stdout` and `stderr` point to their own numbers, 1 and 2. No other variable can be accessed.
    pub(super) fn library_variable(&mut self, symbol: SymbolId) -> Step<u64> {
        let Some(stream) = ["stdout", "stderr"].iter().position(|&name| *name == *self.module[symbol].name) else {
            return self.memory.allocate_symbol(0, self.module[symbol].align, Origin::Symbol(symbol));
        };
        let address = self.memory.allocate_symbol(8, Align::of(8), Origin::Static)?;
        self.memory.write(address, &(stream as u64 + 1).to_le_bytes()).map(|()| address)
    }

    /// Gives the results, or `None` if control has gone elsewhere.
    pub(super) fn call_library(
        &mut self,
        name: &str,
        signature: &Signature,
        data: &[Datum],
    ) -> Step<Option<Vec<Datum>>> {
        if let Some(name) = name.strip_prefix("llvm.masked.") {
            return self.masked_access(name, data).map(Some);
        }
        let ty = signature.result_type();
        let name = name.strip_prefix("llvm.").map_or(name, |intrinsic| match intrinsic.rsplit_once('.') {
            Some((start, _)) if intrinsic.starts_with("objectsize") => {
                start.trim_end_matches(".i64").trim_end_matches(".i32")
            }
            Some((start, _)) => start,
            None => intrinsic,
        });
        if let Some(function) = math(name).or_else(|| math(name.strip_suffix('f')?))
            && matches!(ty, Type::F32 | Type::F64)
            && data.iter().all(|datum| datum.ty == ty)
        {
            let mut doubles = [0.0; 2];
            for (double, datum) in doubles.iter_mut().zip(data) {
                let Some(bits) = self.convert(Op::FpExt, Type::F64, datum.clone())?.word() else {
                    return Ok(Some(vec![Datum::poison(ty)]));
                };
                *double = f64::from_bits(bits);
            }
            let result = Datum::from_word(Type::F64, function(doubles[0], doubles[1]).to_bits());
            return Ok(Some(vec![self.convert(Op::FpTrunc, ty, result)?]));
        }
        let named = signature.variadic_after.map_or(data.len(), |named| named as usize).min(data.len());
        let is_lenient = matches!(name, "is.constant" | "objectsize" | "prefetch");
        let word =
            |datum: &Datum| if is_lenient { Ok(datum.word().unwrap_or(0)) } else { defined(datum, "an argument") };
        let words = |data: &[Datum]| data.iter().map(word).collect::<Step<Vec<_>>>();
        let result = match name.trim_start_matches('v') {
            "printf" | "fprintf" | "sprintf" | "snprintf" if name.starts_with('v') => {
                let mut words = words(data)?;
                let list = words.pop().unwrap_or(0);
                // RISC-V's list is only a pointer, and is passed as it is.
                let is_pointer = self.module.architecture() == "riscv64";
                let area = if is_pointer { list } else { self.memory.word(Type::I64, self.variadic_field(list))? };
                self.print(&name[1..], &words, area)?
            }
            "printf" | "fprintf" | "sprintf" | "snprintf" => {
                let area = self.lay_out_variadic(&signature.params[named..], &data[named..])?;
                let len = self.print(name, &words(&data[..named])?, area)?;
                self.memory.release(area);
                len
            }
            _ if data.iter().any(|datum| !datum.ty.fits_word()) && !is_lenient => {
                return Err(unsupported(format_args!("a call to `{name}`")));
            }
            _ => match self.control_routine(name, &words(data)?)? {
                Some(result) => result,
                None => return Ok(None),
            },
        };
        Ok(Some(signature.results.iter().map(|param| Datum::from_word(param.ty, result)).collect()))
    }

    fn control_routine(&mut self, name: &str, words: &[u64]) -> Step<Option<u64>> {
        let ptr = self.module.ptr_type();
        match (name, words) {
            ("exit", &[status]) => return self.run_exit_handlers().and(Err(Stop::Exit(status as i32))),
            ("_exit" | "_Exit", &[status]) => return Err(Stop::Exit(status as i32)),
            ("abort" | "__assert_fail" | "_ZSt9terminatev" | "__cxa_pure_virtual", _) => {
                return Err(Stop::Exit(ABORTED));
            }
            ("trap" | "ubsantrap", _) => return Err(Stop::Exit(TRAPPED)),
            ("atexit", &[function]) => self.at_exit.push((function, Vec::new())),
            ("__cxa_atexit", &[function, object, _]) => {
                self.at_exit.push((function, vec![Datum::from_word(ptr, object)]))
            }
            ("setjmp" | "_setjmp" | "__sigsetjmp", &[buffer, ..]) => self.set_jump(buffer)?,
            ("longjmp" | "_longjmp" | "siglongjmp", &[buffer, value]) => {
                return self.long_jump(buffer, value).map(|()| None);
            }
            ("__cxa_throw", &[object, ty, destructor]) => return self.throw(object, ty, destructor).map(|()| None),
            ("__cxa_rethrow", []) => return self.rethrow().map(|()| None),
            ("__cxa_begin_catch", &[object]) => return self.begin_catch(object).map(Some),
            ("__cxa_get_exception_ptr", &[object]) => return self.caught_address(object).map(Some),
            ("__cxa_end_catch", []) => self.end_catch()?,
            ("eh.typeid.for" | "eh.typeid", &[ty]) => return Ok(Some(self.selector(ty))),
            ("__cxa_guard_acquire", &[guard]) => return Ok(Some((self.memory.word(Type::I8, guard)? == 0).into())),
            ("__cxa_guard_release", &[guard]) => self.memory.write(guard, &[1])?,
            ("objectsize", &[_, wants_least, ..]) => return Ok(Some(wants_least.wrapping_sub(1))),
            ("is.constant" | "prefetch" | "fflush" | "__cxa_guard_abort", _) => {}
            ("qsort", &[start, count, size, compare]) => self.sort(start, count, size, compare)?,
            _ => return self.memory_routine(name, words).map(Some),
        }
        Ok(Some(0))
    }

    fn memory_routine(&mut self, name: &str, words: &[u64]) -> Step<u64> {
        let (memory, align) = (&mut self.memory, Align::of(16));
        let order = |left: Vec<u8>, right: Vec<u8>| left.cmp(&right) as i64 as u64;
        let found = |start: u64, at: Option<usize>| at.map_or(0, |at| start + at as u64);
        Ok(match (name, words) {
            ("malloc" | "_Znwm" | "_Znam" | "__cxa_allocate_exception", &[size]) => {
                memory.allocate(size, align, Origin::Heap)?
            }
            ("aligned_alloc", &[align, size]) => memory.allocate(size, Align::of(align.max(1)), Origin::Heap)?,
            ("calloc", &[count, size]) => {
                let address = memory.allocate(count.saturating_mul(size), align, Origin::Heap)?;
                memory.fill(address, 0, count * size).map(|()| address)?
            }
            ("realloc", &[old, size]) => {
                let (kept, new) = (self.heap_size(old)?.min(size), self.memory.allocate(size, align, Origin::Heap)?);
                self.memory.copy(new, old, kept)?;
                self.memory.release(old);
                new
            }
            ("free" | "_ZdlPv" | "_ZdaPv" | "_ZdlPvm" | "_ZdaPvm" | "__cxa_free_exception", &[address, ..]) => {
                self.heap_size(address).map(|_| self.memory.release(address)).map(|()| 0)?
            }
            ("memcpy" | "memmove", &[to, from, len]) => memory.copy(to, from, len).map(|()| to)?,
            ("memset", &[to, byte, len]) => memory.fill(to, byte as u8, len).map(|()| to)?,
            ("memcmp" | "bcmp", &[left, right, len]) => order(memory.read(left, len)?, memory.read(right, len)?),
            ("memchr", &[start, byte, len]) => {
                found(start, memory.read(start, len)?.iter().position(|&it| it == byte as u8))
            }
            ("strlen", &[string]) => memory.string(string, WHOLE)?.len() as u64,
            ("strcmp", &[left, right]) => order(memory.string(left, WHOLE)?, memory.string(right, WHOLE)?),
            ("strncmp", &[left, right, len]) => order(memory.string(left, len)?, memory.string(right, len)?),
            ("strchr" | "strrchr", &[start, byte]) => {
                let string = [memory.string(start, WHOLE)?, vec![0]].concat();
                let is_it = |&it: &u8| it == byte as u8;
                found(
                    start,
                    if name == "strchr" { string.iter().position(is_it) } else { string.iter().rposition(is_it) },
                )
            }
            ("strcpy" | "stpcpy" | "strcat", &[to, from]) => {
                let start = if name == "strcat" { to + memory.string(to, WHOLE)?.len() as u64 } else { to };
                let len = memory.string(from, WHOLE)?.len() as u64;
                memory.copy(start, from, len + 1).map(|()| if name == "stpcpy" { to + len } else { to })?
            }
            ("strncpy", &[to, from, len]) => {
                let string = memory.string(from, len)?;
                memory.fill(to, 0, len)?;
                memory.write(to, &string).map(|()| to)?
            }
            ("atoi" | "atol", &[string]) => {
                let text = String::from_utf8_lossy(&memory.string(string, WHOLE)?).trim_start().to_owned();
                let is_digit = |&(at, it): &(usize, char)| it.is_ascii_digit() || (at == 0 && "+-".contains(it));
                text[..text.char_indices().take_while(is_digit).count()].parse::<i64>().unwrap_or(0) as u64
            }
            ("abs", &[number]) => (number as i32).unsigned_abs().into(),
            ("labs" | "llabs", &[number]) => (number as i64).unsigned_abs(),
            _ => self.output_routine(name, words)?,
        })
    }

    fn heap_size(&self, address: u64) -> Step<u64> {
        match self.memory.describe(address) {
            Some((Origin::Heap, bounds)) if bounds.start == address => Ok(bounds.end - bounds.start),
            None if address == 0 => Ok(0),
            _ => Err(undefined("what is freed is not a live allocation")),
        }
    }

    /// A merge sort, so that any comparison function leaves the elements whole.
    fn sort(&mut self, start: u64, count: u64, size: u64, compare: u64) -> Step {
        let (bytes, ptr) = (self.memory.read(start, count.saturating_mul(size))?, self.module.ptr_type());
        let mut runs: std::collections::VecDeque<Vec<u64>> =
            (0..bytes.len() as u64 / size.max(1)).map(|at| vec![at]).collect();
        while let [Some(left), Some(right)] = [runs.front().cloned(), runs.get(1).cloned()] {
            let (mut left, mut right, mut merged) = (&left[..], &right[..], Vec::new());
            while let ([first, ..], [second, ..]) = (left, right) {
                let arguments = [first, second].map(|index| Datum::from_word(ptr, start + index * size));
                let order =
                    self.call_back(compare, arguments.into())?.first().and_then(Datum::word).unwrap_or(0) as i32;
                merged.extend(if (order, first) < (0, second) {
                    left.split_off_first()
                } else {
                    right.split_off_first()
                });
            }
            runs.drain(..2);
            runs.push_back([&merged, left, right].concat());
        }
        let element = |index: &u64| &bytes[(index * size) as usize..][..size as usize];
        self.memory.write(start, &runs.iter().flatten().flat_map(element).copied().collect::<Vec<_>>())
    }

    fn output_routine(&mut self, name: &str, words: &[u64]) -> Step<u64> {
        let (stream, bytes, result) = match (name, words) {
            ("puts", &[string]) => (1, [self.memory.string(string, WHOLE)?, vec![b'\n']].concat(), 1),
            ("putchar", &[byte]) => (1, vec![byte as u8], byte & 0xff),
            ("fputs", &[string, stream]) => (stream, self.memory.string(string, WHOLE)?, 1),
            ("fputc" | "putc", &[byte, stream]) => (stream, vec![byte as u8], byte & 0xff),
            ("fwrite", &[start, size, count, stream]) => {
                (stream, self.memory.read(start, size.saturating_mul(count))?, count)
            }
            ("write", &[stream, start, len]) => (stream, self.memory.read(start, len)?, len),
            _ => return Err(unsupported(format_args!("a call to `{name}`"))),
        };
        self.output(stream, &bytes).map(|()| result)
    }

    fn output(&mut self, stream: u64, bytes: &[u8]) -> Step {
        let stream =
            self.streams.get_mut(stream.wrapping_sub(1) as usize).ok_or_else(|| unsupported("output to a file"))?;
        stream.write_all(bytes).map_err(|error| crate::Error::new(format_args!("cannot write: {error}")).into())
    }

    /// One of the `printf` family, whose other arguments are at `area`.
    fn print(&mut self, name: &str, words: &[u64], area: u64) -> Step<u64> {
        let Some((&format, destination)) = words.split_last() else { return Err(undefined("a format is missing")) };
        let text = self.format(format, area)?;
        match (name, destination) {
            ("printf", []) => self.output(1, &text)?,
            ("fprintf", &[stream]) => self.output(stream, &text)?,
            ("snprintf", &[_, 0]) => {}
            ("sprintf", &[buffer]) => self.memory.write(buffer, &[&text[..], &[0]].concat())?,
            ("snprintf", &[buffer, size]) => {
                self.memory.write(buffer, &[&text[..text.len().min(size as usize - 1)], &[0]].concat())?;
            }
            _ => return Err(undefined(format_args!("`{name}` is called with the wrong arguments"))),
        }
        Ok(text.len() as u64)
    }
}
