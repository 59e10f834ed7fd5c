//! Where operators spill.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use datafusion_common::{Result, exec_datafusion_err};
use datafusion_execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion_execution::{DiskManager, SpillFile, TempFileFactory};

/// Spills into `folder`, which is created only by the first spill. DataFusion itself would create it at once.
pub(crate) fn disk_manager(folder: PathBuf) -> DiskManagerBuilder {
    DiskManager::builder().with_temp_file_factory(Arc::new(LazyFolder { folder, manager: OnceLock::new() }))
}

struct LazyFolder {
    folder: PathBuf,
    manager: OnceLock<Arc<DiskManager>>,
}

impl TempFileFactory for LazyFolder {
    fn create_temp_file(&self, description: &str) -> Result<Arc<dyn SpillFile>> {
        if let Some(manager) = self.manager.get() {
            return manager.create_tmp_file(description);
        }
        std::fs::create_dir_all(&self.folder)
            .map_err(|cause| exec_datafusion_err!("Cannot spill to {}: {cause}", self.folder.display()))?;
        let manager =
            DiskManager::builder().with_mode(DiskManagerMode::Directories(vec![self.folder.clone()])).build()?;
        self.manager.get_or_init(|| Arc::new(manager)).create_tmp_file(description)
    }
}
