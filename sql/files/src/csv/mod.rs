//! Delimited text as people save it.
//!
//! A file's head gives its [layout]. Then every value is looked at, to gather the [evidence] for
//! its column's type, so that nothing late in the file can be misread. Whatever the [verdict] takes
//! for granted is noted, and what could be read in two ways is an error.

mod columns;
mod evidence;
mod header;
mod layout;
mod numbers;
mod records;
mod rows;
mod sample;
mod times;
mod values;
mod verdict;
pub mod written;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::plan_err;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use itertools::Itertools;
use lanesql_engine::progress::Task;

use columns::Reading;
use evidence::Evidence;
use layout::Layout;
use records::Cell;
use rows::{Repairs, Rows};
pub use times::iso_date;
use verdict::Judge;

use crate::file::{File, describe};
use crate::inspection::{Access, Contents, Decoder, Inspection, grouped};
use crate::kind::Kind;
use crate::numbers::Digits;
use crate::options::Options;
use crate::spellings::Spellings;
use crate::text::{Block, Parsed, Placed, Text};
use crate::threads::blocking;
use crate::{Batches, Result, widening};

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
    layout: Arc<Layout>,
    rows: Option<usize>,
    /// Whether each line is a row, in all blocks but the last.
    are_rows_lines: bool,
}

/// What the inspection of a file finds besides.
#[derive(Default)]
struct Findings {
    columns: Vec<Evidence>,
    notes: Vec<String>,
}

pub async fn inspect(inspection: &mut Inspection<'_>) -> Result<Contents> {
    let (files, options) = (inspection.files, Arc::new(inspection.options.clone()));
    let threads = inspection.threads.div_ceil(files.len());
    let each = files
        .iter()
        .map(|file| inspect_file(file.clone(), options.clone(), inspection.task.clone(), threads));
    let found = stream::iter(each.collect_vec()).buffered(inspection.threads);
    let (mut sheets, findings): (Vec<_>, Vec<_>) = found.try_collect().await?;
    let spellings = Spellings::of(sheets.iter().flatten().map(|sheet| sheet.layout.names.iter()));
    for sheet in sheets.iter_mut().flatten() {
        Arc::make_mut(&mut sheet.layout)
            .names
            .iter_mut()
            .for_each(|name| *name = spellings.of_table(name).to_owned());
    }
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
    let mut digits = HashMap::<_, Digits>::new();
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
                data_type = widening::wider(known, &data_type).unwrap_or(DataType::Utf8View);
            }
            if let Reading::Number(mark) = reading
                && let (Some(numbers), None) =
                    (evidence.numbers[mark as usize], options.type_of(name))
                && data_type.is_numeric()
            {
                let all = digits.entry(name.clone()).or_default();
                all.absorb(numbers.digits);
                data_type = all.data_type().unwrap_or(DataType::Utf8View);
            }
            if evidence.values > 0 || options.type_of(name).is_some() {
                types.insert(name.clone(), data_type);
            }
            readings.insert((delimiter, name.clone()), reading);
        }
        for (note, names) in grouped(judge.notes) {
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
            let (text, mut notes) = (Text::open(&file, options.encoding, Some(task))?, Vec::new());
            let layout = Layout::of(&file.name, &text.head()?, &options, &mut notes);
            Ok((text, layout.map_err(|doubt| file.fault(doubt))?.map(Arc::new), notes))
        }
    })
    .await?;
    let Some(layout) = layout else {
        let notes = vec!["left out, being empty".to_owned()];
        return Ok((None, Findings { notes, ..Findings::default() }));
    };

    let mut columns = vec![Evidence::new(&options); layout.names.len()];
    let mut sheet = Sheet { file, layout, rows: None, are_rows_lines: true };
    let mut blocks = sheet.parse(text, threads, {
        let (options, fresh) = (options.clone(), columns.clone());
        move |Sheet { file, layout, .. }, block| {
            let (mut columns, mut rows) = (fresh.clone(), 0);
            let Parsed { output: repairs, length } = Rows { file, layout, options: &options }
                .visit(block, |line, cells| {
                    rows += 1;
                    columns
                        .iter_mut()
                        .zip(cells)
                        .for_each(|(column, cell)| column.observe(cell, line, &options));
                })?;
            Ok(Parsed { output: (rows, columns, repairs), length })
        }
    });
    let (mut rows, mut repairs) = (0, Repairs::default());
    while let Some(Placed { output, first_line, lines, is_last }) = blocks.try_next().await? {
        let (more_rows, evidence, more_repairs) = output;
        rows += more_rows;
        sheet.are_rows_lines &= is_last || more_rows == lines;
        sheet.rows = is_last.then_some(rows);
        columns
            .iter_mut()
            .zip(evidence)
            .for_each(|(column, later)| column.absorb(later.on_lines_from(first_line)));
        repairs.absorb(more_repairs, first_line);
        if options.sample_rows.is_some_and(|enough| rows >= enough) {
            break;
        }
    }
    if sheet.layout.quotes_mean_text {
        let is_text =
            |column: &Evidence, name| column.has_quotes && options.type_of(name).is_none();
        let named = columns.into_iter().zip(&sheet.layout.names);
        columns = named
            .map(|(column, name)| if is_text(&column, name) { column.into_text() } else { column })
            .collect();
    }
    notes.extend(repairs.notes());
    Ok((Some(sheet), Findings { columns, notes }))
}

impl Sheet {
    /// What `parse` makes of each block of its rows.
    fn parse<T: Send + 'static>(
        &self,
        text: Text,
        threads: usize,
        parse: impl Fn(&Self, &Block) -> Result<Parsed<T>> + Send + Sync + 'static,
    ) -> BoxStream<'static, Result<Placed<T>>> {
        let (sheet, layout) = (self.clone(), self.layout.clone());
        let likely_start = move |text: &str| rows::likely_start(&layout, text);
        text.parse(self.layout.start, threads, likely_start, move |block| parse(&sheet, block))
    }
}

impl CsvFiles {
    /// The block's rows, with those of `columns` that the file has.
    fn batch<'b>(
        &self,
        sheet: &Sheet,
        block: &Block<'b>,
        columns: &Schema,
    ) -> Result<Parsed<RecordBatch>> {
        let (file, layout, options) = (&sheet.file, &*sheet.layout, &*self.options);
        let positions: HashMap<_, _> = layout.names.iter().zip(0..).collect();
        let wanted =
            |field: &FieldRef| Some((field.clone(), *positions.get(field.name())?, Vec::new()));
        let mut wanted: Vec<(_, usize, _)> = columns.fields().iter().filter_map(wanted).collect();
        let mut lines = Vec::new();
        let reach = wanted.iter().map(|(_, at, _)| at + 1).max().unwrap_or(0);
        let gather = |line, row: &mut [Cell<'b>]| {
            lines.push(line);
            wanted.iter_mut().for_each(|(_, at, cells)| cells.push(std::mem::take(&mut row[*at])));
        };
        let rows = Rows { file, layout, options };
        let length = if sheet.are_rows_lines && sheet.rows.is_some() && !block.is_last {
            rows.visit_lines(block, reach, gather)
        } else {
            rows.visit(block, gather)?.length
        };

        let arrays = wanted.iter().map(|(field, _, cells)| {
            let (name, data_type) = (field.name(), field.data_type());
            let reading = if data_type.is_string() {
                Reading::Text
            } else {
                self.readings[&(layout.dialect.delimiter, name.clone())]
            };
            let array = reading.array(cells, data_type, options)?;
            let mut misfit = reading.first_lost(cells, &array, options);
            if sheet.rows.is_none() && options.type_of(name).is_none() {
                misfit = misfit.or_else(|| reading.first_rounded(cells, data_type, options));
            }
            match misfit.filter(|_| !options.ignore_errors) {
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
        Ok(Parsed {
            output: RecordBatch::try_new_with_options(Arc::new(schema), arrays, &rows)?,
            length,
        })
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
            let Some(sheet) = self.sheets[file].clone() else { return Ok(stream::empty().boxed()) };
            let text = Text::open(&sheet.file, self.options.encoding, None)?;
            Ok(sheet.parse(text, threads, move |sheet, block| self.batch(sheet, block, &columns)))
        });
        stream::once(opened).try_flatten().map_ok(|block| block.output).boxed()
    }
}
