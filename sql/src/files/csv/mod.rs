//! Delimited text as people save it.
//!
//! A file's head gives its [layout]. Then every value is looked at, to gather the [evidence] for
//! its column's type, so that nothing late in the file can be misread. Whatever the [verdict] takes
//! for granted is noted, and what could be read in two ways is an error.

mod columns;
mod evidence;
mod layout;
mod numbers;
mod records;
mod rows;
mod sample;
mod times;
mod values;
mod verdict;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::plan_err;
use encoding_rs::{Encoding, UTF_8};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lanesql_engine::Task;

use columns::Reading;
use evidence::Evidence;
use layout::Layout;
pub use numbers::Mark;
use rows::{Repairs, Rows};
pub use times::DateOrder;
use verdict::Judge;

use super::text::{Block, Text};
use super::{
    Access, Batches, Contents, Decoder, File, Inspection, Kind, Options, blocking, describe,
    schemas,
};
use crate::Result;

#[derive(Debug)]
struct CsvFiles {
    /// None for a file with nothing in it.
    sheets: Vec<Option<Sheet>>,
    /// By separator and column.
    readings: HashMap<(Option<u8>, String), Reading>,
    options: Arc<Options>,
}

/// One file, inspected.
#[derive(Debug, Clone)]
struct Sheet {
    file: File,
    encoding: &'static Encoding,
    layout: Arc<Layout>,
    rows: Option<usize>,
}

/// What the inspection of a file finds besides.
#[derive(Default)]
struct Findings {
    columns: Vec<Evidence>,
    notes: Vec<String>,
}

pub(super) async fn inspect(inspection: &mut Inspection<'_>) -> Result<Contents> {
    let (files, options) = (inspection.files, Arc::new(inspection.options.clone()));
    let threads = inspection.threads.div_ceil(files.len());
    let each = files
        .iter()
        .map(|file| inspect_file(file.clone(), options.clone(), inspection.task.clone(), threads));
    let found = stream::iter(each.collect_vec()).buffered(inspection.threads);
    let (sheets, findings): (Vec<_>, Vec<_>) = found.try_collect().await?;
    let Some(first) = sheets.iter().flatten().next() else {
        let after = options.skip.map(|lines| format!(" after {lines} lines")).unwrap_or_default();
        return Err(files[0].fault(format_args!("the file is empty{after}")));
    };
    if !options.union_by_name {
        sheets.iter().flatten().try_for_each(|sheet| check_same_columns(first, sheet))?;
    }

    // Files with another separator come from another place, whose numbers and dates may differ too.
    let mut dialects: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for ((file, sheet), found) in files.iter().zip(&sheets).zip(findings) {
        found.notes.into_iter().for_each(|note| inspection.note(file, note));
        if let Some(Sheet { layout, .. }) = sheet {
            dialects.entry(layout.dialect.delimiter).or_default().push((
                file,
                &**layout,
                found.columns,
            ));
        }
    }
    let names = sheets.iter().flatten().flat_map(|sheet| &sheet.layout.names);
    let names = names.map(String::as_str).unique().collect_vec();
    options.check_types(&names)?;

    let (mut types, mut readings) = (HashMap::<_, DataType>::new(), HashMap::new());
    for (delimiter, found) in dialects {
        let alike = found.iter().map(|(file, ..)| *file).collect_vec();
        let columns = pooled(found, &options);
        let mut judge = Judge::new(&columns, delimiter, &options);
        for (name, evidence) in &columns {
            let (mut data_type, reading) = match judge.column(name, evidence) {
                Ok(verdict) => verdict,
                Err(doubt) => return plan_err!("{}: {doubt}", describe(alike)),
            };
            if let Some(known) = types.get(name) {
                data_type = schemas::wider(known, &data_type).unwrap_or(DataType::Utf8View);
            }
            if evidence.values > 0 || options.type_of(name).is_some() {
                types.insert(name.clone(), data_type);
            }
            readings.insert((delimiter, name.clone()), reading);
        }
        for (note, names) in super::grouped(judge.notes) {
            let plural = if names.len() > 1 { "s" } else { "" };
            let note = format!("column{plural} {}: {note}", names.join(", "));
            alike.iter().for_each(|file| inspection.note(file, note.clone()));
        }
    }
    let field = |name| Field::new(name, types.remove(name).unwrap_or(DataType::Utf8View), true);
    let schema = Arc::new(Schema::new(names.into_iter().map(field).collect_vec()));
    Ok(Contents {
        schema,
        access: Access::Decoded(Arc::new(CsvFiles { sheets, readings, options })),
    })
}

/// The evidence of all the files for each column.
fn pooled(
    files: Vec<(&File, &Layout, Vec<Evidence>)>,
    options: &Options,
) -> Vec<(String, Evidence)> {
    let (mut columns, mut positions, are_several) = (Vec::new(), HashMap::new(), files.len() > 1);
    for (file, layout, found) in files {
        for (name, evidence) in layout.names.iter().zip(found) {
            let position = *positions.entry(name).or_insert_with(|| {
                columns.push((name.clone(), Evidence::new(options)));
                columns.len() - 1
            });
            columns[position].1.absorb(if are_several {
                evidence.in_file(&file.name)
            } else {
                evidence
            });
        }
    }
    columns
}

fn check_same_columns(first: &Sheet, other: &Sheet) -> Result<()> {
    let [expected, found] = [first, other].map(|sheet| &sheet.layout.names);
    match expected.iter().sorted().eq(found.iter().sorted()) {
        true => Ok(()),
        false => Err(other.file.fault(format_args!(
            "its columns are {}, but those of {} are {}. Use read_csv with union_by_name = true \
             to have them all",
            found.join(", "),
            first.file.name,
            expected.join(", ")
        ))),
    }
}

async fn inspect_file(
    file: File,
    options: Arc<Options>,
    task: Arc<Task>,
    threads: usize,
) -> Result<(Option<Sheet>, Findings)> {
    let (text, layout, mut notes) = blocking({
        let (file, options) = (file.clone(), options.clone());
        move || {
            let (mut text, mut notes) =
                (Text::open(&file, options.encoding, Some(task))?, Vec::new());
            let layout = Layout::of(&file.name, text.peek()?, &options, &mut notes);
            text.take(layout.as_ref().map_or(0, |layout| layout.start))?;
            Ok((text, layout.map(Arc::new), notes))
        }
    })
    .await?;
    let Some(layout) = layout else {
        let notes = vec!["left out, being empty".to_owned()];
        return Ok((None, Findings { notes, ..Findings::default() }));
    };

    let mut columns = vec![Evidence::new(&options); layout.names.len()];
    let (mut encoding, dialect) = (text.encoding(), layout.dialect);
    let mut blocks = text.map_blocks(move |text| dialect.whole_records(text), threads, {
        let (file, layout, options, fresh) =
            (file.clone(), layout.clone(), options.clone(), columns.clone());
        move |block| {
            let (mut columns, mut rows) = (fresh.clone(), 0);
            let of_file = Rows { file: &file, layout: &layout, options: &options };
            let repairs = of_file.visit(&block, |line, cells| {
                rows += 1;
                columns
                    .iter_mut()
                    .zip(cells)
                    .for_each(|(column, cell)| column.observe(cell, line, &options));
            })?;
            Ok((rows, columns, repairs, block.encoding, block.is_last))
        }
    });
    let (mut rows, mut repairs, mut is_whole) = (0, Repairs::default(), true);
    while let Some((more_rows, evidence, more_repairs, so_far, is_last)) = blocks.try_next().await?
    {
        (rows, encoding, is_whole) = (rows + more_rows, so_far, is_last);
        columns.iter_mut().zip(evidence).for_each(|(column, later)| column.absorb(later));
        repairs.absorb(more_repairs);
        if options.sample_rows.is_some_and(|enough| rows >= enough) {
            break;
        }
    }
    if options.encoding.is_none() && encoding != UTF_8 {
        notes.insert(0, format!("took the text to be {} (option encoding)", encoding.name()));
    }
    notes.extend(repairs.notes());
    let sheet = Sheet { file, encoding, layout, rows: is_whole.then_some(rows) };
    Ok((Some(sheet), Findings { columns, notes }))
}

impl CsvFiles {
    /// The block's rows, with those of `columns` that the file has.
    fn batch(&self, sheet: &Sheet, block: &Block, columns: &Schema) -> Result<RecordBatch> {
        let (file, layout, options) = (&sheet.file, &*sheet.layout, &*self.options);
        let positions: HashMap<_, _> = layout.names.iter().zip(0..).collect();
        let wanted =
            |field: &FieldRef| Some((field.clone(), *positions.get(field.name())?, Vec::new()));
        let mut wanted: Vec<(_, usize, _)> = columns.fields().iter().filter_map(wanted).collect();
        let mut lines = Vec::new();
        Rows { file, layout, options }.visit(block, |line, row| {
            lines.push(line);
            wanted.iter_mut().for_each(|(_, at, cells)| cells.push(std::mem::take(&mut row[*at])));
        })?;

        let arrays = wanted.iter().map(|(field, _, cells)| {
            let (name, data_type) = (field.name(), field.data_type());
            let reading = if data_type.is_string() {
                Reading::Text
            } else {
                self.readings[&(layout.dialect.delimiter, name.clone())]
            };
            let array = reading.array(cells, data_type, options)?;
            match reading.first_lost(cells, &array, options).filter(|_| !options.ignore_errors) {
                None => Ok(array),
                Some(row) => Err(file.fault(format_args!(
                    "column {name} has {} on line {}, which is no {data_type}. Use read_csv with \
                     other types, or with ignore_errors = true to make it NULL",
                    values::quoted(&cells[row].text),
                    lines[row]
                ))),
            }
        });
        let arrays = arrays.collect::<Result<_>>()?;
        let schema = Schema::new(wanted.into_iter().map(|(field, ..)| field).collect_vec());
        let rows = RecordBatchOptions::new().with_row_count(Some(lines.len()));
        Ok(RecordBatch::try_new_with_options(Arc::new(schema), arrays, &rows)?)
    }
}

impl Decoder for CsvFiles {
    fn kind(&self) -> Kind {
        Kind::Csv
    }

    fn rows(&self, file: usize) -> Option<usize> {
        self.sheets[file].as_ref().map_or(Some(0), |sheet| sheet.rows)
    }

    fn batches(self: Arc<Self>, file: usize, columns: SchemaRef, threads: usize) -> Batches {
        let opened = blocking(move || {
            let Some(sheet) = &self.sheets[file] else { return Ok(stream::empty().boxed()) };
            let mut text = Text::open(&sheet.file, Some(sheet.encoding), None)?;
            text.take(sheet.layout.start)?;
            let (dialect, sheet) = (sheet.layout.dialect, sheet.clone());
            let batch = move |block| self.batch(&sheet, &block, &columns);
            Ok(text.map_blocks(move |text| dialect.whole_records(text), threads, batch))
        });
        stream::once(opened).try_flatten().boxed()
    }
}
