//! Brings a statement's rows to the table that it changes.

use std::sync::Arc;

use datafusion_physical_plan::ExecutionPlan;
use lakegate_connector::Write;
use lakegate_plan::{ColumnId, Plan, SortKey};
use lakegate_types::Result;
use lakegate_writer::FileWriter;

use super::{Lowering, Slot};
use crate::operators::{Changes, Intake, WriteFiles};

impl Lowering<'_> {
    /// One partition, which yields the rows to add unless `files` takes them.
    pub(crate) fn write(
        &mut self,
        plan: &Plan,
        write: &dyn Write,
        files: Option<&Arc<FileWriter>>,
        changes: &Arc<Changes>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = write.columns();
        let types =
            columns.iter().map(|column| column.ty.clone()).chain(files.iter().flat_map(|files| files.key_types()));
        // The plan's ids may repeat, and position 0 is the id of slots that nothing reads.
        let slots: Vec<_> = types.zip(1..).map(|(ty, position)| Slot { id: ColumnId::at(position), ty }).collect();
        let intake = Intake { columns: columns.to_vec(), files: files.cloned(), changes: changes.clone() };
        let mut rows = self.exact(plan)?.then(intake, slots.clone());
        if let Some((files, sink)) = files.zip(write.files()) {
            let partition_by: Vec<_> = slots[columns.len()..].iter().map(Slot::expr).collect();
            let order_by = sink.order.iter().map(|key| SortKey {
                expr: slots[key.column].expr(),
                descending: key.descending,
                nulls_first: key.nulls_first,
            });
            let order_by: Vec<_> = order_by.collect();
            if sink.folder.is_some() && !(partition_by.is_empty() && order_by.is_empty()) {
                let all = slots.iter().map(|slot| slot.id).collect();
                (rows, _) = self.sorted_partitions(rows, &partition_by, &order_by, &all)?;
            }
            rows = rows.then(WriteFiles(files.clone()), Vec::new());
        }
        Ok(rows.gathered().exec)
    }
}
