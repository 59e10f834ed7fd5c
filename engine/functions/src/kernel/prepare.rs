//! What a function can work out once per query.

use std::sync::Arc;

use lakegate_plan::Environment;
use lakegate_types::arrow_form::value_at;
use lakegate_types::{Result, Type, Value};

use super::Vector;

/// All that is known of a call before its first row.
pub struct Call<'a> {
    /// The arguments' types; for a lambda, its body's.
    pub types: &'a [Type],
    pub result: &'a Type,
    pub environment: &'a Arc<Environment>,
    pub(crate) constants: &'a [Option<Vector>],
}

impl<'a> Call<'a> {
    /// An argument's type, or `unknown` past the last one.
    pub fn ty(&self, position: usize) -> &'a Type {
        self.types.get(position).unwrap_or(&Type::Unknown)
    }

    /// An argument's value, if it is the same in all rows. It may be NULL.
    pub fn constant(&self, position: usize) -> Option<Value> {
        value_at(self.constants.get(position)?.as_ref()?.array(), 0).ok()
    }

    /// What `compile` makes of the text argument at `position`, such as a pattern, a format or a unit.
    pub fn compiled<T>(
        &self,
        position: usize,
        compile: impl Fn(&str) -> Result<T> + Send + Sync + 'static,
    ) -> Compiled<T> {
        let constant = self.constant(position).and_then(|value| Some(Arc::new(compile(value.as_str()?))));
        Compiled { compile: Arc::new(compile), is_constant: constant.is_some(), text: String::new(), last: constant }
    }
}

type Compile<T> = dyn Fn(&str) -> Result<T> + Send + Sync;

/// A text argument in compiled form: once per query if it is constant, and otherwise whenever it changes.
pub struct Compiled<T> {
    compile: Arc<Compile<T>>,
    is_constant: bool,
    text: String,
    last: Option<Arc<Result<T>>>,
}

impl<T> Compiled<T> {
    /// The compiled form of `text`, this row's argument. A bad constant fails here, when a row reaches it.
    #[inline]
    pub fn get(&mut self, text: &str) -> Result<&T> {
        if !self.is_constant && self.text != text {
            text.clone_into(&mut self.text);
            self.last = None;
        }
        let compiled = self.last.get_or_insert_with(|| Arc::new((self.compile)(text)));
        Result::as_ref(compiled).map_err(Clone::clone)
    }

    /// The compiled form of a valid constant, by which to choose a faster kernel.
    pub fn constant(&self) -> Option<&T> {
        self.last.as_deref().filter(|_| self.is_constant)?.as_ref().ok()
    }
}

impl<T> Clone for Compiled<T> {
    fn clone(&self) -> Self {
        Self { compile: self.compile.clone(), text: self.text.clone(), last: self.last.clone(), ..*self }
    }
}
