//! Types. A named type that is used before its definition is parsed there and then, since its layout is needed.

use planish_ir::{Error, Result, Type};
use rustc_hash::FxHashMap;

use super::Parser;
use super::lexer::{Kind, Lexer, Name, Token};
use crate::syntax::{Shape, TYPED_POINTERS, TypeId, Types};

enum Named<'a> {
    /// Its definition starts here.
    Found(Lexer<'a>),
    BeingParsed,
    /// Its definition ends with this token and this lexer.
    Parsed(TypeId, Token<'a>, Lexer<'a>),
}

pub struct Tables<'a> {
    keywords: FxHashMap<&'a str, TypeId>,
    named: FxHashMap<Name<'a>, Named<'a>>,
    /// Runs ahead to find definitions.
    scout: Lexer<'a>,
}

impl<'a> Tables<'a> {
    pub fn new(scout: Lexer<'a>) -> Self {
        Tables { keywords: FxHashMap::default(), named: FxHashMap::default(), scout }
    }

    fn search(&mut self, wanted: &Name<'a>) {
        let mut last = [self.scout.next(), self.scout.next(), self.scout.next()];
        while last[0].kind != Kind::End {
            if last[0].kind == Kind::Named(b'%') && last[1].text == "=" && last[2].text == "type" {
                self.named.entry(last[0].name()).or_insert(Named::Found(self.scout));
                if last[0].name() == *wanted {
                    break;
                }
            }
            last = [last[1], last[2], self.scout.next()];
        }
    }
}

impl<'a> Parser<'a> {
    pub(super) fn type_definition(&mut self) -> Result<()> {
        let token = self.advance();
        self.expect("=")?;
        let start = self.lexer;
        self.expect("type")?;
        self.types.named.entry(token.name()).or_insert(Named::Found(start));
        self.named_type(token)?;
        match self.types.named[&token.name()] {
            Named::Parsed(_, next, lexer) if next.start > token.start => (self.token, self.lexer) = (next, lexer),
            _ => return Err(self.error_at(token, format_args!("the type `%{}` is defined twice", token.name()))),
        }
        Ok(())
    }

    fn named_type(&mut self, token: Token<'a>) -> Result<TypeId> {
        let name = token.name();
        if !self.types.named.contains_key(&name) {
            self.types.search(&name);
        }
        let start = match self.types.named.get(&name) {
            Some(&Named::Parsed(ty, ..)) => return Ok(ty),
            Some(&Named::Found(start)) => start,
            Some(Named::BeingParsed) if self.word() == "*" => return Err(Error::new(TYPED_POINTERS)),
            Some(Named::BeingParsed) => {
                return Err(self.error_at(token, format_args!("the type `%{name}` contains itself")));
            }
            None => return Err(self.error_at(token, format_args!("the type `%{name}` is not defined"))),
        };
        self.types.named.insert(name.clone(), Named::BeingParsed);
        let resume = (self.token, std::mem::replace(&mut self.lexer, start));
        self.advance();
        let label = matches!(name, Name::Text(_)).then(|| name.to_string().into());
        let ty = self.nested(|parser| match parser.word() {
            "opaque" => {
                parser.advance();
                parser.unit.types.add(Shape::Opaque, label)
            }
            _ if parser.word() == "{" || parser.peek().text == "{" => {
                let shape = parser.compound_shape()?;
                parser.unit.types.add(shape, label)
            }
            _ => parser.ty(),
        })?;
        self.types.named.insert(name, Named::Parsed(ty, self.token, self.lexer));
        (self.token, self.lexer) = resume;
        Ok(ty)
    }

    pub(super) fn ty(&mut self) -> Result<TypeId> {
        let mut ty = match self.token.kind {
            Kind::Word if let Some(&ty) = self.types.keywords.get(self.token.text) => {
                self.advance();
                ty
            }
            Kind::Word => self.keyword_type()?,
            Kind::Named(b'%') => {
                let token = self.advance();
                self.named_type(token)?
            }
            _ => {
                let shape = self.nested(Self::compound_shape)?;
                self.unit.types.intern(shape)?
            }
        };
        loop {
            let shape = match self.word() {
                "*" => return Err(Error::new(TYPED_POINTERS)),
                "addrspace" if self.unit.types.as_scalar(ty).is_some_and(Type::is_pointer) => {
                    let address_space = self.address_space()?;
                    self.unit.types.pointer(address_space)
                }
                "addrspace" => return Err(Error::new(TYPED_POINTERS)),
                "(" => self.nested(|parser| parser.function_shape(ty))?,
                _ => return Ok(ty),
            };
            ty = self.unit.types.intern(shape)?;
        }
    }

    /// 0 if none is stated.
    pub(super) fn address_space(&mut self) -> Result<u64> {
        if self.eat("addrspace") { self.parenthesized(Self::number) } else { Ok(0) }
    }

    fn keyword_type(&mut self) -> Result<TypeId> {
        let word = self.word();
        let shape = match word {
            "ptr" => self.unit.types.pointer(0),
            "void" => Shape::Scalar(Type::VOID),
            "half" => Shape::Scalar(Type::F16),
            "bfloat" => Shape::Scalar(Type::BF16),
            "float" => Shape::Scalar(Type::F32),
            "double" => Shape::Scalar(Type::F64),
            "x86_fp80" => Shape::Scalar(Type::F80),
            "fp128" => Shape::Scalar(Type::F128),
            "x86_mmx" => Shape::Scalar(Type::I64.vector(1)),
            "token" => Shape::Scalar(Type::TOKEN),
            "label" => Shape::Label,
            "metadata" => Shape::Metadata,
            "ppc_fp128" | "x86_amx" => Shape::Unsupported(format!("`{word}`").into()),
            "target" => {
                self.advance();
                self.skip_arguments()?;
                return self.unit.types.intern(Shape::Unsupported("a target extension type".into()));
            }
            _ => match word.strip_prefix(['i', 'b']).map(str::parse) {
                Some(Ok(bits @ 1..)) => Types::int(bits),
                _ => return Err(self.expected("a type")),
            },
        };
        self.advance();
        let ty = self.unit.types.intern(shape)?;
        self.types.keywords.insert(word, ty);
        Ok(ty)
    }

    fn compound_shape(&mut self) -> Result<Shape> {
        if self.eat("[") {
            let (count, element) = self.count_and_element("]")?;
            return Ok(Shape::Array(element, count));
        }
        let packed = self.eat("<");
        if packed && self.word() != "{" {
            let scalable = self.eat("vscale") && self.eat("x");
            let (lanes, lane) = self.count_and_element(">")?;
            return self.unit.types.vector(lane, lanes, scalable);
        } else if !self.eat("{") {
            return Err(self.expected("a type"));
        }
        let mut fields = Vec::new();
        self.list("}", |parser| parser.ty().map(|field| fields.push(field)))?;
        if packed {
            self.expect(">")?;
        }
        Ok(Shape::Struct { fields: fields.into(), packed })
    }

    fn count_and_element(&mut self, close: &str) -> Result<(u64, TypeId)> {
        let (count, (), element) = (self.number()?, self.expect("x")?, self.ty()?);
        self.expect(close).map(|()| (count, element))
    }

    fn function_shape(&mut self, result: TypeId) -> Result<Shape> {
        let (mut params, mut variadic) = (Vec::new(), false);
        self.expect("(")?;
        self.list(")", |parser| {
            variadic = parser.eat("...");
            if variadic { Ok(()) } else { parser.ty().map(|param| params.push(param)) }
        })?;
        Ok(Shape::Function { result, params: params.into(), variadic })
    }
}
