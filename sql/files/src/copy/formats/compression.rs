//! A text file that is compressed as it is written.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use datafusion::common::parsers::CompressionTypeVariant;

#[derive(Debug, Clone, Copy)]
pub struct Compression {
    pub kind: CompressionTypeVariant,
    pub level: Option<u32>,
}

pub enum Compressed {
    Plain(File),
    Gzip(flate2::write::GzEncoder<File>),
    Bzip2(bzip2::write::BzEncoder<File>),
    Xz(liblzma::write::XzEncoder<File>),
    Zstd(zstd::Encoder<'static, File>),
}

impl Compression {
    pub fn create(self, path: &Path) -> io::Result<Compressed> {
        let (file, up_to_nine) = (File::create(path)?, self.level.unwrap_or(6).min(9));
        Ok(match self.kind {
            CompressionTypeVariant::UNCOMPRESSED => Compressed::Plain(file),
            CompressionTypeVariant::GZIP => Compressed::Gzip(flate2::write::GzEncoder::new(
                file,
                flate2::Compression::new(up_to_nine),
            )),
            CompressionTypeVariant::BZIP2 => Compressed::Bzip2(bzip2::write::BzEncoder::new(
                file,
                bzip2::Compression::new(up_to_nine.max(1)),
            )),
            CompressionTypeVariant::XZ => {
                Compressed::Xz(liblzma::write::XzEncoder::new(file, up_to_nine))
            }
            CompressionTypeVariant::ZSTD => {
                Compressed::Zstd(zstd::Encoder::new(file, self.level.unwrap_or(0) as i32)?)
            }
        })
    }
}

impl Compressed {
    pub fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(file) => file,
            Self::Gzip(encoder) => encoder,
            Self::Bzip2(encoder) => encoder,
            Self::Xz(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }

    pub fn finish(self) -> io::Result<File> {
        match self {
            Self::Plain(file) => Ok(file),
            Self::Gzip(encoder) => encoder.finish(),
            Self::Bzip2(encoder) => encoder.finish(),
            Self::Xz(encoder) => encoder.finish(),
            Self::Zstd(encoder) => encoder.finish(),
        }
    }
}
