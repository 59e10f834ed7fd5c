//! Presents an aggregate to DataFusion.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion_common::{DataFusionError, ScalarValue};
use datafusion_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion_expr::utils::AggregateOrderSensitivity;
use datafusion_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility};
use lakegate_plan::{AggregateCall, Environment};
use lakegate_types::{Error, Result, Type};

use crate::mechanism::{Rows, Shared, States, filter_mask};
use crate::registry;

type DataFusionResult<T> = datafusion_common::Result<T>;

pub fn to_datafusion(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// DataFusion's form of a call. Its inputs are the call's arguments other than lambdas (one constant `true` if it
/// has none), then its `ORDER BY` keys. It does `DISTINCT` and `ORDER BY` itself; `FILTER` is the operator's job.
pub fn aggregate_udf(call: &AggregateCall, result: &Type, environment: &Arc<Environment>) -> Result<Arc<AggregateUDF>> {
    let aggregate = registry::aggregate(call, result, environment)?;
    let state = aggregate.start().into_state(0)?.iter().map(|column| column.data_type().clone()).collect();
    Ok(Arc::new(AggregateUDF::new_from_impl(Udf {
        // DataFusion gives functions named `min` and `max` its own meaning.
        name: format!("trino_{}", call.name),
        call: call.clone(),
        signature: Signature::variadic_any(Volatility::Immutable),
        result: result.arrow(),
        state,
        aggregate,
    })))
}

struct Udf {
    name: String,
    call: AggregateCall,
    signature: Signature,
    result: DataType,
    state: Vec<DataType>,
    aggregate: Shared,
}

impl fmt::Debug for Udf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Udf {
    fn eq(&self, other: &Self) -> bool {
        self.call == other.call
    }
}

impl Eq for Udf {}

impl Hash for Udf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl AggregateUDFImpl for Udf {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.result.clone())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> DataFusionResult<Vec<FieldRef>> {
        let field = |(index, ty): (_, &DataType)| Field::new(format!("{}[{index}]", args.name), ty.clone(), true);
        Ok(self.state.iter().enumerate().map(field).map(Arc::new).collect())
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn accumulator(&self, _: AccumulatorArgs) -> DataFusionResult<Box<dyn Accumulator>> {
        Ok(Box::new(Adapter::new(&self.aggregate)))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> DataFusionResult<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Adapter::new(&self.aggregate)))
    }
}

pub(crate) struct Adapter {
    aggregate: Shared,
    states: Box<dyn States>,
    group_count: usize,
}

impl Adapter {
    pub(crate) fn new(aggregate: &Shared) -> Self {
        Self { aggregate: aggregate.clone(), states: aggregate.start(), group_count: 0 }
    }

    fn reset(&mut self) -> (Box<dyn States>, usize) {
        (std::mem::replace(&mut self.states, self.aggregate.start()), std::mem::take(&mut self.group_count))
    }

    /// Takes out the state of the first groups. DataFusion asks for only some when its input is sorted, and then
    /// holds few, so putting the others back is cheap.
    fn take_state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        let (states, count) = self.reset();
        let state = states.into_state(count)?;
        let EmitTo::First(first) = emit else { return Ok(state) };
        let slice = |start, length| state.iter().map(|column| column.slice(start, length)).collect::<Vec<_>>();
        self.merge_one_each(&slice(first, count - first), count - first)?;
        Ok(slice(0, first))
    }

    fn merge_one_each(&mut self, state: &[ArrayRef], count: usize) -> Result<()> {
        self.group_count = count;
        self.states.merge(state, &Rows::grouped(&(0..count).collect::<Vec<_>>(), count))
    }

    fn take_results(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let (states, count) = match emit {
            EmitTo::All => self.reset(),
            EmitTo::First(first) => {
                let mut emitted = Self::new(&self.aggregate);
                emitted.merge_one_each(&self.take_state(emit)?, first)?;
                emitted.reset()
            }
        };
        states.finish(count)
    }
}

impl fmt::Debug for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Adapter").field("group_count", &self.group_count).finish_non_exhaustive()
    }
}

impl GroupsAccumulator for Adapter {
    fn update_batch(
        &mut self,
        inputs: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> DataFusionResult<()> {
        self.group_count = group_count;
        let rows = Rows::grouped(groups, group_count).masked(filter.map(filter_mask).as_ref());
        self.states.update(inputs, &rows).map_err(to_datafusion)
    }

    fn merge_batch(&mut self, state: &[ArrayRef], groups: &[usize], group_count: usize) -> DataFusionResult<()> {
        self.group_count = group_count;
        self.states.merge(state, &Rows::grouped(groups, group_count)).map_err(to_datafusion)
    }

    fn state(&mut self, emit: EmitTo) -> DataFusionResult<Vec<ArrayRef>> {
        self.take_state(emit).map_err(to_datafusion)
    }

    fn evaluate(&mut self, emit: EmitTo) -> DataFusionResult<ArrayRef> {
        self.take_results(emit).map_err(to_datafusion)
    }

    fn convert_to_state(&self, inputs: &[ArrayRef], filter: Option<&BooleanArray>) -> DataFusionResult<Vec<ArrayRef>> {
        self.aggregate.state_of_each_row(inputs, filter.map(filter_mask).as_ref()).map_err(to_datafusion)
    }

    fn size(&self) -> usize {
        self.states.size()
    }
}

impl Accumulator for Adapter {
    fn update_batch(&mut self, inputs: &[ArrayRef]) -> DataFusionResult<()> {
        self.states.update(inputs, &Rows::ungrouped(inputs)).map_err(to_datafusion)
    }

    fn merge_batch(&mut self, state: &[ArrayRef]) -> DataFusionResult<()> {
        self.states.merge(state, &Rows::ungrouped(state)).map_err(to_datafusion)
    }

    fn state(&mut self) -> DataFusionResult<Vec<ScalarValue>> {
        let state = self.reset().0.into_state(1).map_err(to_datafusion)?;
        state.iter().map(|column| ScalarValue::try_from_array(column, 0)).collect()
    }

    fn evaluate(&mut self) -> DataFusionResult<ScalarValue> {
        ScalarValue::try_from_array(&self.reset().0.finish(1).map_err(to_datafusion)?, 0)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.states.size()
    }
}
