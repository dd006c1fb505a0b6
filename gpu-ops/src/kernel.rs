//! Whole kernels that a user has written, run on device columns.

use arrow::datatypes::{ArrowNativeType, DataType};
use futures::channel::oneshot;

use crate::column::types::plain_c_type;
use crate::device::{Arg, Buffer, ProgramSource};
use crate::error::{invalid, unsupported};
use crate::{Column, Error, Job, Result, user_source};

/// A kernel of your own in OpenCL C 1.2, with its arguments.
///
/// Its first parameter is `uint rows`, and it runs on at least that many work-items. The others are
/// as they are added here. It sees plain arrays, whatever their columns' encoding, and must stay
/// within them: nothing can check that.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow::array::{ArrayRef, Int32Array};
/// # use arrow::datatypes::DataType;
/// # use lanesql_gpu_ops::{Device, Encoder, Job, Kernel};
/// const SOURCE: &str = "
///     kernel void reverse(uint rows, global const int* from, int factor, global int* to) {
///         const uint row = get_global_id(0);
///         if (row < rows) to[rows - 1 - row] = factor * from[row];
///     }";
/// # futures::executor::block_on(async {
/// let job = Job::new(&Device::best()?);
/// let values: ArrayRef = Arc::new(Int32Array::from(vec![1000, 1001, 1002]));
/// let column = Encoder::new(values.data_type())?.encode(&job, &[values])?;
///
/// let kernel = Kernel::new(SOURCE, "reverse").input(&column).scalar(-2).output(&DataType::Int32, 3);
/// let outputs = kernel.launch(&job, 3).await?;
/// assert_eq!(*outputs[0].to_arrow(&job)?, Int32Array::from(vec![-2004, -2002, -2000]));
/// # Ok::<(), lanesql_gpu_ops::Error>(()) })?;
/// # Ok::<(), lanesql_gpu_ops::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Kernel {
    source: String,
    name: &'static str,
    arguments: Vec<Argument>,
}

#[derive(Debug, Clone)]
enum Argument {
    Input(Column),
    Scalar(Arg),
    Output(DataType, usize),
}

impl Kernel {
    /// The kernel `name` of `source`. It is compiled when it is first launched, and then cached.
    pub fn new(source: &str, name: &'static str) -> Self {
        Self { source: source.to_owned(), name, arguments: Vec::new() }
    }

    /// Adds a `global const` array: a column of numbers without NULLs.
    pub fn input(self, column: &Column) -> Self {
        self.with(Argument::Input(column.clone()))
    }

    /// Adds a number.
    pub fn scalar<T: ArrowNativeType>(self, value: T) -> Self {
        let (own, mut bytes) = (arrow::buffer::Buffer::from_slice_ref([value]), [0; 16]);
        bytes.iter_mut().zip(own.iter()).for_each(|(to, from)| *to = *from);
        self.with(Argument::Scalar(Arg::Value(bytes, own.len().min(16))))
    }

    /// Adds a `global` array of `len` numbers, which starts as zeros and becomes a column.
    pub fn output(self, data_type: &DataType, len: usize) -> Self {
        self.with(Argument::Output(data_type.clone(), len))
    }

    fn with(mut self, argument: Argument) -> Self {
        self.arguments.push(argument);
        self
    }

    /// Starts it on a thread of its own. The future, which needs no particular runtime, gives
    /// the outputs once the kernel has ended.
    pub fn launch(
        &self,
        job: &Job,
        rows: u32,
    ) -> impl Future<Output = Result<Vec<Column>>> + use<> {
        let (kernel, job, (sender, receiver)) = (self.clone(), job.clone(), oneshot::channel());
        let started =
            std::thread::Builder::new().spawn(move || sender.send(kernel.run(&job, rows)));
        async move {
            started.map_err(|error| Error::External(error.into()))?;
            receiver.await.map_err(|_| invalid!("the thread that ran a kernel has died"))?
        }
    }

    fn run(&self, job: &Job, rows: u32) -> Result<Vec<Column>> {
        let source = ProgramSource::of_user(user_source::enclosed(job.device(), &self.source));
        let kernels = job.kernels_of(job.program(&source).map_err(|error| {
            user_source::fault(job, &self.source, self.name, None).unwrap_or(error)
        })?);
        let (mut args, mut outputs) = (vec![Arg::from(rows as usize)], Vec::<(_, Buffer)>::new());
        for argument in &self.arguments {
            args.push(match argument {
                Argument::Scalar(value) => value.clone(),
                Argument::Input(column) if column.validity.is_some() => {
                    return Err(unsupported!("kernel {} is given a column with NULLs", self.name));
                }
                Argument::Input(column) => {
                    width_of(column.data_type())?;
                    (&column.plain_values(job)?).into()
                }
                Argument::Output(data_type, len) => {
                    let values = job.filled(*len, width_of(data_type)?, 0)?;
                    (&outputs.push_mut(((data_type, *len), values)).1).into()
                }
            });
        }
        let groups = (rows as usize).div_ceil(job.device().info().group_size);
        kernels.for_tiles(self.name, groups, &args)?;
        let column =
            |((data_type, len), values)| Column::of_plain_values(job, data_type, len, values);
        let columns = outputs.into_iter().map(column).collect();
        job.finish()?;
        columns
    }
}

fn width_of(data_type: &DataType) -> Result<usize> {
    let width = plain_c_type(data_type).and(data_type.primitive_width());
    width.ok_or_else(|| unsupported!("a kernel of your own takes numbers, not {data_type}"))
}
