//! The table of all scalar functions.

use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use lakegate_plan::signature::Signature;
use lakegate_types::{Dialect, Result, Type};

use crate::kernel::{Call, Kernel};

/// Each family's `register`.
const FAMILIES: &[fn(&mut Registry)] = &[
    // One per line.
    crate::binary::register,
    crate::collections::register,
    crate::comparison::register,
    crate::datetime::register,
    crate::formatting::register,
    crate::json::register,
    crate::math::register,
    crate::number::register,
    crate::operators::register,
    crate::regexp::register,
    crate::sketches::register,
    crate::strings::register,
    crate::url::register,
    crate::variant::register,
];

type Prepare = dyn Fn(&Call) -> Result<Kernel> + Send + Sync;
type ResultType = fn(&[Type], Dialect) -> Result<Type>;

/// One signature of a function.
pub struct Overload {
    pub signature: Signature,
    pub deterministic: bool,
    pub(crate) prepare: Arc<Prepare>,
}

/// Where the families declare their functions.
#[derive(Default)]
pub struct Registry(Vec<Declaration>);

/// A function as it was declared.
pub struct Declaration {
    text: String,
    result: Option<ResultType>,
    deterministic: bool,
    prepare: Arc<Prepare>,
}

impl Registry {
    /// Declares a function. Aliases go before the parenthesis: `"ceil|ceiling(double) -> double"`.
    pub fn add(&mut self, signature: impl Into<String>, kernel: Kernel) -> &mut Declaration {
        self.declare(signature.into(), Arc::new(move |_| Ok(kernel.clone())))
    }

    /// Declares a function whose kernel is made for each call in a query. An error from `prepare` is raised by the
    /// rows that reach the call.
    pub fn prepare(
        &mut self,
        signature: impl Into<String>,
        prepare: impl Fn(&Call) -> Result<Kernel> + Send + Sync + 'static,
    ) -> &mut Declaration {
        self.declare(signature.into(), Arc::new(prepare))
    }

    fn declare(&mut self, text: String, prepare: Arc<Prepare>) -> &mut Declaration {
        self.0.push_mut(Declaration { text, result: None, deterministic: true, prepare })
    }

    fn of_all_families() -> Self {
        let mut registry = Self::default();
        FAMILIES.iter().for_each(|register| register(&mut registry));
        registry
    }
}

impl Declaration {
    /// Computes the result's type from the arguments' types, where the signature cannot say it.
    pub fn returning(&mut self, result: ResultType) -> &mut Self {
        self.result = Some(result);
        self
    }

    /// Marks a function that may answer differently each time, and so is never folded.
    pub fn nondeterministic(&mut self) -> &mut Self {
        self.deterministic = false;
        self
    }

    /// One overload for each name.
    fn overloads(&self) -> impl Iterator<Item = Result<Overload>> {
        let (names, rest) = self.text.split_once('(').unwrap_or((&self.text, ""));
        names.split('|').map(move |name| {
            let signature = Signature::parse(&format!("{name}({rest}"))?;
            let signature = self.result.into_iter().fold(signature, Signature::returning);
            Ok(Overload { signature, deterministic: self.deterministic, prepare: self.prepare.clone() })
        })
    }
}

static BY_NAME: LazyLock<HashMap<String, Vec<Overload>>> = LazyLock::new(|| {
    let mut by_name = HashMap::<_, Vec<_>>::default();
    // A test below proves that `flatten` drops nothing.
    for overload in Registry::of_all_families().0.iter().flat_map(Declaration::overloads).flatten() {
        by_name.entry(overload.signature.name().to_owned()).or_default().push(overload);
    }
    by_name
});

/// The overloads of a function or operator; none if it is unknown.
pub fn overloads(name: &str) -> &'static [Overload] {
    BY_NAME.get(name).map_or(&[], Vec::as_slice)
}

/// Every overload, in no particular order.
pub fn all() -> impl Iterator<Item = &'static Overload> {
    BY_NAME.values().flatten()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_signature_parses_and_is_declared_once() {
        let mut seen = HashSet::new();
        for declaration in &Registry::of_all_families().0 {
            for overload in declaration.overloads() {
                let signature = overload.unwrap_or_else(|error| panic!("{}: {error}", declaration.text)).signature;
                let is_new = seen.insert((signature.name().to_owned(), signature.argument_texts()));
                assert!(is_new, "{} is declared twice", declaration.text);
            }
        }
    }
}
