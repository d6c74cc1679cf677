//! Temporary files that have no name while they are written, so that a killed process leaves none.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::path::Path;

use tempfile::{Builder, NamedTempFile};

/// Calls `write` on an anonymous file in `directory`. Once the contents are on disk, links the file
/// there under a temporary name, which the caller then renames. `write` must flush.
pub fn create_complete_file(
    directory: &Path,
    write: impl FnOnce(BufWriter<&File>) -> io::Result<()>,
) -> io::Result<NamedTempFile> {
    let file = tempfile::tempfile_in(directory)?;
    write(BufWriter::new(&file))?;
    file.sync_all()?;
    let link = |path: &Path| link_anonymous_file(&file, path).and_then(|()| file.try_clone());
    Builder::new().make_in(directory, link).or_else(|_| copy_to_named_file(&file, directory))
}

#[cfg(target_os = "linux")]
fn link_anonymous_file(file: &File, path: &Path) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, linkat};

    let descriptor_path = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(linkat(CWD, descriptor_path, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

#[cfg(not(target_os = "linux"))]
fn link_anonymous_file(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The fallback for a system or file system without `O_TMPFILE`.
fn copy_to_named_file(mut source: &File, directory: &Path) -> io::Result<NamedTempFile> {
    // `File::create_new` applies the umask, where `NamedTempFile::new_in` would use mode 0600.
    let mut copy = Builder::new().make_in(directory, |path| File::create_new(path))?;
    source.rewind()?;
    io::copy(&mut source, copy.as_file_mut())?;
    copy.as_file().sync_all()?;
    Ok(copy)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    #[test]
    fn file_is_anonymous_until_complete() {
        let directory = tempfile::tempdir().unwrap();
        let file = create_complete_file(directory.path(), |mut writer| {
            writer.write_all(b"contents").and_then(|()| writer.flush())?;
            assert_eq!(fs::read_dir(&directory)?.count(), 0);
            Ok(())
        });
        let file = file.unwrap();
        let copy = copy_to_named_file(file.as_file(), directory.path()).unwrap();
        let ordinary_file = File::create(directory.path().join("ordinary")).unwrap();
        for path in [file.path(), copy.path()] {
            assert_eq!(fs::read_to_string(path).unwrap(), "contents");
            let expected = ordinary_file.metadata().unwrap().permissions();
            assert_eq!(fs::metadata(path).unwrap().permissions(), expected);
        }
    }
}
