use std::io::Write;

use wavediff_isa::code_object::bundle::{BundleError, Bundles};

const ENTRIES: [(&str, &[u8]); 3] = [
    ("host-x86_64-unknown-linux-gnu-", b""),
    ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+", b"first"),
    ("hipv4-amdgcn-amd-amdhsa--gfx1100", b"second\0\0"),
];

fn plain() -> Vec<u8> {
    let mut bundle = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    bundle.extend((ENTRIES.len() as u64).to_le_bytes());
    for (index, (id, bytes)) in ENTRIES.iter().enumerate() {
        for number in [256 * (index + 1), bytes.len(), id.len()] {
            bundle.extend((number as u64).to_le_bytes());
        }
        bundle.extend(id.bytes());
    }
    for (index, (_, bytes)) in ENTRIES.iter().enumerate() {
        bundle.resize(256 * (index + 1), 0);
        bundle.extend(*bytes);
    }
    bundle
}

fn compressed(version: u8, is_zstd: bool) -> Vec<u8> {
    let plain = plain();
    let stream = if is_zstd {
        ruzstd::encoding::compress_to_vec(&plain[..], ruzstd::encoding::CompressionLevel::Fastest)
    } else {
        let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        zlib.write_all(&plain).unwrap();
        zlib.finish().unwrap()
    };
    let mut bundle = [b"CCOB", &[version, 0, is_zstd.into(), 0][..]].concat();
    let width = if version == 3 { 8 } else { 4 };
    if version > 1 {
        bundle.extend(&((16 + 2 * width + stream.len()) as u64).to_le_bytes()[..width]);
    }
    bundle.extend(&(plain.len() as u64).to_le_bytes()[..width]);
    bundle.extend([0xab; 8]);
    bundle.extend(stream);
    bundle
}

/// The number of bundles, all of which must hold [`ENTRIES`].
fn count(file: &[u8]) -> Result<usize, BundleError> {
    let mut count = 0;
    for bundle in Bundles::of(file)? {
        let bundle = bundle?;
        let entries = bundle.entries()?;
        let found: Vec<_> = entries.iter().map(|entry| (&*entry.id, entry.bytes)).collect();
        assert_eq!(found, ENTRIES);
        count += 1;
    }
    Ok(count)
}

#[test]
fn bundles_of_every_format_may_follow_each_other() {
    let mut file = plain();
    for version in 1..=3 {
        for is_zstd in [false, true] {
            file.resize(file.len().next_multiple_of(4096), 0);
            file.extend(compressed(version, is_zstd));
        }
    }
    file.extend(plain());
    assert_eq!(count(&file).unwrap(), 8);
}

#[test]
fn a_bundle_that_is_cut_short_is_an_error() {
    for bundle in [plain(), compressed(2, false), compressed(3, true)] {
        for length in 0..bundle.len() - 4 {
            assert!(count(&bundle[..length]).is_err(), "{length} of {} bytes", bundle.len());
        }
    }
}

#[test]
fn a_stated_size_is_not_trusted() {
    let mut bundle = compressed(3, true);
    bundle[19] = 0x7f;
    assert!(matches!(count(&bundle), Err(BundleError::Corrupt(_))));
    bundle[23] = 0x7f;
    assert!(matches!(count(&bundle), Err(BundleError::TooLarge)));
}
