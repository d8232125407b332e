//! Turns text into nested lists.

use crate::Result;

const MAX_DEPTH: usize = 200;

pub enum Form {
    Number(i64),
    Name(String),
    List(Vec<Form>),
}

pub fn read(text: &str) -> Result<Vec<Form>> {
    let code: Vec<_> = text.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split(';').next()).collect();
    let (mut current, mut open) = (Vec::new(), Vec::new());
    for token in code.join(" ").replace('(', " ( ").replace(')', " ) ").split_whitespace() {
        match token {
            "(" if open.len() == MAX_DEPTH => return Err(format!("lists nest more than {MAX_DEPTH} deep").into()),
            "(" => open.push(std::mem::take(&mut current)),
            ")" => {
                let list = std::mem::replace(&mut current, open.pop().ok_or("a `)` closes nothing")?);
                current.push(Form::List(list));
            }
            _ => current.push(token.parse().map_or_else(|_| Form::Name(token.to_owned()), Form::Number)),
        }
    }
    if open.is_empty() { Ok(current) } else { Err("a `(` is never closed".into()) }
}
