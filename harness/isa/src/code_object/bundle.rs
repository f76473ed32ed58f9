//! Finds the code objects in a HIP library or program.
//!
//! The section `.hip_fatbin` holds one offload bundle for each source file, with padding between
//! them. The formats are those of "Clang Offload Bundler" in Clang's documentation.

use std::borrow::Cow;
use std::io::Read;

use object::read::elf::ElfFile64;
use object::{Object, ObjectSection};
use thiserror::Error;

use super::ELF_MAGIC;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const MAX_UNCOMPRESSED: u64 = 8 << 30;

#[derive(Debug, Error)]
pub enum BundleError {
    #[error("not a readable ELF file: {0}")]
    Unreadable(#[from] object::Error),
    #[error("the file is not for AMDGPU and has no .hip_fatbin section with GPU code")]
    NoBundle,
    #[error("an offload bundle is cut short")]
    Truncated,
    #[error("the data after an offload bundle is neither padding nor another bundle")]
    UnknownData,
    #[error("an offload bundle has version {0} of the compressed format, and 1 to 3 are known")]
    UnknownVersion(u64),
    #[error("an offload bundle has compression method {0}, which is neither zlib nor zstd")]
    UnknownMethod(u64),
    #[error("an offload bundle does not decompress: {0}")]
    Corrupt(#[from] std::io::Error),
    #[error("an offload bundle is larger than 8 GiB")]
    TooLarge,
}

/// One offload bundle, decompressed.
pub struct Bundle<'a>(Cow<'a, [u8]>);

pub struct Entry<'a> {
    /// Such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub id: Cow<'a, str>,
    /// A code object, or else bitcode or SPIR-V. The host's entry is empty.
    pub bytes: &'a [u8],
}

/// Decompresses one bundle at a time, as those of a large library add up to many gigabytes.
pub struct Bundles<'a> {
    rest: &'a [u8],
}

pub fn is_bundle(file: &[u8]) -> bool {
    file.starts_with(MAGIC) || file.starts_with(COMPRESSED_MAGIC)
}

impl<'a> Bundles<'a> {
    /// The bundles of a host's ELF file, or of a file that is itself a bundle.
    pub fn of(file: &'a [u8]) -> Result<Bundles<'a>, BundleError> {
        let mut rest = file;
        if file.starts_with(ELF_MAGIC) {
            let elf = ElfFile64::<object::Endianness>::parse(file)?;
            rest = elf.section_by_name(".hip_fatbin").ok_or(BundleError::NoBundle)?.data()?;
        }
        if is_bundle(rest) { Ok(Bundles { rest }) } else { Err(BundleError::NoBundle) }
    }

    fn read(&mut self) -> Result<Bundle<'a>, BundleError> {
        if self.rest.starts_with(COMPRESSED_MAGIC) {
            return Ok(Bundle(decompress(&mut self.rest)?.into()));
        }
        let size = Table::read(self.rest)?.bundle_size;
        Ok(Bundle(take(&mut self.rest, size)?.into()))
    }
}

impl<'a> Iterator for Bundles<'a> {
    type Item = Result<Bundle<'a>, BundleError>;

    fn next(&mut self) -> Option<Self::Item> {
        let start = self.rest.iter().position(|&byte| byte != 0)?;
        self.rest = &self.rest[start..];
        let bundle = self.read();
        if bundle.is_err() {
            self.rest = &[];
        }
        Some(bundle)
    }
}

impl Bundle<'_> {
    pub fn entries(&self) -> Result<Vec<Entry<'_>>, BundleError> {
        Ok(Table::read(&self.0)?.entries)
    }
}

struct Table<'a> {
    entries: Vec<Entry<'a>>,
    bundle_size: u64,
}

impl<'a> Table<'a> {
    fn read(bundle: &'a [u8]) -> Result<Table<'a>, BundleError> {
        let mut header = bundle.strip_prefix(MAGIC).ok_or(BundleError::UnknownData)?;
        let (mut entries, mut end) = (Vec::new(), 0);
        for _ in 0..number(&mut header, 8)? {
            let (offset, size) = (number(&mut header, 8)?, number(&mut header, 8)?);
            let id_length = number(&mut header, 8)?;
            let id = String::from_utf8_lossy(take(&mut header, id_length)?);
            let mut contents = bundle;
            take(&mut contents, offset)?;
            entries.push(Entry { id, bytes: take(&mut contents, size)? });
            end = end.max(offset + size);
        }
        Ok(Table { entries, bundle_size: end.max((bundle.len() - header.len()) as u64) })
    }
}

/// Version 1 does not state its compressed size, so the end of the stream ends the bundle.
fn decompress(rest: &mut &[u8]) -> Result<Vec<u8>, BundleError> {
    take(rest, COMPRESSED_MAGIC.len() as u64)?;
    let (version, method) = (number(rest, 2)?, number(rest, 2)?);
    let (total_size_bytes, size_bytes) = match version {
        1 => (0, 4),
        2 => (4, 4),
        3 => (8, 8),
        _ => return Err(BundleError::UnknownVersion(version)),
    };
    take(rest, total_size_bytes)?;
    let size = number(rest, size_bytes)?;
    let _hash = take(rest, 8)?;
    if size > MAX_UNCOMPRESSED {
        return Err(BundleError::TooLarge);
    }
    let stream: Box<dyn Read> = match method {
        0 => Box::new(flate2::bufread::ZlibDecoder::new(rest)),
        1 => Box::new(
            ruzstd::decoding::StreamingDecoder::new_with_max_window_size(rest, size.max(1 << 27))
                .map_err(std::io::Error::other)?,
        ),
        _ => return Err(BundleError::UnknownMethod(method)),
    };
    let mut bundle = Vec::new();
    stream.take(size + 1).read_to_end(&mut bundle)?;
    if bundle.len() as u64 != size {
        return Err(std::io::Error::other("its size is not the stated one").into());
    }
    Ok(bundle)
}

fn take<'a>(rest: &mut &'a [u8], bytes: u64) -> Result<&'a [u8], BundleError> {
    let bytes = usize::try_from(bytes).map_err(|_| BundleError::Truncated)?;
    rest.split_off(..bytes).ok_or(BundleError::Truncated)
}

/// Little-endian.
fn number(rest: &mut &[u8], bytes: u64) -> Result<u64, BundleError> {
    Ok(take(rest, bytes)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}
