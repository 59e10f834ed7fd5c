//! Starts and stops queries.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion_execution::TaskContext;
use datafusion_execution::config::SessionConfig;
use datafusion_execution::memory_pool::GreedyMemoryPool;
use datafusion_execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::stream::RecordBatchReceiverStreamBuilder;
use futures::{StreamExt, TryStreamExt};
use lakegate_connector::{BatchStream, Connector, Table, Write, Written};
use lakegate_plan::{Environment, Plan, explain};
use lakegate_scan::{CacheUse, DataCache};
use lakegate_types::Result;
use lakegate_writer::FileWriter;
use tokio::runtime::Handle;

use crate::BATCH_ROWS;
use crate::errors::from_datafusion;
use crate::lower::Lowering;
use crate::memory::QueryMemory;
use crate::operators::{Changes, scan_request};
use crate::spill::SpillFolder;

/// Enough for a lookup. An export is seldom repeated, and should not push out what other queries read.
const MOST_CACHED_BY_COPY: usize = 32 << 20;

pub struct Settings {
    /// The budget that all running queries share, in bytes.
    pub memory_limit: usize,
    pub spill_directory: PathBuf,
    pub threads: usize,
    pub io: Handle,
}

/// The table that a plan's [`lakegate_plan::TableId`] stands for.
#[derive(Clone)]
pub struct Source {
    pub connector: Arc<dyn Connector>,
    pub table: Arc<dyn Table>,
}

/// Where a statement's rows go. Its plan yields [`Write::columns`], and four more if it removes rows: whether those
/// columns are a row to add; the [`lakegate_connector::RowLocator`] of a row to remove, or NULLs; and the number of the
/// `MERGE` clause that applies, or NULL if none does and the row changes nothing.
pub struct Target {
    pub connector: Arc<dyn Connector>,
    pub write: Arc<dyn Write>,
}

/// How far a query has come. Rows and bytes are those that its scans have yielded.
#[derive(Debug, Default)]
pub struct Progress {
    /// The scans that have not yet asked for their splits.
    pub waiting_scans: AtomicU64,
    pub total_splits: AtomicU64,
    pub completed_splits: AtomicU64,
    pub rows: AtomicU64,
    pub bytes: AtomicU64,
    pub peak_memory: AtomicU64,
}

pub struct Executor {
    settings: Settings,
    budget: Arc<GreedyMemoryPool>,
    cache: Arc<DataCache>,
    runtime: RuntimeEnv,
    config: SessionConfig,
}

impl Executor {
    pub fn new(settings: Settings) -> Result<Self> {
        let disk = crate::spill::disk_manager(settings.spill_directory.clone());
        let runtime = RuntimeEnvBuilder::new().with_disk_manager_builder(disk);
        Ok(Self {
            budget: Arc::new(GreedyMemoryPool::new(settings.memory_limit)),
            cache: Arc::new(DataCache::new(settings.memory_limit / 2)),
            runtime: runtime.build().map_err(from_datafusion)?,
            config: SessionConfig::new()
                .with_batch_size(BATCH_ROWS)
                .with_target_partitions(settings.threads)
                .with_extension(Arc::new(SpillFolder(settings.spill_directory.clone()))),
            settings,
        })
    }

    /// Starts an optimized plan. Poll the stream on the query runtime: operators spawn their tasks there.
    /// Dropping it stops them all.
    pub fn execute(
        &self,
        plan: &Plan,
        sources: &[Source],
        environment: &Arc<Environment>,
        progress: &Arc<Progress>,
        uses_cache: bool,
    ) -> Result<BatchStream> {
        let root = Lowering::new(&self.settings, sources, environment, progress).root(plan)?;
        let mut config = self.config.clone();
        if uses_cache {
            let most_added = if only_copies(plan) { MOST_CACHED_BY_COPY } else { usize::MAX };
            config.set_extension(Arc::new(CacheUse::new(self.cache.clone(), most_added)));
        }
        Ok(self.start(root, config, progress))
    }

    /// Gives `target` the rows of an optimized plan, and counts them. What is left is to commit.
    /// `proceed` is asked after the last row, while its error still removes the files.
    pub async fn write(
        &self,
        plan: &Plan,
        sources: &[Source],
        environment: &Arc<Environment>,
        progress: &Arc<Progress>,
        Target { connector, write }: Target,
        proceed: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<(Written, u64)> {
        let files =
            write.files().map(|sink| FileWriter::new(connector, sink, write.columns(), self.settings.io.clone()));
        let (files, changes) = (files.transpose()?.map(Arc::new), Arc::new(Changes::default()));
        let root = Lowering::new(&self.settings, sources, environment, progress).write(
            plan,
            &*write,
            files.as_ref(),
            &changes,
        )?;
        let mut rows = self.start(root, self.config.clone(), progress);
        match files {
            Some(_) => _ = rows.try_next().await?,
            None => write.send(rows).await?,
        }
        proceed()?;
        let written = match files {
            Some(files) => files.finish().await?,
            None => Written::default(),
        };
        Ok((Written { removed: changes.take_removed(), ..written }, changes.rows.load(Ordering::Relaxed)))
    }

    fn start(&self, root: Arc<dyn ExecutionPlan>, config: SessionConfig, progress: &Arc<Progress>) -> BatchStream {
        let memory = QueryMemory {
            budget: self.budget.clone(),
            limit: self.settings.memory_limit,
            cache: self.cache.clone(),
            used: 0.into(),
            progress: progress.clone(),
        };
        let context = Arc::new(TaskContext::new(
            None,
            String::new(),
            config,
            Default::default(),
            Default::default(),
            Default::default(),
            Default::default(),
            Arc::new(RuntimeEnv { memory_pool: Arc::new(memory), ..self.runtime.clone() }),
        ));
        let batches = async_stream::try_stream! {
            // The operators run in a task of their own, so that the reader can drop them however busy they are.
            let mut receiver = RecordBatchReceiverStreamBuilder::new(root.schema(), 1);
            let sender = receiver.tx();
            receiver.spawn(async move {
                let mut batches = root.execute(0, context)?;
                while let Some(batch) = batches.try_next().await? {
                    if batch.num_rows() > 0 && sender.send(Ok(batch)).await.is_err() {
                        break;
                    }
                }
                Ok(())
            });
            for await batch in receiver.build() {
                yield batch.map_err(from_datafusion)?;
            }
        };
        batches.boxed()
    }

    /// The operators for `EXPLAIN`, with what each source is asked.
    pub fn explain(&self, plan: &Plan, sources: &[Source]) -> Vec<(Arc<Plan>, explain::Node)> {
        explain::describe(plan, &|scan| {
            let source = sources.get(scan.table.id.0);
            source.map(|source| source.table.describe(&scan_request(scan, self.settings.threads))).unwrap_or_default()
        })
    }
}

/// Whether the plan hands rows on as it reads them.
fn only_copies(plan: &Plan) -> bool {
    let mut copies = true;
    plan.visit(&mut |node| {
        copies &= matches!(
            node,
            Plan::Scan(_) | Plan::Filter { .. } | Plan::Project { .. } | Plan::SetOperation { .. } | Plan::Limit { .. }
        );
    });
    copies
}
