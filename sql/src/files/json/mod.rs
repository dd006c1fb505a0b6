//! JSON objects as rows: one to a line, one after another, or in an array.

mod shape;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::arrow::json::ReaderBuilder;
use encoding_rs::Encoding;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lanesql_engine::Task;
use serde::de::DeserializeSeed;

use shape::Object;

use super::text::{Block, Text};
use super::{Access, Batches, Contents, Decoder, File, Inspection, Kind, Options, blocking};
use crate::Result;

#[derive(Debug)]
struct JsonFiles {
    documents: Vec<Document>,
    options: Options,
}

/// One file, inspected.
#[derive(Debug, Clone)]
struct Document {
    file: File,
    encoding: &'static Encoding,
    rows: Option<usize>,
}

pub(super) async fn inspect(inspection: &Inspection<'_>) -> Result<Contents> {
    let (files, options) = (inspection.files, inspection.options);
    let threads = inspection.threads.div_ceil(files.len());
    let each =
        files.iter().map(|file| inspect_file(file, options, inspection.task.clone(), threads));
    let mut found = stream::iter(each.collect_vec()).buffered(inspection.threads);
    let (mut documents, mut keys) = (Vec::new(), Object::default());
    while let Some((document, more)) = found.try_next().await? {
        keys.absorb(more).map_err(|why| document.file.fault(why))?;
        documents.push(document);
    }

    let fields = match options.names.is_empty() {
        true => {
            let fields = keys.fields();
            options.check_types(&fields.iter().map(|field| field.name().as_str()).collect_vec())?;
            let typed = |field: &FieldRef| {
                let data_type = options.type_of(field.name()).unwrap_or(field.data_type());
                Field::new(field.name(), data_type.clone(), true)
            };
            fields.iter().map(typed).collect_vec()
        }
        false => {
            options.types.iter().map(|(name, to)| Field::new(name, to.clone(), true)).collect()
        }
    };
    if fields.is_empty() {
        return Err(files[0].fault("the file is empty, or has no keys to make columns of"));
    }
    let access = Access::Decoded(Arc::new(JsonFiles { documents, options: options.clone() }));
    Ok(Contents { schema: Arc::new(Schema::new(fields)), access })
}

async fn inspect_file(
    file: &File,
    options: &Options,
    task: Arc<Task>,
    threads: usize,
) -> Result<(Document, Object)> {
    let fresh = if options.names.is_empty() { Object::default() } else { Object::closed() };
    let (owned, encoding) = (file.clone(), options.encoding);
    let text = blocking(move || Text::open(&owned, encoding, Some(task))).await?;
    let mut document = Document { file: file.clone(), encoding: text.encoding(), rows: Some(0) };
    let mut blocks = text.map_blocks(whole_objects, threads, {
        let file = file.clone();
        move |block| {
            let (text, brackets) = without_array(&block.text);
            let (mut keys, mut rows) = (fresh.clone(), 0);
            let mut values = serde_json::Deserializer::from_slice(&text);
            while values.end().is_err() {
                keys.deserialize(&mut values).map_err(|error| malformed(&file, &block, &error))?;
                rows += 1;
            }
            Ok((keys, rows, brackets, block.encoding, block.is_last))
        }
    });
    let (mut keys, mut rows, mut open_brackets) = (Object::default(), 0, 0);
    while let Some((more_keys, more_rows, brackets, encoding, is_last)) = blocks.try_next().await? {
        keys.absorb(more_keys).map_err(|why| file.fault(why))?;
        (rows, open_brackets) = (rows + more_rows, open_brackets + brackets);
        (document.encoding, document.rows) = (encoding, is_last.then_some(rows));
        if is_last && open_brackets != 0 {
            return Err(file.fault("its array is never closed; the file may be cut short"));
        }
        if options.sample_rows.is_some_and(|enough| rows >= enough) {
            break;
        }
    }
    Ok((document, keys))
}

fn malformed(file: &File, block: &Block, error: &serde_json::Error) -> crate::Error {
    let (line, message) = (block.first_line + error.line().saturating_sub(1), error.to_string());
    let what = message.rsplit_once(" at line ").map_or(&*message, |(what, _)| what);
    match error.is_eof() {
        true => {
            file.fault(format_args!("it ends inside a row, on line {line}; it may be cut short"))
        }
        false if error.is_syntax() => {
            file.fault(format_args!("line {line} is not JSON, at byte {}: {what}", error.column()))
        }
        false => file.fault(format_args!("line {line}: {what}")),
    }
}

/// The offsets and values of the bytes that are in no object, with each brace that ends one.
fn outermost(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    text.bytes().enumerate().filter(move |&(_, byte)| {
        match (in_string, byte) {
            _ if std::mem::take(&mut is_escaped) => {}
            (true, b'\\') => is_escaped = true,
            // No string holds a line end, so this is where a parser will find a fault.
            (true, b'\n') => (depth, in_string) = (0, false),
            (_, b'"') => in_string = !in_string,
            (false, b'{') => depth += 1,
            (false, b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && !in_string
    })
}

fn whole_objects(text: &str) -> usize {
    let ends = outermost(text).filter(|(_, byte)| matches!(byte, b'}' | b'\n'));
    ends.last().map_or(0, |(at, _)| at + 1)
}

/// `text` with spaces in place of an enclosing array's punctuation, and the brackets it leaves open.
fn without_array(text: &str) -> (Vec<u8>, isize) {
    let (mut bytes, mut open) = (text.as_bytes().to_vec(), 0);
    for (at, byte) in outermost(text).filter(|(_, byte)| matches!(byte, b'[' | b']' | b',')) {
        open += isize::from(byte == b'[') - isize::from(byte == b']');
        bytes[at] = b' ';
    }
    (bytes, open)
}

fn batches(file: &File, block: &Block, columns: SchemaRef) -> Result<Vec<RecordBatch>> {
    let text = without_array(&block.text).0;
    let reader = ReaderBuilder::new(columns).with_coerce_primitive(true).build(&text[..])?;
    reader.try_collect().map_err(|error| file.fault(error))
}

impl Decoder for JsonFiles {
    fn kind(&self) -> Kind {
        Kind::Json
    }

    fn rows(&self, file: usize) -> Option<usize> {
        self.documents[file].rows
    }

    fn batches(self: Arc<Self>, file: usize, columns: SchemaRef, threads: usize) -> Batches {
        let Document { file, encoding, .. } = self.documents[file].clone();
        // Arrow's reader would cut a fraction off, where a cast of its text fails.
        let as_read = |field: &FieldRef| match self.options.type_of(field.name()) {
            Some(declared) if declared.is_integer() => {
                Field::new(field.name(), DataType::Utf8View, true)
            }
            _ => Field::clone(field),
        };
        let columns = Arc::new(Schema::new(columns.fields().iter().map(as_read).collect_vec()));
        let opened = blocking(move || {
            let text = Text::open(&file, Some(encoding), None)?;
            let decode = move |block| batches(&file, &block, columns.clone());
            Ok(text.map_blocks(whole_objects, threads, decode))
        });
        let each = |batches: Vec<_>| stream::iter(batches).map(Ok);
        stream::once(opened).try_flatten().map_ok(each).try_flatten().boxed()
    }
}
