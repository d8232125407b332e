//! Optimizes a program as a whole when it is linked.
//!
//! Objects compiled for this are ordinary ones that also carry their IR, so every archiver and linker takes them. A
//! first link shows which of them the program needs, and what the rest of it refers to. Those modules are then
//! compiled as one, and the program is linked again with the result in their place.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ReadRef};
use planish::{Emit, Input, Level, Options};

use super::{Jobs, Result, add_words, cannot, output_of, run_with_words, write};

/// Whether a linker's option changes what a name means, or leaves the program unfinished.
fn is_unsuitable(token: &str) -> bool {
    const LONG: [&str; 7] = ["Ur", "allow-multiple-definition", "defsym", "relocatable", "script", "wrap", "zmuldefs"];
    matches!(token, "-r" | "-i" | "muldefs")
        || token.starts_with("-T")
        || token.starts_with('-') && LONG.contains(&token.trim_start_matches('-'))
}

/// An object that the linker took, from a file or from an archive.
struct Loaded {
    /// Its own, or its archive.
    file: String,
    name: String,
    bytes: Vec<u8>,
    is_ambiguous: bool,
}

/// `linker` makes the command of the compiler driver that links, and `words` are its arguments.
pub fn link(linker: &dyn Fn() -> Command, words: &[OsString], folder: &Path, jobs: &Jobs, options: Options) -> Result {
    let texts: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let tokens: Vec<&str> = texts.iter().flat_map(|text| text.split([',', '='])).collect();
    let output = texts.iter().rposition(|text| text == "-o").and_then(|position| words.get(position + 1));
    let output = output.map_or(Path::new("a.out"), Path::new);
    if tokens.iter().any(|token| is_unsuitable(token)) || output.metadata().is_ok_and(|file| !file.is_file()) {
        return run_with_words(&mut linker(), words, folder);
    }

    let loaded = traced_link(linker, words, folder)?;
    // The first link's program must not pass for finished.
    Link { linker, words, folder, output }
        .again(loaded, tokens, jobs, options)
        .inspect_err(|_| _ = std::fs::remove_file(output))
}

struct Link<'a> {
    linker: &'a dyn Fn() -> Command,
    words: &'a [OsString],
    folder: &'a Path,
    output: &'a Path,
}

impl Link<'_> {
    /// Compiles the modules among `loaded` as one, and links with that. The command line's `tokens` may name exports.
    fn again(self, loaded: Vec<Loaded>, tokens: Vec<&str>, jobs: &Jobs, options: Options) -> Result {
        let Link { linker, words, folder, output } = self;
        let (whole, native): (Vec<_>, Vec<_>) = loaded
            .into_iter()
            .partition(|object| !object.is_ambiguous && planish::attached_input(&object.bytes).is_some());
        let files: HashSet<_> = whole.iter().map(|object| &*object.file).collect();
        let names: HashSet<_> = whole.iter().map(|object| &*object.name).collect();
        let first = words
            .iter()
            .map(|word| word.to_string_lossy())
            .position(|text| text.starts_with("-l") || files.contains(&*text));
        let Some(first) = first.filter(|_| !whole.is_empty()) else { return Ok(()) };
        let program = std::fs::read(output).map_err(cannot("read", output))?;
        // The entry point, or a symbol that must be defined, may be joined to its option.
        let joined = tokens.iter().filter_map(|token| token.strip_prefix("-e").or(token.strip_prefix("-u")));
        let mut exports: Vec<_> = joined.chain(tokens.iter().copied()).collect();
        for file in native.iter().filter_map(|object| ElfFile64::<Endianness>::parse(&*object.bytes).ok()) {
            exports.extend(file.symbols().filter(ObjectSymbol::is_global).filter_map(|symbol| symbol.name().ok()));
        }
        if let Ok(file) = ElfFile64::<Endianness>::parse(&*program) {
            exports.extend(file.dynamic_symbols().filter_map(|symbol| symbol.name().ok()));
        }
        exports.extend(["_start", "_init", "_fini"]);

        let inputs = whole
            .iter()
            .filter_map(|object| Some(Input { name: &object.name, bytes: planish::attached_input(&object.bytes)? }));
        let level = if options.level == Level::O0 { Level::O2 } else { options.level };
        let progress = crate::progress::Progress::new();
        let monitor = progress.as_ref().map(|progress| progress as _);
        // Each module's warnings were given when it was compiled.
        let options =
            Options { level, exports: Some(&exports), keeps_input: false, warnings: None, monitor, ..options };
        let combined = folder.join("combined.o");
        write(&combined, &jobs.compile(inputs.collect::<Vec<_>>(), Emit::Object, options)?)?;
        drop(progress);

        let mut replaced = words.to_vec();
        replaced.insert(first, combined.into());
        replaced.retain(|word| word.to_str().is_none_or(|text| !names.contains(text)));
        // `--whole-archive` takes a member even so, and then only the first link is right.
        replaced.push("-Wl,--allow-multiple-definition".into());
        let loaded = traced_link(linker, &replaced, folder)?;
        match loaded.iter().any(|object| names.contains(&*object.name)) {
            true => run_with_words(&mut linker(), words, folder),
            false => Ok(()),
        }
    }
}

/// Links, and gives the objects that went into the program.
fn traced_link(linker: &dyn Fn() -> Command, words: &[OsString], folder: &Path) -> Result<Vec<Loaded>> {
    let trace = output_of(add_words(&mut linker(), words, folder)?.arg("-Wl,--trace,--trace"))?;
    let trace = String::from_utf8_lossy(&trace);
    let (mut loaded, mut archives) = (Vec::<Loaded>::new(), HashMap::new());
    for line in trace.lines() {
        // GNU ld writes `(archive)member`, and the others `archive(member)`.
        let member = match (line.strip_prefix('('), line.strip_suffix(')')) {
            _ if Path::new(line).is_file() => None,
            (Some(rest), _) => rest.rsplit_once(')'),
            (_, Some(rest)) => rest.rsplit_once('('),
            _ => continue,
        };
        let Some((path, member)) = member else {
            let is_object = |bytes: &Vec<u8>| {
                ElfFile64::<Endianness>::parse(&**bytes)
                    .is_ok_and(|file| file.kind() == object::ObjectKind::Relocatable)
            };
            let is_library =
                line.ends_with(".a") || line.ends_with(".rlib") || line.ends_with(".so") || line.contains(".so.");
            let bytes = (!is_library).then(|| std::fs::read(line).ok()).flatten().filter(is_object);
            loaded.extend(bytes.map(|bytes| Loaded {
                file: line.to_owned(),
                name: line.to_owned(),
                bytes,
                is_ambiguous: false,
            }));
            continue;
        };
        let archive = archives.entry(path).or_insert_with(|| Archive::read(path));
        let contents = archive.take(member);
        // Of several members with one name, the trace does not tell which was taken, so all stay as they are.
        let (name, is_ambiguous) = (format!("{path}({member})"), contents.len() > 1);
        loaded.extend(contents.into_iter().map(|bytes| Loaded {
            file: path.to_owned(),
            name: name.clone(),
            bytes,
            is_ambiguous,
        }));
    }
    Ok(loaded)
}

/// An archive, whose members that have not been taken yet are found by name. One that cannot be read has none.
struct Archive<'a> {
    path: &'a Path,
    bytes: Vec<u8>,
    /// The offset and size of each, unless it is a file of its own.
    members: HashMap<Vec<u8>, Vec<Option<(u64, u64)>>>,
}

impl<'a> Archive<'a> {
    fn read(path: &'a str) -> Self {
        let (bytes, mut members) = (std::fs::read(path).unwrap_or_default(), HashMap::<_, Vec<_>>::new());
        for member in ArchiveFile::parse(&*bytes).into_iter().flat_map(|archive| archive.members()).flatten() {
            members.entry(member.name().to_vec()).or_default().push((!member.is_thin()).then(|| member.file_range()));
        }
        Archive { path: Path::new(path), bytes, members }
    }

    /// The contents of each member with this name.
    fn take(&mut self, name: &str) -> Vec<Vec<u8>> {
        let contents = |range| match range {
            Some((offset, size)) => self.bytes.read_bytes_at(offset, size).unwrap_or_default().to_vec(),
            None => std::fs::read(self.path.with_file_name(name)).unwrap_or_default(),
        };
        self.members.remove(name.as_bytes()).into_iter().flatten().map(contents).collect()
    }
}
