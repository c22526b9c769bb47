//! Reading the input and writing the output.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use wavemir_mir::parse::MAX_INPUT_BYTES;
use wavemir_mir::{Code, Diagnostic, Place};
use wavemir_sim::Launch;

use super::Failure;

const MAX_LOG_BYTES: u64 = 1 << 30;
const PIECE_BYTES: usize = 1 << 16;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

fn real(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| path.as_os_str() != "-")
}

pub fn name(path: Option<&Path>) -> String {
    real(path).map_or("<stdin>".into(), |path| path.display().to_string())
}

fn refusal(code: Code, message: String) -> Failure {
    Failure::Refused(Diagnostic::error(code, Place::Whole, message))
}

/// Never reads much past the limit, however long the input is.
pub fn read(path: Option<&Path>) -> Result<Vec<u8>, Failure> {
    let (mut bytes, limit) = (Vec::new(), MAX_INPUT_BYTES as u64 + 1);
    let read = match real(path) {
        Some(path) => File::open(path).and_then(|file| {
            bytes.reserve(file.metadata()?.len().min(limit) as usize + 1);
            file.take(limit).read_to_end(&mut bytes)
        }),
        None => io::stdin().take(limit).read_to_end(&mut bytes),
    };
    match read {
        Err(error) => Err(refusal(Code::File, format!("cannot read {}: {error}", name(path)))),
        Ok(length) if length > MAX_INPUT_BYTES => Err(refusal(
            Code::Limit,
            format!("{} is larger than the limit of {} MiB", name(path), MAX_INPUT_BYTES >> 20),
        )),
        Ok(_) => Ok(bytes),
    }
}

/// Hands over a log piece by piece, unzipped if need be.
pub fn stream_log(path: &Path, take: &mut dyn FnMut(&[u8])) -> Result<(), Failure> {
    let name = name(Some(path));
    let unreadable = |error: io::Error| refusal(Code::File, format!("cannot read {name}: {error}"));
    let too_large =
        || refusal(Code::Limit, format!("{name} is larger than the limit of 1 GiB for a log"));
    let file: Box<dyn Read> = match real(Some(path)) {
        Some(path) if fs::metadata(path).map_err(unreadable)?.len() > MAX_LOG_BYTES => {
            return Err(too_large());
        }
        Some(path) => Box::new(File::open(path).map_err(unreadable)?),
        None => Box::new(io::stdin()),
    };
    let mut file = BufReader::with_capacity(PIECE_BYTES, file);
    let mut text: Box<dyn BufRead> =
        match file.fill_buf().map_err(unreadable)?.starts_with(&GZIP_MAGIC) {
            true => Box::new(BufReader::with_capacity(PIECE_BYTES, MultiGzDecoder::new(file))),
            false => Box::new(file),
        };
    let mut total = 0;
    loop {
        let piece = text.fill_buf().map_err(unreadable)?;
        let length = piece.len();
        total += length as u64;
        match length {
            0 => return Ok(()),
            _ if total > MAX_LOG_BYTES => return Err(too_large()),
            _ => take(piece),
        }
        text.consume(length);
    }
}

pub fn write(path: Option<&Path>, bytes: &[u8]) -> Result<(), Failure> {
    let written = match real(path) {
        Some(path) => replace(path, bytes),
        None => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
    };
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            let name =
                real(path).map_or("standard output".into(), |path| path.display().to_string());
            Err(refusal(Code::File, format!("cannot write {name}: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn make_folder(path: &Path) -> Result<(), Failure> {
    fs::create_dir_all(path)
        .map_err(|error| refusal(Code::File, format!("cannot make {}: {error}", path.display())))
}

/// Writes beside the file and renames, so that a failure leaves the old one whole.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|found| !found.is_file()) {
        return fs::write(path, bytes);
    }
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let mut draft = path.clone().into_os_string();
    draft.push(format!(".{}.tmp", std::process::id()));
    fs::write(&draft, bytes)
        .and_then(|()| {
            existing.map_or(Ok(()), |found| fs::set_permissions(&draft, found.permissions()))
        })
        .and_then(|()| fs::rename(&draft, &path))
        .inspect_err(|_| _ = fs::remove_file(&draft))
}

pub fn read_launch(path: &Path) -> Result<Launch, Failure> {
    let bytes = read(Some(path))?;
    Launch::from_json(&crate::decode(&bytes)).map_err(|why| {
        Failure::Refused(Diagnostic::error(
            Code::BadLaunch,
            Place::Whole,
            format!("{}: {why}", path.display()),
        ))
    })
}
