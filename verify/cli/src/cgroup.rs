//! Reads the memory that this process's control groups leave available, in cgroup v1 or v2.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// The file names of one cgroup version.
struct CgroupVersion {
    file_system: &'static str,
    /// The controller's name in `/proc/self/cgroup` and in the mount options. Empty in v2.
    controller: &'static str,
    limit_files: &'static [&'static str],
    /// The key in `memory.stat` of the usage that cannot be reclaimed, including descendants.
    usage_key: &'static str,
}

const VERSIONS: [CgroupVersion; 2] = [
    CgroupVersion {
        file_system: "cgroup",
        controller: "memory",
        limit_files: &["memory.limit_in_bytes"],
        usage_key: "total_rss",
    },
    CgroupVersion {
        file_system: "cgroup2",
        controller: "",
        // Above `memory.high` a process is not killed, but is throttled almost to a stop.
        limit_files: &["memory.max", "memory.high"],
        usage_key: "anon",
    },
];

/// Returns the minimum of limit minus usage, in bytes, over the process's cgroup and its ancestors,
/// or `None` if none has a limit. `process_directory` is `/proc/self`.
pub fn get_available_memory(process_directory: &Path) -> Option<u64> {
    let memberships = read_text(&process_directory.join("cgroup"))?;
    let mounts = read_text(&process_directory.join("mountinfo"))?;
    let get_minimum = |version: &CgroupVersion| {
        let cgroup = memberships.lines().find_map(|line| version.parse_membership(line))?;
        let mounts = mounts.lines().filter_map(|line| version.parse_mount(line));
        let directories = mounts.flat_map(|(root, mount_point)| {
            // In a container, the mount may not contain the process's cgroup path. The mount's own
            // root is then the closest cgroup that is visible.
            let relative_path = Path::new(cgroup).strip_prefix(root).ok();
            let is_inside = |path: &&Path| !path.components().any(|c| c == Component::ParentDir);
            let ancestors = relative_path.filter(is_inside).unwrap_or(Path::new("")).ancestors();
            ancestors.map(move |ancestor| mount_point.join(ancestor))
        });
        directories.filter_map(|directory| version.read_available_memory(&directory)).min()
    };
    VERSIONS.iter().filter_map(get_minimum).min()
}

impl CgroupVersion {
    /// Parses `ID:CONTROLLERS:PATH`. Returns the path if the line belongs to this version's hierarchy.
    fn parse_membership<'a>(&self, line: &'a str) -> Option<&'a str> {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == self.controller).then_some(path)
    }

    /// Parses a line of `mountinfo`. Returns the cgroup at the root of the mount, and the mount point.
    fn parse_mount(&self, line: &str) -> Option<(PathBuf, PathBuf)> {
        let (mount, file_system) = line.split_once(" - ")?;
        let mut fields = file_system.split(' ');
        let (file_system, mut options) = (fields.next()?, fields.nth(1)?.split(','));
        let has_controller = self.controller.is_empty() || options.any(|o| o == self.controller);
        if file_system != self.file_system || !has_controller {
            return None;
        }
        let mut paths = mount.split(' ').skip(3).map(unescape_mount_path);
        Some((paths.next()?, paths.next()?))
    }

    fn read_available_memory(&self, directory: &Path) -> Option<u64> {
        // An absent limit is `max`, which does not parse.
        let read_limit = |name| read_text(&directory.join(name))?.trim().parse::<u64>().ok();
        let limit = self.limit_files.iter().filter_map(read_limit).min()?;
        let statistics = read_text(&directory.join("memory.stat")).unwrap_or_default();
        let mut entries = statistics.lines().filter_map(|line| line.split_once(' '));
        let usage = entries.find(|&(key, _)| key == self.usage_key);
        Some(limit.saturating_sub(usage.and_then(|(_, bytes)| bytes.parse().ok()).unwrap_or(0)))
    }
}

/// Reverses the four octal escapes that the kernel writes in `mountinfo`.
fn unescape_mount_path(field: &str) -> PathBuf {
    let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
    escapes.iter().fold(field.to_owned(), |path, (escape, text)| path.replace(escape, text)).into()
}

/// An unrelated mount point may not be UTF-8, so invalid bytes are replaced.
fn read_text(path: &Path) -> Option<String> {
    fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const V1_MOUNT: &str = "cgroup cgroup rw,cpu,memory";
    const V2_MOUNT: &str = "cgroup2 cgroup2 rw";

    /// Builds a mock process directory, and a hierarchy of `files` whose root is the cgroup `root`.
    fn query_mock(
        membership: &str,
        mount: &str,
        root: &str,
        files: &[(&str, &str)],
    ) -> Option<u64> {
        let directory = tempfile::tempdir().unwrap();
        let mount_point = directory.path().join("mount point");
        for (name, contents) in files {
            let path = mount_point.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{contents}\n")).unwrap();
        }
        let mount_point = mount_point.to_str().unwrap().replace(' ', r"\040");
        let mountinfo = format!("30 1 0:26 {root} {mount_point} rw shared:4 - {mount}\n");
        fs::write(directory.path().join("mountinfo"), mountinfo).unwrap();
        fs::write(directory.path().join("cgroup"), format!("3:pids:/other\n{membership}\n"))
            .unwrap();
        get_available_memory(directory.path())
    }

    #[test]
    fn v2_uses_minimum_over_ancestors() {
        let files = [
            ("jobs/memory.max", "1000"),
            ("jobs/memory.stat", "anon_thp 1\nanon 300\nfile 600"),
            ("jobs/small/memory.max", "500"),
            ("jobs/small/memory.stat", "anon 100"),
            ("jobs/large/memory.max", "900"),
            ("jobs/throttled/memory.max", "max"),
            ("jobs/throttled/memory.high", "200"),
            ("jobs/full/memory.max", "100"),
            ("jobs/full/memory.stat", "anon 101"),
            ("unlimited/memory.max", "max"),
        ];
        for (cgroup, expected) in [
            ("/jobs/small", Some(400)),
            ("/jobs/small/no-controller", Some(400)),
            ("/jobs/large", Some(700)),
            ("/jobs/throttled", Some(200)),
            ("/jobs/full", Some(0)),
            ("/unlimited", None),
        ] {
            let actual = query_mock(&format!("0::{cgroup}"), V2_MOUNT, "/", &files);
            assert_eq!(actual, expected, "{cgroup}");
        }
    }

    #[test]
    fn v1_uses_memory_controller_hierarchy() {
        let files = [
            ("memory.limit_in_bytes", "9223372036854771712"),
            ("jobs/memory.limit_in_bytes", "1000"),
            ("jobs/memory.stat", "rss 5\ntotal_rss 300"),
            ("jobs/a/memory.limit_in_bytes", "2000"),
            ("other/memory.limit_in_bytes", "1"),
        ];
        let membership = "2:cpu,memory:/jobs/a\n0::/other";
        assert_eq!(query_mock(membership, V1_MOUNT, "/", &files), Some(700));
        assert_eq!(query_mock(membership, "cgroup cgroup rw,pids", "/", &files), None);
    }

    #[test]
    fn cgroup_path_is_relative_to_mount_root() {
        let files = [("memory.max", "800"), ("job/memory.max", "300")];
        assert_eq!(query_mock("0::/container/job", V2_MOUNT, "/container", &files), Some(300));
        assert_eq!(query_mock("0::/job", V2_MOUNT, "/container", &files), Some(800));
    }
}
