//! Puts a session together: DataFusion's, with the corrections, the functions and the GPU.

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::prelude::{SessionConfig, SessionContext};
use lanesql_engine::progress::Tasks;
use lanesql_files::{Files, Notes, copy};

use super::Session;
use crate::corrections::prepared::Prepared;
use crate::planning::FieldsInAnyCase;
use crate::{
    GpuOptions, GpuRuntime, Kernels, Mode, ParquetDecoding, WithCorrections, WithGpu, dialect,
    functions, memory, shortcuts,
};

/// The settings that a [`Session`] starts with. `SET` changes them afterwards.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct SessionBuilder {
    gpu: GpuOptions,
    config: Option<SessionConfig>,
    runtime: Option<Arc<RuntimeEnv>>,
    notes: Notes,
    #[cfg(feature = "cluster")]
    cluster: Option<crate::Cluster>,
}

impl SessionBuilder {
    /// `gpu.mode`: when work goes to the device.
    pub fn with_mode(self, mode: Mode) -> Self {
        Self { gpu: self.gpu.with_mode(mode), ..self }
    }

    /// `gpu.device`: the device's index or a part of its name. The default is the largest GPU.
    pub fn with_device(self, index_or_name: impl Into<String>) -> Self {
        Self { gpu: self.gpu.with_device(index_or_name), ..self }
    }

    /// `gpu.memory_limit`: the most device memory in use, the cache included.
    pub fn with_memory_limit(self, bytes: usize) -> Self {
        Self { gpu: self.gpu.with_memory_limit(bytes), ..self }
    }

    /// `gpu.cache`: whether columns stay on the device between queries, as by default.
    pub fn with_cache(self, cache: bool) -> Self {
        Self { gpu: self.gpu.with_cache(cache), ..self }
    }

    /// `gpu.parquet`: which side decodes the Parquet that the device reads.
    pub fn with_parquet(self, parquet: ParquetDecoding) -> Self {
        Self { gpu: self.gpu.with_parquet(parquet), ..self }
    }

    /// `gpu.kernels`: whether kernels are interpreted or compiled.
    pub fn with_kernels(self, kernels: Kernels) -> Self {
        Self { gpu: self.gpu.with_kernels(kernels), ..self }
    }

    /// The owner of the devices' memory, caches and routing history. By default all sessions share one.
    pub fn with_gpu_runtime(self, runtime: GpuRuntime) -> Self {
        Self { gpu: self.gpu.with_runtime(runtime), ..self }
    }

    /// DataFusion's own settings. The default is DataFusion's, with `information_schema`.
    pub fn with_config(self, config: SessionConfig) -> Self {
        Self { config: Some(config), ..self }
    }

    /// DataFusion's memory pool, object stores and caches. That of file listings is not used: a
    /// table's files are listed for every query, so that changes to them are seen.
    ///
    /// The default runtime has a limit of memory that fits the machine, and spills to disk.
    pub fn with_runtime(self, runtime: Arc<RuntimeEnv>) -> Self {
        Self { runtime: Some(runtime), ..self }
    }

    /// Who is told what was guessed about a file, such as its separator or the order of its dates.
    /// By default each note is a `tracing` warning.
    pub fn with_notes(self, hear: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { notes: Notes::new(hear), ..self }
    }

    /// Runs its queries on workers, with the `gpu.*` settings. This process then uses no device.
    /// That a worker was lost, and a query is tried again, is among the [notes](Self::with_notes).
    ///
    /// ```
    /// use lanesql::{Cluster, Session};
    ///
    /// let cluster = Cluster::new(["http://10.0.0.1:7654", "http://10.0.0.2:7654"])?;
    /// let session = Session::builder().with_cluster(cluster.with_token("a-long-secret")?).build();
    /// # Ok::<_, lanesql::Error>(())
    /// ```
    #[cfg(feature = "cluster")]
    pub fn with_cluster(self, cluster: crate::Cluster) -> Self {
        Self { gpu: self.gpu.for_workers(), cluster: Some(cluster), ..self }
    }

    /// The session.
    pub fn build(self) -> Session {
        let config =
            self.config.unwrap_or_else(|| SessionConfig::new().with_information_schema(true));
        let tasks = Arc::new(Tasks::default());
        let mut state = SessionStateBuilder::new()
            .with_config(config.with_extension(tasks.clone()))
            .with_default_features()
            .with_analyzer_rule(Arc::new(copy::StagedWrites));
        *state.runtime_env() = self.runtime.or_else(memory::limited_runtime);
        state.expr_planners().get_or_insert_default().insert(0, Arc::new(FieldsInAnyCase));
        state = state.with_corrections();
        functions::install(&mut state);
        state.relation_planners().get_or_insert_default().push(Arc::new(dialect::Tables));
        shortcuts::install(&mut state);
        state = state.with_gpu(self.gpu);
        #[cfg(feature = "cluster")]
        if let Some(cluster) = self.cluster {
            state = lanesql_cluster::with_cluster(state, cluster, self.notes.clone());
        }
        let context = SessionContext::new_with_state(state.build());
        let (files, prepared) = (Files::new(self.notes), Prepared::default());
        Session { context, files, prepared, tasks, table_factory: None }
    }
}
