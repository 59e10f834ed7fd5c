//! Procedures.

use lakegate_syntax::ast::{Argument, QualifiedName};
use lakegate_types::{Result, Type, Value, bail, error};

use super::Run;
use crate::Response;

impl Run<'_> {
    pub(super) fn call(&self, name: &QualifiedName, arguments: &[Argument]) -> Result<Response> {
        let name = self.object_name(name)?;
        self.directory().catalog(&name.catalog)?;
        match (name.catalog.as_str(), name.schema.as_str(), name.table.as_str()) {
            ("system", "runtime", "kill_query") => self.kill_query(arguments)?,
            _ => bail!(ProcedureNotFound, "Procedure not registered: {}.{}", name.schema, name.table),
        }
        Ok(Response::update("CALL"))
    }

    fn kill_query(&self, arguments: &[Argument]) -> Result<()> {
        let [id, message] = self.bind([("QUERY_ID", Type::VARCHAR), ("MESSAGE", Type::VARCHAR)], arguments)?;
        let Some(id) = id.as_str() else {
            bail!(InvalidArguments, "Required procedure argument 'QUERY_ID' is missing")
        };
        let target = self.engine.queries.get(id).ok_or_else(|| error!(NotFound, "Target query not found: {id}"))?;
        let killed = match message.as_str().filter(|message| !message.is_empty()) {
            Some(message) => error!(AdministrativelyKilled, "Query killed. Message: {message}"),
            None => error!(AdministrativelyKilled, "Query killed. No message provided."),
        };
        if !target.end(Err(killed)) {
            bail!(NotSupported, "Target query is not running: {id}");
        }
        Ok(())
    }

    /// Each parameter's value, which is NULL if no argument gives it.
    fn bind<const N: usize>(&self, parameters: [(&str, Type); N], arguments: &[Argument]) -> Result<[Value; N]> {
        let named = arguments.iter().filter(|argument| argument.name.is_some()).count();
        if named != 0 && named != arguments.len() {
            bail!(InvalidArguments, "Named and positional arguments cannot be mixed");
        }
        let mut slots = parameters.map(|(name, ty)| (name, ty, None));
        for (position, argument) in arguments.iter().enumerate() {
            let slot = match argument.name.as_ref().map(|name| name.canonical()) {
                None => slots.get_mut(position).ok_or(error!(InvalidArguments, "Too many arguments for procedure")),
                Some(given) => slots
                    .iter_mut()
                    .find(|(name, ..)| *name == given)
                    .ok_or(error!(InvalidArguments, "Unknown argument name: {given}")),
            };
            let ((name, expected, slot), (ty, value)) = (slot?, self.constant(&argument.value)?);
            if !self.engine.settings.dialect.can_coerce(&ty, expected) {
                return Err(error!(TypeMismatch, "Cannot cast type {ty} to {expected}").at(argument.value.location));
            }
            if slot.replace(value).is_some() {
                bail!(InvalidArguments, "Duplicate procedure argument: {name}");
            }
        }
        Ok(slots.map(|(.., value)| value.unwrap_or(Value::Null)))
    }
}
