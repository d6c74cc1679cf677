//! Converts the recording in a trace header to the current version, before it is parsed.
//!
//! Version 1 has no `recording_version` key, and differs from version 2 only in the names of sites.
//! No other code contains the version 1 names.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::Error;
use serde_json::value::RawValue;

use crate::header::Recording;

/// The version 1 and version 2 names of each renamed site.
const RENAMED_SITES: [(&str, &str); 21] = [
    ("push-look", "push-load"),
    ("pop-look", "pop-load"),
    ("spill-look", "spill-load"),
    ("spill-guess", "spill-load-top"),
    ("muster-look", "gang-load"),
    ("muster-open", "gang-open"),
    ("muster-announce", "gang-announce"),
    ("muster-claim", "gang-claim"),
    ("muster-abandon", "gang-abandon"),
    ("bell-look", "park-load"),
    ("bell-arm", "park-prepare"),
    ("bell-arm-fence", "park-prepare-fence"),
    ("bell-recall", "park-reload"),
    ("bell-sleep", "park-sleep"),
    ("bell-listen", "park-poll"),
    ("bell-ring-fence", "park-notify-fence"),
    ("bell-check", "park-check"),
    ("bell-ring", "park-notify"),
    ("survey", "stall-snapshot"),
    ("wipe", "reset"),
    ("remark", "observation"),
];

/// The keys of a header that an upgrade reads.
#[derive(Deserialize)]
struct RecordingOutline<'a> {
    #[serde(borrow)]
    recording_version: Option<&'a RawValue>,
    #[serde(borrow)]
    schedule: Option<&'a RawValue>,
}

/// Returns the line `header` with its recording converted to [`Recording::VERSION`], or an error
/// if `recording_version` is unsupported. A malformed recording is left for the parser to report.
pub fn upgrade_recording(header: &[u8]) -> serde_json::Result<Cow<'_, [u8]>> {
    let outline: RecordingOutline = serde_json::from_slice(header.trim_ascii_end())?;
    let version = outline.recording_version.map_or("1", RawValue::get);
    match version.parse() {
        Ok(1) => {
            let upgraded = outline.schedule.and_then(|json| rename_sites(header, json.get()));
            Ok(upgraded.map_or(header.into(), Cow::Owned))
        }
        Ok(Recording::VERSION) => Ok(header.into()),
        _ => Err(Error::custom(format_args!(
            "`recording_version` is {version:.40}; this release reads versions 1 to {}",
            Recording::VERSION
        ))),
    }
}

/// Returns `header` with version 2 site names in `schedule`, which must be a subslice of `header`.
/// Returns `None` if `schedule` is malformed.
fn rename_sites(header: &[u8], schedule: &str) -> Option<Vec<u8>> {
    let mut entries: Vec<(String, String, u32, u32)> = serde_json::from_str(schedule).ok()?;
    for (_, site, ..) in &mut entries {
        if let Some(&(_, new_name)) = RENAMED_SITES.iter().find(|(old_name, _)| old_name == site) {
            *site = new_name.into();
        }
    }
    let start = schedule.as_ptr().addr() - header.as_ptr().addr();
    let (prefix, suffix) = (&header[..start], &header[start + schedule.len()..]);
    Some([prefix, &serde_json::to_vec(&entries).ok()?, suffix].concat())
}
