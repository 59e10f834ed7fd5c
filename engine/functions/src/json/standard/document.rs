//! The JSON that a path runs over, and the items that it yields.

use std::borrow::Cow;

use lakegate_json::{Invalid, Quoted, Reader, Token, Writer, write_string};
use lakegate_types::{Result, Type, Value, bail, error};

use crate::json::to_json::write_scalar;
use crate::kernel::check_size;

#[derive(Clone)]
pub(super) enum Item<'a> {
    Null,
    /// With its place in the [`Document`].
    Array(usize),
    Object(usize),
    Text(Cow<'a, str>),
    /// An integer beyond `bigint`, which can be passed on but not used.
    Huge(&'a str),
    /// A boolean, a number, a `char`, a date or a time.
    Sql(Type, Value),
}

impl<'a> Item<'a> {
    pub(super) fn integer(value: i64) -> Self {
        Self::Sql(if i32::try_from(value).is_ok() { Type::Integer } else { Type::Bigint }, Value::Int(value))
    }

    pub(super) fn of_literal(ty: &Type, value: &'a Value) -> Self {
        match (ty, value) {
            (_, Value::Null) => Self::Null,
            (Type::Varchar(_), Value::Text(text)) => Self::Text(Cow::Borrowed(text)),
            _ => Self::Sql(ty.clone(), value.clone()),
        }
    }

    pub(super) fn is_container(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Object(_))
    }

    /// What `type()` answers.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
            Self::Text(_) | Self::Sql(Type::Char(_), _) => "string",
            Self::Sql(Type::Time(_), _) => "time without time zone",
            Self::Sql(Type::Timestamp(_), _) => "timestamp without time zone",
            Self::Sql(ty, _) if !ty.is_numeric() => ty.base_name(),
            Self::Huge(_) | Self::Sql(..) => "number",
        }
    }

    pub(super) fn mismatch<T>(&self, expected: &str) -> Result<T> {
        bail!(PathEvaluationError, "The JSON path found an item of type {}, where it needs {expected}", self.kind())
    }
}

#[derive(Clone, Copy)]
enum Entry<'a> {
    /// With the number of entries that its value has.
    Token(Token<'a>, usize),
    /// The `id` in an object that `keyvalue()` made.
    Id(i64),
}

/// The tokens of one row's input and parameters, in a buffer that serves row after row.
#[derive(Default)]
pub(super) struct Document<'a> {
    entries: Vec<Entry<'a>>,
    open: Vec<usize>,
}

impl<'a> Document<'a> {
    pub(super) fn clear(&mut self) {
        self.entries.clear();
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Adds the first value in `text`. Like Trino, it ignores what follows, and takes a blank text for null.
    pub(super) fn read(&mut self, text: &'a str) -> Result<Item<'a>, Invalid> {
        if text.trim_ascii_start().is_empty() {
            return Ok(Item::Null);
        }
        let (root, mut reader) = (self.len(), Reader::new(text));
        self.open.clear();
        loop {
            self.push(reader.token()?);
            if self.open.is_empty() {
                return Ok(self.item(root));
            }
        }
    }

    #[inline]
    fn push(&mut self, token: Token<'a>) {
        if token.opens() {
            self.open.push(self.len());
        }
        self.entries.push(Entry::Token(token, 1));
        if let Token::End = token
            && let Some(start) = self.open.pop()
            && let end = self.len()
            && let Entry::Token(_, length) = &mut self.entries[start]
        {
            *length = end - start;
        }
    }

    /// Adds `{"name": …, "value": …, "id": …}` for the member whose value is at `place`.
    pub(super) fn add_key_value(&mut self, name: Quoted<'a>, place: usize, id: i64) -> Item<'a> {
        let (start, key) = (self.len(), |name| Token::Key(Quoted::plain(name)));
        [Token::Object, key("name"), Token::Text(name), key("value")].into_iter().for_each(|token| self.push(token));
        self.entries.extend_from_within(place..self.after(place));
        self.push(key("id"));
        self.entries.push(Entry::Id(id));
        self.push(Token::End);
        Item::Object(start)
    }

    pub(super) fn item(&self, place: usize) -> Item<'a> {
        match self.entries[place] {
            Entry::Id(id) => Item::integer(id),
            Entry::Token(token, _) => match token {
                Token::Array => Item::Array(place),
                Token::Object => Item::Object(place),
                Token::Text(text) => Item::Text(text.text()),
                Token::Boolean(value) => Item::Sql(Type::Boolean, Value::Boolean(value)),
                Token::Integer(text) => text.parse().map_or(Item::Huge(text), Item::integer),
                Token::Float(text) => Item::Sql(Type::Double, Value::Float(text.parse().unwrap_or(f64::NAN))),
                Token::Null | Token::Key(_) | Token::End => Item::Null,
            },
        }
    }

    #[inline]
    fn after(&self, place: usize) -> usize {
        place + if let Entry::Token(_, length) = self.entries[place] { length } else { 1 }
    }

    /// The places of an array's elements, or of an object's keys and values.
    pub(super) fn parts(&self, container: usize) -> impl Iterator<Item = usize> {
        let end = self.after(container) - 1;
        std::iter::successors(Some(container + 1), |&place| Some(self.after(place)))
            .take_while(move |&place| place < end)
    }

    /// The arrays and objects among the values at `places`.
    pub(super) fn containers(&self, places: impl Iterator<Item = usize>) -> impl Iterator<Item = Item<'a>> {
        places.filter(|&place| self.after(place) > place + 1).map(|place| self.item(place))
    }

    fn written_members(&self, object: usize) -> impl Iterator<Item = (Quoted<'a>, usize)> {
        self.parts(object).filter_map(|place| match self.entries[place] {
            Entry::Token(Token::Key(key), _) => Some((key, place + 1)),
            _ => None,
        })
    }

    /// The place of the last value with this key.
    pub(super) fn member(&self, object: usize, key: &str) -> Option<usize> {
        self.written_members(object).filter(|(name, _)| name.is(key)).last().map(|(_, place)| place)
    }

    /// Each key once, where it first stands, with the place of its last value.
    pub(super) fn members(&self, object: usize) -> Vec<(Quoted<'a>, usize)> {
        let mut members: Vec<_> = self.written_members(object).map(|(key, place)| (key, place, place)).collect();
        members.sort_by(|a, b| a.0.order(b.0));
        members.dedup_by(|later, first| {
            let is_repeated = later.0.order(first.0).is_eq();
            if is_repeated {
                first.2 = later.2;
            }
            is_repeated
        });
        members.sort_unstable_by_key(|member| member.1);
        members.into_iter().map(|(key, _, last)| (key, last)).collect()
    }

    pub(super) fn write(&self, out: &mut String, item: &Item, writer: &mut Writer) -> Result<()> {
        let unwritable = || error!(JsonOutputConversionError, "A {} cannot be written as JSON", item.kind());
        match *item {
            Item::Null => out.push_str("null"),
            Item::Text(ref text) => write_string(out, text),
            Item::Huge(digits) => out.push_str(digits),
            Item::Sql(ref ty, ref value) if ty.is_numeric() || matches!(ty, Type::Boolean | Type::Char(_)) => {
                write_scalar(out, ty, value);
            }
            Item::Sql(..) => return Err(unwritable()),
            Item::Array(place) | Item::Object(place) => {
                for entry in &self.entries[place..self.after(place)] {
                    let written = match *entry {
                        Entry::Token(token, _) => writer.push(out, token),
                        Entry::Id(id) => writer.push(out, Token::Integer(itoa::Buffer::new().format(id))),
                    };
                    written.map_err(|_| unwritable())?;
                }
            }
        }
        check_size(out.len())
    }
}
