//! Compiles modules into this process, one at a time, and links each to those before it.

mod buffers;
mod code;
mod patch;
mod perf;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::CString;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use code::Code;
use code::Loaded;
use planish_ir::{Linkage, Module, SymbolKind};
use planish_object::{Export, Image};

use crate::{Emit, Input, Options, Result, StackMapFormat, Unit, build, target, timed};

/// A just-in-time compiler for Linux on x86-64, AArch64 or RISC-V 64.
///
/// A name that a module uses and does not define is looked up among the exports of the modules that were added before
/// and have not been dropped, the newest first; then among those given to [`Jit::provide`]; and then in the process
/// and in the runtime libraries of C and C++. A weak definition, such as a C++ inline variable, gives way to an earlier
/// module's.
///
/// Code is for this very processor, unless the options or the functions name another. Its unwind tables are
/// registered, so panics and exceptions pass through it; so are its stack maps, with `planish-runtime`; and debuggers
/// know its names and lines. No memory is ever writable and executable at once.
///
/// Any number of threads may add modules at once. A clone is another handle to the same symbols.
#[derive(Clone, Default)]
pub struct Jit(Arc<Mutex<Symbols>>);

#[derive(Default)]
struct Symbols {
    /// For each name, the modules that offer it, by the order of their arrival.
    exported: HashMap<Box<str>, BTreeMap<u64, Arc<Loaded>>>,
    provided: HashMap<Box<str>, u64>,
    arrivals: u64,
    perf_map: Option<perf::Map>,
    spare_buffers: buffers::Pool,
}

/// The earlier modules that a new one depends on.
#[derive(Default)]
struct Links {
    used: Vec<Arc<Loaded>>,
    /// Its weak symbols that they define in its place.
    adopted: HashMap<Box<str>, Arc<Loaded>>,
}

impl Jit {
    /// One without modules.
    pub fn new() -> Jit {
        Jit::default()
    }

    /// Lets the modules that are added from now on use a function or variable of the host.
    pub fn provide(&self, name: &str, address: *const ()) {
        self.symbols().provided.insert(name.into(), address as u64);
    }

    /// Lists the functions that are added from now on in `/tmp/perf-PID.map`, where `perf report` finds their names.
    pub fn write_perf_map(&self) -> Result<()> {
        self.symbols().perf_map = Some(perf::Map::open()?);
        Ok(())
    }

    /// Compiles and loads a module that was built. None of its code runs.
    pub fn add(&self, module: build::Module, options: &Options) -> Result<Code> {
        // SAFETY: a built module has no resolvers, constructors or destructors.
        unsafe { self.add_unit(Unit::Built(Box::new(module)), options) }
    }

    /// Compiles and loads LLVM IR: one module, or several as one.
    ///
    /// # Safety
    /// This runs the module's constructors and the resolvers of its indirect functions, and freeing it runs its
    /// destructors.
    pub unsafe fn add_ir<'a>(&self, inputs: impl AsRef<[Input<'a>]>, options: &Options) -> Result<Code> {
        // SAFETY: as the caller promises.
        unsafe { self.add_unit(Unit::Inputs(inputs.as_ref()), options) }
    }

    /// Runs LLVM IR as this process's program: its constructors, `main` with `arguments`, and then `exit`. Returns
    /// only if it cannot. `on_loaded` is called before any of that.
    ///
    /// # Safety
    /// The program may do anything that this process may.
    pub unsafe fn run<'a>(
        &self,
        inputs: impl AsRef<[Input<'a>]>,
        options: &Options,
        arguments: Vec<CString>,
        on_loaded: impl FnOnce(),
    ) -> crate::Error {
        let unit = Unit::Inputs(inputs.as_ref());
        let blame = unit.blame();
        // SAFETY: the caller vouches for the program.
        blame(match unsafe { self.load(unit, options) } {
            Ok((mut image, _links, _)) => {
                let maps = code::register_maps(&image);
                on_loaded();
                // SAFETY: as above.
                let error = unsafe { image.run(arguments) };
                maps.into_iter().for_each(planish_runtime::unregister);
                error
            }
            Err(error) => error,
        })
    }

    /// # Safety
    /// As for [`Jit::add_ir`].
    unsafe fn add_unit(&self, unit: Unit, options: &Options) -> Result<Code> {
        let stack_maps = options.stack_maps.or(Some(StackMapFormat::Compact));
        let (options, blame) = (Options { cpu: options.cpu.or(Some("native")), stack_maps, ..*options }, unit.blame());
        // SAFETY: the caller vouches for the resolvers and the constructors.
        let (loaded, adopted) = unsafe {
            let (image, links, sites) = self.load(unit, &options).map_err(blame)?;
            (Loaded::start(image, links.used, sites), links.adopted)
        };
        let own = loaded.image.exported_names().map(|name| (name.into(), Arc::clone(&loaded)));
        let offered: HashMap<Box<str>, Arc<Loaded>> = own.chain(adopted).collect();
        let mut symbols = self.symbols();
        symbols.arrivals += 1;
        let arrival = symbols.arrivals;
        for (name, home) in &offered {
            symbols.exported.entry(name.clone()).or_default().insert(arrival, Arc::clone(home));
        }
        Ok(Code { jit: self.clone(), arrival, offered, loaded })
    }

    /// # Safety
    /// This runs the resolvers of indirect functions.
    unsafe fn load(&self, unit: Unit, options: &Options) -> Result<(Image, Links, patch::Sites)> {
        let mut links = Links::default();
        let mut buffers = self.symbols().spare_buffers.take(options);
        let (target, program) = crate::optimize(unit, options, &mut buffers.workers, |module| {
            self.adopt_weak_symbols(module, &mut links);
            target::prepare_for_loading(module);
        })?;
        let sites = patch::Sites::of(&program);
        let object = crate::write(target, program, Emit::Object, options, &mut buffers.backends, None)?;
        self.symbols().spare_buffers.put_back(buffers, object.len(), options);
        let mut resolve = |name: &str| {
            let symbols = self.symbols();
            let Some(home) = links.adopted.get(name).or_else(|| symbols.newest(name)) else {
                return symbols.provided.get(name).copied().map(Export::Address);
            };
            links.used.push(Arc::clone(home));
            home.image.export(name)
        };
        // SAFETY: as the caller promises.
        let image = timed(options, "load", || unsafe { Image::load(object, &mut resolve) })?;
        self.symbols().perf_map.iter_mut().try_for_each(|map| map.add(&image))?;
        Ok((image, links, sites))
    }

    /// Drops each weak definition that an earlier module has too, as a linker would.
    fn adopt_weak_symbols(&self, module: &mut Module, links: &mut Links) {
        use Linkage::*;
        let (ids, symbols) = (module.symbol_ids(), self.symbols());
        let aliased = ids.iter().filter_map(|&id| match module[id].kind {
            SymbolKind::Alias { target, .. } | SymbolKind::IFunc { resolver: target } => Some([id, target]),
            _ => None,
        });
        let aliased: HashSet<_> = aliased.flatten().collect();
        for id in ids.into_iter().filter(|id| !aliased.contains(id)) {
            let symbol = &mut module[id];
            let is_weak = matches!(symbol.linkage, LinkOnce | LinkOnceOdr | Weak | WeakOdr | Common);
            let Some(home) = is_weak.then(|| symbols.newest(&symbol.name)).flatten() else { continue };
            links.adopted.insert(symbol.name.clone(), Arc::clone(home));
            let is_equivalent = matches!(symbol.linkage, LinkOnceOdr | WeakOdr);
            (symbol.linkage, symbol.comdat) = (if is_equivalent { AvailableExternally } else { External }, None);
            match &mut symbol.kind {
                _ if is_equivalent => {}
                SymbolKind::Function(function) => function.has_body = false,
                SymbolKind::Variable(variable) => variable.initializer = None,
                SymbolKind::Alias { .. } | SymbolKind::IFunc { .. } => {}
            }
        }
    }

    fn symbols(&self) -> MutexGuard<'_, Symbols> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Symbols {
    fn newest(&self, name: &str) -> Option<&Arc<Loaded>> {
        self.exported.get(name)?.values().next_back()
    }

    /// Hides the names that one module offered.
    fn withdraw<'a>(&mut self, arrival: u64, names: impl Iterator<Item = &'a str>) {
        for name in names {
            let Some(offers) = self.exported.get_mut(name) else { continue };
            offers.remove(&arrival);
            if offers.is_empty() {
                self.exported.remove(name);
            }
        }
    }
}
