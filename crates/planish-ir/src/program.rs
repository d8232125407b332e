//! A module together with function bodies, which are decoded only once something needs them.

use crate::{Function, IdSet, IdVec, Module, Op, Result, SymbolId, parallel};

/// Where the bodies of a module's functions come from.
pub trait BodySource: Sync {
    /// A decoder with buffers of its own, for one thread.
    fn decoder<'a>(&'a self, module: &'a Module) -> Box<dyn BodyDecoder + 'a>;
}

pub trait BodyDecoder: Send {
    /// Resets `body` and fills it with the well-formed definition of `symbol`, which has one.
    fn decode(&mut self, symbol: SymbolId, body: &mut Function) -> Result<()>;

    /// The line of the input, with its number, that an instruction of the last body came from.
    fn source_line(&self, _instruction: crate::Value) -> Option<(u32, String)> {
        None
    }
}

/// A module with the bodies that it needs.
pub struct Program {
    pub module: Module,
    /// `None`, or past the end, for every symbol but a live, defined function.
    pub bodies: IdVec<SymbolId, Option<Box<Function>>>,
    /// How many threads share a quick look at every body.
    pub threads: usize,
}

/// With fewer values than this, a look at every body takes less time than starting a thread.
const SHARED_SIZE: usize = 30_000;

impl Program {
    /// Decodes the bodies that the module's roots reach, on one thread for each of `workers`.
    ///
    /// `prepare` gets each body in a buffer that is then reused, and returns the form to keep. Only what that form
    /// refers to is reached, so simplifying here saves both decoding and memory.
    pub fn load<Worker: Send>(
        module: Module,
        source: &dyn BodySource,
        workers: &mut [Worker],
        prepare: impl Fn(&mut Worker, &Module, &mut Function) -> Result<Function> + Sync,
    ) -> Result<Program> {
        let mut bodies = IdVec::filled(module.symbol_count(), None);
        let mut states: Vec<_> =
            workers.iter_mut().map(|worker| (worker, source.decoder(&module), Function::default())).collect();
        let mut reach = Reach::from_roots(&module);
        loop {
            let wave: Vec<_> = std::iter::from_fn(|| reach.next_function()).collect();
            if wave.is_empty() {
                break;
            }
            let decoded = parallel::map(&mut states, wave, |(worker, decoder, buffer), symbol| {
                let body = crate::activity::during("read", &*module[symbol].name, || decoder.decode(symbol, buffer));
                let body = body.and_then(|()| prepare(worker, &module, buffer));
                let body = Box::new(body.map_err(|error| error.in_function(&module[symbol].name))?);
                Result::Ok((body.referenced_symbols().collect::<Vec<_>>(), body))
            });
            for outcome in decoded {
                let (targets, body) = outcome?;
                targets.into_iter().for_each(|target| reach.add(target));
                let symbol = body.symbol;
                bodies[symbol] = Some(body);
            }
        }
        drop(states);
        let size: usize = bodies.iter().flatten().map(|body| body.value_count()).sum();
        Ok(Program { module, bodies, threads: workers.len().min(1 + size / SHARED_SIZE) })
    }

    /// What `find` gives for each body, and the default for every other symbol.
    pub fn per_body<T: Default + Send>(&self, find: impl Fn(&Function) -> T + Sync) -> IdVec<SymbolId, T> {
        let bodies = self.bodies.iter().flatten().collect();
        let mut found = parallel::map(&mut vec![(); self.threads], bodies, |(), body| find(body)).into_iter();
        self.bodies.iter().map(|body| body.as_ref().and_then(|_| found.next()).unwrap_or_default()).collect()
    }

    /// Each thread notes what it finds in its own copy of `start`, and `merge` then joins the notes on each symbol.
    pub fn tally<T: Clone + Send>(
        &self,
        start: IdVec<SymbolId, T>,
        note: impl Fn(&mut IdVec<SymbolId, T>, &Function) + Sync,
        merge: impl Fn(&mut T, &T),
    ) -> IdVec<SymbolId, T> {
        let mut tallies = vec![start; self.threads];
        parallel::map(&mut tallies, self.bodies.iter().flatten().collect(), |tally, body| note(tally, body));
        let join = |mut all: IdVec<SymbolId, T>, more: IdVec<SymbolId, T>| {
            all.iter_mut().zip(more.iter()).for_each(|(all, more)| merge(all, more));
            all
        };
        tallies.into_iter().reduce(join).unwrap_or_default()
    }

    /// Changes each body. Gives the functions for which `edit` says so.
    pub fn edit_bodies(&mut self, edit: impl Fn(&Module, &mut Function) -> bool + Sync) -> IdSet<SymbolId> {
        let (module, bodies) = (&self.module, self.bodies.iter_mut().flatten().collect());
        let edited =
            parallel::map(&mut vec![(); self.threads], bodies, |(), body| edit(module, body).then_some(body.symbol));
        edited.into_iter().flatten().collect()
    }

    pub fn body(&self, symbol: SymbolId) -> Option<&Function> {
        self.bodies.get(symbol)?.as_deref()
    }

    /// Drops the bodies that the roots do not reach, and gives the symbols that they do.
    pub fn drop_dead_bodies(&mut self) -> IdSet<SymbolId> {
        let live = self.live_symbols();
        self.bodies.ids().filter(|&id| !live.contains(id)).for_each(|id| self.bodies[id] = None);
        live
    }

    /// The symbols that the roots reach. Only these are printed or emitted.
    pub fn live_symbols(&self) -> IdSet<SymbolId> {
        let mut reach = Reach::from_roots(&self.module);
        let targets = self.per_body(|body| body.referenced_symbols().collect::<Vec<_>>());
        while let Some(symbol) = reach.next_function() {
            targets.get(symbol).into_iter().flatten().for_each(|&target| reach.add(target));
        }
        reach.seen
    }
}

impl Function {
    /// The symbol of each operand that has one, in every placed instruction, even in an unreachable block.
    pub fn referenced_symbols(&self) -> impl Iterator<Item = SymbolId> {
        self.placed()
            .flat_map(|value| self.operands(value))
            .map(|&operand| &self[operand])
            .filter(|inst| matches!(inst.op, Op::Symbol | Op::BlockAddress))
            .map(|inst| inst.symbol())
    }
}

/// A walk over the symbols that a module's roots refer to. Its user supplies the references from bodies.
pub struct Reach<'a> {
    module: &'a Module,
    pub seen: IdSet<SymbolId>,
    pending: Vec<SymbolId>,
    /// The linker keeps or drops a comdat as a whole, so one live member makes the others live.
    comdat_members: IdVec<crate::ComdatId, Vec<SymbolId>>,
}

impl<'a> Reach<'a> {
    pub fn from_roots(module: &'a Module) -> Self {
        let comdat_members = IdVec::filled(module.comdats.len(), Vec::new());
        let mut reach = Reach { module, seen: IdSet::default(), pending: Vec::new(), comdat_members };
        for id in module.symbol_ids() {
            if let Some(comdat) = module[id].comdat {
                reach.comdat_members[comdat].push(id);
            }
            if module[id].is_root() {
                reach.add(id);
            }
        }
        for structor in module.constructors.iter().chain(&module.destructors) {
            reach.add(structor.function);
            structor.key.into_iter().for_each(|key| reach.add(key));
        }
        reach
    }

    pub fn add(&mut self, symbol: SymbolId) {
        if self.seen.insert(symbol) {
            self.pending.push(symbol);
        }
    }

    /// The next defined function that is reached. Each is given once.
    pub fn next_function(&mut self) -> Option<SymbolId> {
        while let Some(id) = self.pending.pop() {
            let symbol = &self.module[id];
            if let Some(comdat) = symbol.comdat {
                std::mem::take(&mut self.comdat_members[comdat]).into_iter().for_each(|member| self.add(member));
            }
            symbol.references().for_each(|target| self.add(target));
            if symbol.as_function().is_some_and(|function| function.has_body) {
                return Some(id);
            }
        }
        None
    }
}
