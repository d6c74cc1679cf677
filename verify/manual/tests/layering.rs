//! Checks the layering that `docs/architecture.md` describes.

use std::collections::BTreeSet;
use std::path::Path;

use cargo_metadata::{DependencyKind, MetadataCommand, Package};
use petgraph::algo::{has_path_connecting, tarjan_scc};
use petgraph::graphmap::DiGraphMap;
use syn::visit::{self, Visit};
use syn::{ItemMod, UsePath, UseTree};
use walkdir::WalkDir;

fn list_packages() -> Vec<Package> {
    MetadataCommand::new().no_deps().exec().unwrap().packages
}

/// Collects each `name` in `crate::name`, outside inline test modules.
#[derive(Default)]
struct ImportScanner(BTreeSet<String>);

impl ImportScanner {
    fn add_first_names(&mut self, tree: &UseTree) {
        match tree {
            UseTree::Path(path) => self.0.extend([path.ident.to_string()]),
            UseTree::Name(name) => self.0.extend([name.ident.to_string()]),
            UseTree::Rename(rename) => self.0.extend([rename.ident.to_string()]),
            UseTree::Group(group) => group.items.iter().for_each(|item| self.add_first_names(item)),
            UseTree::Glob(_) => self.0.extend(["*".to_owned()]),
        }
    }
}

impl Visit<'_> for ImportScanner {
    fn visit_item_mod(&mut self, module: &ItemMod) {
        if module.ident != "tests" {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_use_path(&mut self, path: &UsePath) {
        if path.ident == "crate" {
            self.add_first_names(&path.tree);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments[0].ident == "crate" {
            self.0.extend(path.segments.get(1).map(|segment| segment.ident.to_string()));
        }
        visit::visit_path(self, path);
    }
}

/// Returns each pair of a top-level module in `source_directory` and a name that it imports from
/// the crate root.
fn list_imports(source_directory: &Path) -> Vec<(String, String)> {
    let mut imports = Vec::new();
    for path in WalkDir::new(source_directory).into_iter().map(|entry| entry.unwrap().into_path()) {
        if path.extension().is_some_and(|extension| extension == "rs") {
            let top_level = path.strip_prefix(source_directory).unwrap().iter().next().unwrap();
            let module = top_level.to_str().unwrap().trim_end_matches(".rs");
            let mut scanner = ImportScanner::default();
            scanner.visit_file(&syn::parse_file(&std::fs::read_to_string(&path).unwrap()).unwrap());
            imports.extend(scanner.0.into_iter().map(|name| (module.to_owned(), name)));
        }
    }
    imports
}

#[test]
fn top_level_modules_form_no_cycle() {
    let (mut problems, mut import_count) = (Vec::new(), 0);
    for package in list_packages() {
        let source_directory = package.manifest_path.with_file_name("src");
        let imports = list_imports(source_directory.as_std_path());
        import_count += imports.len();
        for (module, name) in &imports {
            let path = source_directory.join(name);
            // An import through a re-export of the crate root would hide an edge.
            if !path.is_dir() && !path.with_extension("rs").exists() {
                problems.push(format!("{}: {module} imports {name} from the root", package.name));
            }
        }
        let graph: DiGraphMap<_, ()> =
            imports.iter().map(|(module, name)| (module.as_str(), name.as_str())).collect();
        let cycles = tarjan_scc(&graph).into_iter().filter(|component| component.len() > 1);
        problems.extend(cycles.map(|cycle| format!("{}: cycle {cycle:?}", package.name)));
    }
    assert!(import_count > 0);
    assert!(problems.is_empty(), "{problems:#?}");
}

#[test]
fn independent_crates_have_no_dependency_path() {
    let packages = list_packages();
    let edges = packages.iter().flat_map(|package| {
        (package.dependencies.iter())
            .filter(|dependency| dependency.kind == DependencyKind::Normal)
            .map(|dependency| (package.name.as_str(), dependency.name.as_str()))
    });
    let graph: DiGraphMap<_, ()> = edges.collect();
    for (from, to) in [
        ("twinslot-model", "twinslot-runtime"),
        ("twinslot-runtime", "twinslot-model"),
        ("twinslot-memory", "twinslot-types"),
        ("twinslot-triage", "loom"),
        ("twinslot-triage", "shuttle"),
        ("twinslot-view", "twinslot-runtime"),
    ] {
        assert!(graph.contains_node(from) && graph.contains_node(to), "{from} or {to} is unknown");
        assert!(!has_path_connecting(&graph, from, to, None), "{from} depends on {to}");
    }
}
