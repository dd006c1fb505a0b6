//! JSON objects as rows: one to a line, one after another, or in an array.
//!
//! Every value is looked at once, to [infer](inference) its key's type. A scan then gathers the [columns]
//! that it needs, and passes over the other keys.

mod columns;
mod cursor;
mod inference;
mod keys;
mod rows;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use itertools::Itertools;
use jiter::Peek;
use lanesql_engine::progress::Task;

use columns::Columns;
use inference::{KEYS, Object};
use rows::Separator;

use crate::file::File;
use crate::inspection::{Access, Contents, Decoder, Inspection};
use crate::kind::Kind;
use crate::options::Options;
use crate::spellings::Spellings;
use crate::text::{Block, Parsed, Placed, Text};
use crate::threads::blocking;
use crate::{Batches, Result};

#[derive(Debug)]
struct JsonFiles {
    files: Vec<(File, Extent)>,
    found: Object,
    spellings: Spellings,
    options: Options,
}

/// What is known of a file's rows. That is nothing, unless all of them have been read.
#[derive(Debug, Clone, Copy, Default)]
struct Extent {
    rows: Option<usize>,
    /// Whether each is a line, in all blocks but the last, and has been seen to have its keys once.
    are_lines: bool,
}

pub async fn inspect(inspection: &Inspection<'_>) -> Result<Contents> {
    let (files, options) = (inspection.files, inspection.options);
    let threads = inspection.threads.div_ceil(files.len());
    let each =
        files.iter().map(|file| inspect_file(file, options, inspection.task.clone(), threads));
    let each = stream::iter(each.collect_vec()).buffered(inspection.threads);
    let (counts, each): (Vec<_>, Vec<Object>) = each.try_collect().await?;
    let spellings =
        Spellings::of(each.iter().map(|found| found.keys.entries.iter().map(|(key, _)| key)));
    let mut found = Object::default();
    each.into_iter().for_each(|more| found.absorb(respelt(more, &spellings)));
    if found.is_overfull {
        return Err(files[0].fault(format_args!(
            "it has more than {KEYS} keys (the option columns chooses the keys to read)"
        )));
    }

    let fields = if options.names.is_empty() {
        let fields = found.fields();
        options.check_types(&fields.iter().map(|field| field.name().as_str()).collect_vec())?;
        let typed = |field: &FieldRef| {
            let data_type = options.type_of(field.name()).unwrap_or(field.data_type());
            Field::new(field.name(), data_type.clone(), true)
        };
        fields.iter().map(typed).collect_vec()
    } else {
        options.types.iter().map(|(name, to)| Field::new(name, to.clone(), true)).collect()
    };
    if fields.is_empty() {
        return Err(files[0].fault("the file is empty, or has no keys to make columns of"));
    }
    let files = files.iter().cloned().zip(counts).collect();
    let access =
        Access::Decoded(Arc::new(JsonFiles { files, found, spellings, options: options.clone() }));
    Ok(Contents { schema: Arc::new(Schema::new(fields)), access })
}

/// Its rows, and their keys, unless the options name the columns.
async fn inspect_file(
    file: &File,
    options: &Options,
    task: Arc<Task>,
    threads: usize,
) -> Result<(Extent, Object)> {
    let finds_keys = options.names.is_empty();
    let mut blocks = parse(file.clone(), options, Some(task), threads, move |file, block| {
        let observe = |text| {
            let mut found = Object::default();
            let Parsed { output: count, length } =
                rows::visit(file, &Block { text, ..*block }, |cursor| {
                    if finds_keys {
                        found.observe(cursor, 0)
                    } else {
                        cursor.source(Peek::Object).map(drop)
                    }
                })?;
            Ok(Parsed { output: (found, count), length })
        };
        match observe(block.text) {
            // A number that the block has only a part of must not count.
            Ok(Parsed { length, .. }) if length < block.text.len() => {
                observe(&block.text[..length])
            }
            whole => whole,
        }
    });
    let (mut found, mut rows, mut open_arrays) = (Object::default(), 0, 0);
    let mut are_lines = finds_keys;
    while let Some(Placed { output: (more, count), lines, is_last, .. }) = blocks.try_next().await?
    {
        found.absorb(more);
        are_lines &= is_last || [count.rows, count.ending_lines] == [lines; 2];
        (rows, open_arrays) = (rows + count.rows, open_arrays + count.open_arrays);
        if !is_last
            && (found.is_overfull || options.sample_rows.is_some_and(|enough| rows >= enough))
        {
            return Ok((Extent::default(), found));
        }
    }
    if open_arrays != 0 {
        return Err(file.fault("its array is never closed; the file may be cut short"));
    }
    Ok((Extent { rows: Some(rows), are_lines }, found))
}

/// What `parse` makes of each block of the file.
fn parse<T: Send + 'static>(
    file: File,
    options: &Options,
    task: Option<Arc<Task>>,
    threads: usize,
    parse: impl Fn(&File, &Block) -> Result<Parsed<T>> + Send + Sync + 'static,
) -> BoxStream<'static, Result<Placed<T>>> {
    let encoding = options.encoding;
    let opened = blocking(move || {
        let text = Text::open(&file, encoding, task)?;
        let separator = Separator::of(text.head()?.text);
        Ok(text.parse(
            0,
            threads,
            move |text| separator.likely_start(text),
            move |block| parse(&file, block),
        ))
    });
    stream::once(opened).try_flatten().boxed()
}

impl JsonFiles {
    /// Fails if rows that come after a file's sample need another column or type.
    fn check_fit(&self, file: &File, block: &Block) -> Result<()> {
        let (mut all, mut more) = (self.found.clone(), Object::default());
        rows::visit(file, block, |cursor| more.observe(cursor, 0))?;
        all.absorb(respelt(more, &self.spellings));
        let known = self.found.fields();
        let fits = |field: &FieldRef| {
            self.options.type_of(field.name()).is_some()
                || known
                    .find(field.name())
                    .is_some_and(|(_, known)| known == field || known.data_type().is_string())
        };
        match all.fields().iter().find(|field| !fits(field)) {
            None => Ok(()),
            Some(field) => Err(file.fault(format_args!(
                "key {} has a value that the sample does not allow for. Use a larger sample_size, or none",
                field.name()
            ))),
        }
    }
}

fn respelt(mut found: Object, spellings: &Spellings) -> Object {
    found.keys.entries.iter_mut().for_each(|(key, _)| *key = spellings.of_table(key).to_owned());
    found
}

impl Decoder for JsonFiles {
    fn kind(&self) -> Kind {
        Kind::Json
    }

    fn rows(&self, file: usize) -> Option<usize> {
        self.files[file].1.rows
    }

    fn batches(self: Arc<Self>, file: usize, schema: SchemaRef, threads: usize) -> Batches {
        let (this, are_lines) =
            (self.clone(), self.files[file].1.are_lines && !self.found.keys.is_disordered);
        let is_sampled = self.files[file].1.rows.is_none() && self.options.names.is_empty();
        let blocks =
            parse(self.files[file].0.clone(), &self.options, None, threads, move |file, block| {
                let mut columns =
                    Columns::new(schema.fields(), &this.found).with_spellings(&this.spellings);
                let reach = (are_lines && !block.is_last).then(|| columns.reach());
                let Parsed { length, .. } = rows::visit(file, block, |cursor| match reach {
                    Some(reach) => columns.push_line(cursor, reach),
                    None => columns.push(cursor),
                })?;
                if is_sampled {
                    this.check_fit(file, &Block { text: &block.text[..length], ..*block })?;
                }
                let rows = columns.finish().map_err(|error| file.fault(error))?;
                Ok(Parsed { output: RecordBatch::from(rows), length })
            });
        blocks.map_ok(|block| block.output).boxed()
    }
}
