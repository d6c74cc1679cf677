//! Formats commands for a POSIX shell.

use std::ffi::OsStr;
use std::path::Path;

use twinslot_trace::Escaped;

/// Returns the shell command that replays `trace`.
pub fn format_replay_command(trace: &Path) -> String {
    let program = quote_argument(&std::env::args_os().next().unwrap_or_else(|| "twinslot".into()));
    let separator = if trace.as_os_str().as_encoded_bytes().starts_with(b"-") { "-- " } else { "" };
    format!("{program} replay {separator}{}", quote_argument(trace.as_ref()))
}

/// Returns one line of printable text that a shell expands to exactly `argument`.
fn quote_argument(argument: &OsStr) -> String {
    let printable = argument.to_str().filter(|text| Escaped(text).to_string() == *text);
    if let Some(text) = printable {
        return shlex::try_quote(text).expect("printable text has no NUL").into_owned();
    }
    // `printf` works in every shell, unlike `$'...'`, but `$(...)` drops trailing newlines.
    let bytes = argument.as_encoded_bytes();
    let newline_count = bytes.iter().rev().take_while(|&&byte| byte == b'\n').count();
    let escape_byte = |&byte: &u8| match byte {
        b'/' | b'.' | b'_' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let format: String = bytes[..bytes.len() - newline_count].iter().map(escape_byte).collect();
    format!("\"$(printf '{format}')\"{}", r"$'\n'".repeat(newline_count))
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::ffi::OsStrExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn quoted_argument_round_trips_through_shell() {
        let every_byte: Vec<u8> = (1..=255).collect();
        let cases: [(&str, &[u8]); 7] = [
            ("sh", b"it's $HOME/a b.jsonl"),
            ("sh", b"tab\t1"),
            ("sh", b"-new\nline %s \\n"),
            ("sh", "bidi\u{202e}é".as_bytes()),
            ("sh", &every_byte),
            ("bash", &every_byte),
            ("bash", b"trailing\n\n"),
        ];
        for (shell, expected) in cases {
            let quoted = quote_argument(OsStr::from_bytes(expected));
            assert_eq!(Escaped(&quoted).to_string(), quoted);
            let script = format!("printf %s {quoted}");
            let actual = Command::new(shell).args(["-c", &script]).output().unwrap().stdout;
            assert_eq!(actual, expected, "{shell}: {quoted}");
        }
    }
}
