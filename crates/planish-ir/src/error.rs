//! The one error type of every stage: a message about the input, and where in it.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Boxed, so that results stay small on hot paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Details {
    message: String,
    file: Option<String>,
    line_and_column: Option<(u32, u32)>,
    function: Option<String>,
}

/// Each way to add a place keeps one that is already there, since the innermost knows best.
impl Error {
    #[cold]
    pub fn new(message: impl fmt::Display) -> Error {
        Error(Box::new(Details { message: message.to_string(), ..Details::default() }))
    }

    /// Refuses valid input, by the name of the construct.
    #[cold]
    pub fn unsupported(construct: impl fmt::Display) -> Error {
        Error::new(format_args!("{construct} is not supported"))
    }

    pub fn in_file(mut self, file: impl fmt::Display) -> Error {
        self.0.file.get_or_insert_with(|| file.to_string());
        self
    }

    pub fn at(mut self, line: u32, column: u32) -> Error {
        self.0.line_and_column.get_or_insert((line, column));
        self
    }

    pub fn in_function(mut self, name: &str) -> Error {
        self.0.function.get_or_insert_with(|| name.to_owned());
        self
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.0.file, self.0.line_and_column) {
            (Some(file), Some((line, column))) => write!(f, "{file}:{line}:{column}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, Some((line, column))) => write!(f, "line {line}, column {column}: ")?,
            (None, None) => {}
        }
        if let Some(function) = &self.0.function {
            write!(f, "in function `{function}`: ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}
